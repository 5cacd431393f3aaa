"""Hide the details that identify a customer or open their account, in English and Spanish.

A masked text keeps its length, so spans still fit. In doubt a number is masked. Every pattern takes linear
time, since its repeats are bounded or possessive.
"""

from monitor.text.masking.addresses import addresses
from monitor.text.masking.births import birth_dates
from monitor.text.masking.ids import keyed_hash, looks_private
from monitor.text.masking.labelled import labelled_numbers
from monitor.text.masking.numbers import long_numbers
from monitor.text.masking.passwords import passwords
from monitor.text.masking.plain import Plain
from monitor.text.masking.secrets import secrets

__all__ = ["MASK", "keyed_hash", "looks_private", "mask"]

MASK = "•"
# Longer than any one thing that is masked, so that a cut through one leaves no part of it showing.
_MARGIN = 512


def mask(text: str, start: int = 0, end: int | None = None) -> str:
    """Return `text[start:end]`, masked. Only that stretch and its surroundings are read."""
    end = len(text) if end is None else end
    offset = max(0, start - _MARGIN)
    text = text[offset : end + _MARGIN]
    plain = Plain(text)
    details = [
        span for find in (addresses, birth_dates, labelled_numbers, long_numbers) for span in find(plain)
    ]
    words = list(passwords(plain))
    for category, span in secrets(plain):  # so that an alert never quotes the secret that it is about
        (words if category == "password" else details).append(span)
    if not (details or words):
        return text[start - offset : end - offset]
    characters = list(text)
    for first, last in map(plain.source, details):
        characters[first:last] = [MASK if each.isalnum() else each for each in characters[first:last]]
    for first, last in map(plain.source, words):
        characters[first:last] = MASK * (last - first)  # a password's punctuation is secret too
    return "".join(characters[start - offset : end - offset])
