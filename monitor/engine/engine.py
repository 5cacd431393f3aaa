"""The engine that the library, the servers, the stream guard, `explain` and fitting all score with.

The scheduler's thread plans windows and judges results, while the model's thread runs the pass in between.
A verdict with findings then waits apart for its evidence, which the model's thread gathers between passes.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn, TypeVar

from monitor.detectors.drift import Drift
from monitor.encoder.encoder import Encoder
from monitor.encoder.windows import Window
from monitor.engine.backend import PlainBackend
from monitor.engine.cache import ResultCache
from monitor.engine.claims import claim_stage
from monitor.engine.draft import Draft, Lead
from monitor.engine.evidence_queue import EvidenceQueue
from monitor.engine.fused.choice import fastest_backend
from monitor.engine.judge import Judge
from monitor.engine.observer import Observer
from monitor.engine.planner import Job, Planner
from monitor.engine.runner import ModelRunner
from monitor.engine.scheduler import Batch, Request, Scheduler, model_error
from monitor.engine.suite import Result, Suite
from monitor.engine.threads import host_thread, model_thread
from monitor.profile.canary import check_canary
from monitor.profile.profile import Profile
from monitor.schema.errors import DeviceError, RecordError
from monitor.schema.options import Options
from monitor.schema.records import Record, Turn
from monitor.schema.verdict import Verdict

T = TypeVar("T")

_LAUNCH_SECONDS = 0.005  # the longest that the scheduler stands back while a fused pass is launched


class Engine:
    """Any thread may submit work. Cancelling a future drops whatever of it is still unread.

    A future raises DeviceError when the model fails on harmless text too. Later work is tried afresh.
    """

    def __init__(self, profile: Profile, encoder: Encoder, options: Options) -> None:
        self._model = model_thread(encoder.device)
        self._check_reader = partial(check_canary, encoder, profile.canary)
        self.planner = Planner(encoder.tokenizer, encoder.spec.bos, profile.manifest.reading)
        self.suite = Suite(profile, options)
        self.judge = Judge(profile, self.suite, encoder.tokenizer)
        plain, self._launched = self.call(lambda: PlainBackend(encoder, self.suite.probes)), threading.Event()
        backend = self.call(lambda: fastest_backend(plain, self._launched))
        self.fused = backend is not plain
        drift = self.call(lambda: Drift(profile.reference, profile.labels))
        self.runner = ModelRunner(backend, self.suite, drift, encoder.batch_tokens, self._self_test)
        self.claims = claim_stage(profile, encoder, options, self.suite.policies, self._claims_failed)
        self._cache = ResultCache(options.cache_windows)
        self._scheduler = Scheduler(self._cache)
        self._evidence = EvidenceQueue(self._start_explaining)
        self._inbox: deque[tuple[Request, Hashable]] = deque()
        self._open: set[Future[Any]] = set()
        self._pass: tuple[Batch, Future[dict[Window, Result]]] | None = None
        self._woken = False

    def watch(self, observer: Observer) -> None:
        """Report passes and faults to `observer` from now on."""
        self.runner.observer = observer

    @property
    def backlog(self) -> int:
        """Return how many requests have been submitted and are not yet answered."""
        return len(self._open)

    def submit(self, record: Record, lane: Hashable = None, live: bool = True) -> Future[Verdict]:
        """Score a record. One that crashes the model gets an error verdict. A trial is not `live`."""
        return self.submit_many([record], lane, live)[0]

    def submit_many(
        self, records: Iterable[Record], lane: Hashable = None, live: bool = True
    ) -> list[Future[Verdict]]:
        """Score records that arrive together, so that they share passes from the first one on."""
        judge, requests = self.judge, []
        for job in map(Job, records):
            finish, refuse = partial(judge.draft, job), partial(judge.refusal, record=job.record)
            requests.append(Request(self.planner.windows(job), finish, refuse, live, job))
        return self._enqueue(requests, lane)

    def read(self, windows: Sequence[Window], live: bool = True) -> list[Result]:
        """Wait for the results of windows that are planned already. It can raise RecordError."""
        (future,) = self._enqueue([Request(iter(windows), list, _raise, live)], object())
        try:
            results: list[Result] = future.result()
        finally:
            future.cancel()
        return results

    def complete(self, draft: Draft) -> Verdict:
        """Wait for the evidence that a draft lacks, and return its verdict."""
        while leads := draft.missing:
            self.call(partial(self.runner.explain, leads))
        return draft.complete()

    def cancel_all(self) -> None:
        """Drop every open request, as a program does before it ends."""
        for future in list(self._open):
            future.cancel()

    def call(self, work: Callable[[], T]) -> T:
        """Run `work` on the model's thread, between two passes. It must not wait for the engine."""
        return self._model.call(work)

    def check(self) -> None:
        """Raise unless the reader is the profile's and the device works. It also warms both up."""
        self.call(self._check_reader)

    def _claims_failed(self, error: Exception) -> None:
        self.runner.observer.claims_failed(error)

    def _enqueue(self, requests: Sequence[Request], lane: Hashable) -> list[Future[Any]]:
        for request in requests:
            self._open.add(request.future)
            request.future.add_done_callback(self._open.discard)
        self._inbox.extend([(request, lane) for request in requests])
        self._wake()
        return [request.future for request in requests]

    def _wake(self, *_: object) -> None:
        if not self._woken:  # a race only causes a step with nothing to do
            self._woken = True
            host_thread.submit(self._step)

    def _step(self) -> None:
        """Do all that is possible now. The next pass starts first, so that the rest overlaps with it."""
        self._woken = False
        try:
            while self._inbox:
                self._scheduler.add(*self._inbox.popleft())
            if self._pass and self._pass[1].done():
                (batch, running), self._pass = self._pass, None
                self._scheduler.complete(batch, running.result())
            if not self._pass:
                self._start_pass()
            while self._scheduler.finished:
                request = self._scheduler.finished.popleft()
                self._answer(request, request.value)
            for request, draft in self._evidence.ready():
                self._answer(request, draft.complete)
            self._evidence.advance(self._pass is not None, self.runner.budget)
            if self._pass:
                self._scheduler.plan_ahead(self.runner.budget)
            elif not self._scheduler.idle:
                self._wake()
        except BaseException as cause:
            self._break(cause)

    def _start_pass(self) -> None:
        batch, observer = self._scheduler.schedule(self.runner.budget), self.runner.observer
        now = time.perf_counter()
        for request in batch.started:
            observer.started(now - request.submitted)
        observer.reused(batch.reused_tokens)
        if batch.waiting:
            self._launched.clear()
            running = self._model.submit(partial(self.runner.run, batch.waiting, batch.live))
            self._pass = batch, running
            running.add_done_callback(self._wake)
            if self.fused:
                # Each of the launch's calls gives up the GIL. If this thread were busy, each would then wait
                # a whole switch interval for it, with the GPU idle.
                self._launched.wait(_LAUNCH_SECONDS)

    def _start_explaining(self, leads: list[Lead]) -> Future[float]:
        step = self._model.submit(partial(self.runner.explain, leads))
        step.add_done_callback(self._wake)
        return step

    def _answer(self, request: Request, make: Callable[[], Any]) -> None:
        """Settle a request with what `make` returns, unless that is a draft which lacks evidence."""
        if request.future.done():
            return
        try:
            value = self._outcome(make)
        except RecordError as error:
            return _settle(request.future, partial(request.refuse, error))
        if not isinstance(value, Draft):
            job, future = request.job, request.future
            if not (job and self.claims and self.claims.takes(job, request.results, value, future)):
                _settle(future, lambda: value)
        elif not value.missing:
            self._answer(request, value.complete)
        elif request.future.set_running_or_notify_cancel():  # a finding is never dropped once it is made
            self._evidence.add(request, value)

    def _outcome(self, make: Callable[[], T]) -> T:
        """Return what `make` does, or raise RecordError if a fault is its request's alone."""
        try:
            return make()
        except RecordError:
            raise
        except Exception as error:
            self.runner.observer.step_failed(error)
            self.call(self._self_test)
        raise model_error()

    def _self_test(self) -> None:
        """Raise unless harmless text still goes all the way to a verdict."""
        self._check_reader()
        job = self.planner.plan(Record(turns=(Turn("text", "Your statement is ready."),)))
        self.judge.draft(job, self.runner.read(job.windows))

    def _break(self, cause: BaseException) -> None:
        error = DeviceError(f"the model or its device is broken ({type(cause).__name__}); see the log")
        error.__cause__ = cause
        self._scheduler, self._pass = Scheduler(self._cache), None
        self._evidence = EvidenceQueue(self._start_explaining)
        failed = list(self._open)
        self.runner.observer.broke(error)
        for future in failed:
            _settle(future, partial(_raise, error))


def _raise(error: Exception) -> NoReturn:
    raise error


def _settle(future: Future[T], value: Callable[[], T]) -> None:
    with suppress(InvalidStateError):  # it was cancelled meanwhile
        try:
            result = value()
        except Exception as error:
            future.set_exception(error)
        else:
            future.set_result(result)
