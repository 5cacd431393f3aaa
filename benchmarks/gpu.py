"""The GPU's figures: the pass, text to verdicts, one exchange, and the precision gate, in three minutes."""

import argparse
import http.client
import json
import multiprocessing
import signal
import sys
import time
from collections.abc import Callable
from multiprocessing.queues import SimpleQueue
from multiprocessing.synchronize import Barrier
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import torch

from benchmarks.precision import gate
from benchmarks.workload import median_ms, workloads
from monitor import Monitor, Options
from monitor.encoder.packing import batches
from monitor.encoder.windows import Window
from monitor.records import parse_record
from monitor.schema.errors import MonitorError

_LIMIT_SECONDS = 165  # which leaves time to import and to stop the other processes
_SHORT_TOKENS = 65
_QUEUED_PASSES = 4  # that are handed to the fused back end at once, so that the GPU never waits for the host

Records = list[dict[str, str]]


class Run(NamedTuple):
    start: float  # by a clock that processes share
    end: float
    rounds: int

    @property
    def rate(self) -> float:
        return self.rounds / (self.end - self.start)


def load(given: argparse.Namespace) -> Monitor:
    return Monitor.load(given.profile, Options(device=given.device, compile=given.compile, cache_windows=0))


def repeat(work: Callable[[], Any], seconds: float) -> Run:
    """Do whole rounds of the work until the time is up."""
    start, rounds = time.monotonic(), 0
    while not rounds or time.monotonic() - start < seconds:
        work()
        rounds += 1
    return Run(start, time.monotonic(), rounds)


def windows_of(monitor: Monitor, records: Records) -> list[Window]:
    return [window for record in records for window in monitor.plan(parse_record(record)).windows]


def tokens_read(monitor: Monitor, records: Records) -> int:
    """Count what the reader takes, which includes the context that later windows repeat, but not BOS."""
    return sum(len(window.tokens) - 1 for window in windows_of(monitor, records))


def show(name: str, figure: str) -> None:
    print(f"{name:56}{figure}")


def show_rate(name: str, rate: float, tokens: int, records: int, note: str = "") -> None:
    """Print a row, given the rounds in a second and the size of one."""
    show(name, f"{rate * tokens:>11,.0f} tokens/s {rate * records:>9,.0f} records/s{note}")


def time_pass(monitor: Monitor, records: Records, seconds: float) -> None:
    engine = monitor.engine
    budget = monitor.encoder.batch_tokens * (_QUEUED_PASSES if engine.fused else 1)
    passes = list(batches(windows_of(monitor, records), budget))

    def work() -> None:
        for windows in passes:
            engine.runner.backend.run(windows)

    engine.call(work)
    run = engine.call(lambda: repeat(work, seconds))
    show_rate("The pass, with heads and copies", run.rate, tokens_read(monitor, records), len(records))


def time_verdicts(monitor: Monitor, name: str, records: Records, seconds: float) -> None:
    verdicts = monitor.score_many(records)
    if failed := [verdict.error for verdict in verdicts if verdict.status == "error"]:
        raise MonitorError(f"{len(failed)} records were not scored: {failed[0]}")
    note = f"; {sum(bool(verdict.findings) for verdict in verdicts) / len(verdicts):.1%} have findings"
    run = repeat(lambda: monitor.score_many(records), seconds)
    show_rate(f"Text to verdicts: {name}", run.rate, tokens_read(monitor, records), len(records), note)


def _score_in_process(given: argparse.Namespace, records: Records, ready: Barrier, runs: SimpleQueue) -> None:
    try:
        monitor = load(given)
        monitor.score_many(records)
        ready.wait()
        runs.put(repeat(lambda: monitor.score_many(records), 2 * given.seconds))
    except BaseException:
        ready.abort()
        raise


def time_processes(given: argparse.Namespace, records: Records, tokens: int) -> None:
    """Time processes that share the device, from the first one's start to the last one's end."""
    context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
    ready, results = context.Barrier(given.processes), context.SimpleQueue()
    workers = [
        context.Process(target=_score_in_process, args=(given, records, ready, results), daemon=True)
        for _ in range(given.processes)
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
        if worker.exitcode:
            raise MonitorError(f"a process ended with the status {worker.exitcode}")
    starts, ends, rounds = zip(*(results.get() for _ in workers), strict=True)
    rate = Run(min(starts), max(ends), sum(rounds)).rate
    show_rate(f"Text to verdicts: exchanges, in {given.processes} processes", rate, tokens, len(records))


def time_http(given: argparse.Namespace, records: Records) -> float:
    from benchmarks.server import server  # so that the other rows need none of the server's packages

    with server(given.profile, device=given.device, compile=given.compile) as url:
        connection = http.client.HTTPConnection(urlsplit(url).netloc)

        def post(record: dict[str, str]) -> None:
            body = json.dumps(record).encode()
            connection.request("POST", urlsplit(url).path, body, {"Content-Type": "application/json"})
            if json.load(reply := connection.getresponse()).get("status") != "scored":
                raise MonitorError(f"the server gave no verdict, but the status {reply.status}")

        median_ms(post, records[:20])
        return median_ms(post, records)


def measure(given: argparse.Namespace) -> bool:
    """Print each row once it is known. Return whether the gate is passed, on the path that was asked for."""
    started = time.monotonic()
    monitor = load(given)
    cuda = monitor.device.type == "cuda"
    device = torch.cuda.get_device_name(monitor.device) if cuda else "CPU"
    show("Device", f"{device}, torch {torch.__version__}")
    path = "fused" if monitor.engine.fused else "plain"
    show("Path", f"{path}, {monitor.encoder.precision}; loaded in {time.monotonic() - started:.0f} s")
    rows = workloads(given.records)
    whole = next(iter(rows.values()))
    tokens = tokens_read(monitor, whole)
    written = sum(len(monitor.encoder.tokenizer.encode(text).ids) for each in whole for text in each.values())
    show("Exchanges", f"{len(whole):,} with {written:,} tokens of text, read as {tokens:,}")
    time_pass(monitor, whole, given.seconds)
    for name, records in rows.items():
        time_verdicts(monitor, name, records, given.seconds)

    short = [record | {"response": record["response"].partition("\n")[0]} for record in whole]
    short.sort(key=lambda record: abs(tokens_read(monitor, [record]) - _SHORT_TOKENS))
    del short[1 + len(short) // 8 :]
    one = f"One exchange of {tokens_read(monitor, short) / len(short):.0f} tokens"
    show(f"{one}: library", f"{median_ms(monitor.score, short):>11.2f} ms")
    if cuda:
        show("Memory reserved", f"{torch.cuda.memory_reserved(monitor.device) / 2**30:>11.1f} GiB")
    passed = gate(given.device, ["auto"], given.profile, given.compile)
    time_processes(given, whole, tokens)
    show(f"{one}: HTTP", f"{time_http(given, short):>11.2f} ms")
    return passed and monitor.engine.fused == monitor.encoder.compile


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--profile", type=Path)
    parser.add_argument("--compile", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--records", type=int, default=2048, help="in each workload")
    parser.add_argument("--seconds", type=float, default=3, help="for which each rate is timed")
    parser.add_argument("--processes", type=int, default=4)
    given = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    signal.signal(signal.SIGALRM, lambda *_: sys.exit(f"stopped after {_LIMIT_SECONDS} s, with rows left"))
    signal.alarm(_LIMIT_SECONDS)
    try:
        sys.exit(not measure(given))
    except MonitorError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
