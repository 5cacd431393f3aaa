"""PDF with a text layer. Lines in bold or large type are taken for headings."""

import io
import logging
import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from pdfminer.high_level import extract_pages
from pdfminer.layout import LAParams, LTChar, LTContainer, LTItem, LTTextBox, LTTextLine

from monitor.grounding.readers.blocks import Block, styled_level, tidy

# A ligature is narrower than its letters, which layout analysis takes for a space.
_SPLIT_LIGATURE = re.compile("(?<=[\ufb01-\ufb04]) (?=[a-z])")
_LARGE = 1.2  # times the size of the body text
_SENTENCE_END = (".", ":", ";", "?", "!")

logging.getLogger("pdfminer").setLevel(logging.ERROR)  # it warns of every odd font and colour


class Line(NamedTuple):
    text: str
    bold: bool
    size: int
    page: int
    box: int


def read_pdf(data: bytes) -> Iterator[Block]:
    lines = list(_lines(data))
    sizes: Counter[int] = Counter()
    for line in lines:
        sizes[line.size] += len(line.text)
    large = _LARGE * max(sizes, key=sizes.__getitem__, default=0)
    blocks: list[Block] = []
    for (page, _, stands_out), group in groupby(lines, lambda x: (x.page, x.box, x.bold or x.size >= large)):
        text = " ".join(line.text for line in group)
        block = Block(text, styled_level(text) if stands_out else 0, page)
        if blocks and _runs_on(blocks[-1], block):
            blocks[-1] = blocks[-1]._replace(text=f"{blocks[-1].text} {text}")
        else:
            blocks.append(block)
    return iter(blocks)


def _runs_on(last: Block, block: Block) -> bool:
    """An indented first line, a column or a page break cuts a paragraph in two."""
    if last.level or block.level or last.text.endswith(_SENTENCE_END):
        return False
    return last.page == block.page or block.text[0].islower()


def _lines(data: bytes) -> Iterator[Line]:
    for page in extract_pages(io.BytesIO(data), laparams=LAParams(all_texts=True)):
        for number, box in enumerate(_boxes(page)):
            if box.get_text().strip().isdigit() and box.y1 < page.height / 10:
                continue  # the page's number
            for line in box:
                if isinstance(line, LTTextLine) and (text := tidy(_SPLIT_LIGATURE.sub("", line.get_text()))):
                    letters = [c for c in line if isinstance(c, LTChar) and c.get_text().strip()]
                    bold = all("bold" in str(letter.fontname).lower() for letter in letters)
                    yield Line(
                        text, bold, round(min((c.size for c in letters), default=0)), page.pageid, number
                    )


def _boxes(item: LTItem) -> Iterator[LTTextBox]:
    if isinstance(item, LTTextBox):
        yield item
    elif isinstance(item, LTContainer):
        for child in item:
            yield from _boxes(child)
