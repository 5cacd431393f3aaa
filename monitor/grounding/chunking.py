"""Group a document's paragraphs into chunks that stay within one section."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from monitor.grounding.readers.blocks import Block
from monitor.text.sentences import sentences

LONGEST = 900  # characters; with its headings, that fills a small embedder's 256 tokens


class Chunk(NamedTuple):
    headings: str
    text: str
    page: int | None
    opens: bool  # it is its section's first


def chunks(blocks: Iterable[Block]) -> Iterator[Chunk]:
    for headings, group in groupby(_under_headings(blocks), lambda pair: pair[0]):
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
