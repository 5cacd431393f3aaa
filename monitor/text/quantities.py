"""Read every number of an English or Spanish text, with its unit and its sign."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from monitor.text.numerals import AND_A_HALF, GAP, SCALES, Form, Numeral, numeral_at, starts
from monitor.text.sentences import Span
from monitor.text.units import COUNT, DATE, SIGN, UNIT, Kind, Unit, unit_named

Sign = Literal["", "+", "-", "()"]  # brackets around a whole amount may mark a loss, or only an aside

MONTH = (
    "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|ene|abr|ago|dic)"
    r"(?:uary|ruary|ch|il|e|y|ust|tember|ober|ember|ro|rero|zo|o|io|sto|tiembre|ubre|iembre|t?\.)?"
)
_DATE_BEFORE = re.compile(rf"(?:\b{MONTH} (?:\d\d?, )?|\d{{4}}-(?:\d\d-)?|\d:)$", re.IGNORECASE)
_DATE_AFTER = re.compile(rf"-\d\d-\d|:\d\d| (?:de )?{MONTH}(?!\w)", re.IGNORECASE)
_LONGEST_PREFIX = 9  # characters
_CURRENCY_BEFORE = re.compile(rf"(?:(?<![^\W_])|(?=\W))({SIGN})[\s*_]{{0,3}}([-−(]?)$")
_SIGN_BEFORE = re.compile(r"(?:(?<![^\s(|:=*_~])[-−–+]|\b(?:minus|negative)\s|\()$", re.IGNORECASE)
_RANGE_BEFORE = re.compile(r"[\d%]\s[-–]$")
_UNIT_AFTER = re.compile(
    rf"""(?:\s?\(\d{{1,4}}\))? {GAP}
    (?:(?:or\s(?:more|fewer|less)|full|consecutive|additional)\s)? (?:of\s(?:1|one|a)\s(?=per))?
    (?P<unit>{UNIT})(?:(?<![^\W\d_])|(?![^\W\d_]))(?P<half>{AND_A_HALF})?""",
    re.IGNORECASE | re.VERBOSE,
)
# Most starts are this, and it is far quicker to rule out than to read.
_ONLY_AN_ARTICLE = re.compile(rf"(?:[Aa]n?|[Uu]na?) (?!{UNIT}|{'|'.join(SCALES)}|full|cuarto)")
_NEXT_AMOUNT = re.compile(rf"(?<=[\s-])(?:{SIGN}\(?|\$\s\(?)\.?\d")
_CLOSED = re.compile(r"\)(?:\s(thousand|million|billion|trillion)\b)?")
_INSIDE_A_WORD = re.compile(r"(?<=[^\W_])|(?<=\d[.,])")


class Quantity(NamedTuple):
    value: float  # as written, with its scale and without its sign
    unit: Unit
    step: float  # its last written place, such as 10 for "$1,840"
    scale: float  # what a word such as "million" has multiplied it by
    sign: Sign
    form: Form
    text: str
    span: Span

    @property
    def kind(self) -> Kind:
        return self.unit.kind

    @property
    def size(self) -> float:
        return self.unit.size

    @property
    def amount(self) -> float:
        """Return the value in its kind's common unit."""
        return self.value * self.unit.size

    @property
    def firm(self) -> bool:
        """Say whether it is surely a figure, which such words as "both" and "a year" are not."""
        return "digits" in self.form or (self.kind != "count" and self.form in ("words", "loose"))


def quantities(text: str) -> Iterator[Quantity]:
    """Yield the numbers of a text, in digits or in words, in time that is linear in its length."""
    end = 0
    for start in starts(text):
        if start >= end and not _ONLY_AN_ARTICLE.match(text, start) and (number := numeral_at(text, start)):
            if found := _quantity(text, start, number, end):
                yield found
            end = found.span[1] if found else number.end


def _quantity(text: str, start: int, number: Numeral, earliest: int) -> Quantity | None:
    """Read what stands around a number, but nothing before `earliest`."""
    value, step, scale, form, end = number
    sign: Sign
    after = _UNIT_AFTER.match(text, end)
    if form in ("article", "ordinal") and not (after and _is_number(number, after)):
        return None
    if before := _CURRENCY_BEFORE.search(text, max(earliest, start - _LONGEST_PREFIX), start):
        unit, start = unit_named(before[1]), before.start()
    elif _INSIDE_A_WORD.match(text, start):
        return None
    else:
        unit = COUNT
    inner = before[2] if before else ""  # the bracket of "$(5)", or the minus of "$-5"
    outer = _SIGN_BEFORE.search(text, max(earliest, start - _LONGEST_PREFIX), start)
    mark = inner or (outer[0] if outer else "")
    closed = _CLOSED.match(text, end) if mark == "(" else None
    if closed and (inner or closed[1]):
        times = SCALES.get(closed[1], 1)
        value, step, scale, end = value * times, step * times, scale * times, closed.end()
        sign, start, after = "-", start - (not inner), _UNIT_AFTER.match(text, end)
    elif closed and text.startswith(("%", " %"), end + 1):
        sign, start, after = "-", start - 1, _UNIT_AFTER.match(text, end + 1)
    elif mark in ("", "(") or _RANGE_BEFORE.search(text, max(0, start - 3), start):
        sign = ""
    else:
        sign, start = "+" if mark == "+" else "-", start if inner else start - len(mark)
    if after and _belongs(after, unit):
        unit, value, end = unit_named(after["unit"]), value + 0.5 * bool(after["half"]), after.end()
    elif text[end : end + 1].isalnum():
        return None
    if not sign and mark == "(" and text[end : end + 1] == ")":
        sign = "()"
    if unit is COUNT and (form == "ordinal digits" or _in_date(text, start, end)):
        unit = DATE
    return Quantity(value, unit, step, scale, sign, form, text[start:end], (start, end))


def _is_number(number: Numeral, after: re.Match[str]) -> bool:
    """Say whether a word before a unit is a number, as in "a year", but not in "a $5 fee" or "first year"."""
    unit = unit_named(after["unit"])
    if number.form == "ordinal":
        return unit.kind == "time" and (number.value > 2 or " " in after["unit"])
    return not re.fullmatch(SIGN, after["unit"])


def _belongs(after: re.Match[str], before: Unit) -> bool:
    """Say whether the unit after a number is its own. In "5 $6" the sign is the next amount's."""
    if _NEXT_AMOUNT.match(after.string, after.start("unit")):
        return False
    return before is COUNT or before.fits(unit_named(after["unit"]))


def _in_date(text: str, start: int, end: int) -> bool:
    return bool(_DATE_BEFORE.search(text, max(0, start - 16), start) or _DATE_AFTER.match(text, end))
