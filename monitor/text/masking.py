"""Hide card, account, social security and phone numbers, and e-mail addresses.

A masked text keeps its length, so spans still fit. In doubt a number is masked.
"""

import re

MASK = "•"
# Longer than any one thing that is masked, so that a cut through one leaves no part of it showing.
_MARGIN = 512

_UNSEEN = "\u00ad\u200b-\u200f\u2060\ufeff"
_DASH = "\\-\u2010-\u2015\u2212\uff0d"
_EMAIL = re.compile(
    rf"(?<![\w.%+'*\\{_UNSEEN}-])[\w.%+'*\\{_UNSEEN}-]++[@＠][\w{_UNSEEN}-]++(?:[.．][\w-]++)++"
)
_IBAN = re.compile(r"\b[A-Z]{2}\d\d(?:[ -]?[A-Z\d]{4}){2,7}(?:[ -]?[A-Z\d]{1,3})?\b")
_NAMED = re.compile(
    r"\b(?:account|acct|a/c|card|ssn|social|routing|sort code|phone|tel|ending|cvv|cvc|pin)"
    r"(?:[\W_]{1,4}(?:security|number|num|no|code|is|ends|ending|in|with)){0,4}"
    r"[\s:#=.\"'*]{0,5}(?P<hidden>[a-z]{0,4}-?\d(?:[ -]?\d){2,40}+)(?![,.]\d|%)",
    re.IGNORECASE,
)
_DIGITS = re.compile(
    rf"\d(?:(?:[ \t]{{2,12}}+|\\[nrt]|[\s.()/_*{_DASH}{_UNSEEN}]){{0,3}}+\d"
    r"|(?<=\d{4})(?:, ?| ?\| ?)\d(?=\d{3}))++"
)
_YEAR = r"(?:19|20)\d\d"
_DATE = rf"{_YEAR}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]{_YEAR}|{_YEAR}(?: ?[/,{_DASH}] ?{_YEAR})"
_HARMLESS = re.compile(rf"{_DATE}|\d{{1,6}}\.\d\d")
_AMOUNT = re.compile(r"[$€£¥]\d{1,9}(?:\.\d\d)?")
_FEWEST_DIGITS = 7  # a local phone number


def mask(text: str, start: int = 0, end: int | None = None) -> str:
    """Return `text[start:end]`, masked. Only that stretch and its surroundings are read."""
    end = len(text) if end is None else end
    offset = max(0, start - _MARGIN)
    text = text[offset : end + _MARGIN]
    spans = [match.span() for pattern in (_EMAIL, _IBAN) for match in pattern.finditer(text)]
    spans += [match.span("hidden") for match in _NAMED.finditer(text)]
    spans += [match.span() for match in _DIGITS.finditer(text) if _identifies(match)]
    characters = list(text)
    for first, last in spans:
        characters[first:last] = [MASK if each.isalnum() else each for each in text[first:last]]
    return "".join(characters[start - offset : end - offset])


def _identifies(number: re.Match[str]) -> bool:
    if sum(map(str.isdigit, number[0])) < _FEWEST_DIGITS or _HARMLESS.fullmatch(number[0]):
        return False
    return not _AMOUNT.fullmatch(number.string, max(0, number.start() - 1), number.end())
