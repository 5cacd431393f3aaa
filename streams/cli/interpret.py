"""`explain`, `lens`, `patch` and `steer`: look inside the reader."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streams.cli.common import (
    ConfigFlag,
    DetectorFlag,
    ProfileFlag,
    load_monitor,
    settings_from,
    task_progress,
)
from streams.cli.results import (
    FeatureArgument,
    JsonFlag,
    PictureFlag,
    TextsFlag,
    TokensFlag,
    own_texts,
    report,
)

if TYPE_CHECKING:
    from monitor.interpret.model import LanguageModel
    from streams.settings import Settings

app = typer.Typer()

ModelFlag = Annotated[
    str | None, typer.Option("--model", help="A hub name or a folder; by default, the profile's reader.")
]


class Method(StrEnum):
    activation = "activation"
    attribution = "attribution"


@app.command()
def explain(
    text: Annotated[str, typer.Argument(help="In quotes.")],
    prompt: Annotated[str | None, typer.Option(help="The question that the text answers.")] = None,
    detector: DetectorFlag = "bias",
    page: Annotated[Path, typer.Option("--out", help="The HTML page.")] = Path("explanation.html"),
    examples: Annotated[bool, typer.Option(help="Show where else features fire: a minute, once.")] = True,
    texts: TextsFlag = None,
    tokens: TokensFlag = None,
    as_json: JsonFlag = False,
    profile: ProfileFlag = None,
    config: ConfigFlag = None,
) -> None:
    """Show which tokens and features gave a text a detector's score, and write that as a page."""
    if page.suffix.lower() not in (".html", ".htm"):
        raise typer.BadParameter("the page's name ends in .html", param_hint="--out")
    if not text.strip():
        raise typer.BadParameter("the text is empty")

    from monitor.home import tighten
    from monitor.interpret import explanation
    from monitor.interpret.corpus import read_corpus, sample
    from monitor.interpret.page import render_explanation
    from monitor.records import parse_record
    from streams.cli.interpret_output import print_explanation

    settings = settings_from(config, profile=profile)
    record = parse_record({"prompt": prompt, "response": text} if prompt else {"text": text})
    own, monitor = own_texts(texts, settings), load_monitor(settings)
    found = explanation.explain(monitor, record, detector)
    if examples:
        with task_progress() as progress:
            corpus = read_corpus(monitor, sample(monitor, own, tokens), settings.home / "cache", progress)
        found = explanation.with_examples(found, corpus)
    page.parent.mkdir(parents=True, exist_ok=True)
    page.touch(0o600)  # it holds the text unmasked
    tighten(page)
    page.write_text(render_explanation(found), "utf-8")
    report(found, print_explanation, as_json, page)


@app.command()
def lens(
    text: Annotated[str, typer.Argument(help="The start of a sentence, in quotes.")],
    words: Annotated[
        tuple[str, str] | None, typer.Option(metavar="WORD WORD", help="Two next words to compare by layer.")
    ] = None,
    model: ModelFlag = None,
    picture: PictureFlag = Path("lens.png"),
    as_json: JsonFlag = False,
    profile: ProfileFlag = None,
    config: ConfigFlag = None,
) -> None:
    """The logit lens: the next token that each layer would choose."""
    from monitor.interpret.lens import logit_lens
    from monitor.interpret.pictures import draw_lens
    from streams.cli.interpret_output import print_lens

    found = logit_lens(_model(model, settings_from(config, profile=profile)), text, words)
    draw_lens(found, picture)
    report(found, print_lens, as_json, picture)


@app.command()
def patch(
    file: Annotated[
        Path | None,
        typer.Argument(help="Rows of clean, corrupted, answer and wrong; by default, eight finance pairs."),
    ] = None,
    pair: Annotated[
        tuple[str, str, str, str] | None,
        typer.Option(metavar="CLEAN CORRUPTED ANSWER WRONG", help="One pair, in place of a file."),
    ] = None,
    method: Annotated[Method | None, typer.Option(help="Only one; attribution is much the quicker.")] = None,
    model: ModelFlag = None,
    picture: PictureFlag = Path("patch.png"),
    as_json: JsonFlag = False,
    profile: ProfileFlag = None,
    config: ConfigFlag = None,
) -> None:
    """Activation and attribution patching: which heads tell a clean prompt from a corrupted one."""
    if file and pair:
        raise typer.BadParameter("give a file or --pair, not both")

    from monitor.interpret import patching
    from monitor.interpret.pictures import draw_patching
    from streams.cli.interpret_output import print_patching

    if pair:
        pairs = [patching.Pair(**dict(zip(patching.Pair.model_fields, pair, strict=True)))]
    else:
        pairs = patching.read_pairs(file or patching.FINANCE_PAIRS)
    methods = [name for name in patching.METHODS if method in (None, name)]
    subject = _model(model, settings_from(config, profile=profile))
    with task_progress() as progress:
        found = patching.patch(subject, pairs, methods, progress)
    draw_patching(found, picture)
    report(found, print_patching, as_json, picture)


@app.command()
def steer(
    feature: FeatureArgument,
    prompt: Annotated[str | None, typer.Argument(help="Text to continue, in quotes.")] = None,
    strength: Annotated[
        list[float] | None,
        typer.Option(help="Over a token's own length; by default, 0.3. Negative suppresses. Repeatable."),
    ] = None,
    labelled: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Rate these rows of text and label instead.")
    ] = None,
    question: Annotated[str | None, typer.Option(help="How to ask for a rating, with {text} in it.")] = None,
    chat: Annotated[bool, typer.Option("--chat", help="Put the text in the model's chat template.")] = False,
    new_tokens: Annotated[int, typer.Option(min=1, help="The most to generate.")] = 40,
    picture: PictureFlag = Path("steer.png"),
    as_json: JsonFlag = False,
    profile: ProfileFlag = None,
    config: ConfigFlag = None,
) -> None:
    """Generate, or rate a labelled file, with a feature raised or suppressed and without."""
    if (prompt is None) == (labelled is None):
        raise typer.BadParameter("give either a prompt or --labelled FILE")
    if question and not labelled:
        raise typer.BadParameter("--question goes with --labelled")

    from monitor.interpret import ratings, steering
    from monitor.interpret.catalogue import named
    from monitor.interpret.pictures import draw_ratings
    from monitor.profile.profile import load_profile
    from streams.cli.interpret_output import print_ratings, print_steered

    settings = settings_from(config, profile=profile)
    loaded, strengths = load_profile(settings.profile), strength or [steering.STRENGTH]
    named(loaded, feature)  # these two can fail, so they come before the slow start
    rows = ratings.read_rated(labelled, settings.fields) if labelled else []
    wheel = steering.Steering.load(loaded, settings)
    if prompt is not None:
        report(steering.steer(wheel, feature, prompt, strengths, new_tokens, chat), print_steered, as_json)
        return
    with task_progress() as progress:
        found = ratings.steer_ratings(
            wheel, feature, rows, strengths, question or ratings.QUESTION, chat, progress
        )
    draw_ratings(found, picture)
    report(found, print_ratings, as_json, picture)


def _model(name: str | None, settings: "Settings") -> "LanguageModel":
    from monitor.interpret.model import LanguageModel
    from monitor.profile.profile import load_profile

    if name:
        return LanguageModel(name, settings)
    return LanguageModel.reader_of(load_profile(settings.profile).manifest.reader, settings)
