"""Find a table's header, and name its columns."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise

from monitor.formats.node import shown_key
from monitor.schema.errors import MonitorError

TITLE_ROWS = 20  # that may lie above the header
_TEXT_COLUMNS = ("text", "prompt", "response", "messages", "headline")
_CALL_COLUMNS = (
    "request", "input", "output", "request_body", "response_body",
    "gen_ai.input.messages", "gen_ai.output.messages",
)  # fmt: skip


def header_index(rows: Sequence[Sequence[str]], columns: Collection[str]) -> int | None:
    """Return the place of the first row that names a text column."""
    # A dotted path may lead into a cell that holds JSON.
    known = {*_TEXT_COLUMNS, *_CALL_COLUMNS, *columns, *(_fold(path.partition(".")[0]) for path in columns)}

    def names_text(cells: list[str]) -> bool:
        return any(column_name(cell, columns) in known for cell in cells)

    filled = [(index, cells) for index, row in enumerate(rows) if (cells := _filled(row))]
    for (index, cells), (_, below) in pairwise([*filled, (0, [])]):
        if names_text(cells) and not (len(cells) == 1 < len(below) and names_text(below)):
            return index
        # Bare names over a row as wide are the header: a data cell that says "text" is not.
        if 1 < len(cells) == len(below) and all(map(str.isidentifier, cells)):
            break
    return None


def no_header(rows: Sequence[Sequence[str]]) -> MonitorError:
    widest = max(map(_filled, rows), key=len, default=[])
    return MonitorError(
        f"no header names a column {', '.join(_TEXT_COLUMNS)}; the setting `fields` maps others onto these, "
        """as in SAE_MONITOR_FIELDS='{"Question": "prompt", "Answer": "response"}'. """
        f"Columns found: {', '.join(map(shown_key, widest[:20])) or 'none'}"
    )


def column_names(cells: Sequence[str], columns: Collection[str]) -> list[str]:
    names = [column_name(cell, columns) or f"column_{n}" for n, cell in enumerate(cells, 1)]
    if twice := sorted(name for name, count in Counter(names).items() if count > 1):
        raise MonitorError(f"the header names {', '.join(twice)} more than once")
    return names


def column_name(name: str, columns: Collection[str]) -> str:
    """Return a name in snake case, or as `columns` spells it."""
    folded = _fold(name)
    return next((known for known in columns if _fold(known) == folded), folded)


def named_cells(names: Sequence[str], cells: Sequence[str]) -> dict[str, str]:
    return {name: cell.rstrip() for name, cell in zip(names, cells, strict=False) if cell.strip()}


def _filled(row: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]


def _fold(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())
