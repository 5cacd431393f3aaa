"""Write into a table's cells what its caption, column names and row names say about them once."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from monitor.text.quantities import Quantity, quantities
from monitor.text.units import COUNT, CURRENCY, SIGN, UNIT, unit_named

_SCALES = {
    "thousands": "thousand", "miles": "thousand", "000": "thousand", "lakh": "lakh", "lakhs": "lakh",
    "millions": "million", "million": "million", "millones": "million", "m": "million", "mm": "million",
    "mn": "million", "crore": "crore", "crores": "crore", "billions": "billion", "billion": "billion",
    "bn": "billion", "miles de millones": "billion", "trillions": "trillion",
}  # fmt: skip
_SCALE = "|".join(sorted(_SCALES, key=len, reverse=True))
_PLURAL = "miles de millones|thousands|[mb]illions|trillions|lakhs?|crores?|miles|millones"
_CAPTION = re.compile(
    rf"""(?:(?<!\w){CURRENCY}\s(?:amounts\s)?)?
    (?: (?:\b(?:in|en)\s|\()(?:{CURRENCY}\s?)?(?P<plural>{_PLURAL.replace(" ", "[ ]")})\b
          (?:\s(?:of|de)\s{CURRENCY}(?!\w)|(?!\s(?:of|de)\s))
      | (?:(?<!\w){SIGN}\s?['’]?|\(['’]?|\bin\s['’]?)(?P<short>000|m[mn]?|bn|[mb]illions?|lakhs?|crores?)
          (?:['’]?s)?(?=\s?(?:[)|]|,\s|omitted|$))(?<!\(m)
    )(?P<rest>[^()|\n.]{{0,160}})""",
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)
_MAY_BE_CAPTION = re.compile(
    r"thousands|illion|millones|miles|lakh|crore|(?<![\d,.])000|(?<![a-z])(?:m[mn]?|bn)\b"
)
_CURRENCY = re.compile(rf"(?<![^\W\d]){CURRENCY}(?![^\W\d])|[$€£¥₹]", re.IGNORECASE)
_NAMED_UNIT = re.compile(rf"(?:\((?:in\s|en\s)?|,\s(?:in\s)?|\sin\s)({UNIT})\)?\s*$|(%)", re.IGNORECASE)
_SHARES_SCALE = re.compile(rf"\bshares?\b(?:(?!except).){{0,60}}?\bin\s({_SCALE})\b", re.IGNORECASE)
_PER_SHARE = re.compile(
    r"\bper[\s-](?:\w+\s){0,2}(?:share|unit|ADS|RSU)|\bEPS\b|\bpor\sacción", re.IGNORECASE
)
_SHARES = re.compile(r"^\W*(?:\w+[\s-]){0,4}(?:shares|acciones)\b", re.IGNORECASE)
_NO_AMOUNT = re.compile(r"\b(?:number\sof|ratio|employees|headcount|empleados|número\sde)\b", re.IGNORECASE)
_EXCEPT, _SHARE_DATA = re.compile("except|salvo", re.I), re.compile(r"(?<!per[ -])\bshares?\b", re.I)
_TWO_SIDED = re.compile(r"\([a-z ]{3,20}\)|earnings|\bEPS|income(?!\stax)|profit|return|margin|growth", re.I)
_CELL_BREAK = re.compile(r"[|\t]")
_CELL_START, _CELL_END = re.compile(r"[|\t][\s*]{0,40}\(?$"), re.compile(r"\)?[\s*]{0,40}(?:[|\t]|$)")
_BESIDE = re.compile(r"\)?\s{1,40}\(?")
_LOOSE_BRACKET = re.compile(r"(?<=[\d%]) \)")  # filings set it in a cell of its own
_YEAR = re.compile(r"(?:19|20)\d\d")
_DIGITS = re.compile(r"[\d.,]*\d")
_LONGEST_LINE = 2000  # characters


def caption_in(text: str) -> str:
    """Return the words that give a table's scale, such as "dollars in millions, except per share"."""
    found = _caption(text)
    return found[0].strip("( :") if found else ""


def with_units(text: str) -> str:
    """Return a text in which each table cell can be read alone. It keeps its number of lines.

    Under "(dollars in millions)", the cell "(1,250)" becomes "-$1,250 million".
    """
    table, lines = _Table(), _LOOSE_BRACKET.sub(")", text).split("\n")
    return "\n".join(table.read(line) if len(line) <= _LONGEST_LINE else line for line in lines)


class _Cell(NamedTuple):
    number: Quantity
    row: list[Quantity]
    name: str  # of its row
    column: str


@dataclass
class _Table:
    """What the lines so far have said about the cells that follow."""

    caption: str = ""
    scale: str = ""
    currency: str = ""
    columns: list[str] = field(default_factory=list)
    group: str = ""  # a line such as "Earnings per share:", which names the rows under it
    ruled: bool = False  # it has had a row with bars between its cells

    def read(self, line: str) -> str:
        rows, texts = list(_rows(line)), _texts(line)
        self._note(line, texts, bool(rows))
        pieces, end = [], 0
        for name, numbers in rows:
            for number in numbers:
                bracketed = number.sign == "()"
                start, stop = number.span[0] - bracketed, number.span[1] + bracketed
                column = self._column(len(_texts(line[:stop])) - 1, len(texts))
                pieces += [
                    line[end:start],
                    self._written(_Cell(number, numbers, name, column)) or line[start:stop],
                ]
                end = stop
        return "".join([*pieces, line[end:]])

    def _note(self, line: str, texts: list[str], has_numbers: bool) -> None:
        """Take in a caption, column names or a group's name. A sentence ends the table."""
        if len(texts) > 1 and has_numbers:
            self.ruled = True
            return
        if len(texts) > 1 and any(map(str.isalnum, line)):
            self.columns = texts
        elif self.ruled and line.rstrip().endswith("."):
            self.caption, self.scale, self.currency, self.columns, self.ruled = "", "", "", [], False
        # A scale in one column's name is for that column alone.
        for_all = len(texts) == 1 or not any(map(_caption, texts[1:]))
        if caption := for_all and _caption(texts[0]):
            self.caption, self.scale, self.currency = caption[0], _scale(caption), _currency(caption[0])
        if len(texts) == 1:
            self.group = line if line.rstrip().endswith(":") and not caption else ""

    def _column(self, place: int, width: int) -> str:
        """Return a cell's column name. The readers leave out empty cells, such as the corner."""
        if width == 1 or not self.columns:
            return ""
        first_has_numbers = _caption(self.columns[0]) and any(map(_caption, self.columns[1:]))
        place -= bool(len(self.columns) < width or first_has_numbers)
        return self.columns[place] if 0 <= place < len(self.columns) else ""

    def _written(self, cell: _Cell) -> str:
        """Write a cell in full, or return nothing if it can be read as it stands."""
        number, digits = cell.number, _DIGITS.search(cell.number.text)
        if not digits or number.scale > 1 or number.kind not in ("money", "count"):
            return _signed(number.text, cell) if number.sign == "()" else ""
        named = _NAMED_UNIT.search(cell.name) or _NAMED_UNIT.search(cell.column)
        unit = (named[1] or named[2]) if named and number.unit is COUNT else ""
        if unit and unit_named(unit).kind != "money":
            return _signed(digits[0] + (unit if unit == "%" else f" {unit}"), cell)
        own_currency = _currency(number.text)
        if own_currency:
            self.currency = self.currency or own_currency
            self.group = "" if _SHARES.search(self.group) else self.group
        scale, currency = self._measure(cell, unit)
        currency = own_currency or currency
        if not scale and currency == own_currency and number.sign != "()":
            return ""
        before, after = (currency, "") if re.fullmatch(SIGN, currency) else ("", currency)
        return _signed(" ".join(filter(None, [before + digits[0], scale, after])), cell)

    def _measure(self, cell: _Cell, currency: str) -> tuple[str, str]:
        """Return a cell's scale and currency. Shares, amounts per share and counts are not in millions."""
        number, names = cell.number, (cell.name, cell.column)
        own = _caption(cell.name) or _caption(cell.column)
        if number.unit is COUNT and any(map(_SHARES.search, (*names, self.group))):
            return _scale(own) if own else self._scale_of_shares(), ""
        has_cents = number.step <= 0.01
        if any(map(_PER_SHARE.search, names)) or (has_cents and _PER_SHARE.search(self.group + self.caption)):
            return "", currency or self.currency
        if any(map(_NO_AMOUNT.search, names)):
            return _scale(own) if own else "", ""
        if own:
            return _scale(own), _currency(own[0]) or self.currency
        return ("", currency) if currency or not self.scale else (self.scale, self.currency)

    def _scale_of_shares(self) -> str:
        exceptions = "".join(_EXCEPT.split(self.caption, maxsplit=1)[1:])
        if own := _SHARES_SCALE.search(exceptions or self.caption):
            return _SCALES.get(own[1].lower(), "")
        return "" if _SHARE_DATA.search(exceptions) else self.scale


def _texts(line: str) -> list[str]:
    return [each for each in _CELL_BREAK.split(line) if each.strip()] or [""]


def _caption(text: str) -> re.Match[str] | None:
    return _CAPTION.search(text) if _MAY_BE_CAPTION.search(text.lower()) else None


def _scale(caption: re.Match[str]) -> str:
    return _SCALES.get((caption["plural"] or caption["short"]).lower(), "")


def _currency(text: str) -> str:
    found = _CURRENCY.search(text)
    return "" if not found else "$" if found[0].lower() == "dollars" else found[0]


def _rows(line: str) -> Iterator[tuple[str, list[Quantity]]]:
    """Yield each row's name and its cells that are numbers. A row of years is none."""
    if not any(map(str.isdigit, line)):
        return
    numbers = [each for each in quantities(line) if each.form == "digits" and each.kind != "date"]
    runs: list[list[Quantity]]
    if first := _CELL_BREAK.search(line, len(line) - len(line.lstrip("| "))):
        runs = [[each for each in numbers if each.span[0] > first.start() and _fills_a_cell(line, each)]]
    else:
        runs = _runs(line, numbers)
    end = 0
    for run in runs:
        if not all(_YEAR.fullmatch(each.text) for each in run):
            yield line[end : first.start() if first else run[0].span[0]].strip("|*( "), run
            end = run[-1].span[1]


def _fills_a_cell(line: str, number: Quantity) -> bool:
    start, end = number.span
    return bool(_CELL_START.search(line, max(0, start - 42), start) and _CELL_END.match(line, end))


def _runs(line: str, numbers: list[Quantity]) -> list[list[Quantity]]:
    """Find the rows of a PDF's table, which has no rules: numbers side by side, or one that ends the line."""
    runs: list[list[Quantity]] = []
    for number in numbers:
        if runs and _BESIDE.fullmatch(line, runs[-1][-1].span[1], number.span[0]):
            runs[-1].append(number)
        else:
            runs.append([number])
    return [run for run in runs if len(run) > 1 or line[run[0].span[1] :] in ("", ")")]


def _signed(written: str, cell: _Cell) -> str:
    """Write brackets as a minus, except in a row of outflows, which people quote without one."""
    sign = cell.number.sign
    if sign != "()" and "(" not in cell.number.text:
        return sign + written
    outflow = all(each.sign for each in cell.row) and not _TWO_SIDED.search(cell.name)
    return f"({written})" if outflow else f"-{written}"
