"""Dates of birth. A year alone stays, as does a cut-off such as "born before", which may be the fault."""

import re
from collections.abc import Iterator

from monitor.text.masking.harmless import DAY, MONTH, YEAR
from monitor.text.masking.plain import Plain, Span
from monitor.text.masking.words import NUMBER_WORD, START, any_of
from monitor.text.screening import Screened

_MONTH_NAME = any_of(
    """jan(?:uary)? feb(?:ruary)? mar(?:ch)? apr(?:il)? may june? july? aug(?:ust)? sep(?:t|tember)?
    oct(?:ober)? nov(?:ember)? dec(?:ember)? ene(?:ro)? febrero marzo abr(?:il)? mayo junio julio ago(?:sto)?
    sep?tiembre octubre noviembre dic(?:iembre)?"""
)
_ORDINAL = any_of(
    """first second third primero
    (?:four|fif|six|seven|eigh|nin|ten|eleven|twelf|[a-z]{3,5}teen|twentie|thirtie)th"""
)
_NUMBER_WORD = f"(?:{NUMBER_WORD}|{_ORDINAL})"
_IN_WORDS = rf"{_NUMBER_WORD}(?:(?:[ -]| y | and ){_NUMBER_WORD}){{0,4}}"
_BETWEEN = r"(?:[\s,./-]{0,3}(?:(?:of|the|de|del|in)\s)?)"
_DAY = rf"(?:{DAY}(?:st|nd|rd|th|ro|o)?(?!\d)|{_IN_WORDS})"
_YEAR = rf"(?:(?:{YEAR}|'?\d\d)(?![\d:]|\s(?:years|anos))|{_IN_WORDS})"
_SEPARATOR = r"(?: ?[^\w\s] ?|[ _])"
_DATE = (
    rf"(?<![a-z\d])(?:{YEAR}{_SEPARATOR}(?:{MONTH}|{_MONTH_NAME}){_SEPARATOR}{DAY}"
    rf"|{DAY}{_SEPARATOR}{DAY}{_SEPARATOR}(?:{YEAR}|\d\d)"
    rf"|(?:{_DAY}{_BETWEEN}{_MONTH_NAME}|{_MONTH_NAME}{_BETWEEN}{_DAY})(?:{_BETWEEN}{_YEAR})?"
    rf"|{_MONTH_NAME}{_BETWEEN}{YEAR}|{DAY}/(?:{YEAR}|{DAY})|\d{{6}}(?:\d\d)?)(?!\d)"
)
_LABEL = any_of(
    r"born (?:dateof)?birth(?:day|date)? b-?day d\.?o\.?b naci nacio naciste nacid[oa] nacimiento nac fdn"
    " cumpleanos cumplo"
)
# The words between label and date stay within a sentence, or a question and its answer.
_CUT_OFF = any_of("before after since antes despues")
_ASIDE = rf"(?:(?!{START}{_CUT_OFF})[^\d.;!]|(?<=\.[a-z])\.|\.(?=\s?\d)){{0,60}}?"

_LABELLED = Screened(
    re.compile(rf"(?:{START}{_LABEL}|{START}b\.(?=\s\d))(?:(?<=\.b)\.|(?<=nac)\.)?{_ASIDE}({_DATE})")
)
_LABEL_AFTER = Screened(
    re.compile(rf"\)?,?\s(?:\(|(?:is|was|as|es|como)\s)(?:[a-z']{{1,10}}\s){{0,4}}{_LABEL}")
)
# The question may be in another turn. So a day of the last century counts if no word ties it to an event.
_OLD_YEAR = Screened(re.compile(r"(?<!\d)19\d\d(?!\d)"))
_UNTIED = re.compile(r"(?:\A|[,:;|\n\"=]|\b(?:it'?s|it is|es(?: el)?))\s{0,3}\Z")
_ANY_DATE = re.compile(_DATE)
_NEAR = 60  # characters that a date may take up


def birth_dates(plain: Plain) -> Iterator[Span]:
    """Find dates that are called a date of birth, or that stand alone and are old enough to be one."""
    text = plain.lower
    yield from (match.span(1) for match in _LABELLED.finditer(text))
    for label in _LABEL_AFTER.finditer(text):
        dates = _ANY_DATE.finditer(text, max(0, label.start() - _NEAR), label.start())
        yield from (date.span() for date in dates if date.end() == label.start())
    for year in _OLD_YEAR.finditer(text):
        for date in _ANY_DATE.finditer(text, max(0, year.start() - _NEAR // 2), year.end() + _NEAR // 2):
            whole = date.start() <= year.start() < date.end() and len(re.findall(r"\d+|[a-z]+", date[0])) > 2
            if whole and _UNTIED.search(text, max(0, date.start() - 10), date.start()):
                yield date.span()
