"""`demo`: sample traffic through the whole pipeline, with no broker."""

import typer

from streams.cli.common import ConfigFlag, ProfileFlag, load_monitor, settings_from

app = typer.Typer()


@app.command()
def demo(profile: ProfileFlag = None, config: ConfigFlag = None) -> None:
    """Run sample traffic through the whole pipeline in one process, with no broker."""
    from streams.cli.tour import run

    settings = settings_from(config, profile=profile)
    run(load_monitor(settings), settings)
