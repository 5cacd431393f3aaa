"""The encoder beside its peers, on the same windows in one run: tokens in, pooled features out."""

import argparse
import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from matplotlib.figure import Figure

from benchmarks.peers import Stock, Tuned
from benchmarks.workload import median_ms, messages, seconds
from monitor import Monitor, Options
from monitor.encoder.encoder import Encoder
from monitor.encoder.packing import batches
from monitor.encoder.windows import Window
from monitor.records import parse_record

Run = Callable[[Sequence[Window]], Any]
_MESSAGES = {"cpu": 80, "cuda": 4096}
_BATCHES = {"cpu": (4, 8, 16), "cuda": (32, 128, 256)}
_ROUNDS = 3
OURS, VERDICTS = "sae-monitor", "text to verdicts"


class Figures(NamedTuple):
    path: str
    setting: str
    tokens_per_second: float
    short_ms: float


def ours(encoder: Encoder, windows: Sequence[Window]) -> None:
    for batch in batches(windows, encoder.batch_tokens):
        encoding = encoder.encode(batch)
        _ = encoding.peaks, encoding.totals


def theirs(peer: Stock, size: int, windows: Sequence[Window]) -> None:
    peer.pools([window.tokens for window in windows], size)


def _warm_seconds(work: Callable[[], None]) -> float:
    """A first run pays for each new shape, which matters only where it is short."""
    return first if (first := seconds(work)) > 8 else seconds(work)


def peers(monitor: Monitor, windows: list[Window], quick: bool) -> Iterator[tuple[str, str, Run]]:
    """Each gets its best batch size in its faster precision. The other is left out where it is hopeless."""
    profile, sizes = monitor.profile, _BATCHES[monitor.device.type]
    for make in (Stock,) if quick else (Stock, Tuned):
        made = {
            name: make(profile.manifest.reader, profile.sae_folder, monitor.device, getattr(torch, name))
            for name in ("float32", "bfloat16")
        }
        probe = sorted(windows, key=lambda window: len(window.tokens))[: sizes[0]]
        trial = {name: median_ms(partial(theirs, peer, sizes[0]), [probe] * 3) for name, peer in made.items()}
        for name, peer in made.items():
            if (behind := trial[name] / min(trial.values())) <= (1.5 if quick else 6):
                tried = sizes if behind <= 1.5 else sizes[1:2]
                times = {n: _warm_seconds(partial(theirs, peer, n, windows)) for n in tried}
                size = min(times, key=times.__getitem__)
                yield peer.name, f"{name}, batches of {size}", partial(theirs, peer, size)


def measure(device: str = "auto", quick: bool = False) -> list[Figures]:
    # The rows stop at pooled features, which the fused pass does not; `benchmarks.gpu` times that.
    monitor = Monitor.load(options=Options(device=device, cache_windows=0, compile=False))
    kind = monitor.device.type
    texts = messages(_MESSAGES[kind]), messages(25, 1, 15 if kind == "cpu" else 52)
    many, few = ([{"text": text} for text in each] for each in texts)
    mixed, short = (
        [window for record in each for window in monitor.plan(parse_record(record)).windows]
        for each in (many, few)
    )
    tokens = sum(len(window.tokens) for window in mixed)
    singles, setting = [[window] for window in short], monitor.encoder.precision
    work = {(OURS, setting): (partial(ours, monitor.encoder), mixed, singles)}
    if not quick:
        work[VERDICTS, setting] = monitor.score_many, many, [[record] for record in few]
    # A second thread that used torch would slow the first, so peers run on the model's thread too.
    call = monitor.engine.call
    rivals = call(lambda: list(peers(monitor, mixed, quick)))
    work |= {(path, setting): (run, mixed, singles) for path, setting, run in rivals}

    def timed(path: str, run: Run, large: Any, small: Any) -> tuple[float, float]:
        def both() -> tuple[float, float]:
            return seconds(partial(run, large)), median_ms(run, small)

        return both() if path == VERDICTS else call(both)

    # In turns, so that a busy spell of the machine hits all alike. Each keeps its best round.
    rounds = [[timed(path, *each) for (path, _), each in work.items()] for _ in range(_ROUNDS - quick)]
    best = np.min(rounds, axis=0).tolist()
    return [Figures(*name, tokens / took, ms) for name, (took, ms) in zip(work, best, strict=True)]


def ratios(row: Figures, rows: list[Figures], peer: str) -> dict[str, float]:
    rivals = [each for each in rows if each.path == peer]
    return {
        "throughput_ratio": round(row.tokens_per_second / max(each.tokens_per_second for each in rivals), 2),
        "latency_ratio": round(min(each.short_ms for each in rivals) / row.short_ms, 2),
    }


def report(rows: list[Figures]) -> None:
    """The last line is the default setting over the best stock one."""
    print(f"{'path':28}{'setting':28}{'tokens/s':>12}{'short, ms':>12}")
    for row in rows:
        print(f"{row.path:28}{row.setting:28}{row.tokens_per_second:>12,.0f}{row.short_ms:>12.1f}")
    for row in (row for row in rows if row.path == OURS):
        for peer in sorted({Stock.name, Tuned.name} & {each.path for each in rows}):
            rate, latency = ratios(row, rows, peer).values()
            print(f"{row.setting} over {peer}: {rate}x the throughput, {latency}x as fast on one message")
    print(json.dumps(ratios(rows[0], rows, Stock.name)))


def plot(rows: list[Figures], path: str) -> None:
    rows = [row for row in rows if row.path in (OURS, Stock.name, Tuned.name)]
    figure = Figure(figsize=(10.5, 2.8), layout="constrained")
    names = [f"{row.path}, {row.setting.partition(',')[0]}" for row in rows]
    panels = {"tokens a second (more is better)": 2, "one short message, ms (less is better)": 3}
    for axes, (title, column) in zip(figure.subplots(1, 2, sharey=True), panels.items(), strict=True):
        bars = axes.barh(names, [row[column] for row in rows], color=["#2f55c8"] + ["#aab2bf"] * len(rows))
        axes.bar_label(bars, fmt="{:,.0f}", padding=3)
        axes.set(title=title, xticks=[], xmargin=0.15, ylim=(len(rows) - 0.5, -0.5))
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--quick", action="store_true", help="only the best stock setting")
    parser.add_argument("--plot", metavar="FILE", help="draw the figures too")
    arguments = parser.parse_args()
    measured = measure(arguments.device, arguments.quick)
    if arguments.plot:
        plot(measured, arguments.plot)
    report(measured)
