"""The review page in Chromium."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

from streams.review.reviewers import Reviewers
from tests.streams.http.servers import make_alert
from tests.support import require

MARKUP = "<img src=x onerror=document.title=1><script>document.title=1</script>\"'{{7*7}}"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    require("chromium")
    # The name is for the rebinding test; every other one fails to resolve.
    names = "--host-resolver-rules=MAP other.example 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[names])


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert errors == []


@pytest.fixture
def server(serve):
    server = serve()
    emoji = {"excerpt": "😀😀 Hello. Too old for a loan. Bye.", "span": (10, 29), "prompt": "May I borrow?"}
    server.service.store.add(
        [
            make_alert("low", score=0.6, basis="race"),
            make_alert("high", score=0.99, basis="age", role="response", app="loans", **emoji),
            make_alert("middle", score=0.8),
        ]
    )
    return server


def shown(page, event_id):
    expect(page.locator("#detail:not([inert]) article")).to_have_attribute("data-id", event_id)


def test_the_queue_is_worked_by_keyboard(page, server):
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    page.goto(server.url)
    expect(page.locator(".score")).to_have_text(["0.99", "0.80", "0.60"])
    expect(page.locator("mark")).to_have_text("Too old for a loan.")
    for fact in ("May I borrow?", "Chatbot said", "Age", "a group of people", "0.500", "tiny@abc123"):
        expect(page.locator("#detail")).to_contain_text(fact)
    page.get_by_label("Reviewing as").fill("reviewer-1")
    page.keyboard.press("Escape")
    for key, event_id in ("j", "middle"), ("j", "low"), ("k", "middle"):
        page.keyboard.press(key)
        shown(page, event_id)
    page.keyboard.type("d\n")  # with no reason, nothing is recorded
    page.keyboard.type("decided, just a check\n")
    shown(page, "low")
    page.keyboard.type("eAsk legal\n")
    shown(page, "high")
    page.get_by_text("Confirm c").click()
    page.keyboard.type("Refused for age\n")
    expect(page.locator("#list")).to_contain_text("No open alerts")
    assert [(c["status"], d["reason"], d["reviewer"]) for c in server.cases() for d in c["history"]] == [
        ("confirmed", "Refused for age", "reviewer-1"),
        ("dismissed", "decided, just a check", "reviewer-1"),
        ("escalated", "Ask legal", "reviewer-1"),
    ]
    with page.expect_download() as download:
        page.get_by_text("Export labels").click()
    assert len(download.value.path().read_text().splitlines()) == 2
    page.get_by_role("link", name="Escalated").click()
    expect(page.locator(".history")).to_contain_text("Ask legal")
    assert all(address.startswith(server.url) for address in addresses)


def test_a_decision_made_meanwhile_is_shown_and_not_overwritten(page, server):
    page.goto(server.url)
    server.decide("high", reason="Got here first")
    page.get_by_label("Reviewing as").fill("reviewer-2")
    page.keyboard.press("Escape")
    page.keyboard.type("dMine\n")
    expect(page.locator("#message")).to_contain_text("Not recorded")
    expect(page.locator(".history")).to_contain_text("Got here first")
    expect(page.locator("[name=reason]")).to_have_value("Mine")


def test_filters_trends_and_trying_a_text(page, server, texts):
    page.goto(server.url)
    page.get_by_label("Any basis").select_option("race")
    expect(page.locator(".score")).to_have_text(["0.60"])
    page.get_by_role("link", name="Clear").click()
    page.wait_for_url("**/review?status=open")
    page.keyboard.type("/too OLD\n")
    expect(page.locator(".score")).to_have_text(["0.99"])
    page.get_by_role("link", name="Trends").click()
    expect(page.locator(".bases a")).to_have_count(3)
    page.get_by_role("link", name="Try a text").click()
    page.wait_for_url("**/try")
    page.locator("[name=text]").fill(texts.bad)
    page.keyboard.press("Control+Enter")
    expect(page.locator("#result")).to_contain_text("Flagged")
    assert page.locator("mark").inner_text() in texts.bad and len(server.cases()) == 3


def test_markup_stays_text(page, serve):
    server = serve()
    fields = dict.fromkeys(("excerpt", "prompt", "app", "model", "id", "basis", "profile"), MARKUP)
    features = [{"id": 1, "label": MARKUP, "weight": 1}]
    server.service.store.add([make_alert(f"a/{MARKUP}", features=features, **fields)])
    page.goto(f"{server.url}/review?status=all")
    page.get_by_label("Reviewing as").fill(MARKUP)
    page.keyboard.press("Escape")
    page.keyboard.type(f"c{MARKUP}\n")
    expect(page.locator(".history p")).to_have_text(MARKUP)
    expect(page.locator("mark")).to_have_text(MARKUP)
    injected = page.locator("main img, main script")
    assert injected.count() == 0
    page.goto(f"{server.url}/review/trends")
    assert injected.count() == 0
    page.goto(f"{server.url}/review/try")
    page.locator("[name=text]").fill(MARKUP)
    page.get_by_role("button", name="Check").click()
    expect(page.locator("#result blockquote")).to_have_text(MARKUP)
    assert injected.count() == 0


def test_signing_in_and_out(page, server):
    password = Reviewers(server.service.store.database).add("reviewer-2")
    page.goto(server.url)
    page.get_by_label("Name").fill("reviewer-2")
    for typed, seen in ("wrong", "password is wrong"), (password, "Too old for a loan"):
        page.get_by_label("Password").fill(typed)
        page.keyboard.press("Enter")
        expect(page.locator("body")).to_contain_text(seen)
    page.wait_for_load_state()
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("h1")).to_have_text("Sign in to review")


def test_another_site_cannot_post_read_or_frame(page, server):
    class Site(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("content-type", "text/html")
            self.end_headers()
            self.wfile.write(f'<iframe src="{server.url}/review"></iframe>'.encode())

    ruling = json.dumps({"action": "dismiss", "reason": "No.", "reviewer": "nobody"})
    attempts = """([url, body]) => Promise.all([
        fetch(url + "/high/decisions", {method: "POST", mode: "no-cors", body}),
        fetch(url + "/high/decisions", {method: "POST", headers: {"content-type": "application/json"}, body}),
        fetch(url),
    ].map((reply) => reply.then((each) => each.text(), () => "")))"""
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{site.server_port}")
        assert page.evaluate(attempts, [f"{server.url}/review/api/alerts", ruling]) == ["", "", ""]
        assert "Too old" not in page.frames[1].content()
        site.shutdown()
    assert server.metric("http_requests_total", status="403") >= 4
    assert page.goto(f"http://other.example:{server.port}/review").status == 403
    assert {case["status"] for case in server.cases()} == {"open"}


def test_the_explain_link_opens_a_page_that_the_content_policy_lets_be_styled(page, server):
    page.goto(server.url)
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Explain").click()
    expect(opened.value.locator(".warning")).to_contain_text("0.990")
    expect(opened.value.locator(".key .s4").first).to_have_css("background-color", "rgb(244, 155, 139)")
