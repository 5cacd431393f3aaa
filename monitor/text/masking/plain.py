"""A text with its escapes undone and its letters simplified, so that a pattern needs only one spelling."""

import html
import re
import unicodedata
from bisect import bisect_right
from functools import cached_property, lru_cache
from urllib.parse import unquote

from monitor.text.masking.harmless import without_dates_and_amounts

Span = tuple[int, int]

# It opens with a set of characters, so that `re` skips quickly to where it can start.
_ENCODED = re.compile(
    r"""[&%=\\<\x80-\U0010ffff](?:
      (?<=&)(?:(?:amp;){0,2}(?:\#\d{1,7}|\#[xX][\da-fA-F]{1,6}|[a-zA-Z]{2,16}); | nbsp)
    | (?<=%)(?:25)?
        (?ai:0[9ad]|2[\da-f]|3[a-f]|40|5[b-f]|7[b-e]|a0|(?:[cd]|e[\da-f]%[89ab])[\da-f]%[89ab][\da-f])
    | (?<=\d{3}=)20(?=\d{3})  # a space in quoted-printable mail
    | (?<=\\)(?:\\?(?:u[\da-fA-F]{4}|x[\da-fA-F]{2}|[nrt]) | (?=[_*"'.-]))
    | (?<=<)/?(?ai:b|i|u|p|br|wbr|em|strong|code|span|div|li|td|th|tr)
        (?:\ (?:class|style)="[^"<>]{0,80}")?\ ?/?>
    | (?<=[^\x00-\x7f])
    )""",
    re.VERBOSE,
)
_INLINE_TAG = re.compile(r"</?(?:b|i|u|wbr|em|strong|code)\b", re.IGNORECASE)
_PUNCTUATION = dict(zip("‘’“”«»−", '\'\'""""-', strict=True))
_ASCII_LOWER = {code: code + 32 for code in range(ord("A"), ord("Z") + 1)}


class Plain:
    """`text` has no escapes, accents or invisible characters, and `lower` is the same in lower case."""

    def __init__(self, source: str) -> None:
        # Where each stretch of `text` starts, and where it starts in the source.
        self._starts, self._source_starts = [0], [0]
        self.text = _ENCODED.sub(self._decode, source)
        self.lower = self.text.lower() if self.text.isascii() else self.text.translate(_ASCII_LOWER)

    @cached_property
    def suspect(self) -> str:
        """Return `lower` with its dates, times and amounts of money blanked out."""
        return without_dates_and_amounts(self.lower)

    def source(self, span: Span) -> Span:
        """Return the span of the source that a span of `text` came from."""
        return self._position(span[0]), self._position(span[1])

    def _position(self, index: int) -> int:
        stretch = bisect_right(self._starts, index) - 1
        return self._source_starts[stretch] + index - self._starts[stretch]

    def _decode(self, match: re.Match[str]) -> str:
        decoded = _decoded(match[0])
        if len(decoded) != len(match[0]):
            self._starts.append(self._starts[-1] + match.start() - self._source_starts[-1] + len(decoded))
            self._source_starts.append(match.end())
        return decoded


@lru_cache(4096)
def _decoded(written: str) -> str:
    """Return the character, if any, that an escape or a letter stands for. An unknown escape stays."""
    if written[0] == "<":
        return "" if _INLINE_TAG.match(written) else " "
    if written[0] == "=":
        return " "
    if written == "\\":
        return ""
    if written[0] == "\\":
        code = written.lstrip("\\")[1:]
        character = chr(int(code, 16)) if code else " "
    elif written[0] == "%":
        character = unquote(unquote(written))
    else:
        character = html.unescape(written.replace("amp;", "", written.count(";") - 1))
    return _simplified(character) if len(character) == 1 else written


def _simplified(character: str) -> str:
    category = unicodedata.category(character)
    if category in ("Cf", "Mn"):
        return ""
    if category == "Nd":
        return str(unicodedata.digit(character))
    if category == "Pd":
        return "-"
    base = [each for each in unicodedata.normalize("NFKD", character) if not unicodedata.combining(each)]
    return _PUNCTUATION.get(character, base[0] if len(base) == 1 else character)
