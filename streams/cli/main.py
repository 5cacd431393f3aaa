"""The entry point: it gathers the commands and turns known errors into messages."""

import sys

import typer

from streams.cli import demo, evaluate, fit, index, kafka, score, serve
from streams.cli.common import err

app = typer.Typer(
    help="Watch a financial chatbot through a sparse autoencoder.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks can show variables, and so customer text
)
for module in (demo, score, kafka, serve, index, fit, evaluate):
    app.add_typer(module.app)


def main() -> None:
    try:
        app()
    except Exception as error:
        from monitor.errors import MonitorError

        if not isinstance(error, MonitorError | OSError):
            raise
        err.print(f"error: {error}", style="red", soft_wrap=True)
        sys.exit(2)
