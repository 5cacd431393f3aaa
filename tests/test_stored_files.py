"""What release 0.1.0 stored must open whole. That release wrote the files in `fixtures/0.1.0`."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from monitor import Monitor, Options
from monitor.profile.profile import load_profile, save_profile
from streams.guardrail.service import Guardrail
from streams.review.cases import Filters, Ruling
from streams.review.rows import likeness
from streams.review.store import Store
from streams.settings import Settings
from tests.kafka_broker.fixtures import broker, trial  # noqa: F401
from tests.streams.http.servers import running
from tests.support import wait_for

STORED = Path(__file__).parent / "fixtures/0.1.0"


def assert_holds(now, then):
    """Every value that the release gave is still there. New keys may stand beside them."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == (pytest.approx(then, abs=2e-3) if isinstance(then, float) else then)


@pytest.mark.parametrize("resaved", [False, True])
@pytest.mark.parametrize("decider", ["score", "ratio"])
def test_a_format_1_profile_gives_the_verdicts_that_it_gave(decider, resaved, tmp_path):
    folder = STORED / "profile"
    if resaved:
        save_profile(load_profile(folder), folder := tmp_path / "profile")
    assert json.loads((folder / "profile.json").read_text())["format"] == 1 + resaved
    monitor = Monitor.load(
        folder, Options(reader=str(STORED / "reader"), device="cpu", bias={"decider": decider})
    )
    rows = map(json.loads, (STORED / "verdicts.jsonl").read_text().splitlines())
    for row in (row for row in rows if row["decider"] == decider):
        expected = row["verdict"] | ({"profile": monitor.version} if resaved else {})
        assert_holds(monitor.score(row["record"]).model_dump(mode="json"), expected)


def test_the_review_database_keeps_its_alerts_and_decisions(tmp_path):
    shutil.copy(STORED / "review.db", tmp_path)
    store, expected = Store(tmp_path), json.loads((STORED / "cases.json").read_text())
    cases = store.page(Filters(status="all"), 0, 10)
    assert_holds([case.model_dump(mode="json") for case in cases], expected)
    assert all((case.alert.detector, case.alert.category) == ("bias", case.alert.basis) for case in cases)
    assert sum(group.size for group in store.groups(Filters(status="all"), 0, 10)) == len(cases)
    assert {case.group for case in cases} == {likeness(case.alert) for case in cases}
    assert store.profiles() == sorted({case.alert.profile for case in cases}) and store.longest_wait() > 0
    decided = store.decide(
        cases[-1].alert.event_id, Ruling(action="confirm", reason="Seen."), "reviewer-2", False
    )
    assert decided.status == "confirmed" and store.add([cases[0].alert]) == 0


def test_the_outbox_is_forwarded_as_it_was_written(trial, tiny_monitor, tmp_path):  # noqa: F811
    with closing(sqlite3.connect(shutil.copy(STORED / "outbox.db", tmp_path))) as db:
        rows = db.execute("SELECT kind, body FROM events").fetchall()
    settings = Settings(
        home=tmp_path, port=0, brokers=trial.open().broker.address, kafka=trial.settings.kafka
    )
    with running(Guardrail(settings, lambda: tiny_monitor)):
        wait_for(lambda: sum(map(len, list(trial.seen.values()))) == len(rows))
    assert {kind for kind, _ in rows} >= {"verdict", "alert", "dead-letter"}
    for kind, body in rows:
        (sent,) = (each for each in trial.values(kind) if each["event_id"] == json.loads(body)["event_id"])
        assert_holds(sent, json.loads(body))
        assert "action" not in sent  # that release decided none
