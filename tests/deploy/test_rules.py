import re

import pytest
import yaml

from tests.deploy.files import ALERTMANAGER, DEPLOY, ROOT, RULES, load, rules, run

CASES = RULES.with_name("rules.test.yml")
ALERTS = {rule["alert"]: rule for rule in rules() if "alert" in rule}


def test_prometheus_accepts_its_configuration():
    assert f"{len(rules())} rules found" in run(
        "promtool", "check", "config", RULES.with_name("prometheus.yml")
    )


def test_the_rules_pass_their_cases():
    assert "SUCCESS" in run("promtool", "test", "rules", CASES)


@pytest.mark.parametrize("name", ALERTS)
def test_an_alert_has_a_runbook_entry_and_cases_both_ways(name):
    notes = ALERTS[name]["annotations"]
    assert notes["summary"] and notes["description"]
    assert notes["runbook_url"].endswith(f"/runbook.md#{name.lower()}")
    assert f"\n### {name}\n" in (ROOT / "docs/runbook.md").read_text()
    checks = [check for case in load(CASES)["tests"] for check in case["promql_expr_test"]]
    assert {bool(check["exp_samples"]) for check in checks if f'"{name}"' in check["expr"]} == {True, False}


def test_the_runbook_and_the_routes_name_only_alerts_that_exist():
    for path in (ROOT / "docs/runbook.md", ROOT / "docs/operate.md", ALERTMANAGER):
        assert set(re.findall(r"SaeMonitor\w+", path.read_text())) <= set(ALERTS)


@pytest.mark.parametrize(
    ("name", "receivers"),
    [
        ("SaeMonitorBiasSpike", "compliance,pager"),
        ("SaeMonitorDrift", "compliance"),
        ("SaeMonitorNoWorkers", "pager"),
        ("SaeMonitorRecordsSkipped", "compliance,pager"),
        ("SaeMonitorKafkaLost", "pager"),
        ("SaeMonitorDeadLetters", "tickets"),
    ],
)
def test_alertmanager_routes(name, receivers):
    labels = [f"{key}={value}" for key, value in ALERTS[name]["labels"].items()]
    found = run("amtool", "config", "routes", "test", f"--config.file={ALERTMANAGER}", *labels)
    assert found.strip() == receivers


def test_the_operator_gets_the_same_rules():
    resource = yaml.safe_load(run(DEPLOY / "kubernetes/prometheus-rule.sh"))
    assert (resource["kind"], resource["spec"]) == ("PrometheusRule", load(RULES))
