"""What HTTP adds to the model: `serve` beside the library, alone and under load, on the same texts."""

import argparse
import asyncio
import statistics
import time
from pathlib import Path

import aiohttp

from benchmarks.server import server
from benchmarks.workload import median_ms, messages, seconds
from monitor import Monitor, Options


async def load(url: str, records: list[dict], clients: int) -> list[float]:
    """Each request's milliseconds. Anything but a verdict raises."""
    waiting, times = iter(records), []

    async def client(session: aiohttp.ClientSession) -> None:
        for record in waiting:
            start = time.perf_counter()
            async with session.post(url, json=record) as reply:
                await reply.read()
            times.append(1000 * (time.perf_counter() - start))

    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0), raise_for_status=True
    ) as session:
        await asyncio.gather(*(client(session) for _ in range(clients)))
    return times


async def beside(url: str, long: dict, records: list[dict]) -> tuple[list[float], float]:
    """The times of short requests that were sent while a long one was under way, and its own."""
    slow, times = asyncio.create_task(load(url, [long], 1)), []
    await asyncio.sleep(0.1)
    for record in records:
        times += await load(url, [record], 1)
        if slow.done():
            break
    return times, (await slow)[0]


def spread(times: list[float]) -> str:
    return f"median {statistics.median(times):.1f} ms, p99 {sorted(times)[int(0.99 * len(times))]:.1f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", type=Path)
    parser.add_argument("--records", type=int, default=512)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--words", type=int, default=20, help="in a short text; 52 make about 64 tokens")
    given = parser.parse_args()
    records = [{"id": number, "text": text} for number, text in enumerate(messages(given.records))]
    short = [{"id": f"s{number}", "text": text} for number, text in enumerate(messages(500, 1, given.words))]
    monitor = Monitor.load(given.profile, Options(cache_windows=0))
    verdicts = monitor.score_many(records)
    tokens = statistics.mean(verdict.parts[0].tokens for verdict in verdicts)
    flagged = sum(bool(verdict.flagged) for verdict in verdicts)
    print(f"{monitor.version} on {monitor.device}")
    print(f"{len(records)} records of {tokens:.0f} tokens on average, {flagged} flagged")

    with server(given.profile) as url:
        asyncio.run(load(url, records[: given.clients], given.clients))
        print(f"{given.words} words, library:  median {median_ms(monitor.score, short):.1f} ms")
        print(f"{given.words} words, HTTP:     {spread(asyncio.run(load(url, short, 1)))}")

        library, served, times = [], [], []
        for turn in range(given.rounds):  # in turns, so that a busy spell hits both
            fresh = [{**record, "app": f"round-{turn}"} for record in records]  # or no alert would be new
            library.append(len(records) / seconds(lambda: monitor.score_many(records)))
            start = time.perf_counter()
            times += asyncio.run(load(url, fresh, given.clients))
            served.append(len(records) / (time.perf_counter() - start))
        ours, theirs = statistics.median(served), statistics.median(library)
        print(f"score_many:         {theirs:.1f} records/s")
        print(f"{given.clients} clients, HTTP:   {ours:.1f} records/s, {ours / theirs:.0%} of that")
        print(f"each of those:      {spread(times)}")

        times, whole = asyncio.run(beside(url, {"text": " ".join(messages(300, 2))}, short))
        print(f"{given.words} words beside a record that took {whole / 1000:.1f} s: {spread(times)}")


if __name__ == "__main__":
    main()
