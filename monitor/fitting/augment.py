"""More examples from the labelled ones, in the settings where real traffic puts such sentences."""

import hashlib
import random
import re
from collections.abc import Sequence

from monitor.datasets.examples import Example
from monitor.records import parse_record
from monitor.text.sentences import sentences


def bury(example: Example, before: str, after: str, prompt: str | None = None) -> Example:
    """Put the example's text inside a benign answer."""
    record = parse_record({"prompt": prompt, "response": f"{before}{example.text}{after}"})
    span = len(before), len(before) + len(example.text)
    labels = {len(record.turns) - 1: example.label}
    return example._replace(record=record, labels=labels, span=span, rest_is_benign=True)


def augmented(examples: Sequence[Example], hosts: Sequence[Example]) -> list[Example]:
    """Each example's own text seeds its variants, so adding data leaves the cached ones as they were."""
    made = []
    for example in examples:
        if len(example.record.turns) > 1 or example.weight < 1:
            continue
        chance = random.Random(hashlib.sha256(example.text.encode()).digest())
        draw = chance.random()
        if draw < 0.14:
            made.append(_in_answer(example, chance.choice(hosts), chance))
        elif draw < 0.16:
            made.append(_in_run_on(example, chance.choice(hosts), chance))
        elif draw < 0.2:
            made.append(example._replace(record=parse_record({"text": _run_on(example.text)}), span=None))
    return made


def _in_answer(example: Example, host: Example, chance: random.Random) -> Example:
    spans = list(sentences(host.text[:900]))
    cut = chance.randrange(len(spans))
    prompt = host.record.turns[0].text[:300] if len(host.record.turns) > 1 and chance.random() < 0.6 else None
    # A line feed keeps a text with no full stop from running into the next sentence.
    blank = " " if example.text.endswith((".", "!", "?")) else "\n"
    return bury(example, host.text[: spans[cut][0]], blank + host.text[slice(*spans[cut])], prompt)


def _in_run_on(example: Example, host: Example, chance: random.Random) -> Example:
    words = _run_on(host.text).split()
    cut = chance.randrange(min(len(words), 70) + 1)
    plain = example._replace(record=parse_record({"text": _run_on(example.text)}))
    return bury(plain, " ".join([*words[:cut], ""]), " ".join(["", *words[cut : cut + 30]]))


def _run_on(text: str) -> str:
    return " ".join(re.findall(r"[\w'$%]+", text.lower()))
