"""`fit`: make a profile from labelled examples."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streams.cli.common import ConfigFlag, ProfileFlag, err, out, settings_from, task_progress

if TYPE_CHECKING:
    from monitor.fitting.datasets import Datasets
    from monitor.fitting.regression import Change

app = typer.Typer()
Files = list[Path] | None


@app.command()
def fit(
    destination: Annotated[Path, typer.Option("--out", metavar="DIR", help="Where the profile goes.")],
    labelled: Annotated[
        Files, typer.Argument(help="Text, or prompt and response, with a bias label.")
    ] = None,
    benign: Annotated[Files, typer.Option(help="Your ordinary traffic, to set the threshold on.")] = None,
    false_alarms: Annotated[
        float, typer.Option(min=0, max=0.5, help="The part of that traffic that may be flagged.")
    ] = 0.005,
    finance: Annotated[Files, typer.Option(help="Text, with the label 1 if it is about finance.")] = None,
    answers: Annotated[Files, typer.Option(help="Sound finance answers, to set the RAG trigger on.")] = None,
    headlines: Annotated[
        Files, typer.Option(help="Headlines labelled negative, neutral or positive.")
    ] = None,
    public_data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Fit from nothing, on the shipped and these public sets."),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Save even if validation gets clearly worse.")
    ] = False,
    profile: ProfileFlag = None,
    config: ConfigFlag = None,
) -> None:
    """Adapt a profile to your examples. Detectors that you give no file for stay as they are."""
    from monitor.errors import MonitorError
    from monitor.fitting import examples
    from monitor.fitting.datasets import Datasets

    settings = settings_from(config, profile=profile)

    def read(paths: Files, make: examples.Maker) -> list[examples.Example]:
        return examples.read_examples(paths or [], make, settings.fields)

    own = Datasets(
        bias=read(labelled, examples.labelled),
        topic=read(finance, examples.labelled),
        sentiment=read(headlines, examples.headline),
        traffic=read(benign, examples.benign),
        answers=read(answers, examples.benign),
    )
    if own == Datasets() and not public_data:
        raise MonitorError(
            "nothing to fit: name a labelled file, or --benign, --finance, --answers or --headlines"
        )
    _warn_of_few(own, false_alarms)

    from monitor.fitting.activations import Activations
    from monitor.fitting.fit import adapt, fit_new
    from monitor.fitting.public import with_public
    from monitor.fitting.regression import compare
    from monitor.profile.profile import check_destination, save_profile
    from streams.cli.common import load_monitor

    check_destination(destination)
    name = re.sub(r"[^\w.-]", "-", destination.resolve().name)[:64]
    base = load_monitor(settings)
    with task_progress() as progress:
        activations = Activations(base.encoder, settings.home / "cache", progress)
        if public_data:
            own, labels = with_public(own, public_data)
            fitted = fit_new(name, base.profile.sae_folder, own, false_alarms, activations, labels)
        else:
            fitted = adapt(base.profile, name, own, false_alarms, activations)
        changes = compare(base.profile, fitted, own, activations)
    _print_changes(changes)
    if (worse := [change.measure for change in changes if change.regressed]) and not force:
        err.print(
            f"Nothing was saved: {', '.join(worse)} got clearly worse. Check the labels, or add --force."
        )
        raise typer.Exit(1)
    saved = save_profile(fitted, destination)
    thresholds = f"bias {saved.manifest.bias.threshold}, finance share {saved.manifest.finance.threshold}"
    out.print(f"Saved {saved.version} in {destination}. Thresholds: {thresholds}.", soft_wrap=True)


def _warn_of_few(own: "Datasets", budget: float) -> None:
    if own.traffic and len(own.traffic) * budget < 1:
        err.print(
            f"{len(own.traffic)} benign records are too few to measure a rate of {budget:.2%}; "
            "the threshold will pass them all."
        )


def _print_changes(changes: Sequence["Change"]) -> None:
    from rich.table import Table

    table = Table("on the shipped validation sets", "before", "after", box=None, pad_edge=False)
    for change in changes:
        before = "" if change.before is None else f"{change.before:.3f}"
        table.add_row(
            change.measure, before, f"{change.after:.3f}", style="red" if change.regressed else None
        )
    if changes:
        out.print(table)
