import json

import pytest
from rich.console import Console

from monitor.profile.profile import load_profile
from monitor.schema.errors import MonitorError
from tests.monitor.interpret.stand_in import chat_server
from tests.tiny import TEXTS

PAIR = ("The credit is", "The loan is", "high", "low")
SMALL = ("--tokens", 1500)


@pytest.fixture(autouse=True)
def folder(tiny_profile, tmp_path, monkeypatch):
    monkeypatch.setenv("SAE_MONITOR_PROFILE", str(tiny_profile))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("\n".join(TEXTS[:12]))
    (tmp_path / "b.txt").write_text("\n".join(f"Shares fall {n}%" for n in range(12)))
    (tmp_path / "rated.csv").write_text("Headline;Label\nShares fall;Negative\nShares soar;very_positive\n")


@pytest.mark.parametrize(
    ("arguments", "in_json", "on_screen", "file"),
    [
        (
            ("explain", "[b]No\x1b[2J loan.", "--prompt", "Well?", *SMALL),
            "examples",
            "[b]No",
            "explanation.html",
        ),
        (("lens", "It costs $5 or $", "--words", "high", "low"), "differences", "high less low", "lens.png"),
        (("patch", "--pair", *PAIR, "--out", "in/p.svg"), "attribution", "Heads that help", "in/p.svg"),
        (("steer", 7, "The loan", "--strength", -1, "--new-tokens", 3), '"strength":-1', "none", None),
        (("steer", 7, "--labelled", "rated.csv"), "very positive", "Unsteered", "steer.png"),
        (("features", "search", "feature 12", "-k", 1), '"id":12', "similarity", None),
        (("features", "show", 3, "--texts", "a.txt"), '"detectors":["bias"]', "It fires on", None),
        (("features", "discover", "a.txt", "b.txt"), "contrast", "first set", None),
        (("features", "cluster", "--groups", 6), "highlighted", "relevance", "clusters.png"),
        (("features", "describe", 7, "--strength", 2), '"strength":2', "meaning of the word", None),
        (("features", "label", "--out", "new", *SMALL), "tokens: ", "Labelled", "new/labels.json"),
        (("features", "judge", *SMALL), "shuffled", "AUROC", None),
    ],
    ids=lambda value: " ".join(map(str, value[:2])) if isinstance(value, tuple) else "",
)
def test_json_off_a_terminal_and_a_table_on_one(
    cli, tmp_path, monkeypatch, arguments, in_json, on_screen, file
):
    result = cli(*arguments)
    assert result.exit_code == 0, result.output
    assert json.loads(result.stdout)
    assert in_json in result.stdout
    assert file is None or (tmp_path / file).stat().st_size > 1000
    monkeypatch.setattr(Console, "is_terminal", True)
    shown = cli(*arguments).stdout
    assert on_screen in shown
    assert "\x1b[2J" not in shown


def test_labelling_by_an_endpoint_sends_only_the_named_key(cli, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-another-service")
    monkeypatch.setenv("WRITER_KEY", "key-1")
    with chat_server("debts", "loans", 401) as (url, requests):
        flags = ("--endpoint", url, "--model", "writer", "--out", "new", *SMALL)
        assert cli("features", "label", 1, *flags).exit_code == 0
        again = cli("features", "label", 2, 3, *flags, "--profile", "new", "--key-variable", "WRITER_KEY")
    assert (again.exit_code, "401" in again.stderr, "key-1" in again.output) == (1, True, False)
    assert [request["key"] for request in requests] == [None, "Bearer key-1", "Bearer key-1"]
    assert load_profile("new").labels[1:4] == ["debts", "loans", "feature 3"]


@pytest.mark.parametrize(
    "arguments",
    [
        ("explain", " "),
        ("explain", "No.", "--out", "a.txt"),
        ("lens", "No", "--out", "a.txt"),
        ("patch", "a.txt", "--pair", *PAIR),
        ("steer", 1),
        ("steer", 1, "No", "--labelled", "rated.csv"),
        ("features", "label", "--out", "new", "--model", "writer"),
    ],
)
def test_flags_that_do_not_fit_are_refused(cli, arguments):
    assert cli(*arguments).exit_code == 2


@pytest.mark.parametrize(
    "command", [("features", "show", 256), ("features", "describe", 256), ("steer", 256, "No")]
)
def test_an_unknown_feature_is_named(cli, command):
    with pytest.raises(MonitorError, match="no feature 256; this SAE has 0 to 255"):
        cli(*command)


@pytest.mark.parametrize("exists", [False, True])
def test_only_its_owner_can_read_an_explanation(cli, tmp_path, exists):
    page = tmp_path / "a.html"
    if exists:
        page.touch(0o644)
    assert cli("explain", "No loan.", "--no-examples", "--out", page).exit_code == 0
    assert page.stat().st_mode & 0o777 == 0o600
