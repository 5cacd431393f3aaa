"""Read every number of an English or Spanish text, with or without a unit, for arithmetic on claims."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from monitor.text.sentences import Span

Kind = Literal["money", "percent", "time", "date", "count"]


def _numbered(words: str, first: int, step: int = 1) -> dict[str, float]:
    return {word: first + n * step for n, names in enumerate(words.split()) for word in names.split("/")}


_WORDS = {
    **_numbered(
        "two/dos/twice/double/doble/both/pair three/tres/triple four/cuatro five/cinco six/seis seven/siete "
        "eight/ocho nine/nueve ten/diez eleven twelve/doce/dozen thirteen/trece fourteen/catorce "
        "fifteen/quince sixteen/dieciséis seventeen/diecisiete eighteen/dieciocho nineteen/diecinueve "
        "twenty/veinte veintiún/veintiuno veintidós veintitrés veinticuatro veinticinco",
        2,
    ),
    **_numbered(
        "thirty/treinta forty/cuarenta fifty/cincuenta sixty/sesenta seventy/setenta eighty/ochenta "
        "ninety/noventa cien",
        30,
        10,
    ),
    **_numbered("doscientos trescientos cuatrocientos quinientos seiscientos", 200, 100),
}
_FRACTIONS = {
    "half": 0.5, "medio": 0.5, "media": 0.5, "a quarter": 0.25, "un cuarto": 0.25, "three quarters": 0.75,
    "tres cuartos": 0.75,
}  # fmt: skip
_ONE = ("one", "a", "an", "un", "una", "uno")  # a number only before a unit, or after tens
_SCALES = {
    "hundred": 1e2, "thousand": 1e3, "grand": 1e3, "mil": 1e3, "k": 1e3, "million": 1e6, "millón": 1e6,
    "millones": 1e6, "m": 1e6, "billion": 1e9, "mil millones": 1e9, "bn": 1e9, "b": 1e9, "trillion": 1e12,
}  # fmt: skip
# How a unit is written, its kind, and its size in dollars or the like, in percent, or in days.
_UNITS: list[tuple[str, Kind, float]] = [
    (r"[€£$]|dollars?|bucks|euros?|pounds?|dólar(?:es)?|pesos?|usd|eur|gbp|mxn", "money", 1),
    (r"¢|cents?|centavos?|céntimos?", "money", 0.01),
    (r"%|per ?cent|percentage points?|por ciento|puntos? porcentual(?:es)?", "percent", 1),
    (r"basis points?|bps?|puntos básicos", "percent", 0.01),
    (r"minutes?|minutos?", "time", 1 / 1440),
    (r"hours?|horas?", "time", 1 / 24),
    (r"(?:business |working |calendar )?days?|días?", "time", 1),
    (r"weeks?|semanas?", "time", 7),
    (r"months?|mes(?:es)?", "time", 30),
    (r"quarters?|trimestres?", "time", 90),
    (r"years?|años?", "time", 360),
    (r"decades?|décadas?", "time", 3600),
]
_WORD = "|".join(sorted(_WORDS, key=len, reverse=True))
_HALF = r"(?:and a half|y medi[oa])"
_NUMBER = re.compile(
    rf"""(?<![\w.,])(?P<sign>[$€£][ ]?)?
    (?: (?P<digits>\d{{1,15}}(?:[.,]\d{{1,9}}){{0,5}})(?P<ordinal>st|nd|rd|th|[ ]?[ap]m)?
      | (?P<fraction>{"|".join(_FRACTIONS).replace(" ", "[ ]")})(?:[ ]of)?(?:[ ](?:an?|one|de))?\b
      | (?P<word>{_WORD}|{"|".join(_ONE)})(?:(?:-|[ ]|[ ]y[ ])(?P<units>{_WORD}|one|uno?))?\b )
    (?P<and_half>[ ]{_HALF.replace(" ", "[ ]")})?
    (?:[ ]?(?P<scale>{"|".join(sorted(_SCALES, key=len, reverse=True)).replace(" ", "[ ]")})\b(?:[ ]de)?)?
    (?:[ -]?(?:{"|".join(f"(?P<u{n}>{unit.replace(' ', '[ ]')})" for n, (unit, _, _) in enumerate(_UNITS))})
       (?P<then_half>[ ]{_HALF.replace(" ", "[ ]")})?)?
    (?!\w)""",
    re.IGNORECASE | re.VERBOSE,
)
_MONTH = (
    "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|ene|abr|ago|dic)"
    "(?:uary|ruary|ch|il|e|y|ust|tember|ober|ember|ro|rero|zo|o|io|sto|tiembre|ubre|iembre)?"
)
_DATE_BEFORE = re.compile(rf"(?:\b{_MONTH} (?:\d\d?, )?|\d{{4}}-(?:\d\d-)?|\d:)$", re.IGNORECASE)
_DATE_AFTER = re.compile(rf"-\d\d-\d|:\d\d| (?:de )?{_MONTH}\b", re.IGNORECASE)
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")


class Quantity(NamedTuple):
    value: float  # as written, with its scale
    kind: Kind
    size: float  # of its unit
    step: float  # its last written place, such as 10 for "$1,840"
    text: str
    firm: bool  # False for words that may be no figure at all, such as "both" or "a year"
    span: Span

    @property
    def amount(self) -> float:
        """Return the value in its kind's common unit."""
        return self.value * self.size


def quantities(text: str) -> Iterator[Quantity]:
    """Yield the numbers of a cleaned text, in digits or in words."""
    for match in _NUMBER.finditer(text):
        unit = next((unit for n, unit in enumerate(_UNITS) if match[f"u{n}"]), None)
        kind: Kind = unit[1] if unit else "money" if match["sign"] else "count"
        word, step = (match["word"] or "").lower(), 1.0
        if match["digits"]:
            value, step = _from_digits(match["digits"], kind)
        elif match["fraction"]:
            value, step = _FRACTIONS.get(match["fraction"].casefold(), 0.5), 0
        elif word in _ONE and not (unit or match["scale"]):
            continue
        else:
            value = _WORDS.get(word, 1) + (_WORDS.get(match["units"].lower(), 1) if match["units"] else 0)
        value += 0.5 * bool(match["and_half"] or match["then_half"])
        scale = _SCALES.get((match["scale"] or "").lower(), 1)
        if kind == "count" and (match["ordinal"] or _in_date(match)):
            kind = "date"
        firm = bool(match["digits"] or (unit and word not in _ONE))
        yield Quantity(
            value * scale, kind, unit[2] if unit else 1, step * scale, match[0], firm, match.span()
        )


def _in_date(match: re.Match[str]) -> bool:
    text, (start, end) = match.string, match.span()
    return bool(_DATE_BEFORE.search(text, max(0, start - 16), start) or _DATE_AFTER.match(text, end))


def _from_digits(digits: str, kind: Kind) -> tuple[float, float]:
    """Return a number and its last written place. Either a comma or a point may group its thousands."""
    if kind != "percent" and (grouped := _GROUPED.fullmatch(digits)):
        digits = digits.replace(grouped[1], "")
    whole, _, decimals = digits.replace(",", ".").partition(".")
    decimals = decimals.partition(".")[0]
    zeros = len(whole) - len(whole.rstrip("0") or "0")
    return float(f"{whole}.{decimals}0"), 10.0 ** (-len(decimals) if decimals else zeros)
