import time

from typer.testing import CliRunner

from streams.cli.main import app
from streams.review.reviewers import Reviewers
from tests.streams.http.servers import LITELLM, make_alert, make_sample

READS = ("/review", "/review/trends", "/review/cases/e1", "/review/api/alerts", "/review/api/export.csv")
READS += ("/review/samples", "/review/samples/s1", "/review/api/samples", "/review/api/samples/export.csv")
RULING = {"action": "dismiss", "reason": "No.", "reviewer": "reviewer-1"}
DECIDE = "/review/api/alerts/e1/decisions"


def stocked(serve, **settings):
    server = serve(**settings)
    server.service.store.add([make_alert(), make_sample("s1")])
    return server


def reviewers_of(server):
    return Reviewers(server.service.store.database)


def sign_in(server, name, password):
    return server.post("/review/api/session", json={"name": name, "password": password})


def test_the_key_guards_all_but_health_and_metrics(serve):
    server = stocked(serve, api_key="the-key")
    for path in ("/v1/score", "/v1/moderations", LITELLM, "/openapi.json", "/reviewer"):
        for headers in ({}, {"x-api-key": "the-ke"}, {"authorization": b"Bearer \xe9"}):
            assert server.post(path, json={}, headers=headers).status_code == 401
    for headers in ({"x-api-key": "the-key"}, {"authorization": "Bearer the-key", "host": "guard.example"}):
        assert server.post("/v1/score", json={"text": "Hello."}, headers=headers).status_code == 200
        assert {server.get(path, headers=headers).status_code for path in READS} == {401}
    assert {server.get(path).status_code for path in ("/healthz", "/readyz", "/metrics")} == {200}
    assert "reviewers add" in server.get("/review").text


def test_on_loopback_the_page_works_at_once_and_records_a_name(serve):
    server = stocked(serve)
    assert {server.get(path).status_code for path in READS} == {200}
    assert server.decide("e1", reviewer=" ").status_code == 422
    (decision,) = server.decide("e1").json()["history"]
    assert (decision["reviewer"], decision["signed_in"]) == ("reviewer-1", False)


def test_once_there_is_a_reviewer_everybody_signs_in(serve):
    server = stocked(serve)
    password = reviewers_of(server).add("reviewer-2")
    assert {server.get(path).status_code for path in READS} == {401}
    assert (
        server.decide("e1").status_code == server.post("/review/try", json={"text": "a"}).status_code == 401
    )
    assert sign_in(server, "reviewer-2", "wrong").status_code == 401
    assert "HttpOnly" in sign_in(server, "Reviewer-2", password).headers["set-cookie"]
    (decision,) = server.decide("e1", reviewer="somebody else").json()["history"]
    assert (decision["reviewer"], decision["signed_in"]) == ("reviewer-2", True)
    assert password.encode() not in server.service.store.database.path.read_bytes()

    cookies = dict(server.cookies)
    server.delete("/review/api/session")
    server.cookies = cookies
    assert server.get("/review").status_code == 401


def test_a_session_ends_with_time_a_new_password_or_removal(serve, monkeypatch):
    server = stocked(serve)
    reviewers, now = reviewers_of(server), time.time
    for end in (
        lambda: monkeypatch.setattr("streams.review.reviewers.time.time", lambda: now() + 13 * 3600),
        lambda: reviewers.add("reviewer-2"),
        lambda: reviewers.remove("reviewer-2"),
    ):
        sign_in(server, "reviewer-2", reviewers.add("reviewer-2"))
        assert server.get("/review").status_code == 200
        end()
        assert server.get("/review").status_code == 401
        monkeypatch.undo()


def test_another_site_can_neither_post_nor_read(serve):
    server = stocked(serve)
    for headers in (
        {"origin": "http://other.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"sec-fetch-site": "same-site"},
        {"sec-fetch-site": "cross-site", "sec-fetch-dest": "iframe"},
        {"host": f"other.example:{server.port}", "sec-fetch-site": "same-origin"},
        {"host": "localhost.other.example"},
        {"host": "["},
    ):
        assert server.post(DECIDE, json=RULING, headers=headers).status_code == 403
        assert server.post("/v1/score", json={"text": "Hello."}, headers=headers).status_code == 403
        assert {server.get(path, headers=headers).status_code for path in READS} == {403}
    assert server.post(DECIDE, json=RULING, headers={"content-type": "text/plain"}).status_code == 415
    assert server.cases()[0]["history"] == []


def test_links_from_elsewhere_and_allowed_names_work(serve):
    server = stocked(serve, http={"allowed_hosts": ["Review.example"]})
    for headers in (
        {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"},
        {"host": "review.example", "origin": "https://review.example"},
        {"host": "[::1]:80"},
        {"host": "localhost:9"},
    ):
        assert server.get("/review", headers=headers).status_code == 200


def test_bad_decisions_and_filters_are_refused_with_the_cause(serve):
    server = stocked(serve)
    for fields in ({"reason": " "}, {"action": "delete"}, {"basis": "height"}):
        reply = server.decide("e1", **fields)
        assert reply.status_code == 422 and next(iter(fields)) in reply.json()["error"]
    assert server.decide("e2").status_code == 404
    assert [server.decide("e1", seen=0).status_code for _ in range(2)] == [201, 409]
    for query in ("min_score=high", "since=yesterday", "page=0", "status=lost"):
        assert server.get(f"/review?{query}").status_code == 422
    assert server.get("/review?page=99&basis=&since=&search=%00%27").status_code == 200


def test_a_read_only_reviewer_sees_everything_and_changes_nothing(serve, monkeypatch):
    server = stocked(serve)
    monkeypatch.setenv("SAE_MONITOR_HOME", str(server.service.settings.home))

    def reviewers(*words):
        return CliRunner().invoke(app, ["reviewers", *words]).stdout

    reviewers("add", "examiner", "--read-only")
    sign_in(server, "examiner", reviewers("add", "Examiner"))  # a new password keeps the role
    assert reviewers("list") == "Examiner (read-only)\n"
    pages = [*map(server.get, READS), server.post("/review/try", json={"text": " "})]
    assert {(page.status_code, 'name="reason"' in page.text) for page in pages} == {(200, False)}
    for path in (DECIDE, "/review/api/samples/s1/decisions", "/review/api/misses"):
        assert server.post(path, json=RULING).json()["error"].startswith("read_only")
    sign_in(server, "examiner", reviewers("add", "examiner", "--can-decide"))
    assert server.decide("e1").status_code == 201
