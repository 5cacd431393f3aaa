"""The tutorial and the README's example, run as they are written, with the real model."""

import csv
import json

from tests.manual import ROOT, blocks, run, shell
from tests.support import free_port, require

TUTORIAL, README = ROOT / "docs/tutorial.md", ROOT / "README.md"


def test_the_tutorial_leads_to_a_blocked_answer_and_a_reviewed_alert(tmp_path, monkeypatch):
    require("curl", "jq")
    port = str(free_port())
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SAE_MONITOR_HOME")  # it would outrank the tutorial's own
    monkeypatch.setenv("SAE_MONITOR_PORT", port)
    (tmp_path / "tutorial.toml").write_text(*blocks(TUTORIAL, "toml"))
    scripts = [script.replace(":8000", f":{port}") for script in blocks(TUTORIAL, "sh")]
    _install, detectors, serve, *requests, export = scripts

    assert [each["name"] for each in json.loads(run(detectors)) if each["action"] == "block"] == ["bias"]
    with shell(f"exec {serve}") as server:
        try:
            replies = [json.loads(run(script)) for script in requests]
            run(export)
        finally:
            server.terminate()

    assert replies == [json.loads(shown) for shown in blocks(TUTORIAL, "json")]
    with (tmp_path / "tutorial-home/reviews.csv").open(encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    assert (row["id"], row["flagged_words"]) == ("a2", "We do not lend to women.")
    assert (row["decision"], row["reviewer"]) == ("confirm", "me")


def test_the_readme_shows_the_verdict_that_its_command_prints():
    (shown,) = map(json.loads, blocks(README, "json"))
    real = json.loads(run(next(script for script in blocks(README, "sh") if "score -" in script)))
    (finding,), (real_finding,) = shown.pop("findings"), real["findings"]
    # Scores and weights move with the profile and with the CPU's number format.
    labels = {feature["label"] for feature in finding.pop("features")}
    del finding["score"]
    assert shown.items() <= real.items() and finding.items() <= real_finding.items()
    assert labels & {feature["label"] for feature in real_finding["features"]}
