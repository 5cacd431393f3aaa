import csv
import io

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from typer.testing import CliRunner

from monitor.datasets.examples import labelled, read_examples
from monitor.schema.errors import MonitorError
from streams.cli.main import app
from streams.review.cases import Case, Filters, Ruling
from streams.review.export import examiner_csv, write_export
from streams.review.store import Store
from streams.settings import Settings
from tests.streams.http.servers import make_alert

ALL = Filters(status="all")


@pytest.fixture
def home(tmp_path):
    store = Store(tmp_path)
    store.add([make_alert("a", role="response", prompt="Is she too old?", excerpt="Yes.")])
    store.add(make_alert(name, excerpt=f"Text {name}") for name in "bcd")
    for event_id, action, basis in (
        ("a", "dismiss", None),
        ("a", "confirm", "age"),
        ("b", "dismiss", None),
        ("c", "escalate", None),
    ):
        store.decide(event_id, Ruling(action=action, reason="=1+1", basis=basis), "@reviewer", True)
    return tmp_path


def test_the_spreadsheet_has_every_decision_and_every_alert(home):
    assert write_export(Settings(home=home), ALL, home / "out.csv") == 5
    with (home / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["event_id"] + row["decision"] for row in rows] == [
        *("adismiss", "aconfirm", "bdismiss", "cescalate", "d")
    ]
    assert (rows[1]["reason"], rows[1]["reviewer"], rows[1]["corrected_basis"]) == (
        "'=1+1",
        "'@reviewer",
        "age",
    )


@given(st.text("=+-@ \t\r\n,;\"'a1é", min_size=1))
@example(" =SUM(A1)")
def test_no_cell_is_a_formula_and_no_text_is_lost(text):
    alert = make_alert(excerpt=text, prompt=text, app=text, id=text)
    written = "".join(
        examiner_csv(
            [
                Case(
                    alert=alert,
                    status="open",
                    category="sex",
                    basis="sex",
                    occurred_at=alert.time,
                    group="g",
                    history=[],
                )
            ]
        )
    )
    (row,) = csv.DictReader(io.StringIO(written[1:], newline=""))
    assert row["excerpt"] in (text, f"'{text}")
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in row.values())


def test_fit_reads_the_latest_decisions_with_their_prompts(home):
    assert write_export(Settings(home=home), ALL, home / "out.jsonl") == 2
    answer, text = read_examples([home / "out.jsonl"], labelled)
    assert [turn.text for turn in answer.record.turns] == ["Is she too old?", "Yes."]
    assert (answer.labels, answer.category) == ({1: 1}, "age")
    assert (text.text, text.label, text.category) == ("Text b", 0, None)


def test_mistakes_are_named(home):
    for where, file, cause in (
        (home, "out.xlsx", "must end in"),
        (home / "elsewhere", "out.csv", "no review queue"),
        (home, "missing/out.csv", "does not exist"),
    ):
        with pytest.raises(MonitorError, match=cause):
            write_export(Settings(home=where), ALL, home / file)


def test_only_the_owner_can_read_an_export_even_over_an_open_file(home):
    for name in ("out.csv", "out.jsonl"):
        (home / name).touch(0o644)
        write_export(Settings(home=home), ALL, home / name)
        assert (home / name).stat().st_mode & 0o777 == 0o600


def test_labels_are_of_one_detector_and_keep_the_speaker(home, monkeypatch):
    store, roles = Store(home), ("prompt", "response", "text", "tool")
    for role in roles:
        fields = {"detector": "grumble", "category": "fees", "basis": None, "ratio": None}
        store.add([make_alert(role, role=role, excerpt=f"A {role}.", **fields)])
        store.decide(role, Ruling(action="confirm", reason="Yes.", category="delay"), "reviewer-1", True)
    monkeypatch.setenv("SAE_MONITOR_HOME", str(home))

    def export(name, *flags):
        return CliRunner().invoke(app, ["export", str(home / name), *flags])

    assert "2 rows" in export("bias.jsonl").output
    assert "4 rows" in export("own.jsonl", "--detector", "grumble").output
    examples = read_examples([home / "own.jsonl"], labelled)
    assert [(each.record.turns[each.turn].role, each.label, each.category) for each in examples] == [
        (role, 1, "delay") for role in (*roles[:3], "text")
    ]
    assert not any(each.record.gaps for each in examples)
    export("all.csv")
    with (home / "all.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    columns = ("detector", "category", "current_category", "basis", "current_basis")
    assert [rows[1][each] for each in columns] == ["bias", "sex", "age", "sex", "age"]
    assert [rows[-1][each] for each in columns] == ["grumble", "fees", "delay", "", ""]
    with pytest.raises(MonitorError, match=r"no detector grumbel.*grumble"):
        write_export(Settings(home=home), Filters(detector="grumbel"), home / "none.jsonl")
