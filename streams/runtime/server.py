"""What every server shares: health and metrics routes, the bind rule, uvicorn, and how the process ends."""

import asyncio
import os
import signal
import socket
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager
from ipaddress import ip_address
from typing import Any, NamedTuple, NoReturn

import uvicorn
from fastapi import APIRouter, FastAPI, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from monitor.schema.errors import DeviceError, MonitorError
from streams.runtime.logs import log
from streams.runtime.metrics import Metrics
from streams.runtime.processes import child
from streams.runtime.processes.child import Health
from streams.runtime.processes.handover import Receiver
from streams.settings import Settings

OPEN_PATHS = frozenset({"/metrics", "/healthz", "/readyz"})  # these need no API key
GRACE = 3  # seconds for the requests that are still open once a service has drained
FAILED, BAD_SETUP = 70, 2  # exit statuses


class _Collected(NamedTuple):
    collect: Callable[[], list[Metric]]


def health_router(metrics: Metrics, own: Callable[[], Health]) -> APIRouter:
    """Return the open routes. `own` gives this process's health; a child answers for its whole server."""
    router, link = APIRouter(tags=["operations"]), child.link
    collector: Any = _Collected(link.scrape) if link else metrics.registry

    def health() -> Health:
        return link.report(own()) if link else own()

    @router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    def scrape() -> Response:
        """Prometheus metrics."""
        return Response(generate_latest(collector), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @router.get("/healthz", responses={503: {"description": "The process should be restarted."}})
    async def healthz() -> JSONResponse:
        """Whether the process works."""
        return JSONResponse({"status": "ok"}) if health().alive else JSONResponse({"status": "broken"}, 503)

    @router.get("/readyz", responses={503: {"description": "Starting or stopping."}})
    async def readyz() -> JSONResponse:
        """Whether the model is warm and traffic is being taken."""
        if all(health()):
            return JSONResponse({"status": "ready"})
        return JSONResponse({"status": "not ready"}, 503)

    return router


def listen(settings: Settings) -> socket.socket:
    """Bind the port. Call it before loading the model, so that a mistake shows at once."""
    try:
        found = socket.getaddrinfo(settings.host, settings.port, type=socket.SOCK_STREAM)
        family, _, _, _, address = min(found, key=lambda each: each[0])  # IPv4 first
        if not ip_address(address[0]).is_loopback and not settings.api_key:
            raise MonitorError(
                f"{settings.host} can be reached from other machines, so it needs an API key: "
                "set SAE_MONITOR_API_KEY, or listen on 127.0.0.1"
            )
        listener = socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        where = f"{settings.host}:{settings.port}"
        raise MonitorError(f"cannot listen on {where}: {error.strerror}; see --host and --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


class CloseConnections:
    """Ends each connection after its reply once `stopping` is set, so that clients move to other replicas."""

    def __init__(self, app: ASGIApp, stopping: asyncio.Event) -> None:
        self._app, self._stopping = app, stopping

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def answer(message: Message) -> None:
            if message["type"] == "http.response.start" and self._stopping.is_set():
                message["headers"] = [*message.get("headers", ()), (b"connection", b"close")]
            await send(message)

        await self._app(scope, receive, answer)


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the command decides what stops first; see stop_signal

    def protocol(self) -> asyncio.Protocol:
        """Return a handler for a connection that uvicorn did not accept itself."""
        make: Any = self.config.http_protocol_class
        handler: asyncio.Protocol = make(
            config=self.config, server_state=self.server_state, app_state=self.lifespan.state
        )
        return handler


def announce(listener: socket.socket) -> None:
    host, port = listener.getsockname()[:2]
    log.info("listening", url=f"http://{f'[{host}]' if ':' in host else host}:{port}")


@asynccontextmanager
async def serving(app: FastAPI, listener: socket.socket) -> AsyncIterator[None]:
    """Serve `app` for the length of the block. In a child, `listener` is where its connections arrive."""
    config = uvicorn.Config(  # no access log, since a URL can hold customer text
        app, log_config=None, access_log=False, server_header=False, timeout_graceful_shutdown=GRACE
    )
    server = _Server(config)
    task = asyncio.create_task(server.serve([] if child.link else [listener]))
    while not server.started:
        if (await asyncio.wait([task], timeout=0.01))[0]:
            task.result()
            raise MonitorError("the server did not start; see the log")
    if not (receiver := child.link and Receiver(listener, server.protocol)):
        announce(listener)
    try:
        yield
    finally:
        if receiver:
            await receiver.close()
        server.should_exit = True
        await task


def stop_signal() -> asyncio.Event:
    """An event that SIGTERM and Ctrl-C set."""
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


def report_fatal(error: BaseException) -> int:
    """Log what stops the process, and return its exit status."""
    if isinstance(error, MonitorError) and not isinstance(error, DeviceError):
        log.error("fatal", error=str(error))
        return BAD_SETUP
    log.error("fatal", exc_info=error)
    return FAILED


def run_and_exit(main: Coroutine[Any, Any, int]) -> NoReturn:
    # Not asyncio.run: it would wait for threads that may be stuck in the model or a dead connection.
    os._exit(asyncio.new_event_loop().run_until_complete(main))
