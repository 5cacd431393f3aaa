"""The stage that checks claims against their sources, after the other detectors have made a verdict.

It has a thread of its own, and borrows the model's for a few layers at a time. So a record with no claim to
check never waits here, and never waits long for the model.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path

from monitor.claims.cases import Case, claims_in
from monitor.claims.excerpts import SourceIndex
from monitor.claims.judgments import Chances, Judgment, judge_claim
from monitor.claims.model import ClaimModel, nli_reader
from monitor.claims.sources import Source, answers_with_sources, own_sources
from monitor.claims.verdicts import with_fallback, with_judgments
from monitor.detectors.kinds.claims import ClaimsSpec
from monitor.detectors.language import LANGUAGES
from monitor.encoder.encoder import Encoder
from monitor.encoder.source import locate
from monitor.engine.claim_loader import ClaimLoader
from monitor.engine.judge import passages_by_turn
from monitor.engine.planner import Job
from monitor.engine.suite import Result
from monitor.engine.threads import SerialThread, model_thread
from monitor.policy.rules import Policies
from monitor.profile.profile import Profile
from monitor.schema.options import Options
from monitor.schema.records import Document, Record
from monitor.schema.verdict import Gap, Verdict

MOST_CLAIMS = 100  # in one record, the latest answers' first; the rest are a gap
_UNSOURCED_SHARE = 0.1  # how much a claim that no source bears on counts towards that
_CLAIMS_IN_TURN = 4  # that one record has checked before the next record's turn
_CACHED_CASES = 4096

_claims_thread = SerialThread("claims")


@dataclass(repr=False)
class _Check:
    """One record's check, while it is under way."""

    record: Record
    verdict: Verdict
    future: Future[Verdict]
    unchecked: list[int]  # the turns that are still to be checked, from the last one back
    sources: list[Source]
    judgments: dict[int, list[Judgment]] = field(default_factory=dict)
    started: float = field(default_factory=time.monotonic)


class ClaimStage:
    """Any thread may submit work. A claim that cannot be checked is a gap, and `failed` hears why.

    `foreign` is the gap, if any, that shows a verdict's part to be in a language that it cannot check.
    """

    def __init__(
        self,
        spec: ClaimsSpec,
        policies: Policies,
        loader: ClaimLoader,
        failed: Callable[[Exception], None],
        foreign: Gap | None,
    ) -> None:
        self._spec, self._policies, self._loader, self._failed = spec, policies, loader, failed
        self._foreign = foreign
        self._timeout: float | None = None
        self._chances = lru_cache(_CACHED_CASES)(ClaimModel.chances)  # history is resent with every turn

    def go_inline(self, timeout: float) -> None:
        """Prepare for callers who cannot wait: fetch the model now, and give each record so many seconds."""
        self._timeout = timeout
        if not all(rule.off for rule in self._policies.rules(self._spec.name)):
            self._loader.download()

    def is_on(self, app: str | None) -> bool:
        return not self._policies.of(app).rules[self._spec.name].off

    def takes(self, job: Job, results: Sequence[Result], verdict: Verdict, future: Future[Verdict]) -> bool:
        """Say whether a record has an answer with sources. If so, `future` gets the checked verdict."""
        record = job.record
        if not self.is_on(record.app) or not verdict.parts or not (turns := answers_with_sources(record)):
            return False
        by_turn = passages_by_turn(job, results)
        languages = {
            turn: {each for reading, _ in by_turn[turn] for each in reading.languages} for turn in turns
        }
        turns = [
            turn
            for turn in turns
            if any(map(self._spec.validated_on, languages[turn])) or not languages[turn]
        ]
        # A caller that goes away must not take another detector's finding with it.
        if turns and (not verdict.findings or future.running() or future.set_running_or_notify_cancel()):
            self._start(_Check(record, verdict, future, turns, own_sources(record)))
        return bool(turns)

    def against_passages(
        self, record: Record, verdict: Verdict, passages: Sequence[Document]
    ) -> Future[Verdict]:
        """Check the latest answer's unsettled claims against passages from the index."""
        future: Future[Verdict] = Future()
        wanted = passages and verdict.parts and self.is_on(record.app)
        if not wanted or record.answer is None or self._foreign in verdict.parts[record.answer].gaps:
            future.set_result(verdict)
            return future
        sources = [Source("index", number, each) for number, each in enumerate(passages)]
        sources += (each for each in own_sources(record) if each.role == "prompt")
        self._start(_Check(record, verdict, future, [record.answer], sources))
        return future

    def _start(self, check: _Check) -> None:
        _claims_thread.submit(partial(self._take_turn, check, self._judge(check)))

    def _take_turn(self, check: _Check, claims: Iterator[None]) -> None:
        """Check a few of a record's claims, and queue the rest behind the other records."""
        if check.future.done():
            return
        try:
            if len(list(islice(claims, _CLAIMS_IN_TURN))) == _CLAIMS_IN_TURN:
                _claims_thread.submit(partial(self._take_turn, check, claims))
                return
        except _UncheckedError:
            pass
        except Exception as error:
            self._failed(error)
        with suppress(InvalidStateError):  # it was cancelled meanwhile
            try:
                check.future.set_result(self._verdict(check))
            except Exception as error:
                check.future.set_exception(error)

    def _judge(self, check: _Check) -> Iterator[None]:
        """Judge the unsettled claims, pausing after each."""
        record, index, count = check.record, SourceIndex(check.sources), 0.0
        while check.unchecked:
            turn = check.unchecked[-1]
            judged, settled = check.judgments.setdefault(turn, []), check.verdict.parts[turn].settled
            for claim in (each for each in claims_in(record.turns[turn].text) if each.span not in settled):
                if count >= MOST_CLAIMS:
                    return
                judgment = judge_claim(record, turn, claim, index, partial(self._read, check))
                judged += [judgment] if judgment else []
                count += 1 if judgment else _UNSOURCED_SHARE
                yield
            check.unchecked.pop()

    def _verdict(self, check: _Check) -> Verdict:
        record, policy = check.record, self._policies.of(check.record.app)
        verdict = with_judgments(check.verdict, record, self._spec, policy, check.judgments, check.unchecked)
        # A trigger whose search has been made stands, whatever the search found.
        return verdict if check.sources[0].origin == "index" else with_fallback(verdict, record)

    def _read(self, check: _Check, case: Case) -> Chances:
        left = None if self._timeout is None else check.started + self._timeout - time.monotonic()
        if (left is not None and left <= 0) or (model := self._loader.model(left)) is None:
            raise _UncheckedError
        return self._chances(model, case)


class _UncheckedError(Exception):
    """The record's time is up, or the model has failed to load, which has been reported."""


def claim_stage(
    profile: Profile,
    encoder: Encoder,
    options: Options,
    policies: Policies,
    failed: Callable[[Exception], None],
) -> ClaimStage | None:
    """Return the stage of the profile's detector of claims, if it has one. Nothing is loaded yet."""
    spec = next((each for each in profile.manifest.detectors if isinstance(each, ClaimsSpec)), None)
    if spec is None or (classifier := profile.claims) is None:
        return None

    def load(folder: Path) -> ClaimModel:
        run = model_thread(encoder.device).call
        return ClaimModel(nli_reader(folder, encoder.device, encoder.precision, run), classifier)

    by_hand = "copy the model to a folder and name it in the setting claim_model"
    name, revision = (options.claim_model, None) if options.claim_model else (spec.model, spec.revision)
    loader = ClaimLoader(partial(locate, name, revision, by_hand), load, failed)
    # A detector that knows fewer languages gives the same gap to text whose claims can be checked.
    known = list(filter(spec.validated_on, LANGUAGES))
    shared = all(each.validated_on(name) for each in profile.manifest.detectors for name in known)
    return ClaimStage(spec, policies, loader, failed, "unsupported_language" if shared else None)
