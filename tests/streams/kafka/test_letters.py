import asyncio

import pytest

from monitor.formats.tables import read_records
from monitor.schema.errors import MonitorError
from streams.kafka.letters import originals
from streams.pipeline.events import LARGEST_ORIGINAL
from streams.pipeline.pipeline import Pipeline


def test_originals_come_back_byte_for_byte_and_missing_ones_are_named(tiny_monitor, tmp_path):
    kept = [b'{\n  "said": 1\n}', b"\x0a\xff\x00 not text", b'{"a": 1}\n{"a": 2}']

    async def letters():
        pipeline = Pipeline(tiny_monitor)
        return [
            (await pipeline.process(raw)).events[0] for raw in (*kept, None, b"x" * (LARGEST_ORIGINAL + 1))
        ]

    file, missing = tmp_path / "letters.jsonl", []
    file.write_text("".join(f"{each.model_dump_json()}\n" for each in asyncio.run(letters())))
    assert [row.data for row in originals(read_records(file), lambda line, _: missing.append(line))] == kept
    assert missing == [5]


def test_a_file_of_other_records_is_refused(tmp_path):
    (file := tmp_path / "records.jsonl").write_text('{"text": "Hello."}\n')
    with pytest.raises(MonitorError, match="line 1 is not a dead letter"):
        list(originals(read_records(file), print))
