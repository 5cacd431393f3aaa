"""Start `serve` for a benchmark."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.support import free_port, wait_for


@contextmanager
def server(profile: Path | None, source: Path | None = None, **more: object) -> Iterator[str]:
    """Run `serve` from this checkout, or from the one in `source`, and give its URL for scoring."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "streams", "serve", "--port", str(port)]
    with tempfile.TemporaryDirectory() as home:
        settings = {"HOME": home, "CACHE_WINDOWS": 0, "LOG_LEVEL": "warning", "PROFILE": profile or ""}
        env = {key: value for key, value in os.environ.items() if not key.startswith("SAE_MONITOR_")}
        env |= {f"SAE_MONITOR_{key.upper()}": str(value) for key, value in (settings | more).items()}
        env |= {"PYTHONPATH": str(source)} if source else {}

        def ready() -> bool:
            assert process.poll() is None, "the server did not start"
            with suppress(httpx.TransportError):
                return httpx.get(f"{url}/readyz", verify=False).is_success
            return False

        with subprocess.Popen(command, env=env, cwd=source) as process:
            try:
                wait_for(ready, 600)
                yield f"{url}/v1/score"
            finally:
                process.terminate()
