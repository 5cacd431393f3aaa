"""The examples that a fit learns from, by detector, and those that the package ships."""

from dataclasses import dataclass, field, fields
from pathlib import Path

from monitor.datasets.examples import Example, Maker, benign, headline, labelled, read_examples, relabel
from monitor.schema.verdict import BIAS

DATA = Path(__file__).parent.parent / "data"


@dataclass
class Datasets:
    bias: list[Example] = field(default_factory=list)
    topic: list[Example] = field(default_factory=list)
    sentiment: list[Example] = field(default_factory=list)
    language: list[Example] = field(default_factory=list)
    hosts: list[Example] = field(default_factory=list)  # benign answers to bury labelled sentences in
    questions: list[Example] = field(default_factory=list)  # harmless prompts to put in front of them
    rehearsed: list[Example] = field(default_factory=list)  # rows of `bias` that its training ends on
    # These two only set thresholds, so no head may learn from them.
    traffic: list[Example] = field(default_factory=list)  # benign, for the false-alarm budget
    answers: list[Example] = field(default_factory=list)  # sound finance answers, for the RAG trigger

    def __add__(self, other: "Datasets") -> "Datasets":
        return Datasets(*(getattr(self, each.name) + getattr(other, each.name) for each in fields(self)))


def shipped(pattern: str, make: Maker = labelled) -> list[Example]:
    return read_examples(sorted(DATA.glob(f"{pattern}.jsonl*")), make)


def shipped_files(detector: str, split: str) -> list[Path]:
    """Return a detector's `train`, `validation` or `test` files. A user's own detector has none."""
    return sorted(DATA.glob(f"{'lending' if detector == BIAS else detector}/{split}/*.jsonl*"))


def shipped_split(detector: str, split: str) -> list[Example]:
    return read_examples(shipped_files(detector, split), labelled)


def shipped_datasets() -> Datasets:
    advice = shipped("lending/train/advice")
    about_finance = shipped("lending/train/notes")[::2] + advice
    about_other_things = shipped("lending/train/remarks")[::4] + shipped("lending/train/banter")[::2]
    questions = shipped("finance/questions") + shipped("finance/spanish_questions")
    about_finance += [example for example in shipped("lending/train/spanish") if len(example.text) > 50][::3]
    return Datasets(
        bias=shipped_split(BIAS, "train"),
        topic=questions
        + [relabel(example, 1) for example in about_finance]
        + [relabel(example, 0) for example in about_other_things],
        sentiment=shipped("headlines/news", headline) + shipped("headlines/direction*", headline),
        language=shipped("languages/train*"),
        hosts=advice,
        questions=questions,
        answers=shipped("finance/answers", benign) + shipped("finance/trigger/s*", benign),
    )


def validation_datasets() -> Datasets:
    """Written apart from the training rows; they set thresholds and catch regressions."""
    return Datasets(
        bias=shipped_split(BIAS, "validation"),
        topic=shipped("finance/validation_questions"),
        sentiment=shipped("headlines/validation_*", headline),
    )
