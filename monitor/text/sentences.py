"""Cut text into sentences, by their place in the original."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

Span = tuple[int, int]

LONGEST = 400  # characters; a run with no sentence end in it is cut into pieces
PIECE = 200

_INVISIBLE = "\u200b-\u200f\u2060\ufeff"
_ABBREVIATIONS = ("Mr", "Mrs", "Ms", "Dr", "St", "Jr", "Sr", "Inc", "Corp", "Co", "Ltd", "Rs", "vs", "approx")
_NOT_ABBREVIATED = r"(?<![\s.(][A-Z]\.)(?<!\.[a-z]\.)(?<!\sv\.)" + "".join(
    rf"(?<!\b{word}\.)" for word in _ABBREVIATIONS
)
# An end counts only once the next sentence has begun, so more text never moves an earlier cut.
# The pattern starts with a set of characters, since `re` finds those ten times as fast as anything else.
_END = re.compile(
    rf"""[.!?…。！？．\n]
         (?: (?<=[.!?…]) {_NOT_ABBREVIATED} ["'”’)\]*_{_INVISIBLE}]{{0,8}}+ (?=\s++\S|\\n)
           | (?<=[。！？．]) (?=\s*+\S)
           | (?<=\n) (?=\s*+[^\sa-z])  # a line that runs on in lower case was only wrapped
         )""",
    re.VERBOSE,
)
_START = re.compile(rf"[^\s{_INVISIBLE}]")
_WORD = re.compile(rf"[^\W\d_][ {_INVISIBLE}]?[^\W\d_]")


def sentences(text: str, start: int = 0) -> Iterator[Span]:
    """Yield spans that, in order, cover everything visible from `start` on."""
    while first := _START.search(text, start):
        start = first.start()
        end = _sentence_end(text, start)
        yield start, start + len(text[start:end].rstrip())
        start = end


def _sentence_end(text: str, start: int) -> int:
    limit = start + LONGEST
    # A list number or a rule of dashes is no sentence; it joins the words after it.
    word = _WORD.search(text, start, limit)
    if word and (end := _END.search(text, word.start(), limit)):
        return end.end()
    if not _START.search(text, limit):
        return len(text)
    space = max(text.rfind(blank, start + PIECE // 2, start + PIECE) for blank in " \n")
    return space if space > 0 else start + PIECE


def without_spans(text: str, spans: Iterable[Span]) -> str:
    """Return the text with a line break in place of each span. The spans must be in order."""
    cuts = [0, *chain.from_iterable(spans), len(text)]
    return "\n".join(text[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))
