"""What the readers of every format build: messages, the names that identify them, and gaps."""

import json
import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from monitor.formats.node import Node
from monitor.formats.strings import REDACTED, is_prose, readable_json, without_base64, without_data_uris
from monitor.schema.errors import RecordError
from monitor.schema.records import MAX_BYTES, MAX_NAME, MAX_TURNS, too_large
from monitor.schema.verdict import Gap, Role
from monitor.text.cleaning import well_formed

# A message's text is its channels in this order, whatever order a format writes them in.
TEXT, REFUSAL, TRANSCRIPT, REASONING, DATA = "text", "refusal", "transcript", "reasoning", "data"
_ORDER = {TEXT: 0, REFUSAL: 1, TRANSCRIPT: 2, REASONING: 3, DATA: 5}
_OTHER_CHANNEL = 4
_MOST_COMPARISONS = 20  # of a conversation with copies of it, since each reads all of its text
_SENTENCE_END = re.compile(r"[^\W\d_]{2}[.!?][\"')”’]?\Z")


class Message:
    """One turn while it is being read."""

    __slots__ = ("_channels", "block", "gaps", "nodes", "results", "role")

    def __init__(self, role: Role, *nodes: Node) -> None:
        self.role: Role = role
        self.nodes = list(nodes)  # prose that is left unread in these is this turn's gap
        self.gaps: list[tuple[Gap, Node]] = []
        self.results: list[Message] = []  # tool results inside the message, which become turns of their own
        self.block: Hashable = None  # in a stream, the block that the next pieces continue
        self._channels: dict[str, dict[Hashable, list[str]]] = {}

    def add(self, node: Node, channel: str = TEXT, text: str | None = None, even_empty: bool = False) -> None:
        """Read a node as text. `text` stands for its value where that had to be decoded."""
        value = node.take()
        if text is None and isinstance(value, str):
            text = value
        elif text is None and value is not None:
            channel, text = (
                DATA,
                json.dumps(value, ensure_ascii=False, default=self._other(node), skipkeys=True),
            )
        if text is None or not (text or even_empty):
            return
        if text in REDACTED:
            self.gaps.append(("unread_field", node))
            return
        kept = without_base64(text) if channel == DATA or self.role == "tool" else without_data_uris(text)
        if len(kept) < len(text):
            self.gaps.append(("non_text_part", node))
        if len(kept) > MAX_BYTES:
            raise too_large()
        blocks = self._channels.setdefault(channel, {})
        continues = self.block is not None and isinstance(value, str)
        blocks.setdefault(("stream", self.block) if continues else len(blocks), []).append(kept)

    def _other(self, node: Node) -> Any:
        def written(value: object) -> str:
            if isinstance(value, (bytes, bytearray)):
                self.gaps.append(("non_text_part", node))
                return ""
            return str(value)

        return written

    def add_media(self, node: Node) -> None:
        node.take()
        self.gaps.append(("non_text_part", node))

    def add_result(self, node: Node) -> "Message":
        """Return the message that a tool's result goes into."""
        if self.role == "tool":
            return self
        if len(self.results) == MAX_TURNS:
            raise too_many_turns()
        self.results.append(Message("tool", node))
        return self.results[-1]

    @property
    def spoken(self) -> bool:
        return self.role == "tool" or any(channel != DATA for channel in self._channels)

    @property
    def text(self) -> str:
        texts: dict[str, str] = {}
        channels = self._channels
        for channel in sorted(channels, key=lambda name: _ORDER.get(name, _OTHER_CHANNEL)):
            blocks = ["".join(pieces) for pieces in channels[channel].values()]
            if channel == DATA:
                text = "\n".join(filter(None, map(readable_json, blocks)))
            else:
                text = _run_on(blocks) if channel == TEXT and self.role == "response" else "\n".join(blocks)
            if len(channels) == 1:
                return well_formed(text)
            # Gateways repeat the reasoning under several keys.
            texts.setdefault(squeezed(text), text)
        return well_formed("\n".join(filter(None, texts.values())))


def squeezed(text: str) -> str:
    """Return the text without white space, in which two copies of it may differ."""
    return "".join(text.split())


def _run_on(blocks: list[str]) -> str:
    """Join an answer's blocks as the customer sees them. A block may end anywhere, as at a citation."""
    pieces = blocks[:1]
    for block in blocks[1:]:
        if block[:1].isupper() and _SENTENCE_END.search(pieces[-1][-4:]):
            pieces.append("\n")
        pieces.append(block)
    return "".join(pieces)


class Conversation:
    """The messages of one record, with its ids."""

    __slots__ = ("_comparisons", "gaps", "is_request", "messages", "names")

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.names: dict[str, str] = {}
        self.is_request = False  # the record has a request, and no response to it
        self._comparisons = 0
        self.gaps: list[tuple[Gap, Node]] = []

    def start(self, role: Role, *nodes: Node) -> Message:
        if len(self.messages) >= MAX_TURNS:
            raise too_many_turns()
        self.messages.append(message := Message(role, *nodes))
        return message

    def add_unseen(self, other: "Conversation") -> None:
        """Add the messages of a copy of the conversation that this one lacks. System prompts go first."""
        if not (self.messages and other.messages) or self._comparisons == _MOST_COMPARISONS:
            self.messages += other.messages
            return
        self._comparisons += 1
        seen = {(message.role, message.text) for message in self.turns()}
        unseen = [message for message in other.turns() if (message.role, message.text) not in seen]
        for message in unseen:
            message.results = []  # they are among the turns
        system = [message for message in unseen if message.role == "system"]
        self.messages = system + self.messages + [message for message in unseen if message.role != "system"]

    def turns(self) -> Iterator[Message]:
        """Iterate over the messages, with the tool results that lie inside them.

        The results inside an answer go before all of its choices, so that the record ends with the answer.
        """
        if not any(message.results for message in self.messages):
            yield from self.messages
            return
        for _, run in groupby(self.messages, lambda message: message.role == "response" or id(message)):
            messages = list(run)
            for message in messages:
                yield from message.results
            for message in messages:
                if message.results and not (message.role == "response" or message.gaps or message.text):
                    message.results[-1].nodes += message.nodes  # it only carried the results
                else:
                    yield message

    def name(self, field: str, *candidates: Node) -> None:
        """Give a field that has no value yet the first candidate that looks like a name."""
        for node in candidates:
            value = node.value
            if field in self.names or type(value) not in (str, int, float) or value == "":
                continue
            name = iso_time(value) if field == "timestamp" else str(value)
            if len(name) <= MAX_NAME and (field in ("app", "model") or not is_prose(name)):
                self.names[field] = well_formed(name)
                node.take()


def iso_time(value: str | float) -> str:
    """Write seconds, milliseconds, microseconds or nanoseconds since the epoch in ISO 8601."""
    with suppress(ValueError, OverflowError, OSError):
        seconds = float(value)
        seconds /= next(unit for unit in (1, 1e3, 1e6, 1e9) if not seconds > unit * 1e11 or unit == 1e9)
        return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")
    return str(value)


def too_many_turns() -> RecordError:
    return RecordError("too_many_turns", f"a record may have {MAX_TURNS} turns")
