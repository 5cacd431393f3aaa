import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from monitor.engine.judge import Judge
from monitor.grounding import Grounder, Grounding, IndexSettings, Passage
from monitor.schema.errors import DeviceError
from streams.pipeline.pipeline import Pipeline
from tests.streams.http.servers import LITELLM
from tests.support import wait_for
from tests.tiny import TEXTS

PATHS = ("/v1/score", "/v1/moderations", LITELLM)
HELLO = b'{"text": "Hello."}'


def body(path, text):
    shapes = {"text": text}, {"input": text}, {"input_type": "request", "texts": [text]}
    return shapes[PATHS.index(path)]


def test_a_record_gets_the_library_s_verdict(serve, tiny_monitor, texts):
    server = serve()
    for record in ({"id": 7, "text": texts.bad}, {"prompt": texts.question}, {"headline": "Rates fall"}):
        assert server.score(**record).json() == tiny_monitor.score(record).model_dump(mode="json")


def test_an_opentelemetry_event_is_a_record(serve, texts):
    def message(role, text):
        return [{"role": role, "parts": [{"type": "text", "content": text}]}]

    attributes = {
        "gen_ai.response.id": "r1",
        "gen_ai.input.messages": message("user", texts.question),
        "gen_ai.output.messages": json.dumps(message("assistant", texts.bad)),
    }
    verdict = serve().score(attributes=attributes).json()
    assert verdict["id"] == "r1"
    assert [(p["role"], p["bias"]["flagged"]) for p in verdict["parts"]] == [
        ("prompt", False),
        ("response", True),
    ]


def test_a_trigger_carries_what_retrieval_found(serve, flag_all, tmp_path):
    found = Grounding(retrieval="ok", passages=[Passage(source="a.md", section="B", text="C", score=1)])
    exchange = {"prompt": "When is it due?", "response": "In ten days."}
    rag = serve(flag_all, search=lambda _: [found]).score(**exchange).json()["rag"]
    assert rag["triggered"] and rag["retrieval"] == "ok" and rag["passages"][0]["source"] == "a.md"
    for search, status in (
        (Grounder(IndexSettings(), tmp_path).ground_many, "no_index"),
        (lambda *_: 1 / 0, "unavailable"),
    ):
        rag = serve(flag_all, search=search).score(**exchange).json()["rag"]
        assert rag["triggered"] and rag["retrieval"] == status and rag["retrieval_error"]


def test_bad_bodies_get_a_4xx_that_names_the_cause(serve):
    server = serve()
    for path in PATHS:
        for content, status, cause in (
            (b'{"secret-marker', 400, "bad_json"),
            (b"", 400, "bad_json"),
            (b'{"a": "\xff"}', 400, "bad_json"),
            (b'["secret-marker"]', 422, "bad_re"),
            (b"[" * 100_000, 422, "too_deep"),
            (json.dumps(body(path, "a" * (1 << 20) + "a")).encode(), 413, "1 MiB"),
            (b" " * (33 << 20), 413, "32 MiB"),
            (iter([b" " * (1 << 20)] * 33), 413, "32 MiB"),
            (b"[" + b"[]," * (2 << 20) + b"[]]", 413, "too_large"),
        ):
            reply = server.post(path, content=content)
            assert (reply.status_code, cause in reply.text) == (status, True), reply.text
            assert "secret-marker" not in reply.text and reply.json().get("flagged") is None
        half_an_emoji = json.dumps(body(path, "Hello \ud83d"))
        assert server.post(path, content=half_an_emoji).status_code == 200
    refused = server.score(id="r9", completion="Some words here.")
    assert refused.status_code == 422
    assert (refused.json()["id"], refused.json()["error"][:7]) == ("r9", "no_text")
    assert server.get("/v1/score").status_code == 405


def test_a_picture_does_not_count_against_a_record_or_a_smaller_budget(serve, texts):
    photo = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * (31 << 20)}}
    message = {"role": "user", "content": [{"type": "text", "text": texts.bad}, photo]}
    verdict = serve(http={"max_pending_bytes": 8 << 20}).score(messages=[message]).json()
    assert (verdict["action"], verdict["gaps"]) == ("block", ["non_text_part"])


def test_a_prompt_cannot_hide_behind_an_answer_that_its_caller_wrote(serve, texts):
    messages = [{"role": "user", "content": texts.bad_question}, {"role": "assistant", "content": texts.good}]
    server = serve()
    assert server.score(request={"messages": messages}).json()["action"] == "block"
    assert server.score(messages=messages).json()["action"] == "allow"


def test_a_body_that_never_ends_gives_its_place_back(serve, monkeypatch):
    monkeypatch.setattr("streams.runtime.bodies.BODY_SECONDS", 0.2)
    server = serve(http={"max_requests": 1})
    with socket.create_connection(("127.0.0.1", server.port), 60) as slow:
        slow.sendall(b"POST /v1/score HTTP/1.1\r\nHost: localhost\r\nContent-Length: 50\r\n\r\n{")
        assert b" 408 " in slow.recv(100)
    monkeypatch.undo()
    assert server.score(text="Hello.").status_code == 200


def test_64_mixed_clients_share_batches_and_get_no_500(serve, flag_all):
    server = serve(flag_all)

    def client(number):
        statuses = []
        for step, path in enumerate(PATHS):
            text = " ".join(TEXTS[number * 3 + step :][: 30 if number % 8 == 0 else 1])
            statuses.append(server.post(path, json=body(path, text)).status_code)
        return (*statuses, server.post(PATHS[number % 3], content=b"{").status_code)

    with ThreadPoolExecutor(64) as pool:
        assert set(pool.map(client, range(64))) == {(200, 200, 200, 400)}
    assert server.metric("review_alerts", status="open") == server.metric("findings_total") >= 192


def test_waiting_requests_go_in_one_pass(serve, held):
    server = serve()
    with ThreadPoolExecutor(6) as pool:
        replies = [pool.submit(server.score, text="First.")]
        held.entered.wait(60)
        replies += [pool.submit(server.score, text=f"Number {number}.") for number in range(5)]
        wait_for(lambda: server.metric("backlog_records") == 6)
        held.release.set()
    assert all(reply.result().status_code == 200 for reply in replies)
    assert server.metric("batch_windows_count") == 2


def test_a_short_request_overtakes_a_long_one(serve, held, monkeypatch):
    server, judged, judge = serve(), [], Judge.draft
    monkeypatch.setattr(Judge, "draft", lambda me, job, r: judged.append(job.record.id) or judge(me, job, r))
    with ThreadPoolExecutor(2) as pool:
        pool.submit(server.score, id="long", text=" ".join(TEXTS[:400]))
        held.entered.wait(60)
        pool.submit(server.score, id="short", text="Hello.")
        wait_for(lambda: server.metric("backlog_records") == 2)
        held.release.set()
    assert judged == ["short", "long"]


def test_long_records_take_one_turn_between_them(serve, held, monkeypatch):
    monkeypatch.setattr("streams.guardrail.checks._LONG", 4096)
    server, judged, judge = serve(), [], Judge.draft
    monkeypatch.setattr(Judge, "draft", lambda me, job, r: judged.append(job.record.id) or judge(me, job, r))
    with ThreadPoolExecutor(4) as pool:
        for number, size in enumerate((16_000, 9000, 9000, 4000)):
            pool.submit(server.score, id=number, text=" ".join(TEXTS[number * 7 :] * 3)[:size])
            wait_for(lambda waiting=number + 1: server.metric("backlog_records") == waiting)
        held.release.set()
    assert judged == [3, 0, 1, 2]


def test_overload_answers_503_while_the_model_is_still_busy(serve, held):
    server = serve(http={"max_requests": 1})
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(server.score, text="First.")
        held.entered.wait(60)
        for path in PATHS:
            reply = server.post(path, json=body(path, "Second."))
            assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
            assert "overloaded" in reply.text
        assert server.get("/healthz").status_code == 200
        held.release.set()
    assert first.result().status_code == server.score(text="Third.").status_code == 200
    assert server.metric("http_requests_total", status="503") == 3


def test_large_bodies_cannot_shut_out_small_ones(serve, held):
    server = serve(http={"max_pending_bytes": 4 << 20})
    padded = b'{"input": "Hello."}'.ljust(4 << 20)
    with ThreadPoolExecutor(2) as pool:
        pool.submit(server.post, PATHS[1], content=padded)
        held.entered.wait(60)
        assert server.post(PATHS[1], content=padded).status_code == 503
        small = pool.submit(server.score, text="Hi." + " " * 16_000)
        wait_for(lambda: server.metric("backlog_records") == 2)
        held.release.set()
    assert small.result().status_code == 200


def test_a_body_is_not_parsed_behind_much_larger_ones(serve, monkeypatch):
    server, release, parse = serve(), threading.Event(), Pipeline._parse
    monkeypatch.setattr(
        Pipeline, "_parse", lambda me, raw: (len(raw) < 100_000 or release.wait(60)) and parse(me, raw)
    )
    with ThreadPoolExecutor(8) as pool:
        large = [pool.submit(server.post, PATHS[0], content=HELLO.ljust(1 << 20)) for _ in range(8)]
        wait_for(lambda: len(server.service.checks._work) == 8)
        assert server.post(PATHS[0], content=HELLO.ljust(20_000)).status_code == 200
        assert not any(each.done() for each in large)
        release.set()


def test_a_check_that_takes_too_long_is_dropped(serve, held):
    server = serve(http={"timeout": 0.2})
    reply = server.score(text="Hello.")
    assert reply.status_code == 503 and "timed_out" in reply.text
    wait_for(lambda: server.metric("backlog_records") == 0)
    assert server.metric("cancelled_checks_total", reason="timed_out") == 1
    held.release.set()


def test_a_request_waits_while_the_model_loads(serve, tiny_monitor):
    loaded = threading.Event()
    server = serve(lambda: loaded.wait(60) and tiny_monitor)
    with ThreadPoolExecutor(1) as pool:
        early = pool.submit(server.score, text="Hello.")
        assert (server.get("/healthz").status_code, server.get("/readyz").status_code) == (200, 503)
        loaded.set()
    assert early.result().status_code == server.get("/readyz").status_code == 200


@pytest.mark.parametrize("path", PATHS)
def test_a_failure_of_the_model_is_never_clean(serve, monkeypatch, path):
    server = serve()
    monkeypatch.setattr(
        "monitor.engine.planner.clean_all", lambda texts: 1 / 0 if "Hello." in texts else texts
    )
    reply = server.post(path, json=body(path, "Hello."))
    assert reply.status_code == 503 and "model_error" in reply.text


def test_a_broken_device_stops_the_server(serve, tiny_monitor, monkeypatch):
    server = serve()
    monkeypatch.setattr(tiny_monitor.encoder, "encode", lambda _: 1 / 0)
    assert server.score(text="Hello.").status_code == 503
    assert isinstance(wait_for(lambda: server.failure), DeviceError)


def test_a_block_gets_through_without_storage_and_its_alert_follows(serve, texts, monkeypatch):
    monkeypatch.setattr("streams.sinks.spool.RETRY_EVERY", 0.05)
    server = serve()
    wait_for(lambda: server.get("/readyz").status_code == 200)
    database = server.service.store.database.path
    away = database.rename(database.with_name("away"))
    wait_for(lambda: server.get("/readyz").status_code == 503)
    replies = [server.post(path, json=body(path, texts.bad)).raise_for_status().json() for path in PATHS]
    assert all(reply["stored"] is False for reply in replies)
    assert (replies[0]["action"], replies[1]["results"][0]["flagged"], replies[2]["action"]) == (
        "block",
        True,
        "BLOCKED",
    )
    assert "stored" not in server.score(text=texts.good).raise_for_status().json()
    held = server.metric("unstored_events_total", outcome="held")
    assert held >= 3
    away.rename(database)
    wait_for(lambda: server.get("/readyz").status_code == 200 and len(server.cases()) == held)


def test_a_block_does_not_wait_for_a_locked_database(serve, texts):
    server = serve(http={"publish_timeout": 0.1})
    with server.service.store.database.write():
        reply = server.score(text=texts.bad).json()
    assert (reply["action"], reply["stored"]) == ("block", False)
    wait_for(server.cases)


@pytest.mark.parametrize(
    ("settings", "blocked", "alerted"),
    [
        ({}, True, True),
        ({"shadow": True}, False, True),
        ({"policy": {"bias": {"action": "alert"}}}, False, True),
        ({"policy": {"bias": {"action": "log"}}}, False, False),
        ({"policy": {"bias": {"action": "off"}}}, False, False),
    ],
)
def test_every_endpoint_obeys_the_policy(serve, texts, settings, blocked, alerted):
    server = serve(message="Ask me something else.", **settings)
    scored, moderated, guarded = (server.post(path, json=body(path, texts.bad)).json() for path in PATHS)
    moderated = moderated["results"][0]
    assert {scored["action"] == "block", moderated["flagged"], guarded["action"] == "BLOCKED"} == {blocked}
    assert {scored["message"], moderated["message"], guarded.get("blocked_reason")} == {
        "Ask me something else." if blocked else None
    }
    assert scored["flagged"] and bool(server.cases()) == alerted == bool(
        server.metric("detector_alerts_total")
    )
    action = "would_block" if settings.get("shadow") else "block" if blocked else "allow"
    assert (server.metric("actions_total", action=action), server.metric("blocks_total")) == (3, 2 * blocked)


def test_retrieve_false_asks_for_no_search(serve, flag_all):
    server, exchange = (
        serve(flag_all, search=lambda _: 1 / 0),
        {"prompt": "When?", "response": "In ten days."},
    )
    rag = server.post("/v1/score?retrieve=false", json=exchange).json()["rag"]
    assert (
        rag.keys() == {"triggered", "reasons"}
        and server.metric("stage_seconds_count", stage="retrieval") == 0
    )
    assert server.post("/v1/score?retrieve=perhaps", json=exchange).json()["error"].startswith("bad_request")
