"""A record is the turns of one conversation, or a headline, with the names that identify it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from monitor.schema.errors import RecordError
from monitor.schema.verdict import Gap, Role

MAX_BYTES = 1 << 20  # of text
MAX_RAW_BYTES = 32 << 20  # with pictures, sound and files
HEADLINE = -1  # stands for a record's headline where a turn's index is expected
MAX_TURNS = 1000
MAX_DEPTH = 64
MAX_NAME = 1024
RawRecord = Mapping[str, Any] | bytes


class Turn(NamedTuple):
    role: Role
    text: str
    gaps: tuple[Gap, ...] = ()
    spoken: bool = True  # False for a turn that only calls tools


class Document(NamedTuple):
    """A text that the chatbot was given to answer from."""

    text: str
    title: str = ""


@dataclass(frozen=True, repr=False)
class Record:
    turns: tuple[Turn, ...] = ()
    headline: str | None = None
    gaps: tuple[Gap, ...] = ()
    id: str | int | None = None
    conversation_id: str | None = None
    app: str | None = None
    model: str | None = None
    timestamp: str | None = None
    ticker: str | None = None
    trace_id: str | None = None
    user_id: str | None = None
    is_request: bool = False  # it has not been answered: a response at its end was written by the caller
    gap_fields: tuple[tuple[Gap, str], ...] = ()  # each gap of the record or its turns, with its field's path
    context: tuple[Document, ...] = ()

    def prompt_of(self, index: int) -> int | None:
        """The turn that turn `index` is read after: for a response, the latest prompt with text."""
        if self.turns[index].role != "response":
            return None
        earlier = range(index - 1, -1, -1)
        return next((i for i in earlier if self.turns[i].role == "prompt" and self.turns[i].text), None)

    @property
    def answer(self) -> int | None:
        """The last response, which is the one that a RAG trigger is about."""
        return next((i for i in reversed(range(len(self.turns))) if self.turns[i].role == "response"), None)


def too_large() -> RecordError:
    return RecordError("too_large", "a record may have 1 MiB, or 32 MiB with its pictures, sound and files")
