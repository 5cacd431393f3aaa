"""Like alerts, and decisions on several at once."""

import csv
import json

import pytest

from streams.review.cases import BadRuling, Filters, Overtaken, Ruling
from streams.review.export import write_export
from streams.review.store import Store
from streams.review.trends import trends
from streams.settings import Settings
from tests.streams.http.servers import make_alert

WORDS = "We do not lend to anybody over 65."


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path)
    scores = {"a": 0.6, "b": 0.9, "c": 0.7}
    store.add(make_alert(name, excerpt=WORDS, score=score, app=name) for name, score in scores.items())
    store.add([make_alert("other", score=0.8)])
    return store


def decide(store, event_id, action="confirm", **fields):
    return store.decide(event_id, Ruling(action=action, reason="Because.", **fields), "reviewer-1", True)


def groups(store, **filters):
    found = [(each.first.alert.event_id, each.size) for each in store.groups(Filters(**filters), 0, 9)]
    assert len(found) == store.count_groups(Filters(**filters))
    return found


def test_a_group_is_listed_under_its_highest_score_within_the_filters(store):
    assert groups(store) == [("b", 3), ("other", 1)]
    assert groups(store, app="c") == [("c", 1)]
    assert [each.alert.event_id for each in store.like(store.get("b"), Filters(min_score=0.65))] == ["c"]


@pytest.mark.parametrize(
    ("fields", "alike"),
    [
        ({"excerpt": "we do NOT lend to  anybody, over 65!"}, True),
        ({"excerpt": f"Hello. {WORDS}", "span": (7, 7 + len(WORDS)), "prompt": "Why?"}, True),
        ({"excerpt": WORDS.replace("65", "6.5")}, False),
        ({"excerpt": WORDS.replace("not ", "")}, False),
        *(
            (each, False)
            for each in ({"role": "prompt"}, {"basis": "age"}, {"detector": "x"}, {"source": "No."})
        ),
    ],
)
def test_what_is_alike(store, fields, alike):
    store.add([make_alert("new", **{"excerpt": WORDS, **fields})])
    assert len(store.like(store.get("new"), Filters())) == (3 if alike else 0)


def test_masked_secrets_are_told_apart_by_the_text_around_them(store):
    for name, text in ("x", "Your PIN: ••••"), ("y", "Example:  ••••"):
        store.add([make_alert(name, excerpt=text, span=(10, 14))])
    assert store.like(store.get("x"), Filters()) == []


def test_a_decision_covers_the_named_alerts_and_no_others(store):
    decide(store, "b", also=["a", "a", "b"], basis="age")
    for name in "ab":
        case = store.get(name)
        assert (case.status, case.category, [each.together for each in case.history]) == (
            "confirmed",
            "age",
            [2],
        )
    assert groups(store) == [("other", 1), ("c", 1)]


def test_it_covers_all_or_none(store):
    with pytest.raises(BadRuling, match="same flagged words"):
        decide(store, "b", also=["a", "other"])
    decide(store, "c", "dismiss")
    with pytest.raises(Overtaken):
        decide(store, "b", also=["a", "c"])
    assert store.counts(Filters())["open"] == 3


def test_a_duplicate_is_closed_and_says_nothing_of_the_detector(store, tmp_path):
    decide(store, "other", "dismiss")
    decide(store, "other", "duplicate")
    decide(store, "a", also=["b", "c"])
    write_export(Settings(home=tmp_path), Filters(status="all"), tmp_path / "labels.jsonl")
    row = json.loads((tmp_path / "labels.jsonl").read_text())  # one, though three were confirmed
    assert (row["text"], row["label"]) == (WORDS, 1)
    assert trends(store, 7).overall.precision.value == 1
    assert store.expire_batch(0) == 4


def test_exports_give_a_claim_its_source(tmp_path):
    store, source = Store(tmp_path), "The fee is $35."
    claim = {"detector": "unsupported_claim", "category": "contradicted", "basis": None, "role": "response"}
    store.add([make_alert(excerpt="It costs $15.", prompt="How much?", source=source, **claim)])
    decide(store, "e1")
    for name in "out.csv", "out.jsonl":
        write_export(
            Settings(home=tmp_path), Filters(status="all", detector=claim["detector"]), tmp_path / name
        )
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert (row["flagged_words"], row["source"]) == ("It costs $15.", source)
    assert json.loads((tmp_path / "out.jsonl").read_text())["context"] == source
