"""`score`: verdicts for a file."""

import gc
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streams.cli.common import ConfigFlag, ProfileFlag, err, load_monitor, out, progress_bars, settings_from

if TYPE_CHECKING:
    from streams.pipeline.files import Scored

app = typer.Typer()


@app.command()
def score(
    file: Annotated[Path, typer.Argument(help="JSON, CSV, Excel or text lines; - is standard input.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines on a terminal too.")] = False,
    headlines: Annotated[bool, typer.Option("--headlines", help="Take each `text` for a headline.")] = False,
    vectors: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write headline vectors, to .parquet or .npz.")
    ] = None,
    retrieve: Annotated[bool, typer.Option(help="Check unsettled claims against the index, if any.")] = True,
    profile: ProfileFlag = None,
    config: ConfigFlag = None,
) -> None:
    """Score a file's records, in order. Exits 1 if some could not be scored."""
    from monitor.formats.tables import read_records
    from monitor.grounding import Grounder
    from streams.pipeline.files import score_rows, with_index
    from streams.runtime.engine_watch import EngineWatch
    from streams.runtime.logs import configure_logging
    from streams.runtime.metrics import Metrics

    settings = settings_from(config, profile=profile, fields={"text": "headline"} if headlines else None)
    configure_logging(settings.log_level)
    passed_over: Counter[str] = Counter()
    rows = read_records(file, settings.fields, passed_over)
    # A file that cannot be read is reported before the slow start; a pipe may have nothing yet.
    first = list(islice(rows, 1)) if str(file) != "-" else []
    counts: Counter[str] = Counter()
    failures: Counter[str] = Counter()
    with ExitStack() as stack:
        if vectors:
            from streams.sinks.vectors import VectorFile

            target = stack.enter_context(VectorFile(vectors))
        monitor = load_monitor(settings)
        gc.freeze()  # or each full collection, and the exit, would walk all that was imported
        EngineWatch(monitor, Metrics())  # for its log of faults
        stack.callback(monitor.engine.cancel_all)
        scored = score_rows(chain(first, rows), monitor)
        if retrieve:
            grounder = Grounder(settings.index, settings.home, settings.device, run_model=monitor.engine.call)
            scored = with_index(scored, monitor, stack.enter_context(closing(grounder)), failures)
        scored = _counted(scored, counts, file)
        if vectors:
            scored = target.collect(scored, monitor.version, len(monitor.profile.labels))
        (_print_table if out.is_terminal and not as_json else _print_json)(scored)
    if vectors:
        hint = "" if target.rows else " No record had a headline; --headlines takes `text` for one."
        err.print(f"Wrote {target.rows:,} headline vectors to {vectors}.{hint}", soft_wrap=True)
    for what, count in (+passed_over).items():
        err.print(f"Passed over {count:,} {what}.")
    for cause, count in failures.items():
        err.print(f"{count:,} answers were not checked against the index: {cause}", soft_wrap=True)
    if err.is_terminal:
        err.print(", ".join(f"{what}: {count:,}" for what, count in counts.items()) or "no records")
    raise typer.Exit(1 if counts["not scored"] else 0)


def _counted(scored: Iterable["Scored"], counts: Counter[str], file: Path) -> Iterator["Scored"]:
    with progress_bars() as progress:
        task = progress.add_task("Scoring", total=_lines_in(file) if err.is_terminal else None)
        for each in scored:
            verdict = each.verdict
            counts["records"] += 1
            counts["with findings"] += bool(verdict.findings)
            counts["with gaps"] += bool(verdict.gaps)
            counts["not scored"] += verdict.status == "error"
            progress.update(task, completed=each.line)
            yield each


def _lines_in(file: Path) -> int | None:
    if not file.is_file() or file.suffix.lower() in (".gz", ".xlsx"):
        return None
    with file.open("rb") as source:
        return sum(block.count(b"\n") for block in iter(lambda: source.read(1 << 20), b""))


def _print_json(scored: Iterable["Scored"]) -> None:
    for each in scored:
        if out.is_terminal:
            out.out(each.verdict.model_dump_json(ensure_ascii=True))
        else:
            sys.stdout.buffer.write(each.verdict.model_dump_json().encode() + b"\n")
        if not each.more_ready:
            sys.stdout.flush()


def _print_table(scored: Iterable["Scored"]) -> None:
    from streams.cli.display import add_verdict, verdict_table

    table = verdict_table()
    for line, record, verdict, more_ready in scored:
        add_verdict(table, f"line {line}" if verdict.id is None else str(verdict.id), record, verdict)
        if not more_ready or table.row_count > 200:
            out.print(table)
            table = verdict_table(header=False)
