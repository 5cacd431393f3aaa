"""Commands for the guardrail and the review queue."""

import typer

app = typer.Typer()
