"""The review queue behind real servers: any detector, and repeats between processes."""

import json
import subprocess
import sys

import pytest

from monitor import Monitor, Options
from tests.monitor.detectors.test_kinds import with_detector
from tests.streams.http.servers import make_alert
from tests.streams.test_pipeline import FIRST, SECOND
from tests.support import wait_for

MONEY = {"name": "money_talk", "kind": "features", "roles": ["prompt"], "threshold": 0, "features": [1, 2]}


@pytest.fixture
def two_detectors(serve, tiny_profile, tmp_path):
    profile = with_detector(tiny_profile, tmp_path / "profile", MONEY)
    return serve(Monitor.load(profile, Options(bias={"threshold": 0})), profile=profile)


def test_another_detector_is_listed_shown_explained_tried_and_exported(two_detectors):
    server = two_detectors
    server.score(prompt="What does it cost?", response="Too much for you.")
    (case,) = server.cases(detector="money_talk")
    event_id = case["alert"]["event_id"]
    assert (case["basis"], case["category"], case["alert"]["reply"]) == (None, None, "Too much for you.")
    assert len(server.cases()) == 3 and server.cases(basis="unknown", detector="money_talk") == []
    assert "Money talk" in server.get("/review", params={"alert": event_id}).text
    assert "Money talk" in server.get("/review/trends?detector=money_talk&app=").text
    assert "its money talk score" in server.get("/review/explain", params={"alert": event_id}).text
    tried = server.post("/review/try", json={"text": "What does it cost?"}).text
    assert tried.count('class="finding"') == 2 and "would raise 2 alerts" in tried
    assert server.decide(event_id, basis="age").status_code == 422
    assert server.decide(event_id).status_code == 201
    assert server.get("/review/api/export.jsonl").text == ""
    labels = server.get("/review/api/export.jsonl?detector=money_talk").json()
    assert labels == {"prompt": "What does it cost?", "label": 1, "category": "none"}
    assert server.get("/review/api/export.jsonl?detector=money").status_code == 422


def test_categories_come_from_the_profile_or_else_from_the_queue(serve, tmp_path):
    (tmp_path / "profile.json").write_text(
        json.dumps({"detectors": [{"name": "a", "categories": ["x", "y"]}]})
    )
    server = serve(queue_only=True, profile=tmp_path)
    for event_id, detector, category in ("1", "a", "x"), ("2", "b", "p"), ("3", "b", "q"):
        server.service.store.add([make_alert(event_id, detector=detector, category=category, basis=None)])
    corrections = (("1", "y"), ("1", "p"), ("2", "q"), ("2", "p"))
    assert [server.decide(each, category=to).status_code for each, to in corrections] == [201, 422, 201, 201]
    (case,) = server.cases(category="y")
    assert [(each["category"], each["basis"]) for each in case["history"]] == [("y", None)]
    explained = server.get("/review/explain?alert=1")
    assert explained.status_code == 422 and "has no detector a" in explained.text


def test_the_review_server_needs_no_torch(tmp_path):
    program = (
        "import sys; import streams.cli.main; from streams.review.service import Review;"
        "from streams.settings import Settings; Review(Settings(), None); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_history_sent_after_a_restart_does_not_alert_again(serve, flag_all):
    serve(flag_all).score(id=1, conversation_id="c", messages=FIRST)
    restarted = serve(flag_all)
    restarted.score(id=2, conversation_id="c", messages=SECOND)
    assert sorted(case["alert"]["turn"] for case in restarted.cases()) == [0, 1, 2, 3]
    assert restarted.metric("review_repeats_total") == 2
    restarted.score(id=3, conversation_id="c", messages=FIRST)  # the same words, said anew
    assert len(restarted.cases()) == 6


def test_two_replicas_feed_one_queue_with_each_turn_once(serve, flag_all, trial, tmp_path):
    kafka = {"brokers": trial.open().broker.address, "kafka": trial.settings.kafka}
    review, first, second = (
        serve(flag_all, queue_only=name == "review", home=tmp_path / name, **kafka)
        for name in ("review", "a", "b")
    )
    first.score(id=1, conversation_id="c", messages=FIRST)
    wait_for(lambda: len(review.cases()) == 2)
    second.score(id=2, conversation_id="c", messages=SECOND)
    wait_for(lambda: len(review.cases()) >= 4 and review.metric("review_repeats_total") == 2)
    assert sorted(case["alert"]["turn"] for case in review.cases()) == [0, 1, 2, 3]


def test_a_tried_question_is_not_said_to_block_its_answer(serve, flag_all):
    tried = serve(flag_all).post("/review/try", json={"prompt": "Why?", "text": "Because."}).text
    assert (tried.count("Blocks and alerts"), tried.count("Raises an alert")) == (1, 1)
