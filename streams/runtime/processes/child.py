"""A child's link to its supervisor. In a server of one process there is none."""

import asyncio
import multiprocessing
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, TypeVar, cast

from prometheus_client import CollectorRegistry, Metric

from streams.runtime.processes.remote import GONE, Remote, expose

T = TypeVar("T")

BEAT_EVERY = 0.2  # seconds
ORPHAN_LIMIT = 30.0  # seconds that a child may outlive its supervisor; longer than any server's drain


class Health(NamedTuple):
    alive: bool
    ready: bool


class Channels(NamedTuple):
    """One side's ends of all that joins a child and its supervisor."""

    calls: Connection  # the child's quick calls, which its event loop waits for
    scrapes: Connection  # the child's requests for the merged metrics
    metrics: Connection  # the supervisor's requests for this child's own
    connections: socket.socket  # carries the clients' connections to the child

    def close(self) -> None:
        for end in self:
            end.close()


class Link:
    def __init__(self, channels: Channels) -> None:
        self.connections, self._metrics = channels.connections, channels.metrics
        self.supervisor, self._scrapes = Remote(channels.calls), Remote(channels.scrapes)

    def report(self, own: Health) -> Health:
        """Give the supervisor this process's health, and return that of the whole server."""
        with suppress(*GONE):
            return cast(Health, self.supervisor.call("report", own))
        return Health(alive=False, ready=False)

    def scrape(self) -> list[Metric]:
        """Return the metrics of the whole server."""
        return cast(list[Metric], self._scrapes.call("scrape"))

    async def keep_reporting(self, health: Callable[[], Health], registry: CollectorRegistry) -> None:
        """Report until cancelled. This runs on the event loop, so silence shows that the loop is stuck."""
        expose(_Collector(registry), self._metrics)
        while True:
            self.report(health())
            await asyncio.sleep(BEAT_EVERY)


class _Collector(NamedTuple):
    registry: CollectorRegistry

    def collect(self) -> list[Metric]:
        return list(self.registry.collect())


link: Link | None = None


def attach(channels: Channels) -> Link:
    """Make this process a child, which stops when its supervisor ends, even by SIGKILL."""
    global link
    link = Link(channels)
    threading.Thread(target=_follow_supervisor, name="supervisor watch", daemon=True).start()
    return link


def _follow_supervisor() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(ORPHAN_LIMIT)
    os.kill(os.getpid(), signal.SIGKILL)


def shared(kind: type[T]) -> T:
    """Return an instance of `kind` that all of a server's processes share. Only its methods may be used.

    It lives in the supervisor, which runs one call at a time. A child that is draining after its supervisor's
    death goes on with an empty instance of its own.
    """
    return cast(T, _Proxy(link.supervisor, kind)) if link else kind()


class _Proxy:
    def __init__(self, supervisor: Remote, kind: type) -> None:
        self._supervisor, self._kind, self._own = supervisor, kind, kind()
        with suppress(*GONE):
            supervisor.call("share", kind)  # now, so that no request waits for the supervisor's import

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._call, method)

    def _call(self, method: str, *arguments: Any) -> Any:
        with suppress(*GONE):
            return self._supervisor.call("use", self._kind, method, arguments)
        return getattr(self._own, method)(*arguments)
