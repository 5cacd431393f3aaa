"""Read the rows of an Excel workbook as the text that its CSV file would hold."""

import logging
import warnings
from collections.abc import Collection, Iterator
from contextlib import closing
from datetime import datetime, time
from itertools import chain, islice
from typing import IO, Any

from monitor.formats.compression import check_office_file
from monitor.formats.headers import TITLE_ROWS, column_names, header_index, named_cells, no_header
from monitor.schema.errors import MonitorError


def read_workbook(file: IO[bytes], columns: Collection[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Iterate over the rows of every sheet that has a header, each with its number on its sheet."""
    import openpyxl  # it takes a fifth of a second

    try:
        check_office_file(file)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of styles that it drops
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        with closing(workbook):
            yield from _rows(workbook.worksheets, columns)
    except MonitorError:
        raise
    except Exception as error:  # a damaged file can fail anywhere inside its parser
        cause = type(error).__name__
        raise MonitorError(f"it is damaged, needs a password, or is not an .xlsx file ({cause})") from None


def _rows(sheets: list[Any], columns: Collection[str]) -> Iterator[tuple[int, dict[str, str]]]:
    from openpyxl.utils.escape import unescape

    tops: list[list[str]] = []
    found, skipped = False, []
    for place, sheet in enumerate(sheets, 1):
        sheet.reset_dimensions()  # some programs state too small a range, and rows would be lost
        rows = ([unescape(_text(value)) for value in row] for row in sheet.iter_rows(values_only=True))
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
