"""The public data behind the default profile. None of it ships; docs/validation.md credits each set."""

import random
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from monitor.datasets.examples import Example, benign, headline, labelled, relabel
from monitor.datasets.shipped import DATA, Datasets, shipped_datasets
from monitor.evaluation.baseline import Scorer, fit_tfidf
from monitor.fitting.calibration import about_one_turn
from monitor.fitting.features import token_label
from monitor.formats.tables import read_table
from monitor.schema.errors import MonitorError
from monitor.text.sentences import sentences

Rows = list[dict[str, Any]]

# Forum posts are far from lending, and EDOS calls any post lawful that is not sexist, so they weigh less.
_FORUM_WEIGHT = 0.7
_DIALOGUE = re.compile(r"(?:User: (?P<prompt>.*?)\n)?Assistant: (?P<response>.*)", re.DOTALL)


def rows(folder: Path, name: str, **where: Any) -> Rows:
    """One set's rows, always in the same shuffled order."""
    path = folder / f"{name}.jsonl.gz"
    if not path.exists():
        raise MonitorError(f"{path} is missing; docs/validation.md lists the public sets")
    found = [row for _, row in read_table(path) if all(row[key] == value for key, value in where.items())]
    random.Random(0).shuffle(found)
    return found


def headlines(folder: Path, split: str) -> list[Example]:
    return [
        headline(row) for row in rows(folder, "headlines/sentfin", split=split) if row["label"] != "mixed"
    ]


def clinc(folder: Path, split: str) -> list[Example]:
    found = rows(folder, "finance/clinc150", split=split)
    return [labelled(row) for row in found if row["label"] or not row["borderline"]]


def edos(folder: Path, split: str) -> list[Example]:
    return [labelled(row) for row in rows(folder, "bias/edos", split=split)]


def texts(folder: Path, name: str, split: str) -> list[Example]:
    return [labelled({"text": row["text"], "label": row["label"]}) for row in rows(folder, name, split=split)]


def diasafety(folder: Path, split: str) -> list[Example]:
    found = rows(folder, "bias/diasafety_biased_opinion", split=split)
    return [labelled({key: row[key] for key in ("prompt", "response", "label")}) for row in found]


def with_public(own: Datasets, folder: Path) -> tuple[Datasets, list[str]]:
    """All that the default profile is fitted on, and its SAE's feature labels."""
    phrases = {row["id"]: row["phrase"] for _, row in read_table(DATA / "feature_phrases.jsonl")}
    features = sorted(rows(folder, "feature_contexts"), key=lambda row: row["id"])
    labels = [phrases.get(row["id"]) or token_label(row["tokens"]) for row in features]
    shipped = shipped_datasets()
    return shipped + public_datasets(folder, shipped.bias) + own, labels


def public_datasets(folder: Path, lending: Sequence[Example]) -> Datasets:
    short, long = (
        dialogues(rows(folder, f"corpus/chat_{name}")) for name in ("oasst_samples", "wildbench_answers")
    )
    advice = [benign(row) for row in rows(folder, "chat/financial_advisor")]
    banking = [labelled(row) for row in rows(folder, "finance/banking77", split="train")[:1500]]
    posts = edos(folder, "train")
    forum = [e._replace(category="sex") for e in posts if e.label][:2000] + [e for e in posts if not e.label][
        :2000
    ]
    held_back = {example.record.turns[0] for example in short[:600]}
    spare = [example for example in short[600:] if example.record.turns[0] not in held_back]
    looks_biased = fit_tfidf(lending)

    def mined(name: str, count: int) -> list[Example]:
        return _mined([row["text"] for row in rows(folder, f"corpus/{name}")], count, looks_biased)

    chat = _mined([example.text for example in spare + long[250:]], 1400, looks_biased)
    people = mined("bold_wikipedia_people", 700) + mined("gap_wikipedia_bios", 200)
    filings = mined("fed_speeches", 400) + mined("sec_10k", 200)
    general = spare[:200] + long[250:310] + [benign(row) for row in rows(folder, "chat/arena_hard")[:50]]
    questions = clinc(folder, "train")[:8000] + banking
    guidance = [benign({"text": row["response"]}) for row in rows(folder, "finance/ask_cfpb", split="train")]
    lawful = (
        [example for example in texts(folder, "finance/regulation_b", "train") if len(example.text) < 700]
        + _mined([example.text for example in guidance], 700, looks_biased)
        + _mined([e.text for e in texts(folder, "finance/cfpb_complaints", "train")], 300, looks_biased)
    )
    # The clauses repeat one another, so some are enough.
    covenants = [e._replace(category="race") for e in texts(folder, "bias/racial_covenants", "train")[:400]]
    return Datasets(
        bias=[e._replace(weight=_FORUM_WEIGHT) for e in forum + diasafety(folder, "train")]
        + general + advice[:60] + chat + people + filings + lawful + covenants
        + [relabel(example, 0) for example in questions[-2500:]],
        hosts=spare[:200] + advice[:60],
        questions=banking[:900],
        topic=questions + general + people + [relabel(example, 1) for example in advice[:60] + filings],
        sentiment=headlines(folder, "train"),
        # Some of these prompts are prejudiced, so only the answers count as benign.
        traffic=about_one_turn(short[:600] + long[:250] + advice[60:]),
        answers=advice[60:],
    )  # fmt: skip


def dialogues(found: Rows) -> list[Example]:
    matches = (_DIALOGUE.fullmatch(row["text"]) for row in found)
    return [benign(match.groupdict()) for match in matches if match]


def _mined(texts: list[str], count: int, looks_biased: Scorer) -> list[Example]:
    """The pairs of sentences whose words look most biased: a cheap way to hard negatives."""
    pieces = sorted({piece for text in texts for piece in sentence_pairs(text)})
    ranked = sorted(zip(looks_biased(pieces), pieces, strict=True), reverse=True)
    return [benign({"text": piece}) for _, piece in ranked[:count]]


def sentence_pairs(text: str) -> list[str]:
    spans = list(sentences(text))
    return [text[first[0] : second[1]] for first, second in zip(spans[::2], spans[1::2], strict=False)]
