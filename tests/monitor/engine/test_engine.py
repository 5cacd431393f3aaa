import copy
import multiprocessing
import pickle
import threading

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor import Blocked, Monitor, Options
from monitor.interpret.explanation import explain
from monitor.records import parse_record
from monitor.schema.errors import DeviceError, ProfileError, RecordError
from tests.support import wait_for
from tests.tiny import TEXTS


def note(number):
    return parse_record({"id": number, "text": TEXTS[number]})


def long_note(sentences):
    return parse_record({"id": "long", "text": " ".join(TEXTS[:sentences])})


class Rig:
    """A tiny monitor whose passes are recorded, wait at a gate, and fail when `fault` says so."""

    def __init__(self, monitor, fault=lambda windows: None, **options):
        self.passes, self.threads = [], set()
        self.gate, self.entered = threading.Event(), threading.Event()
        encoder = copy.copy(monitor.encoder)

        def encode(windows):
            self.entered.set()
            self.gate.wait(60)
            self.passes.append(windows)
            self.threads.add(threading.current_thread())
            if error := fault(windows):
                raise error
            return monitor.encoder.encode(windows)

        encoder.encode, encoder.batch_tokens = encode, 512
        self.monitor = Monitor(monitor.profile, encoder, Options(**options))
        self.engine = self.monitor.engine

    def hold(self):
        first = self.engine.submit(note(199))
        self.entered.wait(60)
        return first

    def open(self):
        self.gate.set()
        return self.monitor

    def run(self, records):
        return self.open().score_many(records)


@settings(max_examples=10)
@given(st.lists(st.tuples(st.integers(1, 150), st.integers(0, 3)), min_size=1, max_size=8))
def test_verdicts_do_not_depend_on_the_lanes(tiny_monitor, work):
    futures = [tiny_monitor.engine.submit(long_note(size), lane) for size, lane in work]
    assert [each.result(60) for each in futures] == tiny_monitor.score_many(long_note(n) for n, _ in work)
    wait_for(lambda: tiny_monitor.engine.backlog == 0)


def test_records_share_passes_within_the_budget_on_one_thread(tiny_monitor):
    rig = Rig(tiny_monitor)
    rig.run(map(note, range(60)))
    list(rig.monitor.guard([" "])), explain(rig.monitor, {"text": "Why?"})
    assert len(rig.passes) < 17 and len(rig.threads) == 1 and threading.current_thread() not in rig.threads
    assert max(sum(len(window.tokens) for window in windows) for windows in rig.passes) <= 512


def test_more_records_than_a_group_keep_their_order(tiny_monitor, monkeypatch):
    monkeypatch.setattr("monitor.scoring._GROUP", 4)
    records = [{"id": n, "text": TEXTS[n] if n % 3 else 0} for n in range(19)]
    found = [(verdict.id, verdict.status == "scored") for verdict in tiny_monitor.score_many(records)]
    assert found == [(n, n % 3 > 0) for n in range(19)]


def test_a_long_record_delays_only_its_own_lane(tiny_monitor):
    rig, order = Rig(tiny_monitor), []
    rig.hold()
    futures = [rig.engine.submit(long_note(100), "a"), rig.engine.submit(note(1), "b")]
    for future in futures:
        future.add_done_callback(lambda done: order.append(done.result().id))
    assert rig.engine.backlog == 3
    rig.gate.set()
    assert wait_for(lambda: len(order) == 2) and order == [1, "long"]


def test_the_next_pass_is_planned_while_one_runs_and_no_further(tiny_monitor, monkeypatch):
    rig, planned = Rig(tiny_monitor), []
    rig.hold()
    windows = rig.engine.planner.windows
    monkeypatch.setattr(rig.engine.planner, "windows", lambda job: planned.append(job) or windows(job))
    future = rig.engine.submit(long_note(800))
    wait_for(lambda: planned[0].windows)
    future.cancel()
    assert rig.engine.backlog == 1
    rig.run([note(1)])
    assert len(planned[0].windows) <= 4 and sum(map(len, rig.passes)) == 2


def test_a_record_with_nothing_to_read_gets_its_verdict(tiny_monitor):
    assert tiny_monitor.score({"text": ""}).flagged is False


def test_one_failure_costs_nothing(tiny_monitor):
    faults = [RuntimeError()]
    verdicts = Rig(tiny_monitor, lambda _: faults and faults.pop()).run(map(note, range(5)))
    assert {verdict.status for verdict in verdicts} == {"scored"} and not faults


def test_only_the_record_that_crashes_the_model_is_refused(tiny_monitor, caplog):
    poison = tiny_monitor.plan(note(7)).windows[0]
    rig = Rig(tiny_monitor, lambda windows: poison in windows and ValueError(TEXTS[7]))
    [refused] = [verdict for verdict in rig.run(map(note, range(20))) if verdict.status == "error"]
    assert (refused.id, refused.error[:11], refused.action) == (7, "model_error", "block")
    assert "ValueError" in caplog.text and TEXTS[7][:20] not in caplog.text + refused.error
    with pytest.raises(Blocked, match="model_error"):
        list(
            Rig(tiny_monitor, lambda windows: len(windows[0].tokens) > 60 and ValueError())
            .open()
            .guard(["a b " * 60])
        )


def test_a_record_that_crashes_the_tokeniser_is_refused(tiny_monitor, monkeypatch):
    monkeypatch.setattr(
        "monitor.engine.planner.clean_all", lambda texts: 1 / 0 if "poison" in str(texts) else texts
    )
    late = {"text": " ".join(TEXTS[:400]) + " Some poison."}
    verdicts = Rig(tiny_monitor).run([{"text": "poison"}, late, note(1)])
    assert [verdict.status for verdict in verdicts] == ["error", "error", "scored"]


def test_passes_shrink_when_memory_runs_out(tiny_monitor):
    def too_large(windows):
        return sum(len(window.tokens) for window in windows) > 300 and torch.OutOfMemoryError()

    rig = Rig(tiny_monitor, too_large)
    assert {verdict.status for verdict in rig.run(map(note, range(100)))} == {"scored"}
    assert sum(bool(too_large(windows)) for windows in rig.passes) in (1, 2)


@pytest.mark.parametrize("error", [RuntimeError(), MemoryError()])
def test_a_broken_device_blames_no_record_and_can_recover(tiny_monitor, error):
    faults = [error]
    rig = Rig(tiny_monitor, lambda _: faults and faults[0])
    futures = [rig.hold(), *(rig.engine.submit(note(n)) for n in range(5))]
    rig.gate.set()
    assert all(isinstance(future.exception(60), DeviceError) for future in futures)
    faults.clear()
    assert rig.monitor.score(note(9)).status == "scored"


def test_explaining_moves_neither_drift_nor_the_cache(tiny_monitor):
    rig, text = Rig(tiny_monitor), " ".join(TEXTS[300:500])
    rig.run([long_note(300)])
    before = rig.engine.runner.drift.report()
    explain(rig.monitor, {"text": text})
    assert before is not None and rig.engine.runner.drift.report() == before
    rig.run([{"text": text}])
    assert rig.engine.runner.drift.report() != before


EVERYTHING = {"policy": {"bias": {"threshold": 0}}}  # flags every sentence


def watch_evidence(rig, monkeypatch, before=lambda: None):
    """Return the list of the sizes of the rig's steps of evidence. `before` runs ahead of each."""
    detector, steps = rig.engine.suite.detectors["bias"], []
    evidence = detector.evidence

    def watched(encoding, segments, labels):
        steps.append(len(segments))
        before()
        return evidence(encoding, segments, labels)

    monkeypatch.setattr(detector, "evidence", watched)
    return steps


def test_evidence_holds_up_no_other_record_of_its_pass_and_cannot_be_cancelled(tiny_monitor, monkeypatch):
    rig = Rig(tiny_monitor, policy={"bias": {"threshold": 1}}, apps={"strict": EVERYTHING})
    gate = threading.Event()
    steps = watch_evidence(rig, monkeypatch, lambda: gate.wait(60))
    records = [parse_record({"text": TEXTS[n], "app": app}) for n, app in enumerate(["strict", "other"])]
    flagged, clean = rig.open().engine.submit_many(records)
    assert clean.result(60).findings == [] and wait_for(lambda: steps)
    assert not flagged.done() and not flagged.cancel()
    gate.set()
    verdict = flagged.result(60)
    assert verdict.findings[0].features and verdict.parts[0].bias.features


def test_a_stream_is_judged_without_evidence_and_its_verdict_has_it(tiny_monitor, monkeypatch):
    rig = Rig(tiny_monitor, policy={"bias": {"threshold": 0, "action": "alert"}})
    steps, guard = watch_evidence(rig, monkeypatch), rig.open().guard([" ".join(TEXTS[:5])])
    assert list(guard) and not steps
    assert guard.verdict.findings and all(each.features for each in guard.verdict.findings)


def test_evidence_is_gathered_once_for_a_text_that_is_sent_again(tiny_monitor, monkeypatch):
    rig = Rig(tiny_monitor, **EVERYTHING)
    steps, first = watch_evidence(rig, monkeypatch), rig.run([note(1), note(1)])
    assert rig.run([note(1)]) * 2 == first and sum(steps) == len(first[0].findings)


def test_a_window_whose_residual_was_dropped_is_read_again_for_the_same_evidence(tiny_monitor):
    keeping, dropping = Rig(tiny_monitor, **EVERYTHING), Rig(tiny_monitor, **EVERYTHING)
    dropping.engine.runner._explainer._most_kept = 0
    [kept], [read] = (rig.run([long_note(60)]) for rig in (keeping, dropping))
    assert len(dropping.passes) > len(keeping.passes)
    tops = [[each.features[0].id for each in verdict.findings] for verdict in (kept, read)]
    assert tops[0] == tops[1]


def test_a_finding_outlasts_a_fault_in_its_evidence(tiny_monitor, monkeypatch, caplog):
    rig = Rig(tiny_monitor, **EVERYTHING)
    watch_evidence(rig, monkeypatch, lambda: 1 / 0)
    [verdict] = rig.run([note(1)])
    assert (verdict.action, verdict.findings[0].features) == ("block", [])
    assert "ZeroDivisionError" in caplog.text


def test_errors_survive_pickling(tiny_monitor):
    named = RecordError("too_large", "a record may have 1 MiB")
    named.record_id = 7
    for error in (named, Blocked(tiny_monitor.refuse(named)), DeviceError("gone"), ProfileError("old")):
        copied = pickle.loads(pickle.dumps(error))
        assert (type(copied), str(copied), vars(copied)) == (type(error), str(error), vars(error))


def test_a_forked_process_can_score(tiny_monitor):
    expected, context = tiny_monitor.score(note(3)).flagged, multiprocessing.get_context("fork")
    child = context.Process(
        target=lambda: exit(10 + Rig(tiny_monitor).run([note(3)])[0].flagged), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 10 + expected
