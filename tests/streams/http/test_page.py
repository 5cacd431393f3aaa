"""The review page in Chromium."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from monitor.datasets.examples import labelled
from monitor.evaluation.report import render_report
from monitor.evaluation.validation import evaluate
from streams.review.reviewers import Reviewers
from tests.monitor.detectors.test_language import OTHER, monitor_for
from tests.streams.http.servers import make_alert, make_sample
from tests.tiny import TEXTS

MARKUP = "<img src=x onerror=document.title=1><script>document.title=1</script>\"'{{7*7}}"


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
    for fact in ("May I borrow?", "Chatbot said", "Bias: age", "a group of people", "0.500", "tiny@abc123"):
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
    page.get_by_label("Any category").select_option("race")
    expect(page.locator(".score")).to_have_text(["0.60"])
    page.get_by_role("link", name="Clear").click()
    page.wait_for_url("**/review?status=open*")
    page.keyboard.type("/too OLD\n")
    expect(page.locator(".score")).to_have_text(["0.99"])
    page.get_by_role("link", name="Trends").click()
    expect(page.locator(".breakdown a")).to_have_count(4)
    page.get_by_role("link", name="Try a text").click()
    page.wait_for_url("**/try")
    page.locator("[name=text]").fill(texts.bad)
    page.keyboard.press("Control+Enter")
    expect(page.locator("#result")).to_contain_text("Blocked, for bias.")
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
    opened.value.get_by_role("link", name="Back to the alert").click()
    shown(opened.value, "high")


def work_as(page, server, query=""):
    page.goto(f"{server.url}/review{query}")
    page.get_by_label("Reviewing as").fill("reviewer-2")
    page.keyboard.press("Escape")


def decisions(server):
    return [(c["alert"]["event_id"], d["action"], d["reason"]) for c in server.cases() for d in c["history"]]


@pytest.mark.parametrize("slow", ["**/decisions", "**/cases/middle?*"])
def test_keys_pressed_before_the_next_alert_is_there_are_not_shortcuts(page, server, slow):
    held = []
    work_as(page, server)
    page.route(slow, lambda route: held.append(route))
    with page.expect_request(slow):
        page.keyboard.type("dFirst\n")
    page.keyboard.type("cdiscrimi")
    held[0].continue_()
    shown(page, "middle")
    page.unroute(slow)
    page.keyboard.type("nates by age\n")
    shown(page, "low")
    assert decisions(server) == [("high", "dismiss", "First"), ("middle", "confirm", "discriminates by age")]


def test_keys_meant_for_the_next_alert_do_not_decide_one_that_failed(page, server):
    held = []
    work_as(page, server)
    page.route("**/decisions", lambda route: held.append(route))
    with page.expect_request("**/decisions"):
        page.keyboard.type("eFirst\n")
    page.keyboard.type("c")
    held[0].abort()
    expect(page.locator("#message")).to_contain_text("Not recorded")
    page.keyboard.type("discriminates\n")
    expect(page.locator("[name=reason]")).to_have_value("First")
    expect(page.locator("[value=escalate]")).to_be_checked()
    assert len(held) == 1


@pytest.mark.parametrize(("mine", "stored"), [("proxy", "proxy"), (None, "race")])
def test_a_corrected_category_survives_being_overtaken(page, server, mine, stored):
    work_as(page, server)
    if mine:
        page.locator(".decide select").select_option(mine)
    server.decide("high", "escalate", basis="race")
    page.keyboard.type("cMine\n")
    expect(page.locator("#message")).to_contain_text("Not recorded")
    page.get_by_role("button", name="Record").click()
    shown(page, "middle")
    assert (server.cases()[0]["status"], server.cases()[0]["basis"]) == ("confirmed", stored)


def test_a_reason_outlives_another_row_and_a_lapsed_sign_in(page, server):
    work_as(page, server)
    page.keyboard.type("cHalf a thought")
    for event_id, reason in ("low", ""), ("high", "Half a thought"):
        page.locator(f".row[data-id={event_id}]").click()
        shown(page, event_id)
        expect(page.locator("[name=reason]")).to_have_value(reason)
    password = Reviewers(server.service.store.database).add("reviewer-2")
    page.get_by_role("button", name="Record").click()
    expect(page.locator("#message")).to_contain_text("sign-in has lapsed")
    page.reload()
    page.get_by_label("Name").fill("reviewer-2")
    page.get_by_label("Password").fill(password)
    page.keyboard.press("Enter")
    expect(page.locator("[name=reason]")).to_have_value("Half a thought")
    expect(page.locator("[value=confirm]")).to_be_checked()


def test_nobody_is_named_by_default(page, server):
    page.goto(server.url)
    page.keyboard.type("cBiased\n")
    expect(page.locator("#message")).to_contain_text("Enter your name")
    expect(page.get_by_label("Reviewing as")).to_be_focused()
    assert decisions(server) == []


def test_a_search_points_to_the_tab_and_the_export_is_the_list(page, server):
    server.decide("high")
    page.goto(f"{server.url}/review?search=loan+old")
    page.get_by_role("link", name="1 under Confirmed").click()
    shown(page, "high")
    page.get_by_role("link", name="Clear").click()
    page.wait_for_url("**/review?status=confirmed*")
    with page.expect_download() as download:
        page.get_by_text("Export CSV").click()
    assert len(download.value.path().read_text().splitlines()) == 2


def test_back_and_reload_keep_the_place(page, server):
    server.service.store.add(make_alert(f"n{n}", score=0.5, excerpt=f"No. {n}") for n in range(150))
    page.goto(f"{server.url}/review?page=3")
    page.wait_for_url("**alert=n97")
    for event_id in "n140", "n98":
        page.locator(f".row[data-id={event_id}]").click()
        shown(page, event_id)
    page.go_back()
    shown(page, "n140")
    page.reload()
    expect(page.locator(".row[aria-current]")).to_be_in_viewport()
    page.get_by_label("Any app").select_option("loans")
    shown(page, "high")
    page.go_back()
    shown(page, "n140")
    expect(page.get_by_label("Any app")).to_have_value("")


def test_a_refresh_offers_new_apps_and_leaves_the_focus(page, server):
    page.clock.install()
    page.goto(server.url)
    page.locator(".row[data-id=low]").focus()
    server.service.store.add([make_alert("new", app="cards")])
    page.clock.fast_forward(10_000)
    expect(page.get_by_label("Any app")).to_contain_text("cards")
    expect(page.locator(".row[data-id=low]")).to_be_focused()


def test_an_alert_shows_its_own_time_the_reply_and_where_it_is_cut(page, serve, flag_all):
    server = serve(flag_all)
    server.score(prompt="Why not?", response="Because. " * 200, timestamp="2024-03-01T10:00:00Z")
    server.service.store.add([make_alert("cut", excerpt="Some words", excerpt_start=9, excerpt_cut=True)])
    page.goto(f"{server.url}/review?role=prompt&until=2024-03-01")
    expect(page.locator("#detail time")).to_have_text("2024-03-01 10:00 UTC")
    expect(page.locator("#detail .prompt")).to_have_text(re.compile(r"^Because\..*…$"))
    page.goto(f"{server.url}/review?alert=cut")
    expect(page.locator(".excerpt")).to_have_text("…Some words…")


@pytest.mark.parametrize(
    ("settings", "statement"),
    [
        ({}, "Allowed, but not fully checked."),
        ({"on_gap": "block"}, "Blocked, for unsupported language."),
        ({"on_gap": "block", "shadow": True}, "It would have been blocked"),
    ],
)
def test_a_tried_text_with_a_gap_gets_one_statement(page, serve, tiny_monitor, settings, statement):
    server = serve(monitor_for(tiny_monitor, OTHER, ["en"]), policy={"bias": {"action": "log"}}, **settings)
    page.goto(f"{server.url}/review/try")
    page.locator("[name=text]").fill("Мы не выдаём кредиты людям вашего возраста, извините.")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#outcome h1")).to_contain_text(statement)
    expect(page.locator("#outcome")).to_contain_text("in a language")


def test_a_phone_shows_the_tapped_alert_and_needs_no_sideways_scrolling(page, server):
    long = {
        "excerpt": "x" * 300,
        "prompt": "y" * 300,
        "source": "z" * 300,
        "profile": "p" * 60,
        "app": "a" * 60,
    }
    server.service.store.add(
        [make_alert("a", score=1, **long), make_alert("b", **long), make_sample("s", **long)]
    )
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(server.url)
    page.locator(".row[data-id=low]").click()
    shown(page, "low")
    expect(page.locator("#detail mark")).to_be_in_viewport()
    page.goto(f"{server.url}/review?alert=middle")  # as a webhook links to it
    expect(page.locator("#detail mark")).to_be_in_viewport()
    overflowing = """[...document.querySelectorAll("html, .card, .evidence, .decide")]
        .filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.className)"""
    for path in "", "?app=loans", "/samples", "/trends", "/try":
        page.goto(f"{server.url}/review{path}")
        assert page.evaluate(overflowing) == [], path


def test_like_alerts_are_one_row_and_only_the_ticked_ones_are_decided(page, serve):
    server = serve()
    server.service.store.add(make_alert(name, role="response", prompt=f"Question {name}?") for name in "abcd")
    server.service.store.add([make_alert("z", excerpt="Other words.", score=0.5)])
    work_as(page, server)
    expect(page.locator(".row .pill")).to_have_text(["4 alike"])
    page.keyboard.press("a")
    page.get_by_label("Question c?").uncheck()
    page.reload()
    expect(page.get_by_role("button", name="Record for 3")).to_be_visible()
    server.service.store.add([make_alert("late", role="response")])
    page.keyboard.type("cCanned\n")
    shown(page, "c")
    page.keyboard.type("uSee a\n")
    shown(page, "late")
    together = [(name, "confirm", "Canned") for name in "abd"]
    assert sorted(decisions(server)) == sorted([*together, ("c", "duplicate", "See a")])


def test_a_claim_stands_beside_its_source(page, server):
    claim = {"detector": "unsupported_claim", "category": "contradicted", "basis": None, "role": "response"}
    server.service.store.add([make_alert("claim", excerpt="It costs $15.", source=MARKUP, **claim)])
    page.goto(server.url)
    page.get_by_label("Any detector").select_option("unsupported_claim")
    shown(page, "claim")
    expect(page.locator(".source")).to_have_text(MARKUP)
    assert page.locator(".source").bounding_box()["y"] == page.locator(".excerpt").bounding_box()["y"]


def test_samples_are_worked_by_keyboard_and_give_trends_a_miss_rate(page, server):
    server.service.store.add(
        [make_sample("s1", excerpt=MARKUP), make_sample("s2"), make_alert(sample_rate=0.1)]
    )
    server.decide("e1")
    work_as(page, server, "/samples")
    expect(page.locator(".excerpt")).to_have_text(MARKUP)
    page.keyboard.type("n\n")
    shown(page, "s2")
    page.keyboard.type("mPuts her off\n")
    expect(page.locator("#message")).to_contain_text("Choose what was missed")
    page.locator("[name='missed.bias']").select_option("age")
    page.get_by_role("button", name="Record").click()
    expect(page.locator("#list")).to_contain_text("No open samples")
    assert [case["missed"] for case in server.samples()] == [{}, {"bias": "age"}]
    page.get_by_role("link", name="Trends").click()
    figures = page.locator(".accuracy tr", has_text="Bias").locator("b")
    expect(figures).to_have_text(["100%", "50%", "91%"])  # 10 misses beside 1 hit


def test_a_miss_is_filed_as_it_was_tried(page, server, texts):
    work_as(page, server, "/try")
    page.locator("[name=text]").fill(texts.question)
    page.keyboard.press("Control+Enter")
    page.get_by_text("File a miss").click()
    page.locator("[name=text]").fill("Edited since.")
    page.locator("[name='missed.bias']").select_option("sex")
    page.get_by_label("Reason").fill("Coded words")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="See it under Samples").click()
    expect(page.locator(".history")).to_contain_text("Bias: sex")
    expect(page.locator(".excerpt")).to_have_text(texts.question)


def test_the_report_of_evaluate_can_be_read_on_a_phone(page, tiny_monitor, tmp_path):
    examples = [
        labelled({"text": text, "label": n % 2, "basis": "public_assistance"})
        for n, text in enumerate(TEXTS[:20])
    ]
    found = evaluate(tiny_monitor, {"/a/long/path/to/the/labelled_examples.jsonl": examples}, [], 1000, 0.01)
    page.set_viewport_size({"width": 390, "height": 700})
    page.set_content(render_report(found))
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert min(page.locator(each).first.bounding_box()["width"] for each in (".text", "img")) > 340


@pytest.mark.parametrize("path", ["?alert=gone", "/explain?alert=gone", "?since=soon"])
def test_a_bad_link_gives_a_page_with_a_way_back(page, server, path):
    assert page.goto(f"{server.url}/review{path}").status in (404, 422)
    page.get_by_role("link", name="Back to the queue").click()
    shown(page, "high")
