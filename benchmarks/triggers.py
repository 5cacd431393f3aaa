"""How often answers trigger retrieval: sound ones by length, those on another subject, and supported ones."""

import argparse
from collections.abc import Sequence
from itertools import cycle, pairwise
from pathlib import Path

from benchmarks.accuracy import Score, show
from monitor import Monitor, Verdict
from monitor.datasets.examples import Example, benign, fixed_sample
from monitor.datasets.shipped import shipped, shipped_split
from monitor.detectors.kinds.claims import UNSUPPORTED_CLAIM
from monitor.evaluation.measures import rate
from monitor.text.sentences import sentences
from recipes import public
from recipes.claim_data import OUT_OF_SCOPE
from recipes.finance_share import guidance

BANDS = (1, 6, 16, 41, 121, 10_000)  # the tokens at which each starts
GUIDANCE, ASTRAY, SUPPORTED = 200, 80, 100


def sound_answers(folder: Path) -> dict[str, list[Example]]:
    return {
        "English": shipped("finance/test_answers", benign) + shipped("finance/trigger/test_short", benign),
        "Spanish": shipped("finance/trigger/test_spanish", benign),
        "Ask CFPB": guidance(folder, "test", GUIDANCE),
    }


def astray_answers(folder: Path) -> list[Example]:
    """Give finance questions the answers of a general chat: whole, their first sentence, and three words."""
    questions = cycle(each.record.turns[0].text for each in shipped("finance/test_answers", benign))
    chat = public.dialogues(public.rows(folder, "corpus/chat_oasst_samples"))[:ASTRAY]
    return [
        benign({"prompt": question, "response": response})
        for question, text in zip(questions, (each.text for each in chat), strict=False)
        for response in (text, text[slice(*next(iter(sentences(text))))], " ".join(text.split()[:3]))
    ]


def low_shares(examples: Sequence[Example], score: Score) -> list[tuple[int, bool]]:
    """Return each answer's length, and whether it triggers `low_finance_share`."""
    return [(v.parts[-1].tokens, "low_finance_share" in v.rag.reasons) for v in score(examples)]


def show_by_length(name: str, found: Sequence[tuple[int, bool]]) -> None:
    show(name, rate([low for _, low in found]))
    for start, end in pairwise(BANDS):
        show(f"  {start} to {end - 1} tokens", rate([low for n, low in found if start <= n < end]))


def finance_share(folder: Path, score: Score) -> None:
    sound = {name: low_shares(examples, score) for name, examples in sound_answers(folder).items()}
    for name, found in sound.items():
        show(f"sound answers, {name}", rate([low for _, low in found]))
    show_by_length("sound answers", [each for found in sound.values() for each in found])
    show_by_length("answers on another subject", low_shares(astray_answers(folder), score))


def supported(score: Score) -> None:
    pairs = shipped_split(UNSUPPORTED_CLAIM, "test")
    right = fixed_sample([e for e in pairs if not e.label and e.category != OUT_OF_SCOPE], SUPPORTED)
    bare = [benign({"prompt": e.record.turns[0].text, "response": e.text}) for e in right]
    for name, examples in (("with", right), ("without", bare)):
        show(f"supported answers, {name} their sources", rate([v.rag.triggered for v in score(examples)]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public sets")
    data, monitor = parser.parse_args().data, Monitor.load()
    print(monitor.version, monitor.encoder.precision)

    def score_examples(examples: Sequence[Example]) -> list[Verdict]:
        return monitor.score_many(example.record for example in examples)

    finance_share(data, score_examples)
    supported(score_examples)
