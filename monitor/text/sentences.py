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
_START = re.compile(rf"[^\s{_INVISIBLE}]")
_WORD = rf"[^\W\d_][ {_INVISIBLE}]?[^\W\d_]"
_MARKS = r".!?…。！？．\n"  # at which a sentence may end
# An end counts only once the next sentence has begun, so more text never moves an earlier cut.
_SENTENCE = re.compile(
    rf"""(?>.*?(?={_WORD}))  # a list number or a rule of dashes is no sentence; it joins the words after it
         (?:[^{_MARKS}]*+ .)+?
         (?: (?<=[.!?…]) {_NOT_ABBREVIATED} ["'”’)\]*_{_INVISIBLE}]{{0,8}}+ (?=\s++\S|\\n)
           | (?<=[。！？．]) (?=\s*+\S)
           | (?<=\n) (?=\s*+[^\sa-z])  # a line that runs on in lower case was only wrapped
         )""",
    re.VERBOSE | re.DOTALL,
)


def sentences(text: str, start: int = 0) -> Iterator[Span]:
    """Yield spans that, in order, cover everything visible from `start` on."""
    while first := _START.search(text, start):
        start = first.start()
        whole = _SENTENCE.match(text, start, start + LONGEST)
        end = whole.end() if whole else _piece_end(text, start)
        yield start, start + len(text[start:end].rstrip()) if text[end - 1].isspace() else end
        start = end


def _piece_end(text: str, start: int) -> int:
    if not _START.search(text, start + LONGEST):
        return len(text)
    space = max(text.rfind(blank, start + PIECE // 2, start + PIECE) for blank in " \n")
    return space if space > 0 else start + PIECE


def without_spans(text: str, spans: Iterable[Span]) -> str:
    """Return the text with a line break in place of each span. The spans must be in order."""
    cuts = [0, *chain.from_iterable(spans), len(text)]
    return "\n".join(text[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))
