"""Find the figures, deadlines and rules that a text states. Every pattern takes linear time."""

import math
import re
from collections.abc import Iterator

from monitor.text.quantities import MONTH, Quantity, quantities
from monitor.text.screening import Screened
from monitor.text.units import COUNT, DATE, unit_named

_MONTHS = "jan/ene feb mar apr/abr may jun jul aug/ago sep oct nov dec/dic"
_MONTH_NUMBERS = {name: n for n, names in enumerate(_MONTHS.split(), 1) for name in names.split("/")}
_MONTH_BEFORE = re.compile(rf"\b(?-i:(?=[A-Z]))({MONTH})\s$", re.IGNORECASE)
_MONTH_AFTER = re.compile(rf"\s(?:de\s|(?:of\s)?(?-i:(?=[A-Z])))({MONTH})(?!\w)", re.IGNORECASE)
_TO = re.compile(r"\s?[-–—]\s?|\s(?:to|or|and|a|o|y)\s|-\s?(?:to|or)[\s-]")
_AGE_BEFORE = re.compile(r"\baged?(?:\sof)?\s$", re.IGNORECASE)
_DEADLINE_BEFORE = re.compile(r"\b(?:within|than|after|in|least|for|takes?|to)\s$", re.IGNORECASE)
_LIMIT_BEFORE = re.compile(
    r"\b(?:up\sto|at\s(?:least|most)|than|(?:maximum|minimum|limit)\sof|limited\sto|hasta|(?:máximo|mínimo)\sde)\s$",
    re.IGNORECASE,
)
_RATE_AFTER = re.compile(
    r"(?:\s[^\W\d]{2,20}){1,3}\s(?:a|per|each|al|por)\s(?:day|week|month|year|día|mes|año)\b"
)
# A number that names a thing, such as a form, a step or a telephone line, counts nothing.
_NAME_BEFORE = re.compile(
    r"""(?: [^\W\d][-/(] | \d[-/:)]\s? | [\#§\[+]\s?
      | \b(?:form|item|section|rule|part|chapter|regulation|title|article|paragraph|note|page|step|option
           |opción|sección|sec|plan|paso|tier|level|line|box|suite|press|dial|call|text|code|zip|no\.|number|número|ending(?:\sin)?
           |ends\sin|termina(?:da)?\sen|cfr|u\.s\.c\.|s&p|nasdaq|russell|ftse|version|id)s?[:\s]\s?
    )$""",
    re.IGNORECASE | re.VERBOSE,
)
_NAME_AFTER = re.compile(r"\(\w|[-/:]\d|-[A-Z]{1,4}\b|\)\s?\d{3}-|\s(?:CFR|U\.S\.C|[ap]\.m\.|plans?\b)")
_LIST_MARK = re.compile(r"(?:^|(?<=[\n.:;]))[\s*#]{0,8}\d{1,2}[.)]", re.MULTILINE)
_SCORES = re.compile(r"\d{3}[-–]\d{3}(?![\d-])")  # "620-680", but no telephone number
_YEAR = re.compile(r"(?:19|20)\d\d")
_LOSS = re.compile(
    r"""(?<!\()\b(?:loss(?:es)?|los[te]|fell|fall\w*|declin\w+|decreas\w+|drop\w*|down|lower|shr[ai]nk|negative
    |deficit|overdrawn|outflows?|pérdidas?|perdió|cayó|bajó|caída|negativ[oa])\b""",
    re.IGNORECASE | re.VERBOSE,
)
_CLAUSE_END = re.compile(r"[.;]\s|\n|,\s(?:and|but|while)\s")
_YEARS, _YOUNGEST = unit_named("years"), 13
_NEAR = 60  # characters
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


def states_a_claim(text: str) -> bool:
    """Say whether the text has a figure, a date, or the wording of a rule."""
    rules = (m for m in _RULES.finditer(text) if not _SPEAKER.search(text, max(0, m.start() - 12), m.start()))
    return any(figures(text)) or any(rules)


def figures(text: str) -> Iterator[Quantity]:
    """Yield the amounts, rates, periods, dates and counts that a text states. A range gives both ends."""
    found, following = quantities(text), None
    while number := following or next(found, None):
        # A caller may want only the first figure, so the next number is read early only if it can be joined.
        following = next(found, None) if _TO.match(text, number.span[1]) else None
        if following and (ends := _range(text, number, following)):
            following = None
            yield from ends
        elif figure := _figure(text, number):
            yield figure


def agree(figure: Quantity, source: Quantity) -> bool:
    """Say whether two figures have one size and unit. "$391 billion" may be a finer amount, rounded."""
    if {figure.unit, source.unit} == {COUNT, _YEARS}:  # an age is often a bare number
        return figure.value == source.value >= _YOUNGEST
    # A table in millions need not name its currency, nor an answer that speaks of it.
    unnamed = any(each.unit is COUNT and each.scale > 1 for each in (figure, source))
    if not (figure.unit.fits(source.unit) or (unnamed and "money" in (figure.kind, source.kind))):
        return False
    step = min(figure.step, figure.scale)
    rounded = figure.scale > 1 and figure.value >= 10 * step
    return math.isclose(figure.amount, source.amount, abs_tol=step / 2 if rounded else 0)


def is_negative(text: str, number: Quantity) -> bool:
    """Say whether a number has a minus, or has no sign and stands in a clause about a loss or a fall."""
    if number.sign:
        return number.sign != "+"
    start, end = number.span
    before = _CLAUSE_END.split(text[max(0, start - _NEAR) : start])[-1]
    return bool(_LOSS.search(before) or _LOSS.search(" ".join(text[end : end + _NEAR].split()[:3])))


def _range(text: str, low: Quantity, high: Quantity) -> tuple[Quantity, Quantity] | None:
    """Give both ends of "3 to 5 days" or "$5-10 million" the unit and scale that only one of them has."""
    between = text[low.span[1] : high.span[0]]
    if not _TO.fullmatch(between) or low.form in ("ordinal", "loose") or "date" in (low.kind, high.kind):
        return None
    scale = high.scale if low.scale == 1 and low.value * high.scale < high.value else 1
    if low.unit is COUNT and (high.unit is not COUNT or scale > 1):
        unit = high.unit
    elif low.kind == "money" and (high.unit is COUNT or scale > 1) and between.strip() in ("-", "–", "to"):
        unit = low.unit
    elif _SCORES.match(text, low.span[0]) and not _before(_NAME_BEFORE, text, low.span[0]):
        unit = COUNT
    else:
        return None
    if low.value >= high.value or _YEAR.fullmatch(low.text):  # "in 2023 and 5 days later"
        return None
    span = low.span[0], high.span[1]
    low = low._replace(value=low.value * scale, step=low.step * scale, scale=low.scale * scale)
    return low._replace(unit=unit, span=span), high._replace(unit=unit, span=span)


def _figure(text: str, number: Quantity) -> Quantity | None:
    start, end = number.span
    if number.unit is DATE:
        month = _before(_MONTH_BEFORE, text, start) or _MONTH_AFTER.match(text, end)
        if not month or not 1 <= number.value <= 31 or "digits" not in number.form:
            return None
        value = 100 * _MONTH_NUMBERS.get(month[1][:3].lower(), 0) + number.value
        return number._replace(value=value, span=(min(start, month.start()), max(end, month.end())))
    if number.unit is not COUNT:
        return None if _is_idiom(text, number) else number
    if age := _before(_AGE_BEFORE, text, start):
        return number._replace(unit=_YEARS, span=(age.start(), end))
    return number if _counts(text, number) else None


def _is_idiom(text: str, number: Quantity) -> bool:
    """No period is stated in "$5 a month" or in "one day you will retire"."""
    words = number.text.lower()
    if number.form == "article" and words.startswith("one"):
        return words[4:] in ("day", "minute") and not _before(_DEADLINE_BEFORE, text, number.span[0])
    return number.form == "loose" or (number.form == "article" and number.value == 1)


def _counts(text: str, number: Quantity) -> bool:
    """Say whether a bare number is a figure, such as a credit score, and not a name, year or list mark."""
    start, end = number.span
    if number.scale > 1 and number.form == "words":
        return True
    if number.form != "digits":
        limited = _before(_LIMIT_BEFORE, text, start) or _RATE_AFTER.match(text, end)
        return number.form == "words" and number.value >= 1 and bool(limited)
    small_aside = number.sign == "()" and len(number.text) < 3  # "(1)"
    mark = _LIST_MARK.search(text, max(0, start - 8), end + 1)
    return not (
        small_aside
        or (mark and mark.end() == end + 1)
        or _YEAR.fullmatch(number.text)
        or (number.text.isdigit() and (len(number.text) > 6 or number.text.startswith("00")))
        or _before(_NAME_BEFORE, text, start)
        or _NAME_AFTER.match(text, end)
    )


def _before(pattern: re.Pattern[str], text: str, start: int) -> re.Match[str] | None:
    return pattern.search(text, max(0, start - 16), start)
