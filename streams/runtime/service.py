"""The life cycle that every server shares: listen, run background tasks, and stop on a signal or a fault."""

import asyncio
import os
import signal
import socket
import threading
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack
from functools import partial
from typing import Any, NoReturn

from fastapi import FastAPI

from streams.runtime.logs import configure_logging, log
from streams.runtime.metrics import Metrics
from streams.runtime.processes import child
from streams.runtime.processes.child import Channels, Health
from streams.runtime.processes.supervisor import Supervisor
from streams.runtime.pseudonyms import Pseudonyms
from streams.runtime.server import listen, report_fatal, run_and_exit, serving, stop_signal
from streams.settings import Settings


class Service:
    app: FastAPI
    shutdown_limit: float | None = None  # seconds after which a stopping process ends, whatever is left

    def __init__(self, settings: Settings) -> None:
        self.settings, self.pseudonyms = settings, Pseudonyms.configured(settings)
        self.metrics = Metrics(self.pseudonyms)
        self.stopping = asyncio.Event()
        self.failure: BaseException | None = None
        self.status = 0  # for the process to exit with
        self._held = AsyncExitStack()  # closed after the last request has been answered

    def background_tasks(self) -> list[Coroutine[Any, Any, None]]:
        """Return the work that runs for as long as the server does. A task that raises stops the server."""
        return []

    def health(self) -> Health:
        """Return whether this process works, and whether it takes traffic."""
        return Health(alive=True, ready=True)

    async def drain(self) -> None:
        """Finish the work in hand. This runs at shutdown, while the server and its tasks still do."""

    async def flush(self) -> None:
        """Deliver what is left. This runs after the last request has been answered, while tasks still do."""

    def fail(self, error: BaseException) -> None:
        """Log a fault and stop the server. Once it is stopping, further faults are only the echo of that."""
        if not self.stopping.is_set():
            self.failure, self.status = error, report_fatal(error)
            self.stopping.set()

    async def run(self, listener: socket.socket, stop: asyncio.Event) -> None:
        """Serve until `stop` is set or a task ends, and raise the fault if there was one."""
        works = [stop.wait(), *self.background_tasks()]
        if child.link:
            works.append(child.link.keep_reporting(self.health, self.metrics.registry))
        tasks = [asyncio.create_task(self._watch(work)) for work in works]
        async with self._held:
            try:
                async with serving(self.app, listener):
                    await self.stopping.wait()
                    log.info("stopping")
                    await self.drain()
                await self.flush()
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks, timeout=2)
        if self.failure:
            raise self.failure

    async def _watch(self, work: Coroutine[Any, Any, Any]) -> None:
        try:
            await work
        except Exception as error:
            self.fail(error)
        self.stopping.set()


Make = Callable[[Settings], Service]


def run(settings: Settings, make: Make, processes: int = 1) -> NoReturn:
    """Serve until SIGTERM, Ctrl-C or a fault that needs a restart; then end the process.

    With several `processes`, each calls `make`, which must then be a function of a module.
    """
    configure_logging(settings.log_level)
    listener = listen(settings)
    if processes == 1:
        _serve(make(settings), listener)

    async def supervise() -> int:
        supervisor = Supervisor(processes, partial(_run_child, settings, make))
        return await supervisor.run(listener, stop_signal())

    run_and_exit(supervise())


def _run_child(settings: Settings, make: Make, number: int, channels: Channels) -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C reaches every process, also one that is starting
    configure_logging(settings.log_level, process=number)
    link = child.attach(channels)
    try:
        service = make(settings)
    except Exception as error:
        os._exit(report_fatal(error))
    _serve(service, link.connections)


def _serve(service: Service, listener: socket.socket) -> NoReturn:
    async def limit_shutdown() -> None:
        await service.stopping.wait()
        if service.shutdown_limit:  # on a thread, since the event loop may be what is stuck
            threading.Timer(service.shutdown_limit, lambda: os._exit(service.status)).start()

    async def main() -> int:
        try:
            await asyncio.gather(service.run(listener, stop_signal()), limit_shutdown())
        except Exception as error:
            service.status = service.status or report_fatal(error)
        log.info("stopped", status=service.status)
        return service.status

    run_and_exit(main())
