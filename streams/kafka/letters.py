"""Take the original messages out of saved dead letters, so that they can be sent again."""

import json
from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator

from monitor.formats.tables import Row
from monitor.schema.errors import MonitorError
from streams.pipeline.events import DeadLetter


def originals(rows: Iterable[Row], missing: Callable[[int, DeadLetter], None]) -> Iterator[Row]:
    """Yield each letter's original, byte for byte. `missing` hears the line of each letter that has none."""
    for line, data in rows:
        try:
            letter = DeadLetter.model_validate(json.loads(data) if isinstance(data, bytes) else data)
            original = b64decode(letter.original_base64 or "", validate=True)
        except (ValueError, RecursionError):
            raise MonitorError(f"line {line} is not a dead letter") from None
        if original:
            yield Row(line, original)
        elif letter.cause != "tombstone":
            missing(line, letter)
