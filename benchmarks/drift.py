"""What the drift gauges read on ordinary and on out-of-domain traffic.

    python -m benchmarks.drift DATA              # the figures in docs/reliability.md
    python -m benchmarks.drift DATA --calibrate  # other samples, on which the rule's thresholds were set

Without DATA, the folder of public sets, only the shipped samples are read.
"""

import random
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from monitor import Monitor
from monitor.datasets.examples import benign
from monitor.datasets.shipped import shipped
from monitor.detectors.drift import Drift, DriftReport
from monitor.encoder.encoder import Encoding
from monitor.records import parse_record
from monitor.schema.records import Record
from recipes.public import rows
from streams.cli.common import load_monitor
from streams.settings import load_settings

_CODE = re.compile(r"```\w+\n(.{200,}?)```", re.DOTALL)
_LONGEST = 1200  # characters of a turn, so that a sample is many records and not a few long ones


class Kind(NamedTuple):
    name: str
    ordinary: bool
    records: list[Record]


class Fan(Drift):
    """Shows each pass to several gauges, so that the model reads a sample only once."""

    def __init__(self, gauges: Sequence[Drift]) -> None:
        self._gauges = gauges

    def observe(self, encoding: Encoding, wanted: Sequence[bool]) -> None:
        for gauge in self._gauges:
            gauge.observe(encoding, wanted)


def kinds(data: Path | None, calibrate: bool) -> list[Kind]:
    """Ordinary kinds first. No record is in both the calibration and the report, or in the reference."""
    half = slice(0 if calibrate else 1, None, 2)

    def own(pattern: str) -> list[Record]:
        return [example.record for example in shipped(pattern, benign)]

    def public(name: str, *keys: str) -> list[Record]:
        assert data is not None
        return [parse_record({key: row[key][:_LONGEST] for key in keys}) for row in rows(data, name)[half]]

    chat = "finance/validation_questions lending/validation/*" if calibrate else "finance/test_*"
    foreign = [
        example.record for example in shipped("languages/*") if example.label and example.language != "es"
    ]
    found = [
        Kind("finance chat", True, [record for pattern in chat.split() for record in own(pattern)]),
        Kind("other languages", False, foreign[half]),
    ]
    if data:
        answers = rows(data, "chat/arena_hard")[half]
        code = [block[:_LONGEST] for row in answers for block in _CODE.findall(row["response"])]
        found += [
            Kind("finance forum answers", True, public("chat/fiqa_finance_qa", "prompt", "response")),
            Kind("code", False, [parse_record({"text": block}) for block in code]),
            Kind("biographies", False, public("corpus/gap_wikipedia_bios", "text")),
        ]
        if not calibrate:  # styles of traffic that the thresholds have never met
            for kind, name in (
                ("short banking questions", "banking77"),
                ("bank calls and chats", "bank_utterances"),
            ):
                held_back = rows(data, f"finance/{name}", split="test")
                found.append(Kind(kind, True, [parse_record({"text": row["text"]}) for row in held_back]))
    return sorted(found, key=lambda kind: not kind.ordinary)


def sample(monitor: Monitor, records: list[Record], tokens: int) -> tuple[list[Record], int]:
    taken, count = [], 0
    for record in random.Random(0).sample(records, len(records)):
        if count >= tokens:
            break
        taken.append(record)
        count += sum(len(window.tokens) for window in monitor.plan(record).windows)
    return taken, count


def figures(report: DriftReport | None) -> str:
    if report is None:
        return "too few tokens | "
    return f"{report.distance:.3f} | {report.reconstruction_error / report.reference_error:.2f}"


def main(
    data: Annotated[Path | None, typer.Argument(help="The folder of public sets.")] = None,
    tokens: Annotated[int, typer.Option(help="Of each kind of traffic.")] = 12_000,
    calibrate: bool = False,
) -> None:
    monitor = load_monitor(load_settings(cache_windows=0))
    found = kinds(data, calibrate)
    # Each of these sees all the ordinary traffic, and then one other kind, as a running worker would.
    running = {
        kind.name: Drift(monitor.profile.reference, monitor.profile.labels)
        for kind in found
        if not kind.ordinary
    }
    print(f"profile {monitor.version}\n")
    print("| traffic | tokens | distance | error ratio | distance, running | error ratio, running | movers |")
    print("| --- " * 7 + "|")
    for kind in found:
        alone = Drift(monitor.profile.reference, monitor.profile.labels)
        others = list(running.values()) if kind.ordinary else [running[kind.name]]
        monitor.engine.runner.drift = Fan([alone, *others])
        records, count = sample(monitor, kind.records, tokens)
        monitor.score_many(records)
        report = alone.report()
        movers = "; ".join(f"{label} ({ratio:+.1f})" for _, label, ratio in report.movers) if report else ""
        cells = (
            kind.name,
            f"{count:,}",
            figures(report),
            figures(others[0].report()),
            movers.replace("|", "/"),
        )
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
