"""The paper's interpretability experiments, repeated: the figures in docs/interpret.md."""

import argparse
import random
from pathlib import Path

import numpy as np

from monitor import Monitor
from monitor.grounding.embedder import Embedder
from monitor.interpret import pictures
from monitor.interpret.catalogue import plain
from monitor.interpret.clusters import cluster
from monitor.interpret.corpus import read_corpus, sample, shipped_texts
from monitor.interpret.judging import judge_labels
from monitor.interpret.lens import logit_lens
from monitor.interpret.model import LanguageModel
from monitor.interpret.patching import patch, read_pairs
from monitor.interpret.ratings import Rated, steer_ratings
from monitor.interpret.search import search
from monitor.interpret.steering import STRENGTH, Steering, describe_feature, describing_layer, steer
from monitor.profile.profile import load_profile
from monitor.schema.verdict import SENTIMENTS
from recipes import public
from streams.cli import features_output, interpret_output
from streams.settings import Settings, load_settings

CREDIT_RISK = 7256  # of the default SAE; it fires most on the "credit" of "credit risk"
PAPER_HEADS = ("8.5", "10.5", "10.7", "9.4", "9.6")
QUERIES = ("credit risk", "gender bias awareness")
# Of interest, inflation, stock, tax, mortgage, insurance, Christian and race; none was used for tuning.
DESCRIBED = (CREDIT_RISK, 593, 1439, 3539, 885, 7731, 3285, 3349, 5470)


def gpt2(settings: Settings, arguments: argparse.Namespace) -> None:
    model = LanguageModel("openai-community/gpt2", settings)
    for cause in ("good earnings", "recession risk"):
        lens = logit_lens(model, f"With {cause} the stock price of company will likely", ("rise", "fall"))
        interpret_output.print_lens(lens)
        pictures.draw_lens(lens, arguments.out / f"lens-{cause.split()[0]}.png")
    found = patch(model, read_pairs())
    interpret_output.print_patching(found)
    pictures.draw_patching(found, arguments.out / "patch.png")
    exact, estimate = found.effects["activation"], found.effects["attribution"]
    for rank, (name, value) in enumerate(exact.ranked(), 1):
        if name in PAPER_HEADS:
            print(f"the paper's head {name}: {value:+.3f}, rank {rank}")
    agreement = np.corrcoef(np.ravel(exact.heads), np.ravel(estimate.heads))[0, 1]
    print(f"correlation of the two methods: {agreement:.2f}")


def steering(settings: Settings, arguments: argparse.Namespace) -> None:
    wheel = Steering.load(load_profile(), settings)
    strengths = [-STRENGTH, STRENGTH]
    interpret_output.print_steered(
        steer(wheel, CREDIT_RISK, "The main concern for the bank this year is", strengths, 16)
    )
    headlines = public.headlines(arguments.data, "test")[: arguments.rows]
    rows = [Rated(example.text, SENTIMENTS[example.label]) for example in headlines]
    found = steer_ratings(wheel, CREDIT_RISK, rows, strengths)
    interpret_output.print_ratings(found)
    pictures.draw_ratings(found, arguments.out / "steer.png")
    control = random.Random(0).randrange(len(wheel.profile.labels))
    interpret_output.print_ratings(steer_ratings(wheel, control, rows, strengths))


def describing(settings: Settings, arguments: argparse.Namespace) -> None:
    profile = load_profile()
    wheel = Steering.load(profile, settings, describing_layer(profile))
    for feature in DESCRIBED:
        answers = describe_feature(wheel, feature).answers
        print(
            feature, plain(profile.labels[feature]), *(f"\n  {a.strength:g}: {a.text!r}" for a in answers[1:])
        )


def labels(settings: Settings, arguments: argparse.Namespace) -> None:
    monitor, cache = Monitor.load(options=settings), settings.home / "cache"
    profile, embedder = monitor.profile, Embedder(settings.index.small_embedder, settings.device)
    for query in QUERIES:
        features_output.print_matches(search(profile.labels, query, embedder, cache, 5))
    groups = cluster(profile, embedder, cache)
    features_output.print_clusters(groups)
    pictures.draw_clusters(groups, arguments.out / "clusters.png")
    corpus = read_corpus(monitor, sample(monitor, shipped_texts(unseen=True), arguments.tokens), cache)
    features_output.print_judgement(judge_labels(profile.labels, corpus, embedder, cache))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (gpt2, steering, describing, labels)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data", type=Path, help="the folder of public sets, for steering")
    parser.add_argument("--rows", type=int, default=150, help="of SEntFiN's test split, to rate")
    parser.add_argument("--tokens", type=int, default=40_000, help="of unseen text, to judge labels on")
    parser.add_argument("--out", type=Path, default=Path("build/paper"), help="the folder for pictures")
    given = parser.parse_args()
    if "steering" in given.parts and not given.data:
        parser.error("steering needs --data")
    for name in given.parts:
        parts[name](load_settings(), given)
