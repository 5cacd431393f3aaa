import asyncio
import socket

import httpx
import pytest
from fastapi import FastAPI

from monitor.schema.errors import MonitorError
from streams.runtime.metrics import Metrics
from streams.runtime.processes.child import Health
from streams.runtime.server import health_router, listen, serving
from streams.settings import Settings


def test_health_readiness_and_metrics_are_served():
    state = {"ready": False, "alive": True}
    app = FastAPI()
    app.include_router(health_router(Metrics(), lambda: Health(**state)))
    listener = listen(Settings(port=0))

    async def main():
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        async with serving(app, listener), httpx.AsyncClient(base_url=url) as client:
            for change, expected in [
                ({}, [200, 503]),
                ({"ready": 1}, [200, 200]),
                ({"alive": 0}, [503, 503]),
            ]:
                state.update(change)
                assert [(await client.get(path)).status_code for path in ("/healthz", "/readyz")] == expected
            assert "sae_monitor_records_total" in (await client.get("/metrics")).text

    asyncio.run(main())


@pytest.mark.parametrize("key", [None, ""])
def test_beyond_loopback_a_key_is_needed(key, monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it tried to listen"))
    with pytest.raises(MonitorError, match="API key"):
        listen(Settings(host="0.0.0.0", port=0, api_key=key))


def test_a_port_in_use_is_named():
    with listen(Settings(port=0)) as first, pytest.raises(MonitorError, match="in use"):
        listen(Settings(port=first.getsockname()[1]))
