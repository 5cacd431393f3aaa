"""Cut text into statements that can be read alone: sentences, table rows and the objects of JSON.

A row takes its column names with it, a list item the line that introduces it, and an object its path.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from monitor.claims.markup import without_tags
from monitor.claims.rows import LONGEST_TITLE, blocks, rows_of
from monitor.text.cleaning import clean
from monitor.text.sentences import LONGEST, Span, sentences

_ITEM = re.compile(r"(?:[-*•+]|\d{1,2}[.)])\s+")
_HEADING = re.compile(r"#{1,6}\s+")
_JSON_START = re.compile(r"""(?:\[\s{0,40})?\{\s{0,40}["']""")
_JSON_TOKEN = re.compile(r"""("(?:[^"\n]|(?<=\\)")*+"|'[^'\n]*+'|[^\s{}\[\],:]++)(\s*+:)?|[{}\[\]]""")
_WORD_BREAK = re.compile(r"_|(?<=[a-z])(?=[A-Z])")
_JSON_WORDS = {"true": "yes", "false": "no", "null": "none", "True": "yes", "False": "no", "None": "none"}


class Statement(NamedTuple):
    text: str
    span: Span
    title: str = ""  # the heading, introduction or path that it stands under
    header: Span | None = None  # where its title or column names lie


def statements(text: str, with_json: bool = True) -> Iterator[Statement]:
    """Yield the statements of a text in order, in time that is linear in its length."""
    start = 0
    while found := _JSON_START.search(text, start):
        yield from _prose(text, start, found.start())
        objects, start = _json(text, found.start())
        yield from objects if with_json else ()
    yield from _prose(text, start, len(text))


def _prose(text: str, start: int, end: int) -> Iterator[Statement]:
    def placed(span: Span) -> Span:
        return start + span[0], start + span[1]

    for each in _sentences_and_rows(without_tags(text[start:end])):
        yield each._replace(span=placed(each.span), header=each.header and placed(each.header))


def _sentences_and_rows(text: str) -> Iterator[Statement]:
    heading: Statement | None = None
    introduction: Statement | None = None
    for is_table, block in blocks(text):
        if is_table:
            title = introduction or heading
            yield from _table(text, block, title.text if title else "")
            continue
        offset = block[0][0]
        for first, last in sentences(text[offset : block[-1][1]]):
            span, words = (offset + first, offset + last), text[offset + first : offset + last]
            mark = _ITEM.match(words) or _HEADING.match(words)
            sentence = Statement(clean(words[mark.end() if mark else 0 :]), span)
            short = len(sentence.text) <= LONGEST_TITLE
            if short and _HEADING.match(words):
                heading, introduction = sentence, None
                continue
            if not mark and text[max(0, span[0] - 1) : span[0]] in "\n":
                introduction = None
            title = introduction or heading
            yield sentence._replace(title=title.text, header=title.span) if title else sentence
            if short and sentence.text.endswith(":"):
                introduction = sentence


def _table(text: str, block: list[Span], title: str) -> Iterator[Statement]:
    for words, span, group, header in rows_of(text, block):
        for first, last in [(0, len(words))] if len(words) <= LONGEST else sentences(words):
            yield Statement(f"{words[first:last]}.", span, f"{title} {group}".strip(), header)


@dataclass
class _Container:
    """A JSON object or array that is still open."""

    path: str
    name: str = ""  # its first string, which usually says what it is about
    key: str = ""
    facts: list[str] = field(default_factory=list)
    span: Span = (0, 0)

    @property
    def title(self) -> str:
        return f"{self.path} {self.name}".strip()[-LONGEST_TITLE:]

    def add(self, fact: str, span: Span) -> None:
        self.span = (self.span[0] if self.facts else span[0], span[1])
        self.facts.append(fact)

    def flush(self) -> list[Statement]:
        """Return the facts so far as one statement, and start the next under the container's name."""
        facts, self.facts = self.facts, []
        if not facts:
            return []
        words, path = ", ".join(facts), self.path
        self.path, self.name = self.title, ""
        return [Statement(f"{path}: {words}." if path else f"{words}.", self.span)]


def _json(text: str, start: int) -> tuple[list[Statement], int]:
    """Return the statements of the JSON at `start`, and where it ends.

    It is scanned and not parsed, which keeps each value's place, and reads Python's and cut-off JSON too.
    """
    found: list[Statement] = []
    stack: list[_Container] = []
    key_start = start
    for token in _JSON_TOKEN.finditer(text, start):
        if token[0] in "{[":
            found += stack[-1].flush() if stack else []
            stack.append(_Container(f"{stack[-1].title} {stack[-1].key}".strip() if stack else ""))
            continue
        inside = stack[-1]
        if token[0] in "}]":
            found += stack.pop().flush()
            if not stack:
                return found, token.end()
            continue
        value = _JSON_WORDS.get(token[1]) or token[1].strip("\"'")
        if token[2]:
            inside.key, key_start = _WORD_BREAK.sub(" ", value[:LONGEST_TITLE]).lower(), token.start()
        elif len(value) > LONGEST_TITLE:
            found += inside.flush()
            prose = _prose(text, token.start() + 1, token.end() - 1)
            found += (each._replace(title=each.title or inside.title) for each in prose)
        else:
            value = clean(value.replace("_", " "))
            fact = f"{inside.key} is {value}" if inside.key else value
            inside.add(fact, (key_start if inside.key else token.start(), token.end()))
            if token[1][0] in "\"'" and not inside.name:
                inside.name = value
            if inside.span[1] - inside.span[0] > LONGEST // 2:
                found += inside.flush()
    return found + stack[-1].flush(), len(text)
