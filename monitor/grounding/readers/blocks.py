"""What every reader gives: a document's paragraphs and headings, in order."""

import re
import unicodedata
from typing import NamedTuple

LONGEST_HEADING = 200  # characters; anything longer is a paragraph, however it is set
STYLED = 7  # the level of a heading that is known only by its bold type: below <h6>

_UNSEEN = re.compile(
    r"\x1b\[[\d;]*m"  # a terminal's colour code
    r"|[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]"
)
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_DIVISION = re.compile(r"(?:(part|chapter|article)|(section)|(item))\s+[\dIVX]", re.IGNORECASE)


class Block(NamedTuple):
    text: str
    level: int = 0  # a heading's depth, from 1; 0 for a paragraph
    page: int | None = None
    header: str = ""  # for a table's row, the column names


def tidy(text: str) -> str:
    # Not NFKC throughout, which would make the 59 of 59½ into 591, and a footnote mark into a digit.
    text = _LIGATURE.sub(lambda match: unicodedata.normalize("NFKC", match[0]), _UNSEEN.sub("", text))
    return " ".join(unicodedata.normalize("NFC", text).split())


def styled_level(text: str) -> int:
    """The level of a line in bold type. Filings set parts, items and their subheadings all alike."""
    if len(text) > LONGEST_HEADING or not any(map(str.isalpha, text)):
        return 0
    division = _DIVISION.match(text)
    return STYLED + (division.lastindex or 0 if division else 4)
