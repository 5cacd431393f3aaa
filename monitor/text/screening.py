"""Rule out, in about a nanosecond a character, that a text matches a pattern.

`re` takes 10 to 100 times as long to find nothing, which is what most patterns find in most texts. So each
pattern is loosened into one without lookarounds, which the automaton of Rust's regex engine can run. pydantic
has that engine. The loose pattern matches wherever the real one does, so screening changes no result.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache, cached_property, lru_cache
from re import _compiler, _parser  # type: ignore[attr-defined]
from string import ascii_lowercase
from typing import Any

from pydantic_core import SchemaValidator, core_schema

_ASCII = bytes(range(128)).decode()
# The loose pattern reads symbols in place of characters. Only lower-case letters remain letters, so that its
# word boundaries can stand for lookarounds. Any character outside ASCII is "?", which fits everywhere.
_SYMBOLS = re.sub("[A-Z]", "^", re.sub(r"\d", "#", _ASCII)).replace("_", "^")
_TO_SYMBOLS = bytes.maketrans(_ASCII.encode(), _SYMBOLS.encode())
_NO_LETTER = {1: r"(?-u:\b{end-half})", -1: r"(?-u:\b{start-half})"}  # ahead, and behind
_ONE_CHARACTER = ("LITERAL", "NOT_LITERAL", "IN", "ANY")
_MOST_COUNTED = 8  # repeats; counting more would make the automaton large


class Screened:
    """Runs its patterns only on a text that may match them."""

    def __init__(self, *patterns: re.Pattern[str]) -> None:
        self._patterns = patterns

    def may_match(self, text: str) -> bool:
        """Return False only if no pattern matches anywhere in the text."""
        return self._screen(_as_symbols(text))

    def finditer(self, text: str) -> Iterator[re.Match[str]]:
        """Yield all matches of each pattern in turn."""
        if self.may_match(text):
            for pattern, alone in zip(self._patterns, self._each, strict=True):
                if alone is self or alone.may_match(text):
                    yield from pattern.finditer(text)

    @cached_property
    def _each(self) -> list["Screened"]:
        return list(map(Screened, self._patterns)) if len(self._patterns) > 1 else [self]

    @cached_property
    def _screen(self) -> Callable[[str], bool]:
        loose = (_loosened(_parser.parse(each.pattern, each.flags), each.flags) for each in self._patterns)
        return SchemaValidator(core_schema.str_schema(pattern="|".join(loose))).isinstance_python


@lru_cache(4)  # several patterns read one text in turn
def _as_symbols(text: str) -> str:
    return text.replace("?", "!").encode("ascii", "replace").translate(_TO_SYMBOLS).decode()


def _loosened(parsed: Any, flags: int) -> str:
    """Write a parsed pattern in Rust's syntax, over symbols. What that cannot express is left out."""
    return "".join(_loosened_item(kind, value, flags) for kind, value in parsed)


def _loosened_item(kind: Any, value: Any, flags: int) -> str:
    match kind.name, value:
        case name, _ if name in _ONE_CHARACTER:
            symbols = {*_as_symbols("".join(_characters((kind, value), flags))), "?"}
            return "[" + "".join(rf"\x{ord(each):02x}" for each in sorted(symbols)) + "]"
        case "BRANCH", (_, branches):
            return f"(?:{'|'.join(_loosened(each, flags) for each in branches)})"
        case "SUBPATTERN", (_, added, removed, inner):
            return _loosened(inner, (flags | added) & ~removed)
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT", (least, most, inner):
            limit = most if most <= max(least, _MOST_COUNTED) else ""
            return f"(?:{_loosened(inner, flags)}){{{least},{limit}}}"
        case "ASSERT_NOT", (side, inner) if len(inner) == 1 and inner[0][0].name in _ONE_CHARACTER:
            return _NO_LETTER[side] if _characters(inner[0], flags) >= set(ascii_lowercase) else ""
        case "AT", place if place.name == "AT_BOUNDARY":
            return f"(?:{'|'.join(_NO_LETTER.values())})"
        case "ASSERT" | "ASSERT_NOT" | "AT", _:
            return ""
    return "(?s:.*)"


def _characters(item: Any, flags: int) -> set[str]:
    kind, value = item
    return _matched_by(kind, tuple(value) if isinstance(value, list) else value, flags)


@cache
def _matched_by(kind: Any, value: Any, flags: int) -> set[str]:
    """Return the ASCII characters that one item of a pattern matches."""
    item = _parser.SubPattern(_parser.State(), [(kind, value)])
    return set(_compiler.compile(item, flags).findall(_ASCII))
