"""Judge the claims of a record's answers, given a function that reads cases."""

from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from monitor.claims.cases import Case, Claim, case_for, question_of
from monitor.claims.excerpts import SourceIndex
from monitor.claims.system_messages import Bearing
from monitor.schema.records import Record
from monitor.schema.verdict import SourceSpan

MOST_WINDOWS = 3  # for one claim
_CONVINCING = 0.8  # the chance with which a later window must support or contradict a claim


class Chances(NamedTuple):
    """What the classifier makes of one case. The four sum to 1."""

    supported: float
    contradicted: float
    not_found: float
    out_of_scope: float

    @property
    def score(self) -> float:
        return self.contradicted + self.not_found


class Judgment(NamedTuple):
    turn: int
    claim: Claim
    chances: Chances
    cited: list[SourceSpan]


def judge_claim(
    record: Record, turn: int, claim: Claim, sources: SourceIndex, read: Callable[[Case], Chances]
) -> Judgment | None:
    """Read a claim beside its likeliest sources. Return None if no statement bears on it.

    Matching words can miss a paraphrase, so a claim that seems unsupported is read with further statements.
    """
    asked = record.prompt_of(turn)
    question = "" if asked is None else question_of(record.turns[asked].text)
    if not (bearing := sources.bearing(claim.text, question, turn)):
        return None
    best: Judgment | None = None
    for excerpt in islice(sources.excerpts(claim.text, question, turn, asked), MOST_WINDOWS):
        chances = read(case_for(claim.text, excerpt, question))
        if bearing == Bearing.SLIGHT:
            chances = chances._replace(not_found=0, out_of_scope=chances.not_found + chances.out_of_scope)
        judgment = Judgment(turn, claim, chances, excerpt.cited)
        contradicted = excerpt.cited and chances.contradicted >= _CONVINCING
        if best is None or chances.supported >= _CONVINCING:
            best = judgment
        elif contradicted:
            best = max(best, judgment, key=lambda each: each.chances.contradicted)
        if best.chances.score < 0.5:
            break
    return best
