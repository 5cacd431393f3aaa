"""The parent of a server's processes. It holds the port and what they share, and loads no model."""

import asyncio
import multiprocessing
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from prometheus_client import CollectorRegistry, Metric, ProcessCollector

from streams.runtime.logs import log
from streams.runtime.metrics import restart_counter
from streams.runtime.processes.child import ORPHAN_LIMIT, Channels, Health
from streams.runtime.processes.handover import hand_over
from streams.runtime.processes.merging import lasting, merge
from streams.runtime.processes.remote import GONE, Remote, expose
from streams.runtime.processes.threads import thread_variables
from streams.runtime.server import BAD_SETUP, FAILED, announce

Main = Callable[[int, Channels], object]  # a child's whole life, given its number; it must be picklable

INSPECT_EVERY = 0.05  # seconds
BUSY_AFTER, HUNG_AFTER = 2.0, 60.0  # seconds of silence, after which a child is passed over, and killed
SCRAPE_PATIENCE = 3.0  # seconds for a child's metrics, after which its last ones stand in

_SPAWN = multiprocessing.get_context("spawn")  # CUDA does not survive a fork


class _Child:
    """A child as its supervisor knows it. Its public methods are what that child may call."""

    def __init__(self, number: int, supervisor: "Supervisor", main: Main) -> None:
        self.number, self.health, self.was_ready = number, Health(alive=True, ready=False), False
        self.heard = False  # a child that is still importing its libraries has made no report
        self.silence = 0.0  # seconds; counted by inspections, so that pausing the whole server adds none
        self.metrics: list[Metric] = []
        self.share, self.use, self.scrape = supervisor.share, supervisor.use, supervisor.scrape
        self._supervisor = supervisor
        pairs = (_SPAWN.Pipe(), _SPAWN.Pipe(), _SPAWN.Pipe(), socket.socketpair())
        self._ends, theirs = (Channels(*ends) for ends in zip(*pairs, strict=True))
        self.process = _SPAWN.Process(target=main, args=(number, theirs))
        self.process.start()
        theirs.close()
        self.connections = self._ends.connections
        self.connections.setblocking(False)
        self._collector, self._asker = Remote(self._ends.metrics), ThreadPoolExecutor(1, "scrape")
        self._asked: Future[None] | None = None
        expose(self, self._ends.calls)
        expose(self, self._ends.scrapes)

    def report(self, health: Health) -> Health:
        self.health, self.heard, self.silence = health, True, 0.0
        self.was_ready |= health.ready
        return self._supervisor.health()

    def refresh_metrics(self) -> Future[None]:
        def collect() -> None:
            try:
                self.metrics = self._collector.call("collect")
            except GONE:
                pass
            except Exception as error:
                log.error("scrape_failed", process=self.number, exc_info=error)

        if self._asked is None or self._asked.done():
            self._asked = self._asker.submit(collect)
        return self._asked

    def close(self) -> None:
        self._asker.shutdown(wait=False)
        self.connections.close()


class Supervisor:
    def __init__(self, processes: int, main: Main) -> None:
        self._main, self._threads = main, thread_variables(processes)
        self._children: dict[int, _Child] = {}
        self._status: int | None = None  # set once the server is stopping
        self._shared: dict[type, Any] = {}
        self._sharing, self._counting = threading.Lock(), threading.Lock()
        self._registry, self._retired = CollectorRegistry(), list[Metric]()
        self._restarts = restart_counter(self._registry)
        ProcessCollector(registry=self._registry)

    async def run(self, listener: socket.socket, stop: asyncio.Event) -> int:
        """Keep the children running until `stop` is set or one cannot start, and return the exit status."""
        announce(listener)
        for number in range(len(self._threads)):
            self._start(number)
        accepting = asyncio.create_task(self._accept(listener))
        while self._status is None and not stop.is_set():
            self._inspect()
            await asyncio.sleep(INSPECT_EVERY)
        self._status, deadline = self._status or 0, time.monotonic() + ORPHAN_LIMIT
        for child in self._children.values():
            child.process.terminate()
        while self._children:
            await asyncio.sleep(INSPECT_EVERY)
            self._inspect(overdue=time.monotonic() > deadline)
        accepting.cancel()
        log.info("stopped", status=self._status)
        return self._status

    def health(self) -> Health:
        """The server works until it stops for a fault, and is ready while all its processes are."""
        ready = sum(child.health.ready for child in list(self._children.values()))
        return Health(alive=not self._status, ready=self._status is None and ready == len(self._threads))

    def share(self, kind: type) -> None:
        with self._sharing:
            self._shared.setdefault(kind, kind())

    def use(self, kind: type, method: str, arguments: tuple[Any, ...]) -> Any:
        with self._sharing:
            return getattr(self._shared[kind], method)(*arguments)

    def scrape(self) -> list[Metric]:
        with self._counting:
            asked = [child.refresh_metrics() for child in self._children.values() if child.heard]
        wait(asked, SCRAPE_PATIENCE)
        with self._counting:
            living = [family for child in self._children.values() for family in child.metrics]
            return merge([*living, *self._retired, *self._registry.collect()])

    def _start(self, number: int) -> None:
        os.environ.update(self._threads[number])  # libraries read these as they load
        child = _Child(number, self, self._main)
        with self._counting:
            self._children[number] = child
        threads = int(self._threads[number]["OMP_NUM_THREADS"])
        log.info("process_started", process=number, pid=child.process.pid, threads=threads)

    def _inspect(self, overdue: bool = False) -> None:
        for child in list(self._children.values()):
            child.silence += INSPECT_EVERY * child.heard
            if (status := child.process.exitcode) is not None:
                self._ended(child, status)
            elif overdue or child.silence > HUNG_AFTER:
                log.error("process_hung", process=child.number, pid=child.process.pid)
                child.process.kill()

    def _ended(self, child: _Child, status: int) -> None:
        with self._counting:
            del self._children[child.number]
            self._retired = merge([*self._retired, *lasting(child.metrics)])
        child.close()
        if self._status is not None and status in (0, -signal.SIGTERM, -signal.SIGINT):
            return
        log.error("process_ended", process=child.number, pid=child.process.pid, status=status)
        if self._status is None and child.was_ready and status != BAD_SETUP:
            self._restarts.inc()
            self._start(child.number)
        else:  # another would fail in the same way, so the fault is left to whatever runs the server
            self._status = self._status or (BAD_SETUP if status == BAD_SETUP else FAILED)

    async def _accept(self, listener: socket.socket) -> None:
        """Give each connection to the ready child that has waited longest for one, or else to any child."""
        listener.setblocking(False)
        last_given = dict.fromkeys(range(len(self._threads)), 0.0)

        def rank(child: _Child) -> tuple[bool, bool, bool, float]:
            return (
                not child.heard,
                child.silence > BUSY_AFTER,
                not child.health.ready,
                last_given[child.number],
            )

        def give(connection: socket.socket) -> bool:
            for child in sorted(self._children.values(), key=rank):
                if hand_over(child.connections, connection):
                    last_given[child.number] = time.monotonic()
                    return True
            return False

        while True:
            try:
                connection, _ = await asyncio.get_running_loop().sock_accept(listener)
            except OSError as error:  # such as too many open files
                log.warning("accept_failed", error=str(error))
                await asyncio.sleep(1)
                continue
            with connection:
                while not give(connection):
                    await asyncio.sleep(INSPECT_EVERY)
            await asyncio.sleep(0)  # an accept that need not wait gives no other task a turn
