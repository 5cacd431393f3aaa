"""Numbers that a reviewer needs and that identify nobody: dates, times, amounts and measures."""

import re

from monitor.text.masking.words import START, any_of
from monitor.text.screening import Screened

BLANK = "\x7f"  # no pattern takes it for a letter, a digit or a separator, and screening knows it
YEAR = r"(?:19|20)\d\d"
_ANY_YEAR = r"(?:1[6-9]|20)\d\d"
DAY, MONTH = r"(?:3[01]|[12]\d|0?[1-9])", r"(?:1[0-2]|0?[1-9])"

# A harmless number is no part of a longer one.
_OPEN, _CLOSE = r"(?=\d)(?<!\d)(?<!\d[-./:,])", r"(?![-./:,]?\d)"
_ALONE, _LAST = r"(?<!\d )(?<!\d\) )", r"(?! \d)"

_DATE = rf"{YEAR}[-/.]{MONTH}[-/.]{DAY}|{DAY}[-/.]{DAY}[-/.]{YEAR}|{DAY}/{DAY}/\d\d"
_CLOCK = r"(?:2[0-4]|[01]?\d)"
_TIME = rf"{_CLOCK}:[0-5]\d(?::[0-6]\d(?:[.,]\d{{1,9}})?)?(?: ?[+-][01]\d:?[0-5]\d)?"
_PACKED_TIME = rf"{_CLOCK}[-.h]?[0-5]\d(?:[-.]?[0-5]\d)?"
_MOMENT = (
    rf"(?:{_DATE})(?:[-t_ ,:]{{1,2}}{_TIME}|[t_ ]{_PACKED_TIME}(?![-. ]?\d))?|{_TIME}"
    rf"|{DAY}[-/]{DAY}[-/]\d\d {_TIME}|{YEAR}[01]\d[0-3]\dt\d{{4,6}}"
)
_MOMENTS = re.compile(rf"{_OPEN}(?:{_MOMENT})(?:[-/](?:{_MOMENT}))?{_CLOSE}")

_CODE = any_of(
    "usd eur gbp jpy cny rmb inr cad aud nzd chf mxn cop ars clp pen brl hkd sgd sek nok dkk zar rs"
)
_SIGN = "[$€£¥₹₩₱]"
_UNIT = any_of(
    "dollars? bucks euros? pounds? yen rupees? dolar(?:es)? pesos? libras? soles percent shares acciones"
    " thousand millions? billions? millones"
)
_SUM = (
    r"(?:[1-9]\d{0,2}(?:(?:[,.']\d{3}){1,4}|(?: \d{3}){1,3}(?! \d{3})|(?:,\d\d){1,3},\d{3})"
    r"|[1-9]\d{0,11}|0)(?:[.,]\d{1,4})?"
)
_SUMS = rf"{_SUM}(?: ?- ?{_SUM})?{_CLOSE}"
_MONEY_WORD = any_of(
    "amount balance total income salary revenue price worth costs? borrow(?:ed)? owes? earns? principal limit"
    " importe monto cantidad saldo ingresos? salario sueldo precio debo gano limite"
    r" (?:loan|mortgage|payment|deposit|transfer)\sof (?:prestamo|hipoteca|credito|pago|deposito)\sde"
)
_AMOUNTS = re.compile(
    rf"(?:{_SIGN}|{START}{_CODE}\.?)[ (*-]{{0,3}}{_SUMS}"
    rf"|{_OPEN}(?:{_ALONE}{_SUMS}|{_SUM}(?<=\d{{5}}))"
    rf"(?= ?(?:%|{_SIGN}(?! ?\d)|(?:de )?{_UNIT}|{_CODE}(?! ?\d)))"
)
_NUMBERS = "|".join(
    (
        r"[1-9]\d{0,2}(?:,\d{3}){1,4}(?:\.\d{1,4})?",  # 1,250,000
        r"[1-9]\d{0,2}(?:\.\d{3}){1,3}(?:,\d\d|(?<=000))",  # 1.250.000, but not the phone number 612.345.678
        r"\d{1,9}\.\d\d?(?: ?- ?\d{1,9}\.\d\d?)?",  # 1250000.50
        r"(?<!\+)(?<!\+\d )(?<!\+\d\d )\d\d?\.\d{3,20}(?! \d{3,4}(?![.\d]))",  # 0.4567891
        rf"{_ALONE}{_ANY_YEAR}(?:[-/\s().•]{{1,4}}{_ANY_YEAR}){{1,20}}{_LAST}",  # 2023-2024
        rf"{_ALONE}[1-9]\d{{2,4}}0{{4,8}}{_LAST}",  # 1250000
        rf"{_ALONE}[1-9]\d{{0,3}}00 ?[-/] ?[1-9]\d{{0,3}}00{_LAST}",  # 1500-2500
    )
)
_IS = r'(?: (?:is|was|of|de|es))?[\s":=]{1,4}'
_TIME_WORD = any_of("timestamp epoch time created created_at ts")
_NAMED = rf"{_MONEY_WORD}{_IS}[1-9]\d{{6,7}}|{_TIME_WORD}{_IS}1\d{{9}}(?:\.?\d{{3}}){{0,3}}"
_MEASURES = re.compile(rf"(?:{_OPEN}(?:{_NUMBERS})|{START}(?:{_NAMED}){_LAST}){_CLOSE}")
_MOMENTS_OR_AMOUNTS = Screened(_MOMENTS, _AMOUNTS)


def without_dates_and_amounts(text: str) -> str:
    """Blank the dates, the times and the amounts that have a currency or a unit. The length is kept."""
    return _AMOUNTS.sub(_blank, _MOMENTS.sub(_blank, text)) if _MOMENTS_OR_AMOUNTS.may_match(text) else text


def without_measures(text: str) -> str:
    """Blank what is harmless unless a label says otherwise: decimals, round sums and runs of years."""
    return _MEASURES.sub(_blank, text)


def _blank(match: re.Match[str]) -> str:
    return BLANK * len(match[0])
