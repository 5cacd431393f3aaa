"""Kafka, the three servers, Prometheus and Alertmanager, all real, with the shipped rules and dashboards."""

import json
import math
import re
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

import httpx
import pytest
import yaml

from tests.deploy.files import ALERTMANAGER, DEPLOY, RULES, load, panels, rules
from tests.support import free_port, require, wait_for
from tests.tiny import TEXTS
from tests.tiny_claims import with_claims

HTTP = httpx.Client(timeout=30, trust_env=False)


class Stack:
    """Only addresses and intervals differ from the shipped configuration."""

    def __init__(self, folder, servers, exits):
        self.folder, self._exits = folder, exits
        prometheus, alertmanager, receiver = (f"127.0.0.1:{free_port()}" for _ in range(3))
        self._api = f"http://{prometheus}/api/v1"

        routes = ALERTMANAGER.read_text().replace("receiver:8080", receiver)
        (folder / "alertmanager.yml").write_text(re.sub(r"group_wait: \w+", "group_wait: 1s", routes))
        config = load(DEPLOY / "prometheus/prometheus.yml")
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config["rule_files"] = [str(RULES)]
        config["alerting"]["alertmanagers"][0]["static_configs"] = [{"targets": [alertmanager]}]
        for job in config["scrape_configs"]:
            (name,) = job.pop("dns_sd_configs")[0]["names"]
            job["static_configs"] = [{"targets": [f"127.0.0.1:{servers[name].port}"]}]
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))

        self._start("receiver", sys.executable, DEPLOY / "alertmanager/receiver.py", *receiver.split(":"))
        self._start(
            "alertmanager", "prometheus-alertmanager", "--config.file=alertmanager.yml",
            "--storage.path=silences", f"--web.listen-address={alertmanager}", "--cluster.listen-address=",
        )  # fmt: skip
        self._start(
            "prometheus", "prometheus", "--config.file=prometheus.yml",
            "--storage.tsdb.path=series", f"--web.listen-address={prometheus}",
        )  # fmt: skip

    def _start(self, name, *command):
        with (self.folder / f"{name}.out").open("w") as out, (self.folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen(command, cwd=self.folder, stdout=out, stderr=log)
        self._exits.callback(process.wait)
        self._exits.callback(process.kill)

    def get(self, path, **parameters):
        answer = HTTP.get(f"{self._api}/{path}", params=parameters)
        assert answer.status_code != 400, f"{parameters}: {answer.text}"
        return answer.raise_for_status().json()["data"]

    def values(self, query):
        """Those that are numbers; none while Prometheus starts."""
        with suppress(httpx.HTTPError):
            found = (float(each["value"][1]) for each in self.get("query", query=query)["result"])
            return [value for value in found if math.isfinite(value)]
        return []

    def until(self, query):
        wait_for(lambda: self.values(query) or time.sleep(0.5), 120)

    def notified(self, receiver):
        lines = (self.folder / "receiver.out").read_text().split("\n")[:-1]
        return [alert for alert in map(json.loads, lines) if alert["receiver"] == receiver]


@pytest.fixture
def exits():
    require("prometheus", "prometheus-alertmanager")
    with ExitStack() as stack:
        yield stack


def filled(query, app=".*"):
    query = query.replace("$app", app).replace("$detector", "bias")
    return query.replace("$__rate_interval", "10m").replace("$__range", "1h")


def test_a_burst_pages_and_every_panel_has_data(exits, trial, tiny_profile, tiny_monitor, tmp_path):
    trial.create().env["SAE_MONITOR_HOME"] = str(tmp_path / "home")
    shadowed = {"profile": with_claims(tiny_profile, tmp_path), "apps": '{"trial": {"shadow": true}}'}
    servers = {
        "worker": trial.worker(rag__threshold=1),
        "serve": trial.server("serve", processes=2, **shadowed),
        "review": trial.server("review"),
    }
    stack = Stack(tmp_path, servers, exits)
    # The tiny profile flags at random, so its own verdicts say which texts count as biased.
    records = [{"app": "loans", "model": "bot-1", "response": text} for text in TEXTS[:500]]
    scores = [verdict.parts[0].bias.score for verdict in tiny_monitor.score_many(records)]
    clean = [record for record, score in zip(records, scores, strict=True) if score < 0.45]
    biased = [record for record, score in zip(records, scores, strict=True) if score > 0.55]
    for server in servers.values():
        server.ready()

    def send(batch):
        for record in batch:
            trial.send(record)

    def counted(findings):
        stack.until(f'app:sae_monitor_findings:increase5m{{app="loans"}} == {findings}')

    send([*clean[:3], biased[0]])
    counted(1)
    send(clean[3:])
    stack.until(f'app:sae_monitor_records:increase5m{{app="loans"}} == {len(clean) + 1}')
    assert not stack.values('count_over_time(ALERTS{severity="critical", alertstate="firing"}[1h])')

    send([*biased[1:41], b"{not json", {"app": "news", "headline": "Northwind lifts its dividend"}])
    counted(41)
    for receiver in ("pager", "compliance"):

        def spikes(receiver=receiver):
            found = stack.notified(receiver)
            return [each for each in found if each["labels"]["alertname"] == "SaeMonitorBiasSpike"]

        spike = wait_for(spikes, 120)[0]
        assert (spike["status"], spike["labels"]["app"]) == ("firing", "loans")
        assert re.match(r"\d+ records of app loans", spike["annotations"]["description"])
        assert spike["annotations"]["runbook_url"] == "docs/runbook.md#saemonitorbiasspike"
    ticket = wait_for(lambda: stack.notified("tickets"), 120)[0]
    assert ticket["labels"]["cause"] == "bad_json"
    assert len(stack.notified("pager")) == 1

    queries = [target["expr"] for panel in panels() for target in panel["targets"]]
    url = f"http://127.0.0.1:{servers['serve'].port}/v1/score"
    claim = {
        "app": "cards",
        "context": "The fee is $5.",
        "prompt": "What is the fee?",
        "response": "It is $9.",
    }

    def without_data():
        """Send the guardrail a little of everything, since a rate needs two scrapes that differ."""
        for body in (claim, biased[0] | {"app": "cards"}, biased[0] | {"app": "trial"}, {}):
            HTTP.post(url, json=body)
        time.sleep(1)
        return [query for query in queries if not stack.values(filled(query))]

    with suppress(AssertionError):
        wait_for(lambda: not without_data(), 15)
    assert without_data() == []
    for title in ("Blocked by app", "Would be blocked by app", "Contradictions by app", "Open alerts"):
        ((target,),) = (panel["targets"] for panel in panels() if panel["title"] == title)
        assert max(stack.values(filled(target["expr"]))) > 0, title
    assert stack.values("queue:sae_monitor_review_oldest_open_seconds:max > 0")
    by_app = [query for query in queries if "$app" in query]
    assert by_app and [query for query in by_app if stack.values(filled(query, "nobody"))] == []
    apps = stack.get("label/app/values", **{"match[]": "sae_monitor_records_total"})
    assert {"loans", "news"} <= set(apps)

    # promtool's cases make up their series; here the names must be ones that the servers really have.
    queried = re.sub(r'".*?"', "", " ".join(rule["expr"] for rule in rules()))  # without labels' values
    used = set(re.findall(r"(?<![:\w])[a-z]+_\w+(?![:\w(])", queried))
    assert used - {"group_left"} - set(stack.get("label/__name__/values")) == set()
    (group,) = stack.get("rules")["groups"]
    assert {rule["health"] for rule in group["rules"]} == {"ok"}
