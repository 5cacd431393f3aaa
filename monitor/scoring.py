"""The Monitor, which is the library's front: it loads a profile and scores records on the engine."""

from collections.abc import AsyncIterable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from itertools import islice
from pathlib import Path
from typing import overload

from monitor.encoder.encoder import Encoder, choose_device
from monitor.engine.engine import Engine
from monitor.engine.planner import Job
from monitor.engine.stream import StreamedAnswer
from monitor.engine.threads import model_thread
from monitor.policy.guard import AsyncGuard, Guard
from monitor.policy.rules import Policies, Policy
from monitor.profile.profile import Profile, load_profile
from monitor.records import parse_record
from monitor.schema.detectors import DetectorSpec
from monitor.schema.errors import MonitorError, RecordError
from monitor.schema.options import Decider, DetectorPolicy, Options
from monitor.schema.records import Document, RawRecord, Record
from monitor.schema.verdict import Verdict

Chunks = Iterable[str | None]
AsyncChunks = AsyncIterable[str | None]

_GROUP = 1024  # records that `score_many` submits at a time; it holds two groups


class Monitor:
    """Threads may share a monitor. Their records share passes, and take turns."""

    def __init__(self, profile: Profile, encoder: Encoder, options: Options) -> None:
        self.profile, self.encoder, self.options = profile, encoder, options
        self.version, self.device = profile.version, encoder.device
        self.engine = Engine(profile, encoder, options)

    @classmethod
    def load(cls, profile: Path | str | None = None, options: Options | None = None) -> "Monitor":
        """Load a profile, by default the shipped one, and its reader, downloading that if need be."""
        chosen = options or Options()

        def load() -> Monitor:
            loaded = load_profile(profile)
            Policies(loaded.manifest.detectors, chosen)  # a bad setting shows before the slow part
            monitor = cls(loaded, Encoder(loaded.manifest.reader, loaded.sae_folder, chosen), chosen)
            monitor.engine.check()
            return monitor

        return model_thread(choose_device(chosen.device)).call(load)

    @property
    def detectors(self) -> Mapping[str, DetectorSpec]:
        """Return the profile's detectors, by name."""
        return {name: detector.spec for name, detector in self.engine.suite.detectors.items()}

    def policy(self, app: str | None = None) -> Policy:
        """Return the thresholds and actions that are in force for an app."""
        return self.engine.suite.policies.of(app)

    def decider(self, detector: str) -> Decider:
        """Name the figure that a detector compares with its threshold."""
        return self.engine.suite.detectors[detector].decider

    def reporting(self, detector: str) -> "Monitor":
        """Return a monitor on the same model that reports all of a detector's findings, even if it is off."""
        self.profile.manifest.detector(detector)

        def turned_on(policy: Mapping[str, DetectorPolicy]) -> dict[str, DetectorPolicy]:
            own = policy.get(detector, DetectorPolicy())
            return {**policy, detector: own.model_copy(update={"action": "log", "categories": {}})}

        if not any("off" in rule.actions.values() for rule in self.engine.suite.policies.rules(detector)):
            return self
        apps = {
            name: app.model_copy(update={"policy": turned_on(app.policy)})
            for name, app in self.options.apps.items()
        }
        options = self.options.model_copy(update={"policy": turned_on(self.options.policy), "apps": apps})
        return Monitor(self.profile, self.encoder, options)

    def score(self, record: RawRecord | Record) -> Verdict:
        """Score one record. If it cannot be scored, its verdict has the status `error`."""
        return self.score_many([record])[0]

    def score_many(self, records: Iterable[RawRecord | Record]) -> list[Verdict]:
        """Return verdicts in the records' order. This is much faster than one record at a time."""
        parsed, lane = map(self._parse, records), object()
        verdicts: list[Verdict] = []
        pending: list[Future[Verdict] | Verdict] = []

        def collect(count: int) -> None:
            verdicts.extend(each.result() if isinstance(each, Future) else each for each in pending[:count])
            del pending[:count]

        try:
            while group := list(islice(parsed, _GROUP)):
                futures = iter(self.engine.submit_many((r for r in group if isinstance(r, Record)), lane))
                pending += [next(futures) if isinstance(each, Record) else each for each in group]
                collect(len(pending) - len(group))
            collect(len(pending))
        finally:
            for each in pending:  # after Ctrl-C or an error, nobody wants the rest
                if isinstance(each, Future):
                    each.cancel()
        return verdicts

    @overload
    def guard(self, chunks: Chunks, prompt: str | None = None, app: str | None = None) -> Guard: ...
    @overload
    def guard(self, chunks: AsyncChunks, prompt: str | None = None, app: str | None = None) -> AsyncGuard: ...
    def guard(
        self, chunks: Chunks | AsyncChunks, prompt: str | None = None, app: str | None = None
    ) -> Guard | AsyncGuard:
        """Iterate over a streamed answer's sentences, raising Blocked in place of a blocked one."""
        record = parse_record({"prompt": prompt, "response": "", "app": app})
        answer = StreamedAnswer(self.engine, self.encoder.kv_caches, record)
        if isinstance(chunks, AsyncIterable):
            return AsyncGuard(chunks, answer, prompt)
        return Guard(chunks, answer, prompt)

    def check_claims(self, record: Record, verdict: Verdict, passages: Sequence[Document]) -> Future[Verdict]:
        """Check the claims that a triggered verdict leaves unsettled against passages from the index."""
        if self.engine.claims is None:
            raise MonitorError(f"the profile {self.version} has no detector that checks claims")
        return self.engine.claims.against_passages(record, verdict, passages)

    def plan(self, record: Record) -> Job:
        """Lay a record out in windows, without running the model."""
        return self.engine.planner.plan(record)

    def refuse(self, error: RecordError) -> Verdict:
        """Make the error verdict of a record that could not be read."""
        return self.engine.judge.refusal(error)

    def _parse(self, raw: RawRecord | Record) -> Record | Verdict:
        try:
            return raw if isinstance(raw, Record) else parse_record(raw, self.options.fields)
        except RecordError as error:
            return self.refuse(error)
