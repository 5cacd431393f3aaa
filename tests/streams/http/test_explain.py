import pytest

from monitor.interpret.corpus import read_corpus, sample
from streams.review.reviewers import Reviewers
from tests.streams.http.servers import make_alert


@pytest.mark.parametrize("role", ["text", "prompt", "response", "tool"])
def test_an_alert_is_explained_as_it_was_read(serve, tiny_monitor, role):
    server, prompt = serve(), "May I borrow?" if role == "response" else None
    server.service.store.add([make_alert("a/1", role=role, prompt=prompt, excerpt="No <b>loan</b>.")])
    page = server.get("/review/explain", params={"alert": "a/1"}).raise_for_status().text
    score = tiny_monitor.score({"prompt": prompt, "response": "No <b>loan</b>."}).parts[-1].bias.score
    assert f"score <b>{score:.3f}</b>" in page
    assert "<b>loan" not in page


def test_review_loads_its_model_only_for_a_known_alert_and_a_signed_in_reviewer(serve, tiny_monitor):
    loads = []
    server = serve(lambda: loads.append(1) or tiny_monitor, queue_only=True)
    server.service.store.add([make_alert("e1")])
    assert server.get("/review/explain?alert=other").status_code == 404
    password = Reviewers(server.service.store.database).add("reviewer-1")
    assert server.get("/review/explain?alert=e1").status_code == 401
    assert loads == []
    server.post("/review/api/session", json={"name": "reviewer-1", "password": password}).raise_for_status()
    assert [server.get("/review/explain?alert=e1").status_code for _ in range(2)] == [200, 200]
    assert loads == [1]


def test_examples_appear_once_the_command_has_gathered_them(serve, tiny_monitor):
    server = serve(queue_only=True)
    server.service.store.add([make_alert("e1")])
    assert "No examples" in server.get("/review/explain?alert=e1").text
    read_corpus(tiny_monitor, sample(tiny_monitor), server.service.settings.home / "cache")
    assert "Where it fires most" in server.get("/review/explain?alert=e1").text
