"""Decide a record's verdict from its windows' results. Nothing here touches the model."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from tokenizers import Tokenizer

from monitor.detectors.base import DECIMALS, TextDetector
from monitor.detectors.headlines import SENTIMENT
from monitor.detectors.language import LANGUAGE, LANGUAGES
from monitor.engine.draft import Blank, Draft, Lead
from monitor.engine.findings import bounded, findings_in
from monitor.engine.marks import marked_words
from monitor.engine.planner import Job, Place
from monitor.engine.suite import Reading, Result, Suite
from monitor.policy.decision import decide, decide_unscored
from monitor.policy.rules import Policy, Rule
from monitor.profile.profile import Profile
from monitor.schema.detectors import ENGLISH
from monitor.schema.errors import RecordError
from monitor.schema.records import HEADLINE, Record, Turn
from monitor.schema.verdict import BIAS, Bias, Finding, Gap, Part, Role, Verdict

Passages = Sequence[tuple[Reading, Place]]  # one turn's

_NO_SENTENCE = (-1.0, 0.0)  # the level and score of a turn with no visible text


class _Member(NamedTuple):
    name: str
    rule: Rule
    column: int | None  # in a reading; None for a detector that reads the text
    by_score: bool  # its level is its rounded score


class _Panel(NamedTuple):
    """The detectors that read one role under one policy."""

    policy: Policy
    members: list[_Member]
    languages: frozenset[str]  # those that all of them were validated on


class Judge:
    def __init__(self, profile: Profile, suite: Suite, tokenizer: Tokenizer) -> None:
        self._version, self._suite, self._tokenizer = profile.version, suite, tokenizer
        unfitted = set(profile.manifest.unfitted)
        self._chat_gaps: list[Gap] = ["unfitted_detector"] if unfitted - {SENTIMENT} else []
        self._headline_gaps: list[Gap] = ["unfitted_detector"] if unfitted & {SENTIMENT, LANGUAGE} else []
        self._panels: dict[tuple[int, Role], _Panel] = {}

    def draft(self, job: Job, results: Sequence[Result], rag: bool = True) -> Draft:
        """Judge the job's windows. Without `rag`, the cost does not grow with text outside those windows."""
        record, by_turn = job.record, passages_by_turn(job, results)
        headline = [reading.headline for reading, _ in by_turn[HEADLINE] if reading.headline]
        if not record.turns and not headline:
            return Draft(self.refusal(RecordError("no_text", "the headline has no visible text"), record), [])
        policy = self._suite.policies.of(record.app)
        findings: list[Finding] = []
        blanks: list[Blank] = []
        parts = [
            self._part(turn, by_turn[index], self._panel(policy, turn.role), findings, blanks)
            for index, turn in enumerate(record.turns)
        ]
        located: list[tuple[int | None, Gap]] = [(None, gap) for gap in record.gaps]
        located += [(index, gap) for index, part in enumerate(parts) for gap in part.gaps]
        action, blocked_by, message = decide(policy, record, findings, located if parts else [])
        gaps = {gap for _, gap in located}
        if headline:
            gaps.update(self._headline_gaps, _language_gap(by_turn[HEADLINE], frozenset([ENGLISH])))
        gap_fields: dict[Gap, list[str]] = {}
        for gap, path in record.gap_fields:
            gap_fields.setdefault(gap, []).append(path)
        if (kept := bounded(findings)) is not findings:
            shown = set(map(id, kept))
            blanks = [each for each in blanks if isinstance(each.target, Bias) or id(each.target) in shown]
        verdict = Verdict(
            id=record.id,
            profile=self._version,
            action=action,
            blocked_by=blocked_by,
            message=message,
            findings=kept,
            flagged=any(part.bias.flagged for part in parts),
            gaps=sorted(gaps),
            gap_fields=gap_fields,
            parts=parts,
            rag=self._suite.finance.trigger(record, parts) if rag else None,
            headline=self._suite.headlines.judge(headline) if headline else None,
        )
        return Draft(verdict, blanks)

    def refusal(self, error: RecordError, record: Record | None = None) -> Verdict:
        """Make the verdict of a record that could not be read, or else could not be scored."""
        return Verdict(
            id=record.id if record else error.record_id,
            status="error",
            profile=self._version,
            **decide_unscored(self._suite.policies.of(record.app if record else None))._asdict(),
            flagged=None,
            error=str(error),
        )

    def _panel(self, policy: Policy, role: Role) -> _Panel:
        if (panel := self._panels.get((id(policy), role))) is None:
            detectors, columns = self._suite.detectors, self._suite.columns
            members = [
                _Member(name, rule, columns.get(name), detectors[name].decider == "score")
                for name, rule in policy.rules.items()
                if not rule.off and detectors[name].spec.reads(role)
                if name in columns or isinstance(detectors[name], TextDetector)
            ]
            specs = [detectors[name].spec for name, *_ in members]
            languages = frozenset(
                each for each in LANGUAGES if all(spec.validated_on(each) for spec in specs)
            )
            panel = self._panels[id(policy), role] = _Panel(policy, members, languages)
        return panel

    def _part(
        self, turn: Turn, passages: Passages, panel: _Panel, findings: list[Finding], blanks: list[Blank]
    ) -> Part:
        """Judge a turn. Its findings, and what they need of evidence, are added to the lists."""
        readings = [reading for reading, _ in passages]
        levels = _highest_levels(readings)
        scores: dict[str, float] = {}
        found: list[Finding] = []
        for name, rule, column, by_score in panel.members:
            if column is None:
                scores[name] = self._read_text(name, rule, turn, passages, found)
            elif by_score and readings and levels[column] < rule.threshold:
                scores[name] = levels[column]  # the usual case, in which the pass has done all the work
            else:
                scores[name] = self._read_pass(name, rule, turn, passages, found, blanks)
        findings += sorted(found, key=lambda finding: finding.span)
        return Part(
            role=turn.role,
            tokens=sum([reading.tokens for reading in readings]),
            scores=scores,
            bias=self._bias_view(passages, panel.policy, blanks),
            finance=self._suite.finance.judge([reading.finance for reading in readings]),
            gaps=[*turn.gaps, *_language_gap(passages, panel.languages), *self._chat_gaps],
            settled=[],  # pydantic is slow to copy a default
        )

    def _read_pass(
        self, name: str, rule: Rule, turn: Turn, passages: Passages, found: list[Finding], blanks: list[Blank]
    ) -> float:
        """Return a model detector's score for a turn, and add its findings and their blanks to the lists."""
        scored = [(reading.signals.get(name), place) for reading, place in passages]
        for finding, worst in findings_in(scored, name, rule, turn.role):
            mark = partial(marked_words, self._tokenizer, turn.text, span=worst.span)
            blanks.append(Blank(finding, Lead(name, passages[worst.passage][0], worst.number), mark))
            found.append(finding)
        column = self._suite.columns[name]
        _, score = max((reading.rank(column) for reading, _ in passages), default=_NO_SENTENCE)
        return round(score, DECIMALS)

    def _read_text(
        self, name: str, rule: Rule, turn: Turn, passages: Passages, found: list[Finding]
    ) -> float:
        """Return a text detector's score for a turn, and add its findings to `found`."""
        detector = self._suite.detectors[name]
        assert isinstance(detector, TextDetector)
        signals = [detector.score_text(turn.text, place.spans) for _, place in passages]
        level, score = max([signal.highest for signal in signals], default=_NO_SENTENCE)
        if level >= rule.threshold:
            places = (place._replace(context=()) for _, place in passages)
            scored = zip(signals, places, strict=True)
            found += (finding for finding, _ in findings_in(scored, name, rule, turn.role))
        return round(score, DECIMALS)

    def _bias_view(self, passages: Passages, policy: Policy, blanks: list[Blank]) -> Bias:
        """Describe a turn by the sentence that the bias detector ranks highest."""
        if not passages or (column := self._suite.columns.get(BIAS)) is None:
            return Bias(flagged=False, score=0, ratio=0, features=[])
        reading, place = max(passages, key=lambda each: each[0].rank(column))
        flagged, worst = reading.levels[column] >= policy.rules[BIAS].threshold, reading.worst[column]
        view = Bias(
            flagged=flagged, score=round(reading.scores[column], DECIMALS), ratio=reading.ratio, features=[]
        )
        if flagged:
            view.basis, view.span = reading.signals[BIAS].categories[worst], place.spans[worst]
            blanks.append(Blank(view, Lead(BIAS, reading, worst)))
        return view


def passages_by_turn(job: Job, results: Sequence[Result]) -> dict[int, list[tuple[Reading, Place]]]:
    """Group a job's readings by turn. A turn with no visible text has an empty list."""
    by_turn: dict[int, list[tuple[Reading, Place]]] = defaultdict(list)
    for result, places in zip(results, job.places, strict=True):
        for reading, place in zip(result, places, strict=True):
            by_turn[place.turn].append((reading, place))
    return by_turn


def _highest_levels(readings: Sequence[Reading]) -> Sequence[float]:
    """Return each detector's highest level in a turn."""
    if len(readings) > 1:
        return list(map(max, *[reading.levels for reading in readings]))
    return readings[0].levels if readings else ()


def _language_gap(passages: Passages, validated: frozenset[str]) -> list[Gap]:
    """Report a language for which some reader of these passages was not validated."""
    return [] if all(reading.languages <= validated for reading, _ in passages) else ["unsupported_language"]
