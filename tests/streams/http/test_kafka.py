"""`serve` and `review` with a real broker."""

import threading

import pytest

from monitor.grounding import Grounding
from monitor.schema.errors import MonitorError
from streams.guardrail.service import Guardrail
from streams.settings import Settings
from tests.streams.http.servers import make_alert, running
from tests.support import free_port, wait_for

RECORD = {"id": "r1", "app": "loans", "prompt": "When is it due?", "response": "In ten days."}


def kafka(trial):
    return {"brokers": trial.broker.address, "kafka": trial.settings.kafka}


def test_inline_checks_publish_the_worker_s_events_and_review_stores_each_once(
    serve, trial, flag_all, tmp_path
):
    review = serve(queue_only=True, home=tmp_path / "review", **kafka(trial.open()))
    server = serve(flag_all, **kafka(trial))
    for _ in range(2):
        assert server.score(**RECORD).status_code == 200
    server.score(id="h1", headline="Rates fall")
    server.post("/v1/score", content=b"{")
    expected = {"verdict": 3, "alert": 4, "rag-trigger": 2, "headline-vector": 1, "dead-letter": 1}
    wait_for(lambda: {kind: len(trial.seen[kind]) for kind in expected} == expected)
    ids = {each.headers["ce_id"] for each in trial.seen["alert"]}
    assert len(ids) == 2 and ids == {case["alert"]["event_id"] for case in server.cases()}

    wait_for(lambda: len(review.cases()) == 2 and review.get("/readyz").status_code == 200)
    assert review.cases() == server.cases()
    assert "Nothing was found" in review.post("/review/try", json={"text": " "}).text
    assert review.score(text="Hello.").status_code == 404


def test_a_replica_with_no_queue_of_its_own_sends_its_alerts_only_to_kafka(serve, trial, flag_all):
    server = serve(flag_all, http={"own_queue": False}, **kafka(trial.open()))
    assert server.score(**RECORD).json()["action"] == "block"
    wait_for(lambda: len(trial.seen["alert"]) == 2)
    assert server.cases() == [] and "only to Kafka" in server.get("/review").text
    with pytest.raises(MonitorError, match="needs brokers"):
        Guardrail(Settings(http={"own_queue": False}), lambda: flag_all)


def test_a_reply_does_not_wait_for_a_search_whose_passages_go_to_kafka(serve, trial, flag_all):
    release = threading.Event()

    def search(batch):
        release.wait(60)
        return [Grounding(retrieval="ok", context=each.query) for each in batch]

    server = serve(flag_all, search=search, **kafka(trial.open()))
    assert server.post("/v1/score?retrieve=false", json=RECORD).json()["action"] == "block"
    wait_for(lambda: trial.seen["alert"] and trial.seen["verdict"])
    assert not trial.seen["rag-trigger"]
    release.set()
    assert wait_for(lambda: trial.values("rag-trigger"))[0]["context"] == RECORD["prompt"]


def test_a_stopping_server_forwards_its_outbox(trial, flag_all, tmp_path, monkeypatch):
    monkeypatch.setattr("streams.guardrail.service.FLUSH_GRACE", 60)
    settings = Settings(home=tmp_path, port=0, **kafka(trial.open()))
    with running(Guardrail(settings, lambda: flag_all)) as server:
        server.score(**RECORD).raise_for_status()
    wait_for(lambda: sum(map(len, list(trial.seen.values()))) == 4)


def test_review_goes_past_damage_and_waits_out_its_disk(serve, trial):
    def send(value):
        trial.producer.send(trial.topics.alerts, value, partition=0).get(60)

    trial.open()
    newer = make_alert("e0").model_dump_json().replace('"schema":1', '"schema":2')
    for value in (b"[]", newer.encode(), make_alert("e1").model_dump_json().encode()):
        send(value)
    review = serve(queue_only=True, **kafka(trial))
    wait_for(lambda: review.cases() and review.get("/readyz").status_code == 200)
    assert review.metric("review_unreadable_total") == 2
    assert "could not be read: 2" in review.get("/review").text

    database = review.service.store.database.path
    away = database.rename(database.with_name("away"))
    send(make_alert("e2").model_dump_json().encode())
    wait_for(lambda: review.get("/readyz").status_code == 503)
    away.rename(database)
    wait_for(lambda: len(review.cases()) == 2)


def test_without_kafka_checks_go_on_and_their_events_follow_after_a_restart(serve, trial, flag_all, tmp_path):
    away = {"brokers": f"127.0.0.1:{free_port()}", "http": {"publish_timeout": 0.1}, "port": 0}
    with running(Guardrail(Settings(home=tmp_path / "home", **away), lambda: flag_all)) as server:
        assert server.score(**RECORD).json()["flagged"]
        wait_for(lambda: server.metric("outbox_events") == 4)
    server = serve(flag_all, **kafka(trial.open()))
    wait_for(lambda: sum(map(len, list(trial.seen.values()))) == 4 and server.metric("outbox_events") == 0)
    assert {each["event_id"] for each in trial.values("alert")} == {
        case["alert"]["event_id"] for case in server.cases()
    }
    assert trial.values("rag-trigger")[0]["query"] == RECORD["prompt"]


@pytest.mark.parametrize("shadow", [False, True])
def test_a_full_outbox_refuses_only_the_apps_that_are_not_in_shadow_mode(serve, texts, shadow):
    policy = {"shadow": shadow, "apps": {"trial": {"shadow": True}, "live": {"shadow": False}}}
    server = serve(brokers=f"127.0.0.1:{free_port()}", http={"outbox_bytes": 0}, **policy)
    statuses = [server.score(text=texts.good, app=app).status_code for app in ("trial", "live", "other")]
    assert statuses == [200, 503, 200 if shadow else 503]


def test_a_full_outbox_refuses_and_review_says_that_kafka_is_away(serve, texts):
    nowhere = f"127.0.0.1:{free_port()}"
    server = serve(brokers=nowhere, http={"publish_timeout": 0.1, "outbox_bytes": 0})
    assert server.score(text=texts.good).status_code == server.get("/readyz").status_code == 503
    blocked = server.score(text=texts.bad).json()
    assert (blocked["action"], blocked["stored"]) == ("block", False)
    wait_for(lambda: server.metric("outbox_events") == len(blocked["findings"]))
    review = serve(queue_only=True, brokers=nowhere)
    wait_for(lambda: "not arriving: cannot read from Kafka" in review.get("/review").text)
    assert review.get("/readyz").status_code == 503
