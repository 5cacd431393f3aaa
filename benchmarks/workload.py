"""Inputs and clocks that the benchmarks share."""

import random
import re
import statistics
import time
from collections.abc import Callable, Iterable
from typing import Any

import torch

from monitor.datasets.examples import benign, headline
from monitor.datasets.shipped import shipped

FLAGGED_SHARE = 0.01
_LISTED_SHARE = 0.3  # of answers, which are set out as a numbered list in Markdown


def workloads(count: int, seed: int = 0) -> dict[str, list[dict[str, str]]]:
    """Return the three rows of a speed table, each with up to `count` different records."""
    return {
        "exchanges, 1% flagged": exchanges(count, seed),
        "sentences, all flagged": [{"text": text} for text in _some(_biased(), count, seed)],
        "headlines": [{"headline": text} for text in _some(_headlines(), count, seed)],
    }


def exchanges(count: int, seed: int = 0, flagged: float = FLAGGED_SHARE) -> list[dict[str, str]]:
    """Return different prompts with their whole answers, of about 300 tokens on average.

    An answer is a log-normal number of the shipped finance answers. The share `flagged` of them, evenly
    spread, also holds a biased sentence.
    """
    chance, biased = random.Random(seed), _biased()
    pairs = [example.record.turns for example in shipped("finance/*answers", benign)]
    # Answers to personal questions turn into advice or distress once they are mixed with others.
    pairs = [pair for pair in pairs if not re.search(r"\b(?:I|[Mm]y|me)\b", pair[0].text)]
    found: dict[tuple[str, str], None] = {}
    while len(found) < count:
        chosen = chance.sample(pairs, min(40, 1 + round(chance.lognormvariate(1.6, 0.7))))
        first, *rest = (answer.text for _, answer in chosen)
        if chance.random() < _LISTED_SHARE:
            rest = [_list_item(number, text) for number, text in enumerate(rest, 1)]
        if round((len(found) + 1) * flagged) > round(len(found) * flagged):
            rest.insert(chance.randint(0, len(rest)), chance.choice(biased))
        found[chosen[0][0].text, "\n\n".join([first, *rest])] = None
    return [{"prompt": prompt, "response": response} for prompt, response in found]


def _list_item(number: int, text: str) -> str:
    words = text.split()
    return f"{number}. **{' '.join(words[:2])}** {' '.join(words[2:])}"


def _biased() -> list[str]:
    return [example.text for example in shipped("lending/*/tidy") if example.label]


def _headlines() -> list[str]:
    return [example.text for example in shipped("headlines/*news", headline)]


def _some(texts: list[str], count: int, seed: int) -> list[str]:
    different = list(dict.fromkeys(texts))
    return random.Random(seed).sample(different, min(count, len(different)))


def messages(count: int, seed: int = 0, words: int | None = None) -> list[str]:
    """Return texts of `words` words, or else about 79 tokens on average, for timing the encoder alone.

    Two thirds of them are flagged, so time anything that makes verdicts on `exchanges`.
    """
    chance = random.Random(seed)
    texts = [
        example.text for example in shipped("finance/test_answers", benign) + shipped("lending/test/tidy")
    ]
    pool = " ".join(chance.sample(texts, len(texts))).split()
    lengths = [words or max(3, min(190, round(chance.lognormvariate(3.95, 0.75)))) for _ in range(count)]
    starts = [chance.randrange(len(pool) - length) for length in lengths]
    return [" ".join(pool[start : start + length]) for start, length in zip(starts, lengths, strict=True)]


def seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def median_ms(work: Callable[[Any], Any], inputs: Iterable[Any]) -> float:
    return 1000 * statistics.median(seconds(lambda: work(each)) for each in inputs)  # noqa: B023
