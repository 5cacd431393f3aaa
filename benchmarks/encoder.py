"""The encoder beside its peers, on the same windows in one run: tokens in, pooled features out."""

import argparse
import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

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
_ROUNDS = 2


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


def measure(device: str = "auto", quick: bool = False) -> list[Figures]:
    """Ours first. A peer gets its best batch size in each precision that is not hopeless on this machine."""
    monitor = Monitor.load(options=Options(device=device))
    kind = monitor.device.type

    def plan(texts: list[str]) -> list[Window]:
        return [window for text in texts for window in monitor.plan(parse_record({"text": text})).windows]

    mixed, short = plan(messages(_MESSAGES[kind])), plan(messages(25, 1, 15 if kind == "cpu" else 52))

    def timed(path: str, setting: str, runs: dict[str, Run]) -> Figures:
        once = {name: seconds(partial(run, mixed)) for name, run in runs.items()}  # also warms up
        name = min(once, key=once.__getitem__)
        best = min(once[name], *(seconds(partial(runs[name], mixed)) for _ in range(_ROUNDS - 1)))
        latency = min(median_ms(runs[name], ([window] for window in short)) for _ in range(_ROUNDS))
        figures = Figures(path, setting + name, sum(len(window.tokens) for window in mixed) / best, latency)
        print(f"{path:28}{figures.setting:28}{figures.tokens_per_second:>12,.0f}{latency:>12.1f}", flush=True)
        return figures

    print(f"{'path':28}{'setting':28}{'tokens/s':>12}{'short, ms':>12}")
    rows = [timed("sae-monitor", monitor.encoder.precision, {"": partial(ours, monitor.encoder)})]
    profile = monitor.profile
    for make in (Stock,) if quick else (Stock, Tuned):
        peers = {
            name: make(profile.manifest.reader, profile.sae_folder, monitor.device, getattr(torch, name))
            for name in ("float32", "bfloat16")
        }
        trial = {name: median_ms(partial(theirs, peer, 4), [mixed[:4]] * 3) for name, peer in peers.items()}
        for name, peer in peers.items():
            if trial[name] == min(trial.values()) or not (quick or trial[name] > 6 * min(trial.values())):
                sizes = _BATCHES[kind] if trial[name] == min(trial.values()) else _BATCHES[kind][1:2]
                rows.append(
                    timed(peer.name, name, {f", batches of {n}": partial(theirs, peer, n) for n in sizes})
                )
    return rows


def ratios(rows: list[Figures]) -> dict[str, float]:
    stock = [row for row in rows if row.path == Stock.name]
    return {
        "throughput_ratio": round(rows[0].tokens_per_second / max(row.tokens_per_second for row in stock), 2),
        "latency_ratio": round(min(row.short_ms for row in stock) / rows[0].short_ms, 2),
    }


def plot(rows: list[Figures], path: str) -> None:
    figure = Figure(figsize=(9, 2.8), layout="constrained")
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
    print(json.dumps(ratios(measured)))
