import logging

import pytest
from typer.testing import CliRunner

from streams.cli.main import app


@pytest.fixture
def cli(monkeypatch):
    """Run a command in this process. A MonitorError comes through as an exception."""
    # A command logs to the runner's stream, which is closed by the time that later tests log.
    monkeypatch.setattr(logging.getLogger("sae_monitor"), "handlers", [])
    return lambda *arguments, **options: CliRunner().invoke(
        app, list(map(str, arguments)), catch_exceptions=False, **options
    )
