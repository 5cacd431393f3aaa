"""Run passes and steps of evidence on the model's thread, and find the window to blame for a fault."""

import gc
import time
from collections.abc import Callable, Collection, Sequence

import torch

from monitor.detectors.drift import Drift
from monitor.detectors.evidence import Evidence
from monitor.encoder.windows import WINDOW_TOKENS, Window
from monitor.engine.backend import Backend
from monitor.engine.draft import Lead
from monitor.engine.explainer import Explainer
from monitor.engine.observer import Observer
from monitor.engine.suite import Result, Suite

PASSES_BEFORE_GROWING = 200  # after running out of memory


class ModelRunner:
    """`self_test` raises unless harmless text can be scored. Its error ends `run`, and blames no window."""

    def __init__(
        self,
        backend: Backend,
        suite: Suite,
        drift: Drift,
        batch_tokens: int,
        self_test: Callable[[], None],
    ) -> None:
        self.backend, self.drift, self.observer = backend, drift, Observer()
        self.budget = batch_tokens  # tokens in a pass; fewer for a while after memory has run out
        self.busy_since: float | None = None  # by `time.perf_counter`
        self._suite, self._self_test = suite, self_test
        self._explainer = Explainer(suite, lambda windows: self.backend.run(windows).encoding, batch_tokens)
        self._batch_tokens, self._good_passes = batch_tokens, 0

    def run(self, windows: Collection[Window], live: Collection[Window]) -> dict[Window, Result]:
        """Return the result of every window that does not crash the model. `live` ones count for drift."""
        try:
            # The reader is fastest with equal lengths side by side.
            return self._attempt(sorted(windows, key=lambda window: len(window.tokens)), live, tries=2)
        finally:
            self.busy_since = None

    def read(self, windows: Sequence[Window], live: Collection[Window] = ()) -> list[Result]:
        """Run one pass, with no handling of faults."""
        with torch.no_grad():
            result = self.backend.run(windows)
            readings = self._suite.read(result)
            counted = [not each.headline and each in live for each in windows for _ in each.passages]
            chat = sum(len(each.passages) for each in windows if not each.headline)
            self.drift.observe(result.encoding, counted, result.tally if sum(counted) == chat else None)
            self._explainer.keep(result.encoding, readings)
        return readings

    def explain(self, leads: Sequence[Lead]) -> float:
        """Gather evidence for as many of the leads as one step takes, and return the seconds that it took."""
        started = self.busy_since = time.perf_counter()
        try:
            chosen = self._explainer.one_step([lead for lead in leads if lead.evidence is None], self.budget)
            if chosen and not self._explained(chosen):
                for lead in chosen:
                    if not self._explained([lead]):
                        lead.store(Evidence())  # a finding without features is better than none
        finally:
            self.busy_since = None
        return time.perf_counter() - started

    def _explained(self, leads: Sequence[Lead]) -> bool:
        try:
            self._explainer.explain(leads)
        except Exception as error:
            self.observer.step_failed(error)
            return False
        return True

    def _attempt(self, windows: list[Window], live: Collection[Window], tries: int) -> dict[Window, Result]:
        tokens = sum(len(window.tokens) for window in windows)
        started = self.busy_since = time.perf_counter()
        try:
            results = self.read(windows, live)
        except Exception as error:
            out_of_memory = _is_out_of_memory(error)
            if out_of_memory and len(windows) == 1 and tries == 1:
                raise  # having no room for one window is the device's fault
            self.observer.pass_failed(error, len(windows), tokens, out_of_memory)
        else:
            self.observer.passed(len(windows), tokens, time.perf_counter() - started)
            self._good_passes += 1
            if self._good_passes % PASSES_BEFORE_GROWING == 0:
                self.budget = min(self._batch_tokens, self.budget * 2)
            return dict(zip(windows, results, strict=True))
        # Recovery starts outside the handler, where the traceback no longer holds the failed pass's tensors.
        if out_of_memory:
            self.budget, self._good_passes = max(WINDOW_TOKENS, tokens // 2), 0
            gc.collect()
        if tries > 1 and (len(windows) == 1 or not out_of_memory):
            return self._attempt(windows, live, tries - 1)
        if not out_of_memory:
            self._self_test()
        return self._bisect(windows, live) if len(windows) > 1 else {}

    def _bisect(self, windows: list[Window], live: Collection[Window]) -> dict[Window, Result]:
        middle, results = len(windows) // 2, dict[Window, Result]()
        for half in (windows[:middle], windows[middle:]):
            results |= self._attempt(half, live, 2 if len(half) == 1 else 1)  # one failure blames no window
        return results


def _is_out_of_memory(error: Exception) -> bool:
    # On the CPU torch raises a plain RuntimeError.
    words = f"{type(error).__name__} {error}".lower()
    return any(sign in words for sign in ("memoryerror", "out of memory", "can't allocate memory"))
