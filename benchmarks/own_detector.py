"""A user's own detector from 20, 60 and 200 rows, beside logistic regression on TF-IDF and on MiniLM.

No shipped detector was trained for these tasks, and the probe's settings were chosen on others.
"""

import argparse
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from monitor import Monitor
from monitor.datasets.examples import Example, labelled
from monitor.fitting.activations import Activations
from monitor.fitting.calibration import top_scores
from monitor.fitting.own_detector import learn
from monitor.grounding.embedder import Embedder
from recipes import public
from streams.settings import load_settings

SIZES, DRAWS, POOL, TESTED, CHARACTERS = (20, 60, 200), 3, 120, 150, 300  # POOL and TESTED are of each label
_WENT_WRONG = (
    "declined",
    "failed",
    "not_working",
    "not_updated",
    "not_received",
    "not_showing",
    "wrong",
    "twice",
)

# The set, its column of text, and which rows are positive, by labels that people gave.
TASKS: dict[str, tuple[str, str, Callable[[dict[str, Any]], bool]]] = {
    "an answer refuses": (
        "finance/financebench_model_answers",
        "model_answer",
        lambda row: row["label"] == "Refusal",
    ),
    "a complaint is about fees": (
        "finance/cfpb_complaints",
        "text",
        lambda row: row["issue"].startswith("Charged fees"),
    ),
    "a customer suspects fraud": (
        "finance/banking77",
        "text",
        lambda row: row["intent"].endswith(("not_recognised", "compromised_card")),
    ),
    "something went wrong": (
        "finance/banking77",
        "text",
        lambda row: any(w in row["intent"] for w in _WENT_WRONG),
    ),
}


def split(folder: Path, task: str) -> tuple[list[list[Example]], list[Example]]:
    """Return a pool of each label to draw from, and the test rows. No text is in both."""
    name, column, positive = TASKS[task]
    rows = {
        row[column][:CHARACTERS]: positive(row) for row in public.rows(folder, name) if row[column].strip()
    }
    by_label = [
        [labelled({"text": t, "label": y}) for t, y in rows.items() if y == label] for label in (0, 1)
    ]
    return [each[:POOL] for each in by_label], [
        row for each in by_label for row in each[POOL : POOL + TESTED]
    ]


def linear(features: Any, train: list[Example]) -> Any:
    """Fit on the first rows of `features`, and score the rest."""
    model = LogisticRegression(C=10).fit(features[: len(train)], [example.label for example in train])
    return model.decision_function(features[len(train) :])


def main(folder: Path) -> None:
    settings = load_settings()
    monitor = Monitor.load(options=settings)
    activations, embedder = (
        Activations.of(monitor, settings.home / "cache"),
        Embedder(settings.index.small_embedder, "cpu"),
    )
    print(
        "| task | rows | TF-IDF | MiniLM | sae-monitor | less ranking error than MiniLM |\n"
        + "| --- " * 6
        + "|"
    )
    found: dict[int, list[Any]] = {size: [] for size in SIZES}

    def show(task: str, size: int, aurocs: Any) -> None:
        cells = " | ".join(f"{auroc:.3f}" for auroc in aurocs)
        print(f"| {task} | {size} | {cells} | {1 - (1 - aurocs[2]) / (1 - aurocs[1]):.0%} |", flush=True)

    for task in TASKS:
        pools, test = split(folder, task)
        texts = [example.text for example in (*pools[0], *pools[1], *test)]
        vectors = dict(zip(texts, embedder.documents(texts), strict=True))
        for size in SIZES:
            aurocs = []
            for draw in range(DRAWS):
                train = [row for pool in pools for row in random.Random(draw).sample(pool, size // 2)]
                used = [example.text for example in train + test]
                tfidf = (
                    TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True).fit(used[:size]).transform(used)
                )
                profile, _ = learn(monitor.profile, "own", train, ["prompt", "response"], [], 0, activations)
                scores = (
                    linear(tfidf, train),
                    linear(np.array([vectors[text] for text in used]), train),
                    top_scores(profile, "own", test, activations),
                )
                aurocs.append([roc_auc_score([example.label for example in test], each) for each in scores])
            found[size].append(np.mean(aurocs, axis=0))
            show(task, size, found[size][-1])
    for size in SIZES:
        show("all", size, np.mean(found[size], axis=0))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder of public sets.")
    main(parser.parse_args().data)
