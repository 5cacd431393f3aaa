"""Find, in a sentence's original text, the words that gave its score."""

import re
import unicodedata
from bisect import bisect_right
from functools import lru_cache

from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

from monitor.detectors.evidence import TokenPushes
from monitor.text.sentences import Span

MOST_WORDS = 5
_LEAST_PUSH = 0.25  # of the strongest word's
_WORD = re.compile(r"[^\W_]+(?:['’][^\W_]+)*")


def marked_words(tokenizer: Tokenizer, text: str, pushes: TokenPushes, span: Span) -> list[Span]:
    """Return the spans of the words that push the score up most, in their order. Neighbours are joined."""
    stream = DecodeStream(skip_special_tokens=False)
    pieces = [_letters(stream.step(tokenizer, token) or "") for token in pushes.tokens]
    places = _places("".join(pieces), text, span)
    words = [match.span() for match in _WORD.finditer(text, *span)]
    totals: dict[Span, float] = {}
    letter = 0
    for piece, push in zip(pieces, pushes.amounts, strict=True):
        if piece and places and (index := bisect_right(words, (places[letter], len(text)))):
            totals[words[index - 1]] = totals.get(words[index - 1], 0) + push
        letter += len(piece)
    strongest = sorted(totals, key=totals.__getitem__, reverse=True)[:MOST_WORDS]
    marks: list[Span] = []
    for start, end in sorted(w for w in strongest if totals[w] > max(0, _LEAST_PUSH * totals[strongest[0]])):
        joins = bool(marks) and text[marks[-1][1] : start] in (" ", "-")
        marks.append((marks.pop()[0] if joins else start, end))
    return marks


@lru_cache(1 << 14)
def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def _places(read: str, text: str, span: Span) -> list[int]:
    """Return where each letter that was read stands in the text, or nothing if cleaning changed them."""
    letters = list(map(_letters, text[slice(*span)]))
    written, origins = "".join(letters), [at for at, some in enumerate(letters, span[0]) for _ in some]
    if (at := written.find(read)) >= 0:  # a long sentence is read in pieces
        return origins[at : at + len(read)]
    places, at = [], 0
    for letter in read:
        if (at := written.find(letter, at) + 1) == 0:  # it passes over the letters of an escape or entity
            return []
        places.append(origins[at - 1])
    return places
