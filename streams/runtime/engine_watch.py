"""Turn what the engine reports into metrics and logs, and notice when it is broken or stuck."""

import time
from typing import TYPE_CHECKING

from monitor.engine.observer import Observer
from monitor.schema.errors import DeviceError, MonitorError
from streams.runtime.logs import log
from streams.runtime.metrics import Metrics

if TYPE_CHECKING:
    from monitor.scoring import Monitor


class EngineWatch(Observer):
    def __init__(self, monitor: "Monitor", metrics: Metrics) -> None:
        self.fatal: DeviceError | None = None  # why the process should be restarted
        self._engine, self._metrics = monitor.engine, metrics
        metrics.watch(monitor)
        monitor.engine.watch(self)

    def raise_if_broken(self, longest_pass: float) -> None:
        """Raise DeviceError if the model has broken or hung, which shows only in how long a pass takes."""
        if self.fatal:
            raise self.fatal
        since = self._engine.runner.busy_since
        if since is not None and time.perf_counter() - since > longest_pass:
            raise DeviceError("one pass of the model has outlasted kafka.stall_timeout")

    def started(self, waited: float) -> None:
        self._metrics.stages["queue"].observe(waited)

    def reused(self, tokens: int) -> None:
        self._metrics.tokens.inc(tokens)

    def passed(self, windows: int, tokens: int, seconds: float) -> None:
        self._metrics.observe_pass(windows, tokens, seconds)

    def pass_failed(self, error: Exception, windows: int, tokens: int, out_of_memory: bool) -> None:
        self._metrics.model_faults.labels("out_of_memory" if out_of_memory else "error").inc()
        log.warning("pass_failed", windows=windows, tokens=tokens, exc_info=error)

    def step_failed(self, error: Exception) -> None:
        self._metrics.model_faults.labels("error").inc()
        log.warning("step_failed", exc_info=error)

    def claims_failed(self, error: Exception) -> None:
        if isinstance(error, MonitorError):
            log.warning("claims_unchecked", error=str(error))
        else:
            log.warning("claims_unchecked", exc_info=error)

    def broke(self, error: DeviceError) -> None:
        self.fatal = error
        log.error("model_broken", exc_info=error.__cause__)
