"""Time each interface on one record and on many, and the commands that do not score."""

import argparse
import asyncio
import json
import math
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from uuid import uuid4

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from benchmarks import serve
from benchmarks.kafka import fill, pace
from benchmarks.workload import exchanges, median_ms, messages, seconds, workloads
from monitor import Monitor, Options
from monitor.datasets.shipped import DATA
from monitor.records import parse_record
from tests.kafka_broker import Broker
from tests.kafka_broker.trial import COMMAND, Trial

ROUNDS = 3  # timings that give each median


def rows() -> dict[str, list[dict]]:
    """Return the workloads, and one record so long that it fills many passes by itself."""
    long = {"response": "\n\n".join(each["response"] for each in exchanges(20, flagged=0))}
    chosen = {
        name: records[: 24 if "exchanges" in name else None] for name, records in workloads(200).items()
    }
    return chosen | {"one long answer": [long]}


@contextmanager
def score_command() -> Iterator[Callable[[list[dict]], None]]:
    """Send records through a running `score -`, whose start is timed apart."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    started = time.perf_counter()
    with subprocess.Popen([*COMMAND, "score", "-"], **pipes) as process, ThreadPoolExecutor(1) as writer:

        def send(records: list[dict]) -> None:
            writer.submit(print, *map(json.dumps, records), sep="\n", file=process.stdin, flush=True)
            for _ in records:
                process.stdout.readline()

        send([{"text": "Hello."}])
        print(f"start to first verdict: {time.perf_counter() - started:.1f} s")
        yield send


def interfaces(folder: Path, least_seconds: float, with_kafka: bool) -> None:
    monitor = Monitor.load(options=Options(cache_windows=0))

    def kafka(many: list[dict]) -> float:
        with Trial(broker, folder, None) as trial:
            trial.create().env.pop("OMP_NUM_THREADS")
            fill(trial, many)
            return pace(trial, trial.worker(cache_windows=0), len(many))[0]

    def alone(records: list[dict]) -> dict[str, float]:
        """Return each interface's median milliseconds for one record, in its best round."""
        ways = {
            "library": lambda record: 1000 * seconds(lambda: monitor.score(record)),
            "score": lambda record: 1000 * seconds(lambda: score([record])),
            "HTTP": lambda record: asyncio.run(serve.load(url, [record], 1))[0],
        }
        # Each takes a run of records, since a process that has just woken finds the CPU's caches cold.
        rounds = [
            [statistics.median(way(_fresh(record)) for record in records[:7]) for way in ways.values()]
            for _ in range(ROUNDS)
        ]
        return dict(zip(ways, map(min, zip(*rounds, strict=True)), strict=True))

    def shares(records: list[dict]) -> tuple[float, dict[str, float]]:
        """Return the library's records a second, and each other interface's percentage of that."""
        copies = math.ceil(least_seconds / seconds(lambda: monitor.score_many(records)))

        def library() -> float:
            # A call for each copy, since one call reads equal windows only once.
            took = seconds(lambda: [monitor.score_many(records) for _ in range(copies)])
            return copies * len(records) / took

        ways = {
            "score": lambda many: len(many) / seconds(lambda: score(many)),
            "HTTP": lambda many: len(many) / seconds(lambda: asyncio.run(serve.load(url, many, 64))),
        } | ({"Kafka": kafka} if with_kafka else {})
        # The machine's speed wanders, so each interface is set against the library just before and after it.
        rates, found = [library()], {name: [] for name in ways}
        for name in [*ways] * ROUNDS:
            rate = ways[name]([*map(_fresh, records * copies)])
            rates.append(library())
            found[name].append(100 * rate / statistics.mean(rates[-2:]))
        return statistics.median(rates), {name: statistics.median(each) for name, each in found.items()}

    with (
        score_command() as score,
        serve.server(None) as url,
        Broker() if with_kafka else nullcontext() as broker,
    ):
        for name, records in rows().items():
            tokens = sum(len(each.tokens) for r in records for each in monitor.plan(parse_record(r)).windows)
            print(f"{name}: {tokens / len(records):,.0f} tokens in a record's windows")
            print(
                "  one:", ", ".join(f"{way} {ms:,.1f} ms" for way, ms in alone(records).items()), flush=True
            )
            if len(records) > 1:
                rate, others = shares(records)
                percentages = (f"{way} {share:.0f}%" for way, share in others.items())
                print(f"  many: library {rate:.1f} a second", *percentages, sep=", ", flush=True)


def _fresh(record: dict) -> dict:
    """Give a record an id of its own, so that its alerts are new."""
    return {**record, "id": uuid4().hex}


@torch.inference_mode()
def roberta() -> None:
    """The usual alternative: one label for a text, and nothing else. Its head is untrained."""
    name, texts = "FacebookAI/roberta-base", sorted(messages(150), key=len)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    tokenizer = AutoTokenizer.from_pretrained(name)
    for dtype in (torch.float32, torch.bfloat16):
        model = AutoModelForSequenceClassification.from_pretrained(name, dtype=dtype).to(device)

        def classify(batch: list[str], model=model) -> None:
            model(**tokenizer(batch, padding=True, return_tensors="pt").to(device))

        one = median_ms(classify, ([text] for text in texts[20:35]))
        many = sum(
            seconds(lambda start=start: classify(texts[start : start + 8])) for start in range(0, 150, 8)
        )
        print(f"RoBERTa-base, {dtype}: one {one:.1f} ms; {len(texts) / many:.1f} records a second")


def commands(folder: Path) -> None:
    notes, labelled = DATA / "samples/notes", DATA / "lending/test/messy.jsonl"
    for name, arguments in {
        "index, the sample notes": ["index", notes],
        "retrieve": ["retrieve", "When is a Form 8-K due?"],
        "fit, 200 rows": ["fit", labelled, "--out", folder / "profile"],
        "fit again, from its cache": ["fit", labelled, "--out", folder / "profile"],
    }.items():
        took = seconds(lambda a=arguments: subprocess.run([*COMMAND, *a], check=True, capture_output=True))
        print(f"{name}: {took:.1f} s, start included", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["interfaces", "roberta", "commands"])
    parser.add_argument("--seconds", type=float, default=2, help="the least that one timing lasts")
    parser.add_argument("--kafka", action=argparse.BooleanOptionalAction, default=True)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"SAE_MONITOR_HOME": scratch, "SAE_MONITOR_CACHE_WINDOWS": "0"}
        parts = {
            "interfaces": lambda: interfaces(Path(scratch), given.seconds, given.kafka),
            "roberta": roberta,
            "commands": lambda: commands(Path(scratch)),
        }
        for part in given.parts:
            parts[part]()
