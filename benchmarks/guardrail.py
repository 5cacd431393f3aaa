"""What the outbox adds to a check, and how large bodies and clients that leave affect the others."""

import argparse
import asyncio
import statistics
import time
from pathlib import Path

from benchmarks.serve import load, spread
from benchmarks.server import server
from benchmarks.workload import messages


def text_of(size: int, seed: int) -> str:
    return " ".join(messages(size // 200 + 5, seed)).encode()[:size].decode(errors="ignore")


async def short_checks(url: str, clients: int) -> None:
    records = [{"id": number, "text": text} for number, text in enumerate(messages(2500, 1, 20))]
    await load(url, records[:200], clients)
    print(f"  one client: {spread(await load(url, records[200:500], 1))}")
    start = time.perf_counter()
    times = await load(url, records[500:], clients)
    print(f"  {clients} clients: {len(times) / (time.perf_counter() - start):.0f} checks/s, {spread(times)}")


async def beside_large(url: str) -> None:
    """Time a 20 KB body and a sentence: alone, beside eight 1 MB bodies, and once their clients have left."""
    large = [{"text": text_of(1_000_000, seed)} for seed in range(8)]
    medium, short = {"text": text_of(20_000, 9)}, {"text": text_of(100, 10)}

    async def report(when: str) -> None:
        (first,), rest = await load(url, [medium], 1), await load(url, [short] * 3, 1)
        print(f"  {when}: 20 KB {first:.0f} ms, a sentence {statistics.median(rest):.0f} ms", flush=True)

    await load(url, [short], 1)
    await report("alone")
    others = asyncio.create_task(load(url, large, len(large)))
    await asyncio.sleep(0.1)
    await report("beside eight of 1 MB")
    others.cancel()
    await asyncio.sleep(0.5)
    await report("after they have left")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=("outbox", "large"))
    parser.add_argument("--profile", type=Path)
    parser.add_argument("--source", type=Path, help="another checkout to measure")
    parser.add_argument("--brokers", help="for `outbox`; `make kafka` starts one")
    parser.add_argument("--clients", type=int, default=64)
    given = parser.parse_args()
    with server(given.profile, given.source, **({"brokers": given.brokers} if given.brokers else {})) as url:
        asyncio.run(beside_large(url) if given.case == "large" else short_checks(url, given.clients))


if __name__ == "__main__":
    main()
