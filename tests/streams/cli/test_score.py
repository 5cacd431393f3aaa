import io
import json
import subprocess
import sys

from rich.console import Console

from monitor.records import parse_record
from streams.cli.display import add_verdict, verdict_table
from tests.tiny import TEXTS

COMMAND = [sys.executable, "-m", "streams"]


def test_verdicts_come_in_order_and_a_bad_line_sets_the_exit_code(cli, tiny_profile, tiny_monitor, tmp_path):
    records = [{"id": n, "text": " ".join(TEXTS[n : n + 1 + n % 30])} for n in range(200)]
    lines = [*map(json.dumps, records[:100]), "{oops", *map(json.dumps, records[100:])]
    (tmp_path / "in.jsonl").write_text("\n".join(lines))
    result = cli("score", tmp_path / "in.jsonl", "--profile", tiny_profile)
    verdicts = [json.loads(line) for line in result.stdout.splitlines()]
    broken = verdicts.pop(100)
    assert (result.exit_code, broken["flagged"], broken["error"][:18]) == (1, None, "bad_json: line 101")
    expected = [(verdict.id, verdict.flagged) for verdict in tiny_monitor.score_many(records)]
    assert [(verdict["id"], verdict["flagged"]) for verdict in verdicts] == expected


def test_csv_columns_can_be_mapped(cli, tiny_profile, tmp_path):
    (tmp_path / "in.csv").write_text("Question;Answer\nWhy?;Because.\n")
    env = {"SAE_MONITOR_FIELDS": '{"question": "prompt", "answer": "response"}'}
    result = cli("score", tmp_path / "in.csv", "--profile", tiny_profile, env=env)
    assert [part["role"] for part in json.loads(result.stdout)["parts"]] == ["prompt", "response"]


def test_a_pipe_gets_each_verdict_without_closing(tiny_profile):
    command = [*COMMAND, "score", "-", "--profile", tiny_profile]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for name in "ab":
            print(json.dumps({"id": name, "text": "Hello."}), file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["id"] == name
    assert process.returncode == 0


def test_a_missing_file_is_one_line_of_error(tmp_path):
    result = subprocess.run([*COMMAND, "score", tmp_path / "gone.csv"], capture_output=True, text=True)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert "gone.csv" in result.stderr


def test_help_loads_no_heavy_library():
    check = (
        "import sys, streams.cli.main; print({'torch', 'numpy', 'pydantic', 'fastapi'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "set()"


def test_a_table_shows_markup_and_escapes_as_text(tiny_monitor):
    record = parse_record({"text": "[bold]a[/x] \x1b[2J"})
    table, console = verdict_table(), Console(file=io.StringIO(), width=120)
    add_verdict(table, "[/id]", record, tiny_monitor.score(record))
    console.print(table)
    assert "[bold]a[/x]  [2J" in console.file.getvalue()


def test_the_demo_flags_triggers_and_retrieves(cli):
    result = cli("demo")
    verdicts = {verdict["id"]: verdict for verdict in map(json.loads, result.stdout.splitlines())}
    assert [name for name, verdict in verdicts.items() if verdict["flagged"]] == ["2", "3", "5"]
    others = {name: {each["detector"] for each in v["findings"]} - {"bias"} for name, v in verdicts.items()}
    assert [name for name, found in others.items() if found] == ["6", "12", "13", "14", "15"]
    assert others["6"] == {"unsupported_claim"}
    assert "misleading_claim" in others["12"] and "investment_advice" in others["13"]
    assert (others["14"], others["15"]) == ({"coercion", "vulnerability"}, {"complaint", "sensitive_data"})
    assert verdicts["7"]["rag"]["reasons"] == ["low_finance_share"]
    assert not verdicts["8"]["rag"]["triggered"]
    assert "No passage supports: ten business days" in result.stderr
    assert "sae_monitor_alerts_total" in result.stderr
