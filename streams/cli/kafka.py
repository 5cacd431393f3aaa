"""Commands that talk to Kafka."""

import typer

app = typer.Typer()
