"""Ids that look private are hashed wherever they are kept, and no published hash gives one away."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from monitor.records import parse_record
from monitor.schema.errors import MonitorError
from streams.pipeline.events import Events
from streams.pipeline.identity import identify
from streams.runtime.pseudonyms import KEY_FILE, NAMES, Pseudonyms
from streams.settings import WebhookSettings, load_settings
from streams.sinks.webhook import payload
from tests.streams.http.servers import make_alert
from tests.streams.test_pipeline import run

CANARY = json.loads((Path(__file__).parents[2] / "fixtures/privacy-canary.json").read_text())
SECRETS = ("4012888888881881", "maria.q@", "123-45-6789", "03/14/1951", "Evergreen", "4111 1111", "cvv 737")
KEY = "k" * 32


def leaked(*texts):
    return [secret for secret in SECRETS for text in texts if secret.casefold() in str(text).casefold()]


def test_no_event_key_or_post_holds_a_private_detail(flag_all, caplog):
    everywhere = dict.fromkeys(NAMES, "maria.q@example.com") | {"id": 4012888888881881, "headline": "Up"}
    outcomes = run(flag_all, CANARY, CANARY | everywhere, {"id": "123-45-6789"})
    events = [event for outcome in outcomes for event in outcome.events]
    assert len({event.kind for event in events}) == 5
    assert not leaked(caplog.text, *((each.model_dump_json(), each.key(), each.headers()) for each in events))
    assert not leaked(*(payload(each, WebhookSettings(include_text=True)) for each in outcomes[0].alerts))


def test_the_queue_and_the_metrics_hold_hashes_and_the_original_is_still_found(serve, flag_all, tmp_path):
    server = serve(flag_all)
    assert server.score(**CANARY).json()["id"] == CANARY["id"]
    server.score(**CANARY | {"conversation_id": "other@example.com", "id": "123-45-6789"})
    server.service.store.add([make_alert("raised before an upgrade", user_id="maria.q@example.org")])
    stored = [each.read_bytes() for each in (tmp_path / "home").glob("review.db*")]
    assert not leaked(server.get("/metrics").text, server.get("/review/api/export.csv").text, *stored)
    restarted = serve(queue_only=True)
    first, second = (restarted.cases(search=each) for each in (CANARY["conversation_id"], "123-45-6789"))
    assert len(first) == len(second) > 0 and first == restarted.cases(search=CANARY["id"])
    assert len(restarted.cases(app=CANARY["app"])) == 2 * len(first)
    assert server.metric("records_total", app=first[0]["alert"]["app"]) == 2


def test_policy_goes_by_the_real_app(serve, flag_all):
    server = serve(
        flag_all, apps={"desk@example.com": {"policy": {"bias": {"threshold": 1e-9, "action": "alert"}}}}
    )
    assert server.score(app="desk@example.com", text="Hello.").json()["action"] == "allow"
    (alert,) = (case["alert"] for case in server.cases())
    assert alert["threshold"] == 1e-9 and "@" not in alert["app"]


def test_replicas_share_hashes_only_by_the_setting(serve, flag_all, tmp_path):
    def stored(home, **settings):
        server = serve(flag_all, home=tmp_path / home, **settings)
        server.score(conversation_id="maria.q@example.com", text="Hello.")
        return [server.cases()[0]["alert"][key] for key in ("conversation_id", "event_id", "turn_id")]

    assert stored("a", id_key=KEY) == stored("b", id_key=KEY)
    assert not set(stored("c")) & set(stored("d"))  # so none of them can be worked out without the key


@pytest.mark.parametrize("padding", ["", "Thanks for waiting. " * 20])
def test_event_ids_are_the_same_in_any_process_and_tell_nothing_of_masked_text(flag_all, padding):
    def hashes(ssn, pin, conversation="c1"):
        response = f"{padding}Your PIN is {pin}."
        record = parse_record({"conversation_id": conversation, "prompt": f"SSN {ssn}", "response": response})
        verdict = flag_all.score(record)
        make, finding = Events(record, verdict, Pseudonyms()), verdict.findings[-1]
        finding.span = 0, len(response)
        (identity,) = identify(make.record, [finding], make.occasion)
        return {make.verdict_event().event_id, make.trigger().event_id, identity.event_id, identity.turn_id}

    assert hashes("123-45-6789", 1234) == hashes("234-56-7890", 9876)
    assert not hashes("123-45-6789", 1234) & hashes("123-45-6789", 1234, "c2")


@pytest.mark.parametrize("key", ["response", "headline"])
def test_long_texts_of_one_shape_have_their_own_event_ids(flag_all, key):
    def event_id(verb):
        record = parse_record({"conversation_id": "c", key: f"Shares {verb}" + " after the results" * 9})
        return Events(record, flag_all.score(record), Pseudonyms()).verdict_event().event_id

    assert event_id("rise") == event_id("rise") != event_id("fall")


def test_the_default_key_is_private_and_the_same_for_processes_that_start_together(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        hashes = set(
            pool.map(lambda _: Pseudonyms.stored_in(tmp_path / "home").of("a@example.org"), range(8))
        )
    (file,) = (tmp_path / "home").iterdir()
    assert len(hashes) == 1 and file.stat().st_mode & 0o077 == 0


def test_no_fault_leads_to_a_weak_key(tmp_path):
    (tmp_path / KEY_FILE).touch()
    with pytest.raises(MonitorError, match="damaged"):
        Pseudonyms.stored_in(tmp_path)
    with pytest.raises(MonitorError, match="id_key") as refused:
        load_settings(id_key="hunter2")
    assert "hunter2" not in str(refused.value)
    unwritable = tmp_path / KEY_FILE / "home"
    assert len({Pseudonyms.stored_in(unwritable).of("a@example.org") for _ in range(2)}) == 2
