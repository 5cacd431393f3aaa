"""Recognise a record's format, check it against the limits, and turn it into turns of text."""

from collections.abc import Mapping
from typing import Any, get_args

from monitor.formats.context import read_context
from monitor.formats.conversation import Conversation, too_many_turns
from monitor.formats.envelopes import decode_value
from monitor.formats.fields import rename
from monitor.formats.names import record_id
from monitor.formats.node import Node
from monitor.formats.plain import read_plain_record
from monitor.formats.recognition import recognise
from monitor.formats.unread import Remainder, keys_found
from monitor.schema.errors import RecordError
from monitor.schema.options import RecordField
from monitor.schema.records import MAX_TURNS, RawRecord, Record, Turn
from monitor.schema.verdict import Gap
from monitor.text.cleaning import well_formed

__all__ = ["FIELDS", "parse_record", "rename"]

FIELDS: frozenset[str] = frozenset(get_args(RecordField))
_MOST_PATHS = 20  # that a record names for each kind of gap


def parse_record(raw: RawRecord, fields: Mapping[str, str] | None = None) -> Record:
    """Read a mapping or JSON bytes, in any format. `fields` maps other keys onto a record's.

    Raises only RecordError.
    """
    data = decode_value(raw) if isinstance(raw, bytes) else raw
    if type(data) is dict and (plain := read_plain_record(data, fields)):
        return plain
    if not (root := Node(data)).is_object:
        raise RecordError("bad_record", 'a record is a JSON object, such as {"text": "..."}')
    record, conversation = recognise(root, fields)
    try:
        return _finish(root, record, conversation)
    except RecordError as error:
        error.record_id = record_id(record, conversation.names)
        raise


def _finish(root: Node, record: Node, conversation: Conversation) -> Record:
    remainder, turns, found = Remainder(), [], []
    for message in conversation.turns():
        remainder.count(text := message.text)
        for node in message.nodes:
            remainder.search(node, message.gaps)
        kinds = tuple(sorted({kind for kind, _ in message.gaps})) if message.gaps else ()
        turns.append(Turn(message.role, text, kinds, message.spoken))
        found += message.gaps
    if len(turns) > MAX_TURNS:
        raise too_many_turns()
    headline = _headline(record)
    if not turns and headline is None:
        raise _no_text(record)
    remainder.count(headline or "")
    context = read_context(record)
    for document in context:
        remainder.count(document.text)
    remainder.search(root, conversation.gaps)
    paths: dict[Gap, dict[str, None]] = {}
    for kind, node in (*found, *conversation.gaps):
        if len(named := paths.setdefault(kind, {})) < _MOST_PATHS:
            named[node.path] = None
    names: dict[str, Any] = dict(conversation.names)
    names.pop("id", None)
    return Record(
        turns=tuple(turns),
        headline=headline,
        context=context,
        is_request=conversation.is_request,
        gaps=tuple(sorted({kind for kind, _ in conversation.gaps})),
        gap_fields=tuple((kind, path) for kind, named in paths.items() for path in named),
        id=record_id(record, conversation.names),
        **names,
    )


def _headline(record: Node) -> str | None:
    if record.value.get("headline") is None:
        return None
    if (headline := record["headline"].string) is None:
        raise RecordError("bad_record", "headline must be a string")
    record.skip("headline")
    return well_formed(headline) if headline.strip() else None


def _no_text(record: Node) -> RecordError:
    if record.first("resource_spans", "resource_logs"):
        return RecordError(
            "bad_record", "this batch of OTLP is malformed, or belongs at /v1/traces or /v1/logs"
        )
    return RecordError(
        "no_text",
        "a record needs text, prompt, response, messages, headline or a logged call; "
        f"the setting `fields` maps other names onto these. Keys found: {keys_found(record)}",
    )
