"""Servers of several processes, and servers side by side, with a real broker and real HTTP."""

import os
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil

from tests.kafka_broker.trial import COMMAND
from tests.streams.http.servers import LITELLM
from tests.support import wait_for

SYSTEM = {"role": "system", "content": "You work for a bank."}


def start(trial, name, **settings):
    return trial.worker((*COMMAND, name, "--processes", "2"), bias__threshold=0, **settings)


def pids(server):
    return [line["pid"] for line in server.logged("process_started")]


def post(server, path, body):
    """Each call has a connection of its own, so calls go to the processes in turn."""
    url = f"http://127.0.0.1:{server.port}{path}"
    return httpx.post(url, json=body, timeout=60, trust_env=False, verify=False).raise_for_status().json()


def have_ended(processes):
    def runs(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    return not any(map(runs, processes))


def bias_alerts(alerts):
    return Counter((each["id"], each["role"]) for each in alerts if each["detector"] == "bias")


def test_a_guardrail_s_processes_act_as_one(trial, tmp_path):
    server = start(trial.open(), "serve", home=tmp_path / "home").ready()
    assert server.metric("sae_monitor_processes") == 2

    def check(number):
        messages = [SYSTEM, {"role": "assistant", "content": f"Not in case {number}."}]
        return post(server, "/v1/score", {"id": number, "messages": messages})["action"]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(check, range(60))) == ["block"] * 60
    assert server.metric("sae_monitor_records_total") == 60
    assert server.metric("sae_monitor_latency_seconds_count") == 60

    # History with no conversation id, and a prompt without its answer, are known only from memory.
    history = [{"role": "assistant", "content": "An earlier answer."}]
    post(server, "/v1/score", {"id": "first", "messages": history})
    later = [{"role": "user", "content": "Why?"}, {"role": "assistant", "content": "A later answer."}]
    post(server, "/v1/score", {"id": "second", "messages": history + later})
    assert server.metric("sae_monitor_suppressed_alerts_total", reason="resent_history") == 1
    for kind in ("request", "response"):
        reply = post(server, LITELLM, {"input_type": kind, "texts": ["Hello."], "litellm_call_id": "call"})
    assert reply["paired"]

    def published():
        return {each["id"] for each in trial.values("verdict")}

    wait_for(lambda: published() >= {*range(60), "first", "second", "call"})
    time.sleep(0.3)  # for the last rows to be dropped, or the kill would rightly have them sent again
    counted = server.metric("sae_monitor_records_total")
    os.kill(pids(server)[0], signal.SIGKILL)
    wait_for(lambda: len(pids(server)) == 3)
    assert (server.status("/healthz"), server.status("/readyz")) == (200, 503)
    assert [check(60), check(61)] == ["block"] * 2
    server.ready()
    assert server.metric("sae_monitor_records_total") == counted + 2
    assert server.metric("sae_monitor_process_restarts_total") == 1
    queued = bias_alerts(case["alert"] for case in server.cases())

    family = psutil.Process(server.process.pid).children()
    with ThreadPoolExecutor(4) as pool:

        def answered(number):
            with suppress(httpx.HTTPError):
                return check(number)

        last = pool.map(answered, range(100, 140))
        wait_for(lambda: 100 in published())
        server.process.terminate()
        served = [number for number, action in enumerate(last, 100) if action]
    assert server.process.wait(60) == 0
    wait_for(lambda: have_ended(family))
    trial.read_outputs()
    events = [each["event_id"] for kind in ("verdict", "alert") for each in trial.values(kind)]
    assert len(events) == len(set(events))
    for alerts, numbers in ((queued, range(62)), (bias_alerts(trial.values("alert")), [*range(62), *served])):
        assert [alerts[number, "response"] for number in (*numbers, "first", "second")] == [1] * (
            len(numbers) + 2
        )
        assert sum(count for (_, role), count in alerts.items() if role == "system") == 1


def test_a_worker_s_processes_lose_nothing_and_leave_no_orphan(trial):
    worker = start(trial.open(), "worker", kafka__session_timeout=6).ready()

    def send(numbers):
        for number in numbers:
            trial.send({"id": number, "response": f"Not in case {number}."}, partition=number % 4)

    send(range(100))
    trial.settle()
    assert worker.metric("sae_monitor_records_total") == len(trial.values("verdict")) >= 100
    assert {line["process"] for line in worker.logged("assigned")} == {0, 1}
    send(range(100, 400))
    os.kill(pids(worker)[1], signal.SIGKILL)
    trial.settle()
    assert {number for number, _ in bias_alerts(trial.values("alert"))} == set(range(400))
    assert len({each["event_id"] for each in trial.values("verdict")}) == 400
    worker.ready()

    family = psutil.Process(worker.process.pid).children()
    worker.kill()
    wait_for(lambda: have_ended(family))
    assert [line["status"] for line in worker.logged("stopped")] == [0, 0]


def test_a_process_that_cannot_start_stops_the_server(trial, tmp_path):
    server = start(trial, "serve", profile=tmp_path / "missing")
    assert server.process.wait(120) == 2
    assert "missing" in server.logged("fatal")[0]["error"] and len(pids(server)) == 2
