"""Read the rows of an Excel workbook as the text that its CSV file would hold."""

import logging
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, closing
from datetime import datetime, time
from functools import cache
from itertools import chain, islice
from typing import IO, Any

from monitor.formats.compression import check_office_file
from monitor.formats.headers import TITLE_ROWS, column_names, header_index, named_cells, no_header
from monitor.schema.errors import MonitorError


def read_workbook(file: IO[bytes], columns: Collection[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Iterate over the rows of every sheet that has a header, each with its number on its sheet."""
    import openpyxl  # it takes a fifth of a second

    @cache
    def sheets(saved_values: bool) -> list[Any]:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of styles that it drops
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=saved_values, keep_links=False)
        for sheet in opened.enter_context(closing(workbook)).worksheets:
            sheet.reset_dimensions()  # some programs state too small a range, and rows would be lost
        return list(workbook.worksheets)

    try:
        check_office_file(file)
        with ExitStack() as opened:
            yield from _rows((_values(sheets, index) for index in range(len(sheets(True)))), columns)
    except MonitorError:
        raise
    except Exception as error:  # a damaged file can fail anywhere inside its parser
        cause = type(error).__name__
        raise MonitorError(f"it is damaged, needs a password, or is not an .xlsx file ({cause})") from None


def _values(sheets: Callable[[bool], list[Any]], index: int) -> Iterator[list[object]]:
    """Yield a sheet's rows. A formula with no saved value gives its own text.

    That is how pandas stores any text that starts with "=". The formulas are parsed only as far as needed.
    """
    from openpyxl.cell.read_only import EMPTY_CELL

    written: Iterator[tuple[int, Any]] | None = None
    for number, row in enumerate(sheets(True)[index].iter_rows()):
        values = [cell.value for cell in row]
        blank = [
            column
            for column, cell in enumerate(row)
            if cell.value is None and cell is not EMPTY_CELL and cell.data_type == "n"
        ]
        if blank:
            written = written or enumerate(sheets(False)[index].iter_rows(values_only=True))
            formulas = next(cells for place, cells in written if place == number)
            for column in blank:
                values[column] = getattr(formulas[column], "text", formulas[column])  # of an array formula
        yield values


def _rows(
    sheets: Iterable[Iterator[list[object]]], columns: Collection[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    from openpyxl.utils.escape import unescape

    tops: list[list[str]] = []
    found, skipped = False, []
    for place, sheet in enumerate(sheets, 1):
        rows = ([unescape(_text(value)) for value in row] for row in sheet)
        top = list(islice(rows, TITLE_ROWS))
        if (start := header_index(top, columns)) is None:
            tops += top
            skipped += [str(place)] if any(map(any, top)) else []
            continue
        found, header = True, column_names(top[start], columns)
        for number, cells in enumerate(chain(top[start + 1 :], rows), start + 2):
            header += [f"column_{n + 1}" for n in range(len(header), len(cells))]
            if row := named_cells(header, cells):
                yield number, row
    if not found:
        raise no_header(tops)
    if skipped:  # by number, since a sheet's name may be a customer's
        logging.getLogger(__name__).warning(
            "sheet %s of the workbook was not read, since no header there names a text column",
            " and sheet ".join(skipped),
        )


def _text(value: object) -> str:
    if isinstance(value, datetime):
        return (value.date() if value.time() == time() else value).isoformat()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)
