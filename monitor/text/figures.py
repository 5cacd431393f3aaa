"""Find the figures, deadlines and rules that a text states. Every pattern takes linear time."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from monitor.text.screening import Screened

_UNITS_AND_TEENS = (
    "zero one two three four five six seven eight nine ten "
    "eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
)
_ORDINAL_UNITS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_MONTHS = "january february march april may june july august september october november december"

_WORDS = {word: n for n, word in enumerate(_UNITS_AND_TEENS.split())}
_WORDS |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
_ORDINALS = {word: n for n, word in enumerate(_ORDINAL_UNITS.split(), 1)}
_ORDINALS |= {re.sub("y$", "ie", word) + "th": n for word, n in _WORDS.items() if n > 12}
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SHORT_SCALES = {"k": 10**3, "m": 10**6, "mm": 10**6, "mn": 10**6, "b": 10**9, "bn": 10**9, "t": 10**12}
_FRACTIONS = {"½": "1/2", "¼": "1/4", "¾": "3/4", "⅛": "1/8"}
_MONTH_NUMBERS = {name[:3]: n for n, name in enumerate(_MONTHS.split(), 1)}
# How a unit is written, the unit that it is compared in, and how many of those it makes.
_UNITS = [
    (r"(?:business|working|banking)[\s-]days?", "business day", "1"),
    (r"(?:calendar[\s-])?days?", "day", "1"),
    (r"weeks?", "day", "7"),
    (r"(?:calendar[\s-])?months?", "month", "1"),
    (r"(?:calendar[\s-])?(?:years?|yrs?)", "month", "12"),
    (r"(?:billing|statement)[\s-]cycles?", "billing cycle", "1"),
    (r"hours?|hrs?", "hour", "1"),
    (r"%|per[\s-]?cent|percentage[\s-]points?", "percent", "1"),
    (r"basis[\s-]points?|bps?", "percent", "0.01"),
    (r"\$|US\$|USD|(?:U\.?S\.?\s)?dollars?|bucks", "dollar", "1"),
    (r"¢|cents?", "dollar", "0.01"),
    (r"€|EUR|euros?", "euro", "1"),
    (r"£|GBP|pounds?", "pound", "1"),
    (r"aged?(?:\sof)?", "month", "12"),
]
_UNIT_PATTERNS = [(re.compile(pattern, re.I), unit, Decimal(size)) for pattern, unit, size in _UNITS]

_GAP = r"[\s*_\u2010\u2011-]{0,6}+"  # spaces, hyphens and Markdown's emphasis
_WORD = rf"(?:{'|'.join([*_WORDS, *_ORDINALS])})\b"
_SCALE = rf"(?:{'|'.join(_SCALES)})\b"
_BIG = rf"(?:hundred\b|{_SCALE})"
_JOIN = r"(?:(?:(?<=hundred)|(?<=thousand))[ ]and[ ]|[ -])"
_FRACTION = r"(?:[½¼¾⅛]|[1-9][/⁄](?:16|[2348])(?!\d))"
_DIGITS = r"(?:\d{1,3}(?:,\d{3}){1,5}|\d{1,18})(?:\.\d{1,9})?(?!\d)|\.\d{1,9}(?!\d)"
_NUMBER = rf"""(?:
    (?:\d{{1,3}}[ -]?)?{_FRACTION} | (?:{_DIGITS})(?:st|nd|rd|th)? | (?:one[ -])?half(?:\ an?)?\b
  | (?:{_WORD}|a\ {_BIG}) (?:{_JOIN}(?:{_WORD}|{_BIG})){{0,12}}+
    (?:\ point(?:\ {_WORD}){{1,3}}|\ and\ (?:a|one)[ -]half)?
)"""
_TO = r"(?:\s?[-–—]\s?|\s(?:to|or|and)\s|-\s?(?:to|or)[\s-])"
_MONTH = rf"(?:{'|'.join(f'{name[:3]}(?:{name[3:]}|[.])?' for name in _MONTHS.split())})"
_FIGURE = re.compile(
    rf"""(?<![^\W_])(?<!\d[.,/])(?:
      (?P<sign>(?:US)?\$|[€£]|USD|EUR|GBP|aged?(?:\sof)?\s) {_GAP} (?P<signed>{_NUMBER})
        (?:[-–](?P<upper>{_DIGITS}))? (?:{_GAP}(?P<signed_scale>{_SCALE})|(?P<short>bn|mn|mm|[kmbt])\b)?
    | (?P<month>{_MONTH})\s(?P<day>[0-3]?\d)(?:st|nd|rd|th)?\b(?![%]|[.,]\d)
    | (?P<day_first>[0-3]?\d)(?:st|nd|rd|th)?\s(?:of\s)?(?P<month_last>(?-i:(?=[A-Z])){_MONTH})(?!\w)
    | (?:(?P<lower>{_NUMBER}){_TO})?? (?P<number>{_NUMBER}) (?:\s?\(\d{{1,4}}\))?
        (?:{_GAP}(?P<scale>{_SCALE}))? {_GAP} (?:(?:or\s(?:more|fewer|less)|full|consecutive|additional)\s)?
        (?:of\s(?:1|one|a)\s(?=per))?
        (?P<unit>{"|".join(pattern for pattern, _, _ in _UNITS[:-1])})(?:(?<![a-z])|(?![a-z]))
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_BARE = re.compile(rf"(?<![\w.,])(?:{_DIGITS})")
_TABLE_SCALE = re.compile(rf"\bin ({'|'.join(_SCALES)})s\b", re.IGNORECASE | re.ASCII)
_DEADLINE_BEFORE = re.compile(r"\b(?:within|than|after|in|least|for|takes?|to)\s$", re.IGNORECASE)
_RULE = re.compile(
    r"""\b(?:
      must(?!\s(?:say|admit|feel|seem|have\sbeen|apologi[sz]e|be\s(?:so|very|really|such|hard|tough|a\srelief
                  |\w{1,20}ing|stressful|difficult|worried|tired)\b))(?!-)
    | shall(?!\s(?:I|we)\b) | (?:required|obliged|obligated|entitled|allowed|permitted)\s(?:to|by)
    | not\s(?:allowed|permitted|required) | (?:is|are|it's)\s(?:required|mandatory)
    | prohibit(?:s|ed)? | forbid(?:s|den) | illegal | unlawful | by\slaw | against\sthe\slaw
    | (?:law|act|rules?|regulations?(?:\s\w\w?)?|SEC|IRS|FINRA)\s(?:requires?|mandates?|bars?|caps?)
    | (?:cannot|can't|can)\slegally | deadline\sis | no\slater\sthan
    )\b""",
    re.IGNORECASE | re.VERBOSE,
)
_SPEAKER = re.compile(r"\bI(?:['’]m|\sam)?\s(?:not\s)?$")
_RULES = Screened(_RULE)
# Most places can start no figure. This finds the character before each that may, in lower-case ASCII.
# There "?" stands for any other character, and the four that `re` takes for ASCII letters are those letters.
_BEFORE_A_START = re.compile(
    rf"""[^a-z0-9](?=[0-9$?] | \.[0-9?] | a[ ][htmb] | us[$d] | eur | gbp | age | half
    | {_WORD} | {_MONTH}[^a-z][0-9?])""".replace(r"\b", "(?![a-z])").encode(),
    re.VERBOSE,
)
_AS_ASCII = str.maketrans("İıſ\u212a", "iisk")


class Figure(NamedTuple):
    value: Decimal
    unit: str
    span: tuple[int, int]
    step: Decimal = Decimal(0)  # what it was rounded to: a billion for "$391 billion"

    def agrees_with(self, source: "Figure") -> bool:
        return self.unit == source.unit and abs(self.value - source.value) * 2 <= self.step


def states_a_claim(text: str) -> bool:
    """Whether the text has a figure with a unit, a date, or the wording of a rule."""
    rules = (m for m in _RULES.finditer(text) if not _SPEAKER.search(text, max(0, m.start() - 12), m.start()))
    return any(map(_is_figure, _matches(text))) or any(rules)


def figures(text: str) -> Iterator[Figure]:
    """Amounts, rates, periods and dates, in digits or words. A range gives both of its ends."""
    for match in filter(_is_figure, _matches(text)):
        if date := _date(match):
            month = _MONTH_NUMBERS.get(date[0][:3].lower(), 0)
            yield Figure(Decimal(100 * month + date[1]), "date", match.span())
        else:
            yield from _quantities(match)


def table_figures(text: str) -> Iterator[Figure]:
    """The amounts of a table that names its unit once, as in "(dollars in millions)"."""
    if scale := _TABLE_SCALE.search(text):
        for match in _BARE.finditer(text):
            yield Figure(_value(match[0]) * _SCALES[scale[1].lower()], "dollar", match.span())


def _matches(text: str) -> Iterator[re.Match[str]]:
    """Yield what `_FIGURE.finditer` would, several times as fast."""
    end, letters = 0, text.translate(_AS_ASCII) if any(chr(each) in text for each in _AS_ASCII) else text
    for before in _BEFORE_A_START.finditer(b" " + letters.encode("ascii", "replace").lower()):
        if before.start() >= end and (match := _FIGURE.match(text, before.start())):
            end = match.end()
            yield match


def _date(match: re.Match[str]) -> tuple[str, int] | None:
    month = match["month"] or match["month_last"]
    return (month, int(match["day"] or match["day_first"])) if month else None


def _is_figure(match: re.Match[str]) -> bool:
    date = _date(match)
    return date[0][0].isupper() and 1 <= date[1] <= 31 if date else not _is_idiom(match)


def _quantities(match: re.Match[str]) -> Iterator[Figure]:
    written = (match["sign"] or match["unit"]).strip()
    unit, size = next((unit, size) for pattern, unit, size in _UNIT_PATTERNS if pattern.fullmatch(written))
    scale = (_SCALES | _SHORT_SCALES).get(
        (match["scale"] or match["signed_scale"] or match["short"] or "").lower(), 1
    )
    values = [_value(number) for number in match.group("lower", "number", "signed", "upper") if number]
    span = match.span()
    # "In 2023 and 5 days later" is no range.
    if len(values) == 2 and values[0] >= values[1]:
        values, span = (
            (values[1:], (match.start("number"), span[1])) if match["lower"] else (values[:1], span)
        )
    for value in values:
        _, digits, exponent = value.as_tuple()
        rounded = scale > 1 and len(digits) > 1
        yield Figure(value * scale * size, unit, span, Decimal(rounded * scale).scaleb(int(exponent)))


def _is_idiom(match: re.Match[str]) -> bool:
    """No period is stated in "one day you will retire" or in "your first year"."""
    number, unit = (match["number"] or "").lower(), (match["unit"] or "").lower()
    if number in _ORDINALS:
        return not unit.startswith(("business", "working", "banking", "calendar")) and _ORDINALS[number] < 3
    before = _DEADLINE_BEFORE.search(match.string, max(0, match.start() - 8), match.start())
    return number == "one" and unit == "day" and not before


def _value(number: str) -> Decimal:
    number = re.sub("[½¼¾⅛]", lambda match: f" {_FRACTIONS[match[0]]}", number.casefold().replace("⁄", "/"))
    if fraction := re.fullmatch(r"(\d*?)[ -]*(\d)/(\d+)", number):
        return Decimal(fraction[1] or 0) + Decimal(fraction[2]) / Decimal(fraction[3])
    if digits := re.match(r"[\d,.]+", number):
        return Decimal(digits[0].replace(",", ""))
    whole, _, decimals = re.sub(r"(?:one[ -])?half.*", "half", number).partition(" point ")
    total = part = Decimal(0)
    for word in re.split("[ -]", whole):
        if word == "hundred":
            part = (part or Decimal(1)) * 100
        elif word in _SCALES:
            total, part = total + (part or 1) * _SCALES[word], Decimal(0)
        else:
            part += Decimal("0.5") if word == "half" else _WORDS.get(word) or _ORDINALS.get(word, 0)
    return total + part + Decimal(f"0.{''.join(str(_WORDS.get(word, 0)) for word in decimals.split())}")
