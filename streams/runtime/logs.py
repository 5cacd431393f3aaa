"""JSON logs on standard error, free of customer text and secrets."""

import logging
import sys
import threading
import traceback
from typing import Any

import structlog
from structlog.typing import EventDict

from monitor.schema.errors import MonitorError

REPEAT_AFTER = 10.0  # seconds before a library's line is logged again
_CLIENTS = ("aiokafka", "kafka")  # their errors describe brokers and topics, never a record


def describe_exception(error: BaseException) -> str:
    """Its type, and its message only where that cannot quote a record."""
    safe = isinstance(error, MonitorError | OSError) or type(error).__module__.split(".")[0] in _CLIENTS
    return f"{type(error).__name__}: {error}" if safe else type(error).__name__


def _safe_exception(_: Any, __: str, event: EventDict) -> EventDict:
    info = event.pop("exc_info", None)
    error = sys.exception() if info is True else info[1] if isinstance(info, tuple) else info
    if isinstance(error, BaseException):
        event["error"] = describe_exception(error)
        frames = traceback.extract_tb(error.__traceback__, limit=-20)
        event["traceback"] = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames]
        if cause := error.__cause__ or error.__context__:
            event["cause"] = describe_exception(cause)
    return event


def _safe_argument(value: Any) -> Any:
    if isinstance(value, BaseException):
        return describe_exception(value)
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, tuple | list | set | frozenset):
        return [_safe_argument(each) for each in value]
    return f"<{type(value).__name__}>"


def _safe_library_line(record: logging.LogRecord) -> bool:
    """Libraries format whole messages and tasks into their lines; keep the wording and plain values."""
    if isinstance(record.args, tuple):
        record.args = tuple(map(_safe_argument, record.args))
    elif record.args:
        record.args = {key: _safe_argument(value) for key, value in record.args.items()}
    record.msg = _safe_argument(record.msg)
    if record.name == "asyncio":
        record.msg, record.args = record.getMessage().partition("\n")[0].partition("(")[0], ()
    return True


class _NoFlood(logging.Filter):
    """While a broker is away, its clients repeat the same few lines many times a second."""

    def __init__(self) -> None:
        self._last: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        place = record.pathname, record.lineno
        if 0 <= record.created - self._last.get(place, 0) < REPEAT_AFTER:
            return False
        self._last[place] = record.created
        return True


def _no_plain_traceback(record: logging.LogRecord) -> bool:
    record.exc_info = None  # `log.exception` would have the standard library append one
    return True


_context: dict[str, Any] = {}  # fields that every line of this process has
_SHARED: list[Any] = [
    lambda _, __, event: {**event, **_context},
    structlog.processors.add_log_level,
    structlog.processors.TimeStamper(fmt="iso", utc=True),
    _safe_exception,
]
_RENDER = structlog.processors.JSONRenderer()
_ours = logging.getLogger("sae_monitor")
_ours.addFilter(_no_plain_traceback)

# Its own processors, so that it is safe where nobody has called configure_logging.
log: structlog.stdlib.BoundLogger = structlog.wrap_logger(
    _ours, [structlog.stdlib.filter_by_level, *_SHARED, _RENDER], structlog.stdlib.BoundLogger
)


def configure_logging(level: str = "info", **context: Any) -> None:
    """Send every library's warnings, and uncaught exceptions, through the same JSON log."""
    _context.update(context)
    _ours.setLevel(level.upper())
    _ours.handlers, _ours.propagate = [logging.StreamHandler(sys.stderr)], False
    handler = logging.StreamHandler(sys.stderr)
    handler.addFilter(_NoFlood())
    handler.addFilter(_safe_library_line)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[structlog.stdlib.add_logger_name, *_SHARED],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, _RENDER],
        )
    )
    # Below warning, libraries log URLs, credentials and payloads.
    handler.setLevel(max(logging.WARNING, _ours.level))
    logging.basicConfig(handlers=[handler], level=handler.level, force=True)
    logging.captureWarnings(True)
    sys.excepthook = lambda _, error, __: log.error("crashed", exc_info=error)
    threading.excepthook = lambda info: log.error("thread_crashed", exc_info=info.exc_value)
