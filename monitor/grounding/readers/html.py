"""HTML, including filings whose headings are only bold text; and Markdown, by way of HTML."""

import re
import warnings
from collections.abc import Container, Iterator
from itertools import takewhile
from typing import NamedTuple

from markdown_it import MarkdownIt

from monitor.grounding.readers.blocks import LONGEST_HEADING, Block, styled_level, tidy
from monitor.schema.extras import needs_extra
from monitor.text.units import SIGN

with needs_extra("retrieval"):
    from bs4 import BeautifulSoup, UnusualUsageWarning
    from bs4.element import NavigableString, PageElement, PreformattedString, Tag

_UNREAD = {"head", "script", "style", "template", "noscript", "nav", "svg", "ix:header"}
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_BLOCKS = {
    "p", "div", "li", "dt", "dd", "table", "caption", "tr", "td", "th", "pre", "blockquote", "hr",
    "section", "article", "header", "footer", "main", "aside", "summary", "figcaption", "body", *_HEADINGS,
}  # fmt: skip
_ROWS = {"table", "caption", "tr"}
_TABLE_PARTS = {*_ROWS, "td", "th"}
_HIDDEN = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_BOLD = re.compile(r"font-weight\s*:\s*(?:bold|[6-9]00)", re.IGNORECASE)
_LONE_SIGN = re.compile(rf"(?:^|(?<=\| ))((?![A-Z]{{3}}){SIGN}\(?|\() \| | \|(?= [%)])")
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(?=\w+:).*?\n---[ \t]*\n", re.DOTALL)
_LONGEST_ROW = 1000  # characters; a longer one lays out the page and holds no data
_MOST_ROW_NAMES = 4  # merged cells at a row's start that are repeated in the rows below


class _Cell(NamedTuple):
    text: str
    rows: int  # that it still spans, with its own


class _Soup(BeautifulSoup):
    def _linkage_fixer(self, el: Tag) -> None:
        """Skip a repair that climbs all open tags for each string. lxml builds in order, and needs none."""


def read_markdown(data: bytes) -> Iterator[Block]:
    text = _FRONT_MATTER.sub("", "\n".join(data.decode("utf-8-sig").splitlines()))
    return read_html(MarkdownIt().enable("table").render(text))


def read_html(data: bytes | str) -> Iterator[Block]:
    with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):
        soup = _Soup(data, "lxml")
    return _blocks(soup, whole=_innermost(soup))


def _innermost(root: Tag) -> set[int]:
    """Return the ids of the headings and tables that hold no other, and so can be read as a whole.

    The rest lay out the page or were left unclosed. Reading those whole would read their text many times.
    """
    found = [tag for tag in _tags(root) if tag.name == "table" or tag.name in _HEADINGS]
    outer: set[int] = set()
    for tag in found:
        outer.update(takewhile(lambda parent: parent not in outer, map(id, tag.parents)))
    return set(map(id, found)) - outer


def _tags(root: Tag) -> Iterator[Tag]:
    """Yield the root and the visible tags under it, in the document's order."""
    stack = [root]
    while stack:
        yield (tag := stack.pop())
        stack += [child for child in reversed(tag.contents) if isinstance(child, Tag) and _visible(child)]


def _blocks(root: Tag, whole: Container[int] = (), skip: Container[str] = ()) -> Iterator[Block]:
    """Yield the blocks under a tag. It does not recurse, since unclosed tags can nest thousands deep."""
    run: list[tuple[str, bool]] = []  # the open paragraph's strings, and whether each is bold
    stack: list[tuple[PageElement | None, bool]] = [(child, False) for child in reversed(root.contents)]
    raised = False  # whether a superscript has just opened; its digits would make $35¹ into $351
    while stack:
        node, bold = stack.pop()
        if isinstance(node, NavigableString):
            if not isinstance(node, PreformattedString):
                run.append((f" {node}" if raised and node.strip()[:1].isdigit() else node, bold))
                raised = False
            continue
        if isinstance(node, Tag) and not _visible(node):
            continue
        if not isinstance(node, Tag) or node.name in _BLOCKS:
            yield from _paragraph(run)
            run = []
        if not isinstance(node, Tag) or node.name in skip:
            continue
        raised = raised or (node.name == "sup" and bool(node.contents))
        if node.name == "br":
            run.append((" ", bold))
        elif id(node) in whole and node.name in _HEADINGS and len(text := _text(node)) <= LONGEST_HEADING:
            yield from [Block(text, _HEADINGS[node.name])] if text else []
        elif id(node) in whole and node.name == "table" and (rows := _rows(node)):
            yield from rows
        else:
            bold = bold or node.name in ("b", "strong") or bool(_BOLD.search(_style(node)))
            stack += [(None, bold)] if node.name in _BLOCKS else []  # marks the block's end
            stack += [(child, bold) for child in reversed(node.contents)]
    yield from _paragraph(run)


def _paragraph(run: list[tuple[str, bool]]) -> Iterator[Block]:
    if text := tidy("".join(string for string, _ in run)):
        yield Block(text, styled_level(text) if all(bold for string, bold in run if string.strip()) else 0)


def _rows(table: Tag) -> list[Block]:
    """Return a table of data, a row to a line, or nothing for a table that only lays out the page."""
    lines = [_LONE_SIGN.sub(r"\1", " | ".join(filter(None, row))) for row in _blanks_marked(_cells(table))]
    if not lines or max(map(len, lines)) > _LONGEST_ROW:
        return []
    if len(lines) == 1:
        text = lines[0].replace(" | ", " ")
        return [Block(text, styled_level(text) if all(b.level for b in _blocks(table)) else 0)]
    # Column names end with the first line that has several cells.
    names = next((index for index, line in enumerate(lines[:3]) if " | " in line), 0) + 1
    header = "\n".join(lines[:names])
    return [Block(line, header=header if index >= names else "") for index, line in enumerate(lines)]


def _cells(table: Tag) -> list[list[str]]:
    """Return the text of each row that has some. A name that spans several rows is repeated in each."""
    # After an unclosed tag the parser nests each row and cell in the one before, so only their order counts.
    rows: list[list[_Cell]] = []
    for part in (tag for tag in _tags(table) if tag.name in _TABLE_PARTS):
        text, span = _text(part, skip=_TABLE_PARTS), str(part.get("rowspan", ""))[:4].strip()
        if part.name in _ROWS:
            names = takewhile(lambda cell: cell.rows > 1, rows[-1][:_MOST_ROW_NAMES] if rows else [])
            rows.append([_Cell(name.text, name.rows - 1) for name in names])
        if text or part.name not in _ROWS:
            rows[-1].append(_Cell(text, int(span) if span.isdecimal() else 1))
    return [texts for row in rows if any(texts := [cell.text for cell in row])]


def _blanks_marked(rows: list[list[str]]) -> Iterator[list[str]]:
    """Put a dash in each blank cell that has a figure or word after it, which would slip into its column.

    That needs a row that names every column. Without one, blank cells only make space, as in filings.
    """
    columns = 0
    for row in rows:
        if len(row) == columns:
            last = max(index for index, text in enumerate(row) if text)
            yield [text or ("–" if 0 < index < last else "") for index, text in enumerate(row)]
        else:
            yield row
        if not columns and sum(map(bool, row)) > 1:
            columns = len(row) if all(row[1:]) else -1


def _text(tag: Tag, skip: Container[str] = ()) -> str:
    return " ".join(block.text for block in _blocks(tag, skip=skip))


def _visible(tag: Tag) -> bool:
    return tag.name not in _UNREAD and not _HIDDEN.search(_style(tag))


def _style(tag: Tag) -> str:
    return str(tag.get("style", ""))
