"""Group a document's paragraphs into chunks that stay within one section."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from monitor.grounding.readers.blocks import LONGEST_HEADING, Block
from monitor.text.sentences import sentences
from monitor.text.tables import caption_in

LONGEST = 900  # characters; with its headings, that fills a small embedder's 256 tokens
_ASIDE = re.compile(r"\([^()]{4,}\)")
_AMOUNT_CELL = re.compile(r"\| [^\w|]{0,3}(?!(?:19|20)\d\d\b)\d")


class Chunk(NamedTuple):
    headings: str
    text: str
    page: int | None
    opens: bool  # it is its section's first


def chunks(blocks: Iterable[Block]) -> Iterator[Chunk]:
    for headings, group in groupby(_under_headings(_captioned(blocks)), lambda pair: pair[0]):
        text, page, opens = "", None, True
        for block in (piece for _, paragraph in group for piece in _pieces(paragraph)):
            if text and len(text) + len(block.text) >= LONGEST:
                yield Chunk(headings, text, page, opens)
                text, opens = "", False
            if not text:
                # A table's row means nothing without the column names.
                text, page = block.header if len(block.header) < LONGEST // 3 else "", block.page
            text = f"{text}\n{block.text}" if text else block.text
        yield Chunk(headings, text, page, opens)


def _captioned(blocks: Iterable[Block]) -> Iterator[Block]:
    """Put a caption such as "(in millions)" into the header of each row of its table, however far below."""
    caption, in_table = "", False
    for block in blocks:
        is_row = bool(block.header) or " | " in block.text
        if not is_row and (in_table or len(block.text) > LONGEST_HEADING):
            caption = ""
        if block.level and _ASIDE.fullmatch(block.text):
            block = block._replace(level=0)  # "(Unaudited)" is set like the title above it, but is none
        if caption and not block.level and caption not in block.header:
            block = block._replace(header=f"({caption})\n{block.header}".strip())
        yield block
        if not is_row or not _AMOUNT_CELL.search(block.text):
            caption = caption_in(block.text) or caption
        in_table = is_row


def _under_headings(blocks: Iterable[Block]) -> Iterator[tuple[str, Block]]:
    """Each paragraph with its headings. A heading without text closes those of its level and below."""
    path: list[Block] = []
    used = 0  # how many of them have had a paragraph
    for block in (*blocks, Block("", 1)):
        if not block.level:
            if block.text:
                used = len(path)
                yield _joined(path), block
            continue
        kept = sum(heading.level < block.level for heading in path)
        # A heading with nothing under it may be a statement in bold, so it is kept as text.
        for heading in path[max(kept, used) :]:
            yield _joined(path[:kept]), heading
            used = kept
        path, used = [*path[:kept], *([block] if block.text else [])], min(used, kept)


def _joined(path: list[Block]) -> str:
    return " > ".join(heading.text for heading in path)


def _pieces(block: Block) -> Iterator[Block]:
    """A long paragraph, in about equal runs of whole sentences."""
    if len(block.text) <= LONGEST:
        yield block
        return
    aim = len(block.text) / -(-len(block.text) // LONGEST)
    first = last = 0
    for start, end in _clauses(block.text):
        if last > first and (end - first > LONGEST or last - first >= aim):
            yield block._replace(text=block.text[first:last])
            first = start
        last = end
    yield block._replace(text=block.text[first:last])


def _clauses(text: str) -> Iterator[tuple[int, int]]:
    """Sentences; `sentences` cuts a long one anywhere, so its pieces are joined again where they fit."""
    first = last = 0
    for start, end in sentences(text):
        if last and (text[last - 1] in ".;?!" or end - first > LONGEST):
            yield first, last
            first = start
        last = end
    yield first, last
