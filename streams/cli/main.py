"""The entry point: it gathers the commands and turns known errors into messages."""

import sys

import typer

from streams.cli import demo, evaluate, features, fit, index, interpret, kafka, score, serve, train_sae
from streams.cli.common import err

app = typer.Typer(
    help="Watch a financial chatbot through a sparse autoencoder.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks can show variables, and so customer text
)
for module in (demo, score, kafka, serve, index, fit, evaluate, train_sae, interpret):
    app.add_typer(module.app)
app.add_typer(features.app, name="features")


def main() -> None:
    try:
        app()
    except Exception as error:
        from monitor.errors import MonitorError

        if not isinstance(error, MonitorError | OSError):
            raise
        err.print(f"error: {error}", style="red", soft_wrap=True)
        sys.exit(2)
