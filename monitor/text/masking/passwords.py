"""Passwords and other secret words, which are known only by what the sentence calls them."""

import re
from collections.abc import Iterator
from itertools import islice

from monitor.text.masking.plain import Plain, Span
from monitor.text.masking.words import FUNCTION_WORD, LINK, any_of
from monitor.text.screening import Screened

_LABEL = re.compile(
    any_of(
        r"""pass[\s_-]?(?:word|phrase|code) passwd (?<![a-z])(?:pwd?|pass(?=[:=])) api[\s_-]?key maiden\sname
        (?:login|credentials)(?=\s(?:is|are)\s\S{1,40}\s?/)
        (?:secret|security|memorable)[\s_](?:word|answer|phrase)
        answer\sto\s(?:my|the|your)\ssecurity\squestion contrasen(?:i?a) (?<=mi\s|su\s|tu\s|la\s)clave
        (?<![a-z])clave(?=:|\sde\sacceso) (?:palabra|respuesta|frase)\s(?:secreta|de\sseguridad)"""
    )
)
_LABELS = Screened(_LABEL)
_TOKEN = re.compile(r'[^\s"]{1,128}')
_QUALIFIER = (  # as in "for online banking"
    rf"(?:\s(?:{any_of('for on of to at i you de del para que')}(?:\s[a-z'.]{{1,16}}){{1,5}}?"
    rf"|{any_of('now actual nueva temporal has.been was.(?:re)?set was.changed')}))??"
)
_STATED = re.compile(
    rf"""{_QUALIFIER}(?:["'*]{{0,2}}\s?(?P<sign>[:=>]{{1,2}}|-\s)|,?\s(?P<link>{LINK}):?|'s|(?=\s["'`]))"""
    r"(?:\s(?:now|just|still|simply|ahora))?(?:\*\*)?\s{0,4}"
)
_QUOTED = re.compile(r"""(["'`]|\*\*)(?P<value>[^\n]{1,128}?)\1(?!\w)""")
_WORDS = re.compile(
    rf"(?!{FUNCTION_WORD})[a-z]{{2,40}}+(?:[ -](?!{FUNCTION_WORD})[a-z]{{2,40}}+){{0,7}}(?![\w'])"
)
# What people say about a password, as in "my password is wrong".
_REMARK = any_of(
    r"""[a-z]{3,}(?:ed|able|ible|ive|ad[oa]|id[oa]|ente) [a-z]{3,}(?:ly|ing)(?=\s) working missing failing
    pending expiring loading showing (?:in)?correct[oa]? (?:in)?valid wrong right (?:in)?secure (?:un)?safe
    strong(?:er)? weak long(?:er)? short old new good bad fine ok(?:ay)? easy hard simple same different
    unique private secret confidential important essential crucial complex empty blank null none lost stolen
    forgotten hidden known unknown sent set reset due case one something enough now again today always often
    still already only more less like segura debil fuerte larga corta erronea facil dificil nueva secreta
    personal necesaria obligatoria igual otra demasiado"""
)
REMARKS = re.compile(rf"{_REMARK}(?:[ -]{_REMARK})*")
_ENDS_IN_DIGITS = re.compile(r"(?:(?:my|mi|i|the) (?:[a-z]{1,16} ){1,3})?\d{1,20}(?=[.,;]?(?:\n|\Z)|[.,;] )")
# "With password dragon" names one, and "password reset" does not.
_GIVEN = re.compile(
    r"(?:\b(?:with|using|con|usando)|\buser(?:name)?:? \S{1,40}(?: and)?|\busuario:? \S{1,40}(?: y)?) \Z"
)
_CHANGED = re.compile(r"\b(?:chang|set|reset|updat|switch|cambi)")
_OBJECT = re.compile(rf"\s{any_of('my your the a an it this that in into')}")
_BEFORE = re.compile(
    rf'(?<![^\s"])(?P<value>{_TOKEN.pattern})"?'
    r"\s(?:is|was|as|for|es|era|como)\s(?:[a-z]{1,10}\s){0,3}\Z"
)
# A digit or a symbol beside letters, a capital inside a word, or a longer number.
_UNLIKE_A_WORD = re.compile(
    r"[A-Za-z][-_.]?\d|\d[A-Za-z]{3}(?<!min)|\d{3}[A-Za-z]|[A-Za-z][!@#$%^&*+_]\w|[a-z]{2}[A-Z]|^\d{4,}$"
)
_LEADING, _TRAILING = "('`", ".,;:?)'`"
_NEAR = 8  # words after a label in which a password is looked for


def passwords(plain: Plain) -> Iterator[Span]:
    """Find what a label such as "password" introduces, and any token near one that is unlike a word."""
    for label in _LABELS.finditer(plain.lower):
        if stated := _STATED.match(plain.lower, label.end()):
            yield from _stated(plain, stated)
        elif _GIVEN.search(plain.lower, max(0, label.start() - 60), label.start()):
            words = _WORDS.match(plain.lower, label.end() + 1)
            if words and plain.lower[label.end()] == " " and not REMARKS.fullmatch(words[0]):
                yield words.span()
        yield from _first_unlike_a_word(plain.text, label.end())
        before = _BEFORE.search(plain.lower, max(0, label.start() - 100), label.start())
        if before and is_unlike_a_word(plain.text[slice(*before.span("value"))]):
            yield before.span("value")


def _stated(plain: Plain, link: re.Match[str]) -> Iterator[Span]:
    if quoted := _QUOTED.match(plain.lower, link.end()):
        yield quoted.span("value")
    elif token := _TOKEN.match(plain.lower, link.end()):
        words = _WORDS.match(plain.lower, link.end())
        end = token.start() + len(token[0].rstrip(_TRAILING))
        if link["sign"] and not re.fullmatch(FUNCTION_WORD, token[0]):
            yield token.start(), max(end, words.end() if words else 0)
        elif words and not REMARKS.fullmatch(words[0]) and _states(plain.lower, link, words):
            yield token.start(), max(end, words.end())
        elif link["link"] in ("is", "es") and (phrase := _ENDS_IN_DIGITS.match(plain.lower, link.end())):
            yield phrase.span()


def _states(text: str, link: re.Match[str], words: re.Match[str]) -> bool:
    """Tell "changed my password to sunshine" from "need a password to log in"."""
    if link["link"] not in ("to", "a", "as"):
        return True
    ends = " " not in words[0] and not _OBJECT.match(text, words.end())
    return ends and bool(_CHANGED.search(text, max(0, link.start() - 40), link.end()))


def _first_unlike_a_word(text: str, start: int) -> Iterator[Span]:
    for token in islice(_TOKEN.finditer(text, start, start + 300), _NEAR):
        value = token[0].lstrip(_LEADING)
        first, value = token.end() - len(value), value.rstrip(_TRAILING)
        if token.start() > start and is_unlike_a_word(value):
            yield first, first + len(value)
            return
        if token[0].endswith("."):
            return


def is_unlike_a_word(token: str) -> bool:
    return len(token) > 3 and "://" not in token and bool(_UNLIKE_A_WORD.search(token))
