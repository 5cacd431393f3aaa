"""`features`: find, read, group and label the SAE's features."""

from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from streams.cli.common import ConfigFlag, ProfileFlag, err, load_monitor, settings_from, task_progress
from streams.cli.results import (
    FeatureArgument,
    JsonFlag,
    PictureFlag,
    TextsFlag,
    TokensFlag,
    own_texts,
    report,
)

app = typer.Typer(help="Find, read, group and label the SAE's features.", no_args_is_help=True)

TopFlag = Annotated[int, typer.Option("--top", "-k", min=1, help="How many to list.")]


class Measure(StrEnum):
    presence = "presence"
    share = "share"


@app.command()
def search(
    query: Annotated[str, typer.Argument(help='Such as "credit risk".')],
    top: TopFlag = 10,
    as_json: JsonFlag = False,
    profile: ProfileFlag = None,
    config: ConfigFlag = None,
) -> None:
    """Find features by what their labels mean."""
    from monitor.grounding.embedder import Embedder
    from monitor.interpret.search import search as find
    from monitor.profile.profile import load_profile
    from streams.cli.features_output import print_matches

    settings = settings_from(config, profile=profile)
    labels, embedder = (
        load_profile(settings.profile).labels,
        Embedder(settings.index.small_embedder, settings.device),
    )
    with task_progress() as progress:
        found = find(labels, query, embedder, settings.home / "cache", top, progress)
    report(found, print_matches, as_json)


@app.command()
def show(
    feature: FeatureArgument,
    top: TopFlag = 10,
    texts: TextsFlag = None,
    tokens: TokensFlag = None,
    as_json: JsonFlag = False,
    profile: ProfileFlag = None,
    config: ConfigFlag = None,
) -> None:
    """Show a feature's label, and the contexts in which it fires most."""
    from monitor.interpret import catalogue
    from monitor.interpret.corpus import read_corpus, sample
    from streams.cli.features_output import print_shown

    settings = settings_from(config, profile=profile)
    own, monitor = own_texts(texts, settings), load_monitor(settings)
    catalogue.named(monitor.profile, feature)  # it can fail, so it comes before the slow part
    with task_progress() as progress:
        corpus = read_corpus(monitor, sample(monitor, own, tokens), settings.home / "cache", progress)
    report(catalogue.show(monitor.profile, corpus, feature, top), print_shown, as_json)


@app.command()
def discover(
    wanted: Annotated[Path, typer.Argument(help="Records that have the trait.")],
    others: Annotated[Path, typer.Argument(help="Records that lack it, and are otherwise alike.")],
    measure: Annotated[
        Measure, typer.Option(help="How often a feature is active in a text, or its part of the activation.")
    ] = Measure.presence,
    top: TopFlag = 20,
    as_json: JsonFlag = False,
    profile: ProfileFlag = None,
    config: ConfigFlag = None,
) -> None:
    """Rank the features that are common in one set of texts and rare in another."""
    from monitor.fitting.activations import Activations
    from monitor.interpret import catalogue
    from monitor.interpret.corpus import read_texts
    from streams.cli.features_output import print_contrasted

    settings = settings_from(config, profile=profile)
    first, second = (read_texts([path], settings.fields) for path in (wanted, others))
    monitor = load_monitor(settings)
    with task_progress() as progress:
        activations = Activations.of(monitor, settings.home / "cache", progress)
        found = catalogue.discover(monitor.profile, activations, first, second, top, measure.value)
    report(found, print_contrasted, as_json)


@app.command()
def cluster(
    groups: Annotated[int | None, typer.Option(min=2, help="How many; by default, 150.")] = None,
    highlight: Annotated[str | None, typer.Option(help="A topic; by default, finance.")] = None,
    picture: PictureFlag = Path("clusters.png"),
    as_json: JsonFlag = False,
    profile: ProfileFlag = None,
    config: ConfigFlag = None,
) -> None:
    """Group features by their decoder rows, name the groups and draw their map."""
    from monitor.grounding.embedder import Embedder
    from monitor.interpret import clusters
    from monitor.interpret.pictures import draw_clusters
    from monitor.profile.profile import load_profile
    from streams.cli.features_output import print_clusters

    settings = settings_from(config, profile=profile)
    loaded, embedder = (
        load_profile(settings.profile),
        Embedder(settings.index.small_embedder, settings.device),
    )
    with task_progress() as progress:
        cache, topic = settings.home / "cache", highlight or clusters.TOPIC
        found = clusters.cluster(loaded, embedder, cache, groups, topic, progress)
    draw_clusters(found, picture)
    report(found, print_clusters, as_json, picture)


@app.command()
def describe(
    feature: FeatureArgument,
    strength: Annotated[
        list[float] | None, typer.Option(help="As for steer; by default, 1, 2, 4, 8.")
    ] = None,
    layer: Annotated[int | None, typer.Option(help="Steer after this layer; by default, 2.")] = None,
    as_json: JsonFlag = False,
    profile: ProfileFlag = None,
    config: ConfigFlag = None,
) -> None:
    """Ask the reader what a placeholder word means, with the feature added to that word."""
    from monitor.interpret.catalogue import named
    from monitor.interpret.steering import DESCRIBING_STRENGTHS, Steering, describe_feature, describing_layer
    from monitor.profile.profile import load_profile
    from streams.cli.interpret_output import print_steered

    settings = settings_from(config, profile=profile)
    loaded = load_profile(settings.profile)
    named(loaded, feature)  # it can fail, so it comes before the slow start
    steering = Steering.load(loaded, settings, describing_layer(loaded) if layer is None else layer)
    found = describe_feature(steering, feature, strength or DESCRIBING_STRENGTHS)
    report(found, print_steered, as_json)


@app.command()
def label(
    destination: Annotated[Path, typer.Option("--out", metavar="DIR", help="Where to save the profile.")],
    features: Annotated[
        list[int] | None, typer.Argument(metavar="[ID]...", help="By default, those that the profile names.")
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Every feature that fires in the texts.")] = False,
    endpoint: Annotated[
        str | None, typer.Option(metavar="URL", help="An OpenAI-compatible API. The contexts are sent to it.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="The endpoint's model.")] = None,
    key_variable: Annotated[
        str | None, typer.Option(metavar="NAME", help="The environment variable that holds its key.")
    ] = None,
    texts: TextsFlag = None,
    tokens: TokensFlag = None,
    as_json: JsonFlag = False,
    profile: ProfileFlag = None,
    config: ConfigFlag = None,
) -> None:
    """Label features from their top contexts: with a model's phrases or, with no endpoint, their tokens."""
    from os import environ

    if bool(endpoint) != bool(model) or (key_variable and not endpoint):
        raise typer.BadParameter("--endpoint and --model go together, and --key-variable needs both")
    if key_variable and not environ.get(key_variable):
        raise typer.BadParameter("the variable that --key-variable names is not set")
    if features and every:
        raise typer.BadParameter("give ids or --all, not both")

    from monitor.interpret.corpus import sample
    from monitor.interpret.endpoint import Endpoint
    from monitor.interpret.labelling import relabel_profile
    from streams.cli.features_output import print_relabelled

    settings = settings_from(config, profile=profile)
    writer = Endpoint(endpoint, model, environ.get(key_variable or "")) if endpoint and model else None
    own, monitor = own_texts(texts, settings), load_monitor(settings)
    manifest, count = monitor.profile.manifest, len(monitor.profile.labels)
    chosen = range(count) if every else features or list(chain(*manifest.feature_lists().values()))
    with task_progress() as progress:
        windows, cache = sample(monitor, own, tokens), settings.home / "cache"
        found = relabel_profile(monitor, chosen, windows, cache, destination, writer, progress)
    report(found, print_relabelled, as_json, destination)
    if found.error:
        err.print(
            f"error: stopped early, with the labels so far saved: {found.error}", style="red", soft_wrap=True
        )
        raise typer.Exit(1)


@app.command()
def judge(
    texts: TextsFlag = None,
    tokens: TokensFlag = None,
    as_json: JsonFlag = False,
    profile: ProfileFlag = None,
    config: ConfigFlag = None,
) -> None:
    """Measure how well the labels predict firing on unseen text; by default, the shipped test sets."""
    from monitor.grounding.embedder import Embedder
    from monitor.interpret.corpus import read_corpus, sample, shipped_texts
    from monitor.interpret.judging import judge_labels
    from streams.cli.features_output import print_judgement

    settings = settings_from(config, profile=profile)
    unseen, monitor = own_texts(texts, settings) or shipped_texts(unseen=True), load_monitor(settings)
    cache, embedder = settings.home / "cache", Embedder(settings.index.small_embedder, settings.device)
    with task_progress() as progress:
        corpus = read_corpus(monitor, sample(monitor, unseen, tokens), cache, progress)
    report(judge_labels(monitor.profile.labels, corpus, embedder, cache), print_judgement, as_json)
