"""Turn the queue's filters into SQL."""

import json
import re
from typing import Any, NamedTuple

from monitor.schema.verdict import BIAS
from streams.review.cases import Scope
from streams.runtime.pseudonyms import Pseudonyms

BY_SCORE = "score DESC, number"
_HAS_ID = "(instr(ids, :id) OR instr(ids, :hashed_id))"
_HAS_EACH_WORD = "NOT EXISTS (SELECT 1 FROM json_each(:words) WHERE ' ' || words NOT GLOB value)"
_CONDITIONS = {
    "status": "status = :status",
    "detector": "detector = :detector",
    "category": "category = :category",
    "basis": f"detector = '{BIAS}' AND category = :basis",
    "role": "role = :role",
    "app": "app IN (:app, :hashed_app)",
    "profile": "profile = :profile",
    "since": "day >= :since",
    "until": "day <= :until",
    "min_score": "score >= :min_score",
    "search": f"({_HAS_ID} OR instr(words, :search) OR {_HAS_EACH_WORD})",
}


class Selection(NamedTuple):
    where: str
    order: str
    values: dict[str, Any]


def select(filters: Scope, pseudonyms: Pseudonyms) -> Selection:
    """Select the rows that match. An id that was searched for comes first, then the highest score."""
    values, order = filters.model_dump(mode="json", exclude_none=True), BY_SCORE
    if values.get("status") == "all":
        del values["status"]
    if filters.app:
        values["hashed_app"] = pseudonyms.of(filters.app)
    if "search" in values:
        typed = values["search"].strip()
        values |= {
            "search": typed.casefold(),
            "id": id_lines(typed),
            "hashed_id": id_lines(pseudonyms.of(typed)),
            "words": json.dumps([_word_starting(word) for word in typed.casefold().split()]),
        }
        order = f"{_HAS_ID} DESC, {order}"
    return Selection(
        " AND ".join(sql for key, sql in _CONDITIONS.items() if key in values) or "1", order, values
    )


def id_lines(*ids: object) -> str:
    """Put each id between line breaks, so that only a whole one matches."""
    return "".join(f"\n{each}" for each in ids if each is not None).casefold() + "\n"


def _word_starting(word: str) -> str:
    """Return a GLOB pattern that finds "age" in "aged", and not in "mortgage"."""
    return "*[^a-z0-9]" + re.sub(r"[*?[]", r"[\g<0>]", word) + "*"
