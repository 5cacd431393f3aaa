"""Commands that talk to Kafka."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streams.cli.common import (
    REVIEW_PORT,
    WORKER_PORT,
    BrokersFlag,
    ConfigFlag,
    HostFlag,
    PortFlag,
    ProcessesFlag,
    ProfileFlag,
    err,
    grounded,
    out,
    progress_bars,
    settings_from,
)

if TYPE_CHECKING:
    from streams.pipeline.events import DeadLetter
    from streams.runtime.service import Service
    from streams.settings import Settings

app = typer.Typer()

_WORKER = {"port": WORKER_PORT, "webhook": {"review_url": f"http://127.0.0.1:{REVIEW_PORT}/review"}}
WaitFlag = Annotated[float, typer.Option(min=0.1, help="Seconds to wait for Kafka to answer.")]


@app.command()
def worker(
    brokers: BrokersFlag = None,
    profile: ProfileFlag = None,
    host: HostFlag = None,
    port: PortFlag = None,
    processes: ProcessesFlag = None,
    config: ConfigFlag = None,
) -> None:
    """Score the input topics, and publish verdicts, alerts, triggers and vectors."""
    from streams.runtime.service import run

    settings = settings_from(
        config, defaults=_WORKER, brokers=brokers, profile=profile, host=host, port=port, processes=processes
    )
    run(settings, _make_worker, settings.processes)


def _make_worker(settings: "Settings") -> "Service":
    from streams.kafka.worker import Worker

    return Worker(settings, *grounded(settings))


@app.command()
def topics(
    brokers: BrokersFlag = None,
    partitions: Annotated[int, typer.Option(min=1, help="For each new topic; the most workers.")] = 6,
    replication: Annotated[int | None, typer.Option(min=1, help="By default, up to 3.")] = None,
    wait: WaitFlag = 10,
    config: ConfigFlag = None,
) -> None:
    """Create the input and output topics. Those that exist are left as they are."""
    from streams.kafka.admin import create_topics

    for topic in create_topics(settings_from(config, brokers=brokers), partitions, replication, wait):
        out.print(
            f"{'created' if topic.created else 'exists '}  {topic.name}  partitions: {topic.partitions}"
        )
        if topic.cramped:
            advice = "cannot hold a record of 1 MiB; raise its max.message.bytes to 4194304"
            err.print(f"warning: {topic.name} {advice}", style="yellow", soft_wrap=True)


@app.command()
def replay(
    file: Annotated[Path, typer.Argument(help="JSON, CSV, Excel or text lines; - for standard input.")],
    brokers: BrokersFlag = None,
    rate: Annotated[float | None, typer.Option(min=0.001, help="Records a second; else at once.")] = None,
    loop: Annotated[bool, typer.Option("--loop", help="Send the file again and again.")] = False,
    dead_letters: Annotated[
        bool, typer.Option("--dead-letters", help="The file holds dead letters; send their originals.")
    ] = False,
    wait: WaitFlag = 10,
    config: ConfigFlag = None,
) -> None:
    """Send a file's records to the input topics."""
    from monitor.formats.tables import Row, read_records
    from streams.kafka import admin, letters

    settings = settings_from(config, brokers=brokers)

    def warn(line: int, letter: "DeadLetter") -> None:
        origin = "".join(f", {name} {value}" for name, value in (letter.origin or {}).items())
        err.print(f"warning: line {line} holds no original{origin}", style="yellow", soft_wrap=True)

    def rows() -> Iterator[Row]:
        while True:
            row, read = None, read_records(file, settings.fields)
            for row in letters.originals(read, warn) if dead_letters else read:
                yield row
            if not loop or row is None:
                return

    with progress_bars() as bars:
        sent = admin.replay(settings, bars.track(rows(), description="Sending"), rate, wait)
    where = ", ".join(f"{number} to {topic}" for topic, number in sent.items())
    out.print(f"sent {sent.total()} records" + (f": {where}" if where else ""), soft_wrap=True)
