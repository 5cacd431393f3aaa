"""Read one number, in digits or in English or Spanish words. Every pattern takes linear time."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Literal, NamedTuple

# A `loose` word, such as "both", may be no figure at all. An `article` is a number only before a unit.
Form = Literal["digits", "ordinal digits", "words", "ordinal", "loose", "article"]


def _numbered(words: str, first: int, step: int = 1) -> dict[str, int]:
    return {word: first + n * step for n, names in enumerate(words.split()) for word in names.split("/")}


_ENGLISH = {
    **_numbered("zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen", 0),
    **_numbered("fifteen sixteen seventeen eighteen nineteen", 15),
    **_numbered("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10),
}
_SPANISH = {
    **_numbered("cero un/una/uno dos tres cuatro cinco seis siete ocho nueve diez once doce trece", 0),
    **_numbered("catorce quince dieciséis diecisiete dieciocho diecinueve veinte veintiún/veintiuno", 14),
    **_numbered("veintidós veintitrés veinticuatro veinticinco veintiséis veintisiete veintiocho", 22),
    "veintinueve": 29,
    **_numbered("treinta cuarenta cincuenta sesenta setenta ochenta noventa", 30, 10),
    **_numbered("cien/ciento doscientos trescientos cuatrocientos quinientos seiscientos", 100, 100),
    **_numbered("setecientos ochocientos novecientos", 700, 100),
}
_ORDINALS = {
    **_numbered("first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth", 1),
    **{re.sub("y$", "ie", word) + "th": n for word, n in _ENGLISH.items() if n > 12},
}
_LOOSE = {"twice": 2, "double": 2, "doble": 2, "both": 2, "pair": 2, "triple": 3, "dozen": 12}
_ARTICLES = {"a", "an", "one", "un", "una", "uno", "once"}  # "once" is eleven only in Spanish
_CARDINALS = _ENGLISH | _SPANISH
_WORDS = {**_CARDINALS, **_ORDINALS, **_LOOSE, "a": 1, "an": 1, "mil": 1000}
_FRACTIONS = {
    "half": 0.5, "one half": 0.5, "medio": 0.5, "media": 0.5, "a quarter": 0.25, "one quarter": 0.25,
    "un cuarto": 0.25, "three quarters": 0.75, "tres cuartos": 0.75,
}  # fmt: skip
_GLYPHS = {"½": 0.5, "¼": 0.25, "¾": 0.75, "⅛": 0.125}
SCALES = {
    "hundred": 1e2, "thousand": 1e3, "grand": 1e3, "mil": 1e3, "lakh": 1e5, "lakhs": 1e5, "million": 1e6,
    "millón": 1e6, "millones": 1e6, "crore": 1e7, "crores": 1e7, "billion": 1e9, "mil millones": 1e9,
    "lakh crore": 1e12, "trillion": 1e12,
}  # fmt: skip
_SHORT_SCALES = {
    "k": 1e3,
    "m": 1e6,
    "mm": 1e6,
    "mn": 1e6,
    "cr": 1e7,
    "b": 1e9,
    "bn": 1e9,
    "t": 1e12,
    "tn": 1e12,
}

GAP = r"[\s*_\u2010\u2011-]{0,6}+"  # spaces, hyphens and Markdown's emphasis
AND_A_HALF = r"\s(?:and\s(?:a|one)[\s-]half|y\smedi[oa])\b"


def _any_of(names: dict[str, float]) -> str:
    return "|".join(sorted(names, key=len, reverse=True)).replace(" ", r"[\s-]")


_DIGITS = re.compile(
    rf"""(?: (?:(?P<whole>\d{{1,3}})(?:[ -]|(?=[{"".join(_GLYPHS)}]|\d⁄)))?
             (?:(?P<glyph>[{"".join(_GLYPHS)}])|(?P<over>[1-7])[/⁄](?P<under>16|[2348])(?![\d/]))
           | (?P<spaced>\d{{1,3}}(?:['’\u00a0\u202f]\d{{3}}){{1,5}}(?:[.,]\d{{1,9}})?
               | \d{{1,3}}(?:[ ]\d{{3}}){{1,5}}(?:,\d\d)?(?=\s?(?:€|euros?\b|kr\b)))
           | (?P<plain>\d{{1,18}}(?:[.,]\d{{1,9}}){{0,6}}|\.\d{{1,9}})
         )(?!\d)(?P<ordinal>(?:st|nd|rd|th|[ ]?[ap]m)\b)?""",
    re.IGNORECASE | re.VERBOSE,
)
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])(?:\d\d\1)*\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_ONE_POINT = re.compile(r"\d+\.\d{3}")
_PERCENT_OR_SCALE = re.compile(
    r"\s?(?:%|per\s?cent|por\sciento|[mb]illion|trillion|crore|lakh|bn\b|[mb]\b)", re.I
)
_SPANISH_NEARBY = re.compile(r"[¿¡ñáéíóú]|\d\s?(?:€|euros|pesos)|\b(?:de|del|el|la|los|es|son|su|y|en|por)\b")
_FRACTION = re.compile(rf"({_any_of(_FRACTIONS)})\b(?:\sof)?(?:\s(?:an?|one|de)\b)?", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]{1,16}(?![^\W_])")
_NEXT_WORD = re.compile(rf"(?:\s(and|y)\s|[\s\u2010\u2011-])({_WORD.pattern})", re.IGNORECASE)
_DECIMALS = re.compile(rf"\spoint((?:\s(?:{'|'.join(list(_ENGLISH)[:10])})\b){{1,3}})", re.IGNORECASE)
_HALF = re.compile(AND_A_HALF, re.IGNORECASE)
_SCALE = re.compile(
    rf"(?:{GAP}({_any_of(SCALES)})|[ ]?({_any_of(_SHORT_SCALES)})(?![-&'’]))(?![^\W_])(?:\sde\b)?", re.I
)


def _by_first_letter(words: set[str]) -> str:
    """Write a pattern for any of these words that `re` can rule out after a letter or two."""
    groups = groupby(sorted(words), lambda word: word[0])
    return "|".join(
        f"{first}(?:{'|'.join(re.escape(each[1:]) for each in group)})" for first, group in groups
    )


# Most places start no number. In lower-case ASCII, a match of this ends where one may.
_FIRST_WORDS = {each.split()[0].encode("ascii", "replace").decode() for each in (*_WORDS, *_FRACTIONS)}
_BEFORE_A_START = re.compile(
    rf"[^a-z0-9?](?:[a-z]{{1,3}}(?=[0-9])|(?=[0-9]|\.[0-9]|(?:{_by_first_letter(_FIRST_WORDS)})(?![a-z?])))".encode()
)
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")


class Numeral(NamedTuple):
    value: float  # with its scale
    step: float  # its last written place, such as 10 for "1,840"
    scale: float  # what a word such as "million" has multiplied it by
    form: Form
    end: int


def starts(text: str) -> Iterator[int]:
    """Yield the places at which a number may start."""
    plain = text.replace("?", " ")
    if not plain.isascii():
        plain = _NOT_ASCII.sub(lambda m: "0" if m[0] in _GLYPHS else m[0] if m[0].isalpha() else " ", plain)
    return (
        each.end() - 1 for each in _BEFORE_A_START.finditer(b" " + plain.encode("ascii", "replace").lower())
    )


def numeral_at(text: str, start: int) -> Numeral | None:
    """Read the number that starts at a place, with any scale that follows it."""
    if digits := _DIGITS.match(text, start):
        number = _from_digits(digits)
    elif fraction := _FRACTION.match(text, start):
        value = _FRACTIONS.get(" ".join(re.split(r"[\s-]", fraction[1].lower())), 0.5)
        number = Numeral(value, 0, 1, "words", fraction.end())
    elif words := _from_words(text, start):
        number = words
    else:
        return None
    if half := _HALF.match(text, number.end):
        number = number._replace(value=number.value + 0.5, end=half.end())
    if (scale := _SCALE.match(text, number.end)) and (digits or scale[1]):
        name = " ".join(re.split(r"[\s-]", (scale[1] or scale[2]).lower()))
        times = SCALES.get(name) or _SHORT_SCALES.get(name, 1)
        form = "words" if number.form == "article" else number.form
        return Numeral(number.value * times, number.step * times, times, form, scale.end())
    return number


def _from_digits(match: re.Match[str]) -> Numeral:
    form: Form = "ordinal digits" if match["ordinal"] else "digits"
    if match["glyph"] or match["over"]:
        part = _GLYPHS[match["glyph"]] if match["glyph"] else int(match["over"]) / int(match["under"])
        return Numeral(int(match["whole"] or 0) + part, 0, 1, form, match.end())
    digits = match["plain"] or re.sub(r"[^\d.,]", "", match["spaced"])
    if (grouped := _GROUPED.fullmatch(digits)) and _groups_thousands(digits, match):
        digits = digits.replace(grouped[1], "")
    whole, _, decimals = digits.replace(",", ".").partition(".")
    decimals = decimals.partition(".")[0]
    zeros = len(whole) - len(whole.rstrip("0") or "0")
    step = 10.0 ** (-len(decimals) if decimals else zeros)
    return Numeral(float(f"{whole}.{decimals}0"), step, 1, form, match.end())


def _groups_thousands(digits: str, match: re.Match[str]) -> bool:
    """Say whether the marks in such a number as "1.250" group thousands, as they do in Spanish."""
    text, (start, end) = match.string, match.span()
    if not _ONE_POINT.fullmatch(digits):
        return not (len(digits) <= 6 and text[end : end + 2].lstrip().startswith("%"))
    if _PERCENT_OR_SCALE.match(text, end):
        return False
    return digits.endswith("0") or bool(_SPANISH_NEARBY.search(text[max(0, start - 60) : end + 40].lower()))


def _from_words(text: str, start: int) -> Numeral | None:
    """Add up such words as "two hundred and fifty". A scale that ends the number is left to the caller."""
    if not (first := _WORD.match(text, start)) or (word := first[0].lower()) not in _WORDS:
        return None
    if word in _LOOSE or word in _ORDINALS:
        return Numeral(_WORDS[word], 1, 1, "loose" if word in _LOOSE else "ordinal", first.end())
    total, part, last, end = 0.0, float(_WORDS[word]), float(_WORDS[word]), first.end()
    form: Form = "article" if word in _ARTICLES else "words"
    while following := _NEXT_WORD.match(text, end):
        joined, word = (following[1] or "").lower(), following[2].lower()
        value, scale = _CARDINALS.get(word) or _ORDINALS.get(word, 0), 0 if joined else SCALES.get(word, 0)
        room = 1000 if last >= 1000 else 100 if last >= 100 else 10 if last >= 20 and last % 10 == 0 else 0
        if scale == 100 and 0 < part < 100:
            part, last = part * 100, 100
        elif scale > 100 and part and (scale < total if total else _goes_on(text, following.end())):
            total, part, last = total + part * scale, 0, scale
        elif 0 < value < room and word != "once" and (joined != "and" or last >= 100):
            part, last = part + value, value
        else:
            break
        form, end = "words", following.end()
    if decimals := _DECIMALS.match(text, end):
        places = "".join(str(_ENGLISH.get(each, 0)) for each in decimals[1].lower().split())
        return Numeral(total + part + float(f"0.{places}"), 10.0 ** -len(places), 1, "words", decimals.end())
    return Numeral(total + part, 100 if last == 100 else 1, 1, form, end)


def _goes_on(text: str, end: int) -> bool:
    """Say whether more of a number follows its scale, as in "two thousand five hundred"."""
    following = _NEXT_WORD.match(text, end)
    return bool(following and (word := following[2].lower()) in _CARDINALS and word not in _ARTICLES)
