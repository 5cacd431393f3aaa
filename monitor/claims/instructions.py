"""Tell a system message's instructions from its facts, by naive Bayes over their words."""

import json
import re
from functools import cache
from pathlib import Path

WEIGHTS = Path(__file__).parent.parent / "data/unsupported_claim/instruction_weights.json"
_WORD = re.compile(r"[^\W\d_]+")


def instruction_odds(statement: str) -> float:
    """Return the log-odds that a statement tells the chatbot how to behave. One sign in eight is wrong."""
    prior, weights = _model()
    return prior + sum(weights.get(cue, 0.0) for cue in cues(statement))


def cues(statement: str) -> list[str]:
    """Return a statement's words, and its first word and first two words as openings."""
    words = _WORD.findall(statement.casefold())
    return sorted({*words, *(f"^{' '.join(words[:count])}" for count in (1, 2))})


@cache
def _model() -> tuple[float, dict[str, float]]:
    stored = json.loads(WEIGHTS.read_bytes())
    return stored["prior"], stored["weights"]
