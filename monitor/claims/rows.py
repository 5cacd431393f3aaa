"""Find the tables of a text, and write each row as a sentence with its column names and units."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from monitor.text.cleaning import clean
from monitor.text.quantities import quantities
from monitor.text.sentences import Span
from monitor.text.tables import caption_in, with_units

LONGEST_TITLE = 100  # characters
YEAR = re.compile(r"(?:19|20)\d\d")
_CAPTION_REACH = 300  # characters before a table
_CELL_BREAK = re.compile(r"\||\t")
_RULE = re.compile(r"[\s|:+=-]*")
_SPACES = re.compile(" +")


class Row(NamedTuple):
    text: str
    span: Span
    group: str  # the line of the table, such as "Earnings per share:", that it stands under
    header: Span | None  # where its column names lie


def blocks(text: str) -> Iterator[tuple[bool, list[Span]]]:
    """Yield the runs of lines that are a table, and those that are not."""
    spans = list(_lines(text))
    lines = [text[slice(*span)] for span in spans]
    has_cells = [len(_cells(line)) > 1 for line in lines]

    def in_table(at: int) -> bool:
        between_rows = 0 < at < len(lines) - 1 and has_cells[at - 1] and has_cells[at + 1]
        # A caption or a group's name may stand between two rows.
        return has_cells[at] or (between_rows and _is_label(lines[at]) and _goes_on(*lines[at + 1 : at + 3]))

    for is_table, group in groupby(range(len(lines)), in_table):
        block = [spans[at] for at in group]
        yield is_table and len(block) > 1, block


def rows_of(text: str, block: Sequence[Span]) -> Iterator[Row]:
    """Yield a table's rows. One whose first row is no header is read as it stands."""
    spans = [line for line in block if not _RULE.fullmatch(text, *line)]
    if not spans:
        return
    lines = [_SPACES.sub(" ", text[slice(*span)]) for span in spans]
    above = _SPACES.sub(" ", text[max(0, spans[0][0] - 4 * _CAPTION_REACH) : spans[0][0]])[-_CAPTION_REACH:]
    in_full = with_units("\n".join([above, *lines])).split("\n")[-len(lines) :]
    names = [clean(cell)[:LONGEST_TITLE] for cell in _cells(lines[0])]
    has_header = len(lines) > 1 and (
        len(spans) < len(block) or not _has_figures(names) or len(names) == len(_cells(lines[-1])) - 1
    )
    group = ""
    for span, line in zip(spans[has_header:], in_full[has_header:], strict=True):
        cells = [clean(cell) for cell in _cells(line)]
        if len(filled := list(filter(None, cells))) == 1 and _is_label(filled[0]):
            group = "" if caption_in(filled[0]) else filled[0]
        columns = [""] * (len(cells) - len(names) == 1) + names  # the corner is often left out
        if has_header and len(cells) == len(columns) and len(filled) > 1:
            named = (_named(cell, name) for name, cell in zip(columns[1:], cells[1:], strict=True) if cell)
            words = f"{columns[0]} {cells[0]}: {', '.join(named)}".strip()
        else:
            words = ", ".join(filled)
        yield Row(words, span, group if len(filled) > 1 else "", spans[0] if has_header else None)


def _named(cell: str, column: str) -> str:
    return f"{cell} in {column}" if YEAR.search(column) else f"{column} is {cell}"


def _is_label(line: str) -> bool:
    line = line.strip()
    return len(line) <= LONGEST_TITLE and line[0] != "#" and line[-1] != "."


def _goes_on(row: str, following: str = "") -> bool:
    """Say whether a row belongs to the table before it, and is not the header of another."""
    return _has_figures(_cells(row)[1:]) and not (following and _RULE.fullmatch(following))


def _has_figures(cells: Sequence[str]) -> bool:
    """Say whether a row has digits other than those of years and dates, which name columns."""
    numbers = (each for cell in cells for each in quantities(cell) if "digits" in each.form)
    return any(each.kind != "date" and not YEAR.fullmatch(each.text) for each in numbers)


def _lines(text: str) -> Iterator[Span]:
    start = 0
    for line in text.split("\n"):
        if line.strip():
            yield start, start + len(line.rstrip())
        start += len(line) + 1


def _cells(line: str) -> list[str]:
    return _CELL_BREAK.split(line.strip().removeprefix("|").removesuffix("|"))
