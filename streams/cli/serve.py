"""Commands for the guardrail and the review queue."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streams.cli.common import (
    REVIEW_PORT,
    BrokersFlag,
    ConfigFlag,
    HostFlag,
    PortFlag,
    ProcessesFlag,
    ProfileFlag,
    err,
    grounded,
    load_monitor,
    out,
    settings_from,
)

if TYPE_CHECKING:
    from streams.review.reviewers import Reviewers
    from streams.runtime.service import Service
    from streams.settings import Settings

app = typer.Typer()
reviewers = typer.Typer(help="Say who may use the review page.", no_args_is_help=True)
app.add_typer(reviewers, name="reviewers")

Name = Annotated[str, typer.Argument(help="As it is recorded with each decision.")]
_DAY = ["%Y-%m-%d"]


@app.command()
def serve(
    host: HostFlag = None,
    port: PortFlag = None,
    profile: ProfileFlag = None,
    brokers: BrokersFlag = None,
    processes: ProcessesFlag = None,
    config: ConfigFlag = None,
) -> None:
    """Run the HTTP guardrail, with the review page. With brokers, it also publishes events."""
    from pydantic import HttpUrl

    from streams.runtime.service import run

    settings = settings_from(
        config, brokers=brokers, profile=profile, host=host, port=port, processes=processes
    )
    if "review_url" not in settings.webhook.model_fields_set:
        page = HttpUrl(f"http://127.0.0.1:{settings.port if settings.http.own_queue else REVIEW_PORT}/review")
        settings.webhook = settings.webhook.model_copy(update={"review_url": page})
    run(settings, _make_guardrail, settings.processes)


def _make_guardrail(settings: "Settings") -> "Service":
    from streams.guardrail.service import Guardrail

    return Guardrail(settings, *grounded(settings))


@app.command()
def review(
    brokers: BrokersFlag = None,
    host: HostFlag = None,
    port: PortFlag = None,
    profile: ProfileFlag = None,
    config: ConfigFlag = None,
) -> None:
    """Run the review page for a Kafka deployment, filled from the alerts topic."""
    from streams.review.service import Review
    from streams.runtime.service import run

    settings = settings_from(
        config, defaults={"port": REVIEW_PORT}, brokers=brokers, profile=profile, host=host, port=port
    )
    run(settings, lambda _: Review(settings, lambda: load_monitor(settings)))


@app.command()
def export(
    file: Annotated[Path, typer.Argument(help=".csv for an examiner, or .jsonl for labelled rows.")],
    since: Annotated[datetime | None, typer.Option(formats=_DAY, help="The first day, in UTC.")] = None,
    until: Annotated[datetime | None, typer.Option(formats=_DAY, help="The last day, in UTC.")] = None,
    chatbot: Annotated[str | None, typer.Option("--app", help="Only this app's alerts.")] = None,
    detector: Annotated[
        str | None, typer.Option(help="Only this detector's alerts. For labelled rows the default is bias.")
    ] = None,
    samples: Annotated[
        bool, typer.Option("--samples", help="Write the sampled turns and filed misses, and not the alerts.")
    ] = False,
    config: ConfigFlag = None,
) -> None:
    """Write the review queue to a spreadsheet, or as labelled rows that `fit` reads."""
    from streams.review.cases import Filters
    from streams.review.export import write_export

    filters = Filters(
        status="all",
        detector=detector,
        app=chatbot,
        since=since and since.date(),
        until=until and until.date(),
    )
    rows = write_export(settings_from(config), filters, file, samples)
    out.print(f"wrote {rows} row{'' if rows == 1 else 's'} to {file}", soft_wrap=True)


def _reviewers(config: Path | None) -> "Reviewers":
    from streams.review.reviewers import Reviewers
    from streams.review.store import Store
    from streams.runtime.pseudonyms import Pseudonyms

    settings = settings_from(config)
    return Reviewers(Store(settings.home, Pseudonyms.configured(settings)).database)


@reviewers.command()
def add(
    name: Name,
    read_only: Annotated[
        bool | None,
        typer.Option(
            "--read-only/--can-decide",
            help="By default a new reviewer can decide, and others keep their role.",
        ),
    ] = None,
    config: ConfigFlag = None,
) -> None:
    """Add a reviewer, or replace their password. From then on, everybody has to sign in."""
    password = _reviewers(config).add(name, read_only)
    if settings_from(config).review.proxy:
        err.print(f"{name.strip()} can now sign in through the proxy.")
    else:
        err.print(f"The password of {name.strip()}, which is shown only now:")
        out.print(password)


@reviewers.command()
def remove(name: Name, config: ConfigFlag = None) -> None:
    """End a reviewer's access at once. Their decisions stay."""
    _reviewers(config).remove(name)
    out.print(f"removed {name.strip()}")


@reviewers.command("list")
def list_(config: ConfigFlag = None) -> None:
    """Name the reviewers."""
    for name, read_only in _reviewers(config).listed():
        out.print(f"{name} (read-only)" if read_only else name)
