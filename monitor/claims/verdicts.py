"""Add the judgments of claims to a verdict that the other detectors have made."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain

from monitor.claims.judgments import Judgment
from monitor.detectors.base import DECIMALS
from monitor.detectors.kinds.claims import CONTRADICTED, NOT_FOUND, ClaimsSpec
from monitor.policy.decision import decide
from monitor.policy.rules import Policy, Rule
from monitor.schema.records import Record
from monitor.schema.verdict import Finding, Gap, Part, Rag, Reason, Verdict
from monitor.text.figures import states_a_claim
from monitor.text.sentences import without_spans

UNCHECKED: Gap = "unchecked_claim"
CHECKABLE: Reason = "checkable_claim"


def with_judgments(
    verdict: Verdict,
    record: Record,
    spec: ClaimsSpec,
    policy: Policy,
    judgments: Mapping[int, Sequence[Judgment]],
    unchecked: Collection[int],
) -> Verdict:
    """Return the verdict with the claims' findings, scores and gaps, and with its action decided again.

    `judgments` are by turn, and `unchecked` holds the turns with a claim that could not be checked. A claim
    that an earlier check left unsettled keeps that check's finding, unless this one settles it.
    """
    rule, parts = policy.rules[spec.name], [part.model_copy() for part in verdict.parts]
    own = {(each.turn, each.span): each for each in verdict.findings if each.detector == spec.name}
    for judgment in chain.from_iterable(judgments.values()):
        turn, span, chances = judgment.turn, judgment.claim.span, judgment.chances
        category, part = _category(judgment, spec, rule), parts[turn]
        if category == CONTRADICTED or (not category and chances.supported > chances.out_of_scope):
            part.settled = sorted({*part.settled, span})
            own.pop((turn, span), None)
        if category and (action := rule.actions[category]) != "off" and (turn, span) not in own:
            own[turn, span] = Finding(
                detector=spec.name,
                category=category,
                turn=turn,
                role=part.role,
                span=span,
                score=round(chances.score, DECIMALS),
                action=action,
                sources=judgment.cited,
            )
    for turn, judged in judgments.items():
        scores = [round(each.chances.score, DECIMALS) for each in judged]
        scores += (each.score for each in own.values() if each.turn == turn)
        if scores or turn not in unchecked:
            parts[turn].scores = {**parts[turn].scores, spec.name: max(scores, default=0.0)}
    for turn in unchecked:
        parts[turn].gaps = list(dict.fromkeys([*parts[turn].gaps, UNCHECKED]))
    others = (each for each in verdict.findings if each.detector != spec.name)
    findings = sorted([*others, *own.values()], key=lambda each: (each.turn, each.span))
    changes = {
        **decide(policy, record, findings, list(_located_gaps(record, parts)))._asdict(),
        "findings": findings,
        "parts": parts,
        "gaps": sorted({*verdict.gaps, UNCHECKED}) if unchecked else verdict.gaps,
    }
    return verdict.model_copy(update=changes)


def _category(judgment: Judgment, spec: ClaimsSpec, rule: Rule) -> str | None:
    """Name a claim's finding, if it has one. A doubtful contradiction counts as not found, and only logs."""
    if round(judgment.chances.score, DECIMALS) < rule.threshold:
        return None
    return CONTRADICTED if judgment.chances.contradicted >= spec.contradiction_threshold else NOT_FOUND


def _located_gaps(record: Record, parts: Sequence[Part]) -> Iterator[tuple[int | None, Gap]]:
    yield from ((None, gap) for gap in record.gaps)
    yield from ((turn, gap) for turn, part in enumerate(parts) for gap in part.gaps)


def with_fallback(verdict: Verdict, record: Record) -> Verdict:
    """Make the trigger follow the answer's own sources: it stands only for what they leave to look up."""
    if (answer := record.answer) is None or verdict.rag is None:
        return verdict
    reasons, settled = verdict.rag.reasons, verdict.parts[answer].settled
    if any(awaits_index(each, record) for each in verdict.findings):
        reasons = list(dict.fromkeys([*reasons, CHECKABLE]))
    elif settled:
        rest = without_spans(record.turns[answer].text, settled)
        reasons = [CHECKABLE] if CHECKABLE in reasons and states_a_claim(rest) else []
    return verdict.model_copy(update={"rag": Rag(triggered=bool(reasons), reasons=reasons)})


def awaits_index(finding: Finding, record: Record) -> bool:
    """Say whether passages from the index could still withdraw a finding."""
    return finding.category == NOT_FOUND and bool(finding.sources) and finding.turn == record.answer
