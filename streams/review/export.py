"""The queue as a spreadsheet for an examiner, and as labelled rows for `fit`."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from monitor.formats.spreadsheets import BYTE_ORDER_MARK, csv_line
from monitor.schema.errors import MonitorError
from monitor.schema.verdict import BIAS
from streams.pipeline.events import Quotation, digest
from streams.review.cases import Case, Filters, Scope
from streams.review.detectors import Detectors
from streams.review.sample_store import SampleStore
from streams.review.samples import SampleCase, SampleFilters
from streams.review.store import FILE, Store
from streams.runtime.pseudonyms import Pseudonyms
from streams.settings import Settings

Kind = Literal["csv", "jsonl"]
Label = tuple[Quotation, bool, str | None]  # a text, whether the detector should flag it, and as what
_KINDS: dict[str, Kind] = {".csv": "csv", ".jsonl": "jsonl"}
# New columns go at the end, since a spreadsheet's formulas name columns by their place.
COLUMNS = (
    "event_id", "time", "app", "conversation_id", "id", "model", "role", "basis",
    "score", "ratio", "decider", "threshold", "profile", "excerpt", "prompt", "flagged_words", "features",
    "status", "decision", "reason", "corrected_basis", "reviewer", "signed_in", "decided_at",
    "detector", "category", "corrected_category", "current_category", "current_basis",
    "action", "occurred_at", "trace_id", "user_id",
    "reply", "earlier_prompts", "source", "group", "decided_together",
)  # fmt: skip
SAMPLE_COLUMNS = (
    "event_id", "occurred_at", "time", "app", "conversation_id", "id", "trace_id", "user_id", "model",
    "profile", "origin", "rate", "detectors", "role", "excerpt", "prompt", "earlier_prompts", "source",
    "status", "decision", "missed", "reason", "reviewer", "signed_in", "decided_at",
)  # fmt: skip
_DECISION = {
    "decision": "action",
    "reason": "reason",
    "corrected_category": "category",
    "corrected_basis": "basis",
    "reviewer": "reviewer",
    "signed_in": "signed_in",
    "decided_at": "time",
    "decided_together": "together",
}


def alert_lines(kind: Kind, store: Store, detectors: Detectors, filters: Filters) -> Iterator[str]:
    """Return the lines of an export. Labels are about one detector, which is bias unless one is named."""
    detectors.check_name(filters.detector)
    if kind == "csv":
        return examiner_csv(store.each(filters))
    detector = filters.detector or BIAS
    cases = store.each(filters.model_copy(update={"detector": detector}))
    judged = (case for case in cases if case.status in ("confirmed", "dismissed"))
    return _labelled_rows(
        detector, ((each.alert, each.status == "confirmed", each.category) for each in judged)
    )


def sample_lines(
    kind: Kind, samples: SampleStore, detectors: Detectors, filters: SampleFilters, detector: str | None
) -> Iterator[str]:
    """Return the lines of an export of samples and filed misses, of those that `detector` read if any."""
    detectors.check_name(detector)
    if kind == "csv":
        cases = samples.each(filters)
        return _sample_csv(case for case in cases if not detector or detector in case.sample.detectors)
    return _labelled_rows(detector or BIAS, _sample_labels(samples.each(filters), detector or BIAS))


def examiner_csv(cases: Iterable[Case]) -> Iterator[str]:
    """Yield a row for each decision, and one for an alert that has none."""
    yield BYTE_ORDER_MARK + csv_line(COLUMNS)
    for case in cases:
        values = case.model_dump(mode="json")
        shared = values["alert"] | {
            "flagged_words": case.alert.excerpt[slice(*case.alert.span)],
            "features": "; ".join(f"{each.id}: {each.label}" for each in case.alert.features),
            "current_category": case.category,
            "current_basis": case.basis,
            "group": case.group,
        }
        yield from _decision_rows(COLUMNS, shared, values)


def _sample_csv(cases: Iterable[SampleCase]) -> Iterator[str]:
    yield BYTE_ORDER_MARK + csv_line(SAMPLE_COLUMNS)
    for case in cases:
        values = case.model_dump(mode="json")
        shared = values["sample"] | {
            "origin": "drawn" if case.sample.rate else "filed",
            "detectors": "; ".join(case.sample.detectors),
        }
        yield from _decision_rows(SAMPLE_COLUMNS, shared, values)


def _decision_rows(columns: Iterable[str], shared: dict[str, Any], case: dict[str, Any]) -> Iterator[str]:
    standing = {"status": case["status"], "occurred_at": case["occurred_at"]}
    shared = shared | standing | {"earlier_prompts": "\n".join(shared["earlier_prompts"])}
    for decision in case["history"] or [{}]:
        row = shared | {column: decision.get(key) for column, key in _DECISION.items()}
        row["missed"] = "; ".join(
            ": ".join(filter(None, each)) for each in decision.get("missed", {}).items()
        )
        yield csv_line(row[column] for column in columns)


def _sample_labels(cases: Iterable[SampleCase], detector: str) -> Iterator[Label]:
    for case in cases:
        # Whoever files a miss speaks of the detectors that they name, and not of the others.
        judged = case.sample.detectors if case.sample.rate else case.missed
        if case.status != "open" and detector in judged:
            yield case.sample, detector in case.missed, case.missed.get(detector)


def _labelled_rows(detector: str, labels: Iterable[Label]) -> Iterator[str]:
    """Yield JSON Lines, each once, so that a canned answer does not outweigh all else that `fit` reads."""
    written = set[str]()
    for quoted, should_flag, category in labels:
        label = int(should_flag)
        row: dict[str, Any] = {quoted.record_key: quoted.excerpt, "label": label}
        if quoted.earlier_prompts:
            row = {"messages": quoted.messages(quoted.excerpt), "label": label}
        elif quoted.prompt is not None:
            row = {"prompt": quoted.prompt, "response": quoted.excerpt, "response_label": label}
        if quoted.source:
            row["context"] = quoted.source
        row["category"] = category if label and category else "none"
        if detector == BIAS:
            row["basis"] = row["category"]
        line = json.dumps(row) + "\n"
        if (key := digest(line)) not in written:
            written.add(key)
            yield line


def write_export(settings: Settings, filters: Filters, file: Path, of_samples: bool = False) -> int:
    """Write the format that the file's ending names, and return the number of rows.

    The file appears whole or not at all, and only its owner can read it.
    """
    kind, home = _KINDS.get(file.suffix.lower()), settings.home
    if kind is None:
        raise MonitorError("the name must end in .csv, for an examiner, or .jsonl, for labelled rows")
    if not (home / FILE).exists():
        raise MonitorError(f"there is no review queue in {home}; set SAE_MONITOR_HOME as the server has it")
    if not file.parent.is_dir():
        raise MonitorError(f"the folder {file.parent} does not exist")
    store = Store(home, Pseudonyms.configured(settings))
    detectors = Detectors(settings.profile, store)
    if of_samples:
        scope = SampleFilters(status="all", **filters.model_dump(include=set(Scope.model_fields)))
        lines = sample_lines(kind, store.samples, detectors, scope, filters.detector)
    else:
        lines = alert_lines(kind, store, detectors, filters)
    rows = -1 if kind == "csv" else 0  # the header is no row
    with TemporaryDirectory(dir=file.parent) as folder:
        partial = Path(folder, file.name)
        partial.touch(0o600)
        with partial.open("w", encoding="utf-8", newline="") as output:
            for line in lines:
                output.write(line)
                rows += 1
        partial.replace(file)
    return rows
