"""Every feature through every interface, on one short record and on many of mixed length."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from benchmarks import serve
from benchmarks.kafka import fill, pace
from benchmarks.workload import median_ms, messages, seconds
from monitor import Monitor, Options
from monitor.fitting.datasets import DATA, shipped
from monitor.fitting.examples import benign, headline
from tests.kafka_broker import Broker
from tests.kafka_broker.trial import Trial

COMMAND = [sys.executable, "-m", "streams"]


def workloads() -> dict[str, list[dict]]:
    answers = shipped("finance/test_answers", benign)
    return {
        "bias, mixed lengths": [{"text": text} for text in messages(150)],
        "evidence, all flagged": [{"text": e.text} for e in shipped("lending/test/tidy") if e.label],
        "finance, exchanges": [{turn.role: turn.text for turn in e.record.turns} for e in answers],
        "headlines": [{"headline": e.text} for e in shipped("headlines/test_news", headline)],
    }


def through_score(sets: dict[str, list[dict]]) -> dict[str, float]:
    """Records a second through a running `score -`; its start is timed apart."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    started, rates = time.perf_counter(), {}
    with subprocess.Popen([*COMMAND, "score", "-"], **pipes) as process:

        def send(records: list[dict]) -> None:
            print(*map(json.dumps, records), sep="\n", file=process.stdin, flush=True)
            for _ in records:
                process.stdout.readline()

        send([{"text": "Hello."}])
        print(f"start to first verdict: {time.perf_counter() - started:.1f} s")
        for name, records in sets.items():
            rates[name] = len(records) / seconds(lambda records=records: send(records))
    return rates


def through_kafka(sets: dict[str, list[dict]], folder: Path) -> dict[str, float]:
    rates = {}
    with Broker() as broker:
        for name, records in sets.items():
            with Trial(broker, folder, None) as trial:
                trial.create().env.pop("OMP_NUM_THREADS")
                fill(trial, records * 2)
                rates[name], _ = pace(trial, trial.worker(cache_windows=0), 2 * len(records))
    return rates


def interfaces(folder: Path) -> None:
    sets, monitor = workloads(), Monitor.load(options=Options(cache_windows=0))
    print(
        f"import sae_lens: {seconds(lambda: subprocess.run([sys.executable, '-c', 'import sae_lens'])):.1f} s"
    )
    score, kafka = through_score(sets), through_kafka(sets, folder)
    print(f"{'':24}{'one, ms':^18}{'records a second':^36}")
    print(
        f"{'':24}"
        + "".join(f"{name:>9}" for name in ("library", "HTTP", "library", "score", "HTTP", "Kafka"))
    )
    with serve.server(None) as url:
        for name, records in sets.items():
            few = sorted(records, key=lambda record: len(json.dumps(record)))[20:35]
            figures = (
                median_ms(monitor.score, few),
                sorted(asyncio.run(serve.load(url, few, 1)))[len(few) // 2],
                len(records) / seconds(lambda records=records: monitor.score_many(records)),
                score[name],
                len(records) / seconds(lambda records=records: asyncio.run(serve.load(url, records, 64))),
                kafka[name],
            )
            print(f"{name:24}" + "".join(f"{figure:9.1f}" for figure in figures), flush=True)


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
        "fit, 300 rows": ["fit", labelled, "--out", folder / "profile"],
        "fit again, from its cache": ["fit", labelled, "--out", folder / "profile"],
    }.items():
        took = seconds(lambda a=arguments: subprocess.run([*COMMAND, *a], check=True, capture_output=True))
        print(f"{name}: {took:.1f} s, start included", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"SAE_MONITOR_HOME": scratch, "SAE_MONITOR_CACHE_WINDOWS": "0"}
        interfaces(Path(scratch))
        roberta()
        commands(Path(scratch))
