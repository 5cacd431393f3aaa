"""Time the reader in our int8 beside other runtimes' int8, and hold each to the precision gate."""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from benchmarks.precision import decisions, passes
from benchmarks.runtimes import onnx_graph, openvino_graph
from benchmarks.runtimes.graph import Graph, GraphReader
from benchmarks.workload import median_ms, messages, seconds
from monitor import Monitor, Options
from monitor.encoder.encoder import Model
from monitor.encoder.packing import batches
from monitor.encoder.reader import Reader
from monitor.encoder.windows import Window
from monitor.records import parse_record

# The number is how many of a token's values share a scale. Fewer are more precise, and slower.
SETTINGS: dict[str, Callable[[Model], Graph]] = {
    "onnx-dynamic": onnx_graph.build,
    "onnx-rotated": partial(onnx_graph.build, rotate=True),
    **{f"onnx-{block}": partial(onnx_graph.build, block=block) for block in (32, 64, 128)},
    **{f"openvino-{block}": partial(openvino_graph.build, block=block) for block in (32, 64, 160)},
}
_BUDGETS = 256, 512, 1024  # tokens in a call; each reader keeps its best


@torch.inference_mode()
def compare(monitor: Monitor, rival: Reader) -> None:
    """Print both readers' speeds. They take turns, and each keeps its best round."""
    mixed, long, short = (
        [window for text in texts for window in monitor.plan(parse_record({"text": text})).windows]
        for texts in (messages(32), messages(16, 2, 80), messages(15, 1, 15))
    )
    readers = monitor.encoder.reader, rival

    def rate(reader: Reader, windows: list[Window], budget: int) -> float:
        took = seconds(lambda: [reader.residual(batch) for batch in batches(windows, budget)])
        return sum(len(window.tokens) for window in windows) / took

    # Windows of one length are the best case for a rival, which must otherwise pad or take small batches.
    equal = [window._replace(tokens=window.tokens[:64]) for window in long]
    for name, windows in {"mixed lengths": mixed, "equal lengths": equal}.items():
        ours, theirs = np.max([[rate(each, windows, budget) for each in readers] for budget in _BUDGETS], 0)
        print(f"  {name}: {theirs:,.0f} tokens/s; ours {ours:,.0f}, or {ours / theirs:.2f}x")
    times = [[median_ms(each.residual, ([window] for window in short)) for each in readers] for _ in range(3)]
    ours, theirs = np.min(times, axis=0)
    print(f"  one short message: {theirs:.1f} ms; ours {ours:.1f}, or {theirs / ours:.2f}x", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="*", default=SETTINGS, help=f"of {', '.join(SETTINGS)}")
    parser.add_argument("--gate", action=argparse.BooleanOptionalAction, default=True)
    given = parser.parse_args()
    options = Options(device="cpu", precision="int8", cache_windows=0)
    exact = options.model_copy(update={"precision": "float32"})
    expected = decisions(Monitor.load(options=exact)) if given.gate else None
    monitor = Monitor.load(options=options)
    ours = monitor.encoder.reader
    for name in given.settings:
        rival = GraphReader(monitor.encoder, monitor.engine.call(partial(SETTINGS[name], monitor.encoder)))
        print(name)
        monitor.engine.call(partial(compare, monitor, rival))
        if expected:
            monitor.encoder.reader = rival
            passes(name, decisions(monitor), expected)
            monitor.encoder.reader = ours


if __name__ == "__main__":
    main()
