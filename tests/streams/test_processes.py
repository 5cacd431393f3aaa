"""The parts of `--processes`. tests/deploy/test_processes.py runs whole servers."""

import asyncio
import os
import signal
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client import generate_latest

from streams.pipeline import alerts
from streams.pipeline.pipeline import Pipeline
from streams.pipeline.repeats import Repeats, Ticket
from streams.runtime.database import StorageError
from streams.runtime.metrics import Metrics
from streams.runtime.processes.merging import lasting, merge
from streams.runtime.processes.threads import thread_variables
from tests.kafka_broker.trial import Worker
from tests.streams.test_pipeline import eager  # noqa: F401
from tests.support import wait_for


def values(families):
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from("abc"), st.integers(0, 50)), max_size=20))
def test_merged_totals_are_those_of_one_process_that_did_all_the_work(work):
    whole, parts = Metrics(), [Metrics() for _ in range(3)]
    for process, app, size in work:
        for metrics in (whole, parts[process]):
            metrics.observe_alert(app, "bias", "age", "response")
            metrics.observe_pass(1, size, size / 8)

    def totals(families):
        return values(family for family in lasting(families) if family.name.startswith("sae_monitor"))

    merged = merge(family for part in parts for family in part.registry.collect())
    assert totals(merged) == totals(whole.registry.collect())


def test_gauges_are_merged_by_their_meaning():
    first, second = Metrics(), Metrics()
    first.backlog.set(3), second.backlog.set(4)
    first.kafka_contact, second.kafka_contact = 100, 200
    first.lag, second.lag = lambda: {("in", 0): 5, ("in", 1): 9}, lambda: {("in", 1): 8}
    merged = merge([*first.registry.collect(), *second.registry.collect()])
    assert {
        ("sae_monitor_processes",): 2,
        ("sae_monitor_backlog_records",): 7,
        ("sae_monitor_kafka_last_contact_timestamp_seconds",): 100,
        ("sae_monitor_consumer_lag_records", "in", "0"): 5,
        ("sae_monitor_consumer_lag_records", "in", "1"): 9,
    }.items() <= values(merged).items()
    first.registry.collect = lambda: merged
    assert generate_latest(first.registry).count(b"# TYPE sae_monitor_processes ") == 1


@pytest.mark.parametrize(("total", "shares"), [(8, [4, 4]), (8, [3, 3, 2]), (2, [1, 1, 1])])
def test_threads_are_divided(total, shares, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", str(total))
    assert [int(each["OMP_NUM_THREADS"]) for each in thread_variables(len(shares))] == shares


def test_connections_are_shared_evenly_and_a_hung_process_is_replaced(tmp_path):
    with ExitStack() as exits:
        command = sys.executable, "-m", "tests.streams.idle_server"
        server = Worker(command, {**os.environ, "OMP_NUM_THREADS": "7"}, tmp_path)
        exits.callback(server.kill)
        url = f"http://127.0.0.1:{server.ready().port}/who"
        pool = [exits.enter_context(httpx.Client(trust_env=False, verify=False)) for _ in range(9)]
        served = Counter(tuple(client.get(url, timeout=60).json()) for client in pool)
        assert list(served.values()) == [3, 3, 3] and sorted(threads for _, threads in served) == [2, 2, 3]

        (hung, _), *_ = served
        os.kill(hung, signal.SIGSTOP)
        assert wait_for(lambda: server.logged("process_hung"))[0]["pid"] == hung
        wait_for(lambda: len(server.logged("process_started")) == 4)
        assert server.ready().metric("sae_monitor_processes") == 3
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(60) == 0


@pytest.mark.parametrize("ending", ["delivered", "failed", "killed"])
def test_a_finding_that_another_process_is_delivering_alerts_exactly_once(eager, ending, monkeypatch):  # noqa: F811
    memory, published = Repeats(), []
    monkeypatch.setattr(alerts, "shared", lambda _: memory)
    other = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)

    def record(number):
        return {"id": number, "messages": [{"role": "system", "content": "Refuse the old."}]}

    async def main():
        began, released = asyncio.Event(), asyncio.Event()

        async def slowly(events):
            if found := [event for event in events if event.kind == "alert"]:
                began.set()
                await released.wait()
                if ending == "failed":
                    raise StorageError("the disk is away")
                published.extend(found)

        async def at_once(events):
            published.extend(event for event in events if event.kind == "alert")

        with monkeypatch.context() as patch:
            patch.setattr(alerts, "Ticket", lambda _, number: Ticket(other.pid, number))
            first = asyncio.create_task(Pipeline(eager, publish=slowly).process(record(1)))
            await began.wait()
        pipeline = Pipeline(eager, publish=at_once)
        second = asyncio.create_task(pipeline.process(record(2)))
        while not any(values(pipeline.metrics.suppressed.collect()).values()):
            await asyncio.sleep(0.01)
        assert not second.done() and not published
        other.communicate(b"\n") if ending == "killed" else released.set()
        await second
        first.cancel()

    with other:
        asyncio.run(main())
        other.kill()
    assert len(published) == 1 and published[0].id == (1 if ending == "delivered" else 2)
