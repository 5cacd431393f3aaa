"""Plain text: paragraphs between blank lines."""

from collections.abc import Iterator
from itertools import groupby

from monitor.grounding.readers.blocks import Block, tidy


def read_text(data: bytes) -> Iterator[Block]:
    for _, lines in groupby(map(tidy, data.decode("utf-8-sig").splitlines()), bool):
        yield Block(" ".join(lines).strip())
