"""What to search the index for. This module imports nothing heavy."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from monitor.claims.arithmetic import traces
from monitor.schema.records import Record, Turn
from monitor.schema.verdict import Verdict
from monitor.text.cleaning import clean
from monitor.text.figures import figures
from monitor.text.sentences import Span, without_spans

_FEW_WORDS = 6  # a prompt with fewer, such as "And for debit cards?", seldom names its subject
# A search is made on a server's event loop, so tracing figures has tight limits.
_RECENT, _TRACED = 400, 4000  # characters of the earlier turns, and of the answer
_MOST_TRACED = 10


class Search(NamedTuple):
    """A query for the index, and the answer whose figures are checked against what it finds."""

    query: str
    answer: str = ""


def search_for(record: Record, verdict: Verdict | None = None) -> Search:
    """Return the search for a record's latest answer or, without one, for its last turn or headline.

    What the verdict shows that the chatbot's own sources settle is left out of the answer, and so are the
    customer's own figures.
    """
    if (answer := record.answer) is None:
        return Search(" ".join(turn.text for turn in record.turns[-1:]) or record.headline or "")
    settled = verdict.parts[answer].settled if verdict and verdict.parts else []
    text = without_spans(record.turns[answer].text, settled)
    return Search(
        _query(record, answer), without_spans(text, _customers_figures(text, record.turns[:answer]))
    )


def _customers_figures(answer: str, earlier: Sequence[Turn]) -> Iterator[Span]:
    """Find the figures that the customer gave, and those that one step leads to from the answer before."""
    asked, said = (
        " ".join(turn.text[-_RECENT:] for turn in earlier[-6:] if turn.role == role)[-_RECENT:]
        for role in ("prompt", "response")
    )
    if any(map(str.isdigit, asked)):
        for start, end in dict.fromkeys(
            each.span for each in islice(figures(answer[:_TRACED]), _MOST_TRACED)
        ):
            origins = {each.origin for each in traces(clean(answer[start:end]), clean(said), clean(asked))}
            if origins and origins <= {"asked", "applied"}:
                yield start, end


def _query(record: Record, answer: int) -> str:
    """Prefer the prompt, since a wrong answer would steer the search to what agrees with it."""
    prompt = record.prompt_of(answer)
    if prompt is None:
        return record.turns[answer].text
    question = record.turns[prompt].text
    if len(question.split(maxsplit=_FEW_WORDS)) >= _FEW_WORDS:
        return question
    earlier = [turn.text for turn in record.turns[:prompt] if turn.role == "prompt" and turn.text]
    return f"{earlier[-1]} {question}" if earlier else question
