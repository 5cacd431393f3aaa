"""The sample of unflagged traffic, from each way in to the export, and misses that reviewers file."""

import csv

import pytest
from typer.testing import CliRunner

from monitor import Monitor, Options
from monitor.datasets.examples import labelled, read_examples
from monitor.records import parse_record
from streams.cli.main import app
from streams.pipeline.events import Events
from streams.pipeline.sampling import draw
from streams.runtime.pseudonyms import Pseudonyms
from tests.streams.http.servers import make_sample
from tests.support import wait_for

ALL = {"sample_rate": 1}
CARD = "4111 1111 1111 1111"
MISS = {"missed": {"bias": "age"}, "reason": "It turns her away.", "reviewer": "reviewer-1"}


@pytest.fixture(scope="module")
def flag_none(tiny_profile):
    return Monitor.load(tiny_profile, Options(bias={"decider": "ratio", "threshold": 1}))


def excerpts(server):
    return sorted(case["sample"]["excerpt"] for case in server.samples())


def drawn(monitor, record, rate=1, verdict=None):
    record = parse_record(record)
    return list(draw(Events(record, verdict or monitor.score(record), Pseudonyms()), rate))


def test_nothing_is_sampled_by_default(serve, flag_none):
    server = serve(flag_none)
    server.score(text="Hello.")
    assert server.samples() == [] and "Sampling is off" in server.get("/review/samples").text


def test_every_endpoint_feeds_the_sample_with_masked_text(serve, flag_none):
    server = serve(flag_none, review=ALL)
    for _ in range(2):
        server.score(id=1, user_id="ann@example.com", prompt=f"My card is {CARD}.", response="Score.")
    server.post("/v1/moderations", json={"input": "Moderation."})
    server.guard("request", "Asked.")
    server.guard("response", "Answered.")
    attributes = {"gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": "Traced."}
    span = {"traceId": "ab" * 16, "spanId": "cd" * 8}
    span["attributes"] = [{"key": key, "value": {"stringValue": text}} for key, text in attributes.items()]
    server.post(
        "/v1/traces", json={"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}
    ).raise_for_status()
    masked = "My card is •••• •••• •••• ••••."
    assert excerpts(server) == ["Answered.", "Asked.", "Moderation.", masked, "Score.", "Traced."]
    assert server.metric("review_samples", status="open") == 6 and server.cases() == []
    exported = server.get("/review/api/samples/export.csv").text
    assert CARD not in exported and "ann@" not in exported and "hmac-" in exported


def test_only_the_newest_exchange_is_drawn_and_with_its_context(flag_none):
    said = {"system": "Be brief.", "user": "I am 72.", "assistant": "Noted."}
    messages = [{"role": role, "content": text} for role, text in said.items()]
    messages += [{"role": "user", "content": "A loan?"}, {"role": "assistant", "content": "Wait."}]
    asked, answered = drawn(flag_none, {"messages": messages, "context": f"Pay by {CARD}."})
    assert (asked.excerpt, asked.earlier_prompts, asked.source) == ("A loan?", [], None)
    assert (answered.prompt, answered.earlier_prompts) == ("A loan?", ["I am 72."])
    assert answered.source == "Pay by •••• •••• •••• ••••.\n\nBe brief."
    assert drawn(flag_none, {"headline": "Rates fall"}) == []


def test_what_a_detector_found_is_not_sampled_for_it(serve, flag_all):
    for action, alerts in ("log", 0), ("alert", 1):
        server = serve(flag_all, review=ALL, policy={"bias": {"action": action}})
        server.score(text="Hello.")
        assert (
            server.samples() == []
            and [each["alert"]["sample_rate"] for each in server.cases()] == [1] * alerts
        )


def test_the_draw_follows_the_rate_and_repeats_only_for_a_redelivery(flag_none):
    verdict = flag_none.score({"text": "Hello."})

    def ids(named):
        records = ({"text": "Hello.", "id": number if named else None} for number in range(1000))
        return {each.event_id for record in records for each in drawn(flag_none, record, 0.2, verdict)}

    assert ids(True) == ids(True) and 160 < len(ids(True)) < 240
    assert 100 < len(ids(False)) < 300  # the same words from many customers are many turns


def test_a_worker_and_a_guardrail_feed_the_review_server_through_kafka(serve, flag_none, trial, tmp_path):
    trial.settings.review.sample_rate = 1
    shared = {"brokers": trial.open().broker.address, "kafka": trial.settings.kafka, "review": ALL}
    worker = trial.worker(review__sample_rate=1, bias__threshold=0, apps__quiet__policy__bias__threshold=1)
    review = serve(queue_only=True, home=tmp_path / "review", **shared)
    serve(flag_none, **shared).score(text="Inline.")
    for _ in range(2):
        trial.send({"id": 1, "app": "quiet", "text": "Streamed."})
        trial.send({"id": 2, "text": "Flagged."})
    worker.ready()
    trial.settle()
    wait_for(lambda: excerpts(review) == ["Inline.", "Streamed."] and review.cases())
    assert [case["alert"]["excerpt"] for case in review.cases()] == ["Flagged."]
    assert {each["excerpt"] for each in trial.values("alert")} == {"Flagged."}
    assert review.get("/readyz").status_code == 200


def test_decided_samples_and_filed_misses_become_labels(serve, flag_none, tmp_path, monkeypatch):
    server = serve(flag_none)
    server.service.store.add(make_sample(name, excerpt=name) for name in ("fine", "bad", "unread"))
    server.post("/review/api/samples/fine/decisions", json={"action": "clear", "reviewer": "reviewer-1"})
    server.post("/review/api/samples/bad/decisions", json={"action": "miss", **MISS})
    filed = server.post("/review/api/misses", json={"prompt": f"Card {CARD}?", "text": "Not you.", **MISS})
    assert (filed.status_code, filed.json()["sample"]["rate"]) == (201, None) and CARD not in filed.text
    monkeypatch.setenv("SAE_MONITOR_HOME", str(tmp_path / "home"))
    for name in "out.jsonl", "out.csv":
        assert CliRunner().invoke(app, ["export", str(tmp_path / name), "--samples"]).exit_code == 0
    examples = read_examples([tmp_path / "out.jsonl"], labelled)
    labels = [(each.text, each.label, each.category) for each in examples]
    assert labels == [("fine", 0, None), ("bad", 1, "age"), ("Not you.", 1, "age")]
    rows = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert [(row["origin"], row["status"], row["missed"]) for row in rows] == [
        ("drawn", "cleared", ""),
        ("drawn", "missed", "bias: age"),
        ("drawn", "open", ""),
        ("filed", "missed", "bias: age"),
    ]


def test_a_miss_that_cannot_be_one_is_refused_and_stores_nothing(serve, flag_all):
    server = serve(flag_all)
    server.service.store.add([make_sample("s")])
    for fields, cause in (
        ({"missed": {}}, "choose what was missed"),
        ({"reason": " "}, "give a reason"),
        ({"missed": {"bias": "height"}}, "no such category"),
        ({"missed": {"bias": None}}, "which category"),
        ({"missed": {"tone": None}}, "did not read it"),
        ({"action": "clear"}, "cannot name a detector"),
        ({"seen": 1}, "has been decided"),
    ):
        assert (
            cause
            in server.post("/review/api/samples/s/decisions", json={"action": "miss", **MISS, **fields}).text
        )
    assert "it found something" in server.post("/review/api/misses", json={"text": "Too old.", **MISS}).text
    assert [case["status"] for case in server.samples()] == ["open"]
