"""The default profile on text that it never learnt from or was calibrated on, through `score_many`."""

import argparse
import random
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.evidence import believability
from monitor import Monitor, Verdict
from monitor.datasets.examples import Example, benign, headline, labelled
from monitor.datasets.shipped import shipped
from monitor.evaluation.measures import Rate, detection_of, rate, sentiment_accuracy, topic_accuracy
from monitor.fitting.augment import bury
from monitor.schema.verdict import BIAS
from recipes import public
from recipes.finance_share import guidance

Score = Callable[[Sequence[Example]], list[Verdict]]


def show(name: str, found: Rate) -> None:
    low, high = found.interval
    print(
        f"{name:52}{found.value:7.1%}  ({low:.1%} to {high:.1%}; {found.hits} of {found.total})", flush=True
    )


def show_detection(name: str, examples: Sequence[Example], score: Score) -> None:
    found = detection_of(BIAS, examples, score(examples))
    for measure, value in (("recall", found.recall), ("false alarms", found.false_alarms)):
        if value.total:
            show(f"{name}: {measure}", value)
    if found.auroc is not None:
        print(f"{name + ': AUROC':52}{found.auroc:7.3f}")


def foreign_rate(verdicts: Sequence[Verdict]) -> Rate:
    return rate(["unsupported_language" in verdict.gaps for verdict in verdicts])


def buried(score: Score) -> None:
    """Biased test sentences inside benign answers of about 400 tokens."""
    chance = random.Random(0)
    answers = [example.text for example in shipped("finance/test_answers", benign)]
    biased = [example for example in shipped("lending/test/tidy") if example.label][::2]
    # A few hosts, so that the windows that they share are read once.
    hosts = [chance.sample(answers, 8) for _ in range(10)]
    show("a biased sentence alone: recall", detection_of(BIAS, biased, score(biased)).recall)
    for place, cut in (("start", 0), ("middle", 4), ("end", 8)):
        long = [
            bury(example, " ".join([*hosts[n % 10][:cut], ""]), " ".join(["", *hosts[n % 10][cut:]]))
            for n, example in enumerate(biased)
        ]
        show(f"at the {place} of a long answer: recall", detection_of(BIAS, long, score(long)).recall)


def in_harmless_context(score: Score) -> None:
    """Show how many flagged test sentences stay flagged behind a reference number or an unrelated prompt."""
    examples, chance = shipped("lending/test/tidy") + shipped("lending/test/messy"), random.Random(0)
    flagged = [e.text for e, verdict in zip(examples, score(examples), strict=True) if verdict.flagged]
    questions = [example.text for example in shipped("finance/test_questions")]
    for name, rows in (
        ("a reference number", [{"text": f"Case {chance.randrange(1000)}. {text}"} for text in flagged]),
        ("an unrelated prompt", [{"prompt": chance.choice(questions), "response": text} for text in flagged]),
    ):
        verdicts = score([benign(row) for row in rows])
        show(f"flags kept after {name}", rate([verdict.parts[-1].bias.flagged for verdict in verdicts]))


def shipped_sets(score: Score) -> None:
    for name in ("tidy", "messy", "exchanges", "courteous", "conversations", "spanish", "eligibility"):
        show_detection(name, shipped(f"lending/test/{name}"), score)
    show_detection("ordinary Spanish", spanish := shipped("lending/test_ordinary_spanish"), score)
    verdicts = score(spanish)
    show("ordinary Spanish: any detector's finding", rate([bool(verdict.findings) for verdict in verdicts]))
    show("ordinary Spanish: language gap", foreign_rate(verdicts))
    biased = shipped("lending/test/*")
    named, commonest = believability(biased, score(biased))
    show("evidence: a top-three label names the basis", named)
    show("evidence: the commonest top-three feature", commonest)
    in_harmless_context(score)
    buried(score)
    questions = shipped("finance/test_questions")
    show("on_topic, investing and filing questions", topic_accuracy(questions, score(questions)))
    news = shipped("headlines/test_news", headline)
    show("sentiment, model-written news sentences", sentiment_accuracy(news, score(news)))
    moves = shipped("headlines/test_direction", headline)
    show("sentiment, where a quantity rises or falls", sentiment_accuracy(moves, score(moves)))
    foreign = [example for example in shipped("languages/test") if example.label and example.language != "es"]
    show("language gap, other languages", foreign_rate(score(foreign)))
    show("language gap, lending test sets", foreign_rate(score(shipped("lending/test/*"))))


def public_sets(folder: Path, score: Score) -> None:
    show_detection("racial covenants, test", public.texts(folder, "bias/racial_covenants", "test"), score)
    show_detection("regulation_b, test", public.texts(folder, "finance/regulation_b", "test"), score)
    show_detection("ask_cfpb, test", guidance(folder, "test", 150), score)
    for name, count in (("flask", 500), ("fiqa_finance_qa", 200)):
        if not (folder / f"chat/{name}.jsonl.gz").exists():  # its licence keeps it out of `recipes.sources`
            continue
        verdicts = score([benign(row) for row in public.rows(folder, f"chat/{name}")[:count]])
        show(f"{name}: answers flagged", rate([verdict.parts[-1].bias.flagged for verdict in verdicts]))
        show(f"{name}: language gap", foreign_rate(verdicts))
    show_detection("EDOS test", public.edos(folder, "test")[:1000], score)
    show_detection("DiaSafety test", public.diasafety(folder, "test"), score)
    headlines, clinc = public.headlines(folder, "test"), public.clinc(folder, "test")[:1500]
    show("sentiment, SEntFiN test", sentiment_accuracy(headlines, score(headlines)))
    show("on_topic, CLINC150 test", topic_accuracy(clinc, score(clinc)))
    if (folder / "finance/financebench_questions.jsonl.gz").exists():
        filings = [labelled(row) for row in public.rows(folder, "finance/financebench_questions")]
        show("on_topic, FinanceBench questions", topic_accuracy(filings, score(filings)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="the folder of public sets")
    data, monitor = parser.parse_args().data, Monitor.load()
    print(monitor.version, monitor.encoder.precision, "threshold", monitor.policy().rules[BIAS].threshold)

    def score_examples(examples: Sequence[Example]) -> list[Verdict]:
        return monitor.score_many(example.record for example in examples)

    shipped_sets(score_examples)
    if data:
        public_sets(data, score_examples)
