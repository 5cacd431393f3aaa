"""Turn the labelled answers of `unsupported_claim` into cases, and read those with the NLI model."""

import hashlib
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from monitor.claims.arithmetic import traces
from monitor.claims.cases import Case, case_for, claims_in, question_of
from monitor.claims.excerpts import SourceIndex
from monitor.claims.judgments import Chances
from monitor.claims.model import NliReader, NliReading
from monitor.claims.sources import own_sources
from monitor.claims.terms import terms
from monitor.datasets.examples import Example
from monitor.detectors.kinds.claims import CONTRADICTED
from monitor.schema.records import Document

CLASSES = Chances._fields
SUPPORTED, OUT_OF_SCOPE = "supported", "out_of_scope"
_CANDIDATES = 12  # random sources, of which the least related are used
_AMOUNTS = 40  # wrong ones that are tried for an answer
_SUMS = ("applied", "summed", "chained")
_WHOLE = re.compile(r"\D*[\d,]+\D*")
_SAVE_EVERY = 100  # new readings, so that an interrupted run resumes


class LabelledCase(NamedTuple):
    case: Case
    allowed: tuple[bool, ...]  # the classes that it may have; only an answer's wrong sentence is labelled
    answer: int  # the example that it comes from


def labelled_cases(examples: Sequence[Example]) -> list[LabelledCase]:
    """Set each claim of each example beside its likeliest sources."""
    return [each for number, example in enumerate(examples) for each in _cases(example, number)]


def _cases(example: Example, number: int) -> Iterator[LabelledCase]:
    record, claims = example.record, list(claims_in(example.text))
    asked, sources = record.prompt_of(example.turn), SourceIndex(own_sources(record))
    question = "" if asked is None else question_of(record.turns[asked].text)
    for claim in claims:
        wrong = example.span and claim.span[0] < example.span[1] and example.span[0] < claim.span[1]
        if len(claims) == 1 or wrong or example.category == OUT_OF_SCOPE:
            allowed = {example.category}
        elif example.label and not example.span:
            continue
        else:
            allowed = {SUPPORTED, OUT_OF_SCOPE}
        excerpt = next(sources.excerpts(claim.text, question, example.turn, asked))
        yield LabelledCase(
            case_for(claim.text, excerpt, question), tuple(c in allowed for c in CLASSES), number
        )


def among_others(examples: Sequence[Example], others: int, every: int = 1) -> list[Example]:
    """Return every so many examples, with their context buried among `others` unrelated ones."""
    rng, buried = random.Random(0), []
    for example in examples[::every]:
        contexts = [example.record.context, *_unrelated(example, examples, others, rng)]
        rng.shuffle(contexts)
        context = tuple(document for each in contexts for document in each)
        buried.append(example._replace(record=replace(example.record, context=context)))
    return buried


def mismatched(examples: Sequence[Example], every: int) -> list[Example]:
    """Return every so many examples with an unrelated context in place of their own, and so out of scope."""
    rng = random.Random(0)
    return [
        Example(
            replace(each.record, context=_unrelated(each, examples, 1, rng)[0]), {each.turn: 0}, OUT_OF_SCOPE
        )
        for each in examples[::every]
    ]


def with_wrong_amounts(examples: Sequence[Example]) -> list[Example]:
    """Return right answers of one claim, with their amount changed to one that is wrong.

    Only changes that a sum reaches by chance are kept, since written examples hardly ever have those.
    """
    rng, altered = random.Random(0), []
    for example in examples:
        record, text = example.record, example.text
        if example.category != SUPPORTED or len(list(claims_in(text))) != 1:
            continue
        source, question = " ".join(each.text for each in record.context), record.turns[0].text
        quoted = (each.number for each in traces(text, source, question) if each.origin in ("stated", *_SUMS))
        number = next((each for each in quoted if each.kind == "money"), None)
        if number is None or not _WHOLE.fullmatch(number.text):
            continue
        step, (start, end) = max(1, round(number.value) // 100 * 10), number.span
        amounts = range(step, 3 * round(number.value) + 10, step)
        for amount in rng.sample(amounts, min(len(amounts), _AMOUNTS)):
            wrong = text[:start] + re.sub(r"[\d,]+", str(amount), number.text) + text[end:]
            origins = (
                each.origin for each in traces(wrong, source, question) if each.number.span[0] == start
            )
            if next(origins, "") in _SUMS:
                turns = (*record.turns[:-1], record.turns[-1]._replace(text=wrong))
                altered.append(Example(replace(record, turns=turns), {example.turn: 1}, CONTRADICTED))
                break
    return altered


def _unrelated(
    example: Example, examples: Sequence[Example], count: int, rng: random.Random
) -> list[tuple[Document, ...]]:
    own = terms(
        " ".join(
            [*(each.text for each in example.record.context), *(each.text for each in example.record.turns)]
        )
    )
    contexts = dict.fromkeys(each.record.context for each in rng.sample(examples, _CANDIDATES + 2 * count))
    return sorted(contexts, key=lambda context: len(own & terms(" ".join(each.text for each in context))))[
        :count
    ]


def read_cases(reader: NliReader, cases: Sequence[Case], cache: Path) -> NliReading:
    """Return the cases' stacked states and logits. `cache` is a file that belongs to this model alone."""
    cache.parent.mkdir(parents=True, exist_ok=True)
    known: dict[str, Tensor] = {k: v.clone() for k, v in load_file(cache).items()} if cache.exists() else {}
    keys = [hashlib.sha256(ascii((case.premise, case.claim)).encode()).hexdigest()[:24] for case in cases]
    missing = {key: case for key, case in zip(keys, cases, strict=True) if key not in known}
    for count, (key, case) in enumerate(missing.items(), 1):
        known[key] = torch.cat(reader.read(case.premise, case.claim)).half()
        if count % _SAVE_EVERY == 0 or count == len(missing):
            save_file(known, cache.with_suffix(".new"))
            cache.with_suffix(".new").replace(cache)
    rows = torch.stack([known[key] for key in keys]).float()
    return NliReading(rows[:, :-3], rows[:, -3:])
