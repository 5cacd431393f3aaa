"""Flags and helpers that several commands share."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console

if TYPE_CHECKING:
    from rich.progress import Progress

    from monitor.scoring import Monitor
    from streams.pipeline.retrieval import SearchMany
    from streams.settings import Settings

ConfigFlag = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="A TOML file of settings.")]
ProfileFlag = Annotated[
    Path | None, typer.Option("--profile", metavar="DIR", help="A profile; by default, the shipped one.")
]
DetectorFlag = Annotated[str, typer.Option(metavar="NAME", help="One of the profile's detectors.")]
BrokersFlag = Annotated[str | None, typer.Option("--brokers", metavar="HOST:PORT", help="Kafka brokers.")]
HostFlag = Annotated[str | None, typer.Option("--host", help="Address to listen on; by default, loopback.")]

# `serve` has the port that the settings give by default. These differ, so that all three run side by side.
REVIEW_PORT, WORKER_PORT = 8010, 8020
_PORTS = f"8000 for serve, {REVIEW_PORT} for review and {WORKER_PORT} for worker"
PortFlag = Annotated[int | None, typer.Option("--port", help=f"Port to listen on; by default, {_PORTS}.")]
ProcessesFlag = Annotated[
    int | None, typer.Option(metavar="N", help="Processes behind the port, each with a model; by default, 1.")
]

# Users' text is printed on these, so nothing in it may be taken for markup.
out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)


def settings_from(config: Path | None, **flags: Any) -> "Settings":
    from streams.settings import load_settings

    return load_settings(config, **flags)


def load_monitor(settings: "Settings") -> "Monitor":
    from monitor.scoring import Monitor

    return Monitor.load(settings.profile, settings)


def grounded(settings: "Settings") -> tuple[Callable[[], "Monitor"], "SearchMany"]:
    """Return a server's slow call that loads the monitor and warms up retrieval, and its search."""
    from monitor.grounding import Grounder

    monitor = cache(lambda: load_monitor(settings))
    grounder = Grounder(
        settings.index, settings.home, settings.device, run_model=lambda work: monitor().engine.call(work)
    )

    def load() -> "Monitor":
        loaded = monitor()
        grounder.warm()
        gc.freeze()  # or a full collection walks all that was imported, in the middle of a request
        return loaded

    return load, grounder.ground_many


@contextmanager
def progress_bars() -> Iterator["Progress"]:
    """Bars on standard error, drawn only on a terminal."""
    from rich.progress import Progress

    with Progress(
        console=err, transient=True, disable=not err.is_terminal, redirect_stdout=out.is_terminal
    ) as progress:
        yield progress


@contextmanager
def task_progress() -> Iterator[Callable[[str, int, int], None]]:
    """One bar, which follows calls of (what is being done, how much of it, out of how much)."""
    with progress_bars() as progress:
        bar = progress.add_task("", visible=False)

        def show(task: str, done: int, total: int) -> None:
            if progress.tasks[0].finished:
                progress.reset(bar)
            progress.update(bar, description=task, completed=done, total=total, visible=True)

        yield show
