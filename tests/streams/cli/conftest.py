import pytest
from typer.testing import CliRunner

from streams.cli.main import app


@pytest.fixture
def cli():
    """Run a command in this process. A MonitorError comes through as an exception."""
    return lambda *arguments, **options: CliRunner().invoke(
        app, list(map(str, arguments)), catch_exceptions=False, **options
    )
