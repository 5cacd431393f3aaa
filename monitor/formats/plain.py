"""A short cut for plain records, so that they do not pay for the recognition of other formats.

It takes only records in which there is nothing to recognise, and gives what the full reader would.
"""

from collections.abc import Mapping
from typing import Any

from monitor.formats.messages import ROLES
from monitor.formats.node import fold, shown_key
from monitor.formats.strings import REDACTED, is_prose, without_base64
from monitor.schema.records import MAX_BYTES, MAX_NAME, MAX_TURNS, Record, Turn
from monitor.schema.verdict import Role
from monitor.text.cleaning import well_formed

_ROLES: tuple[Role, ...] = ("text", "prompt", "response")
_TEXTS = frozenset({*_ROLES, "messages", "headline"})
_NAMES = frozenset({"id", "conversation_id", "app", "model", "timestamp", "ticker", "trace_id", "user_id"})
# Together these stay within a record's limit, at four bytes a character.
_MOST_CHARACTERS, _MOST_KEYS, _LONGEST_OTHER = MAX_BYTES // 8, 20, 300
_NO_PROSE = ("trace_id", "user_id")
_NUMBERS = (int, float, bool, type(None))
# Keys that mean something to the full reader even when their value is a number or a word.
_MEANINGFUL = frozenset(
    map(fold, (*_TEXTS, *_NAMES, "session_id", "attributes", "prompt_feedback", "context"))
)
_OF_A_CALL = _MEANINGFUL | frozenset(
    map(fold, (
        "request_id", "custom_id", "model_id", "start_time", "created_at", "user",
        "safety_identifier", "conversation", "metadata", "request_metadata", "labels", "litellm_metadata",
        "call_type", "system", "system_instruction", "config", "role", "message", "response_body",
        "response_payload", "response_data", "response_json", "llm_response", "res", "resp", "output",
        "outputs", "completion", "result", "reply", "answer", "request", "request_body", "request_payload",
        "request_data", "request_json", "llm_request", "req", "input", "inputs", "kwargs", "params",
        "contents",
    ))
)  # fmt: skip
_MARKERS = ("generation", "response", "gen_ai.", "chat.completion", "text_completion")  # of other formats


def read_plain_record(data: dict[Any, Any], fields: Mapping[str, str] | None) -> Record | None:
    """Return the record, or None if it needs the full reader."""
    if len(data) > _MOST_KEYS:
        return None
    if fields:
        data = dict(data)
        for theirs, ours in fields.items():
            if theirs in data and ours not in data and ours not in fields:
                data[ours] = data.pop(theirs)
            elif "." in theirs or "[" in theirs or fold(theirs) in map(fold, map(str, data)):
                return None
    if (turns := _turns(data)) is None:
        return None
    if (headline := data.get("headline")) is not None:
        if type(headline) is not str or len(headline) > MAX_NAME or not headline.strip():
            return None
        headline = well_formed(headline)
    if not (turns or headline) or (others := _other_fields(data)) is None:
        return None
    return Record(tuple(turns), headline, **others)


def _turns(data: dict[Any, Any]) -> list[Turn] | None:
    turns = [] if data.get("messages") is None else _messages(data["messages"])
    if turns is None:
        return None
    for role in _ROLES:
        if (text := data.get(role)) is not None:
            if type(text) is not str or (role == "response" and _may_be_json(text)) or "messages" in data:
                return None
            turns.append(Turn(role, well_formed(text)))
    size = 0
    for turn in turns:
        size += len(turn.text)
        if size > _MOST_CHARACTERS or ";base64," in turn.text or turn.text in REDACTED:
            return None
    return turns


def _messages(messages: Any) -> list[Turn] | None:
    if type(messages) is not list or len(messages) > MAX_TURNS:
        return None
    turns = []
    for message in messages:
        if type(message) is not dict or len(message) != 2:
            return None
        name, text = message.get("role"), message.get("content")
        role = ROLES.get(name) if type(name) is str else None
        if role is None or role == "tool" or type(text) is not str or not text:
            return None
        turns.append(Turn(role, well_formed(text)))
    return turns


def _other_fields(data: dict[Any, Any]) -> dict[str, Any] | None:
    """Return the record's names and gaps."""
    could_be_call = data.get("prompt") is None and data.get("text") is None and data.get("headline") is None
    meaningful = _OF_A_CALL if could_be_call or "messages" in data else _MEANINGFUL
    found: dict[str, Any] = {}
    unread: dict[tuple[str, str], None] = {}
    for key, value in data.items():
        if key == "session_id" and "conversation_id" not in data and not is_prose(str(value)):
            key = "conversation_id"
        if key in _TEXTS or value is None:
            continue
        if key not in _NAMES:
            if type(key) is not str or "." in key or fold(key) in meaningful:
                return None
            if type(value) is str and _is_short_text(value):
                if is_prose(value):
                    if "messages" in data:
                        return None  # it may be one of a request's settings
                    unread["unread_field", shown_key(key)] = None
            elif not _is_inert(value):
                return None
        elif type(value) is int and value.bit_length() < 100:
            found[key] = value if key == "id" else str(value)
        elif type(value) is str and 0 < len(value) <= MAX_NAME and not (key in _NO_PROSE and is_prose(value)):
            found[key] = well_formed(value)
        else:
            return None
    return found | {"gaps": ("unread_field",), "gap_fields": tuple(unread)} if unread else found


def _may_be_json(text: str) -> bool:
    return text.lstrip().startswith(("{", "[", "data:", "event:", "id:", "retry:", ":"))


def _is_short_text(text: str) -> bool:
    if len(text) > _LONGEST_OTHER or without_base64(text) != text:
        return False
    return not (_may_be_json(text) or text.lower().startswith(_MARKERS))


def _is_inert(value: Any) -> bool:
    """Say whether a value is a number, or a small object or list of numbers and names."""
    members = value.values() if type(value) is dict else value if type(value) is list else [value]
    return len(members) <= _MOST_KEYS and all(
        type(member) in _NUMBERS or (type(member) is str and _is_short_text(member) and not is_prose(member))
        for member in members
    )
