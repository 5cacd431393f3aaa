"""How the engine reports what it does, so that the library needs to know nothing of metrics."""

import logging

from monitor.schema.errors import DeviceError, MonitorError

_log = logging.getLogger("monitor")


class Observer:
    """The engine calls these on its own threads, so they must be quick. By default only faults are logged."""

    def started(self, waited: float) -> None:
        """A record's first window was taken up, after this many seconds."""

    def reused(self, tokens: int) -> None:
        """Windows with this many tokens needed no pass, since their results were known."""

    def passed(self, windows: int, tokens: int, seconds: float) -> None:
        """A pass succeeded."""

    def pass_failed(self, error: Exception, windows: int, tokens: int, out_of_memory: bool) -> None:
        """A pass failed, and will be tried again."""
        # Only the type is logged, since an error's message can quote a record.
        _log.warning("a pass of %d windows failed with %s", windows, type(error).__name__)

    def step_failed(self, error: Exception) -> None:
        """Planning a record, judging it or gathering its evidence failed."""
        _log.warning("a record failed with %s", type(error).__name__)

    def claims_failed(self, error: Exception) -> None:
        """The model that checks claims failed to load or to run, so some claims are a gap."""
        cause = error if isinstance(error, MonitorError) else type(error).__name__
        _log.warning("claims were not checked: %s", cause)

    def broke(self, error: DeviceError) -> None:
        """Harmless text fails too, so every open request has been failed with this error."""
