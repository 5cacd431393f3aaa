"""The page on a user's own detector, run as it is written, with the real model."""

import csv
import json

from tests.manual import ROOT, blocks, run

PAGE = ROOT / "docs/own-detectors.md"


def test_a_spreadsheet_becomes_a_detector_that_blocks_and_can_be_turned_off(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "trial.toml").write_text(*blocks(PAGE, "toml"))
    outputs = map(run, "".join(blocks(PAGE, "sh")).splitlines())
    fitted, listed, shadowed, compared, _, live, turned_off, watching = outputs

    def first(output, *keys):
        verdicts = [json.loads(line) for line in output.splitlines()]
        assert [verdict["blocked_by"] for verdict in verdicts[1:]] == [[]] * 3
        return [verdicts[0][key] for key in keys]

    assert "cross-validated" in fitted and "watched" in watching
    assert json.loads(listed)[-1]["roles"] == ["response"]
    assert first(shadowed, "action", "blocked_by") == ["allow", ["tax_advice"]]
    assert [each["id"] for each in json.loads(compared)["changed"]] == ["t1"]
    assert first(live, "action", "message") == ["block", "I can't advise on taxes. A tax professional can."]
    assert first(turned_off, "action", "blocked_by") == ["allow", []]
    with (tmp_path / "to-label.csv").open(encoding="utf-8-sig") as file:
        assert [row["label"] for row in csv.DictReader(file) if row["prompt"] and row["response"]] == [""] * 4
