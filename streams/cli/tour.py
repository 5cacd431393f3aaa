"""Run the worker's pipeline on sample traffic and sample documents, without a broker."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from prometheus_client import generate_latest

from monitor.datasets.shipped import DATA
from monitor.formats.tables import read_records
from monitor.grounding import Grounder, Grounding, IndexSettings
from monitor.records import parse_record
from monitor.schema.extras import MissingExtraError
from monitor.schema.records import Record
from monitor.scoring import Monitor
from streams.cli.common import err, out
from streams.cli.display import add_verdict, verdict_table
from streams.pipeline.pipeline import Outcome, Pipeline
from streams.pipeline.retrieval import Retrieval
from streams.runtime.metrics import Metrics
from streams.settings import Settings

_SHOWN_METRICS = tuple(
    f"sae_monitor_{name}_total" for name in ("records", "findings", "alerts", "rag_triggers", "gaps")
)


def run(monitor: Monitor, settings: Settings) -> None:
    records = [parse_record(row.data) for row in read_records(DATA / "samples/traffic.jsonl")]
    metrics = Metrics()
    # The demo has its own index and no webhook, since it must not touch the user's documents or page anyone.
    with _sample_retrieval(settings) as ground:
        retrieval = Retrieval(ground.ground_many, metrics)
        outcomes = asyncio.run(_process(records, Pipeline(monitor, metrics=metrics, retrieval=retrieval)))
    if out.is_terminal:
        table = verdict_table()
        for record, outcome in zip(records, outcomes, strict=True):
            add_verdict(table, str(record.id), record, outcome.verdict)
        out.print(table)
    else:
        for outcome in outcomes:
            print(outcome.verdict.model_dump_json(ensure_ascii=True), flush=True)
    _summarise(outcomes, metrics)


@contextmanager
def _sample_retrieval(settings: Settings) -> Iterator[Grounder]:
    """Search the sample documents, in a temporary index. Without the extra, there is nothing to search."""
    index = IndexSettings(embedder=settings.index.small_embedder)
    with TemporaryDirectory(prefix="sae-monitor-") as home:
        try:
            from monitor.grounding.indexing import update_index

            update_index([DATA / "samples/notes"], index, Path(home), device=settings.device)
        except MissingExtraError as error:
            err.print(f"The demo runs without retrieval, for which {error}", style="yellow", soft_wrap=True)
        with closing(Grounder(index, Path(home), settings.device)) as ground:
            yield ground


async def _process(records: list[Record], pipeline: Pipeline) -> list[Outcome]:
    async with pipeline:
        return await asyncio.gather(*map(pipeline.process, records))


def _summarise(outcomes: list[Outcome], metrics: Metrics) -> None:
    kinds = Counter(event.kind for outcome in outcomes for event in outcome.events)
    err.print("\nEvents that a worker would publish", style="bold")
    err.print("  " + ", ".join(f"{count} {kind}s" for kind, count in kinds.items()))
    for trigger in filter(None, (outcome.trigger for outcome in outcomes)):
        found = Grounding.model_validate(trigger.model_dump())
        if found.passages and found.unsupported_figures:
            err.print(f"\nRetrieval for record {trigger.id}: {trigger.query}", style="bold")
            err.print(f"  No passage supports: {', '.join(found.unsupported_figures)}", style="yellow")
            err.print(f"  {found.passages[0].citation}", style="cyan")
            err.print(f"  {found.passages[0].text}")
    err.print("\nSome of what Prometheus would scrape", style="bold")
    for line in generate_latest(metrics.registry).decode().splitlines():
        if line.startswith(_SHOWN_METRICS) and not line.endswith(" 0.0"):
            err.print(f"  {line}", soft_wrap=True)
