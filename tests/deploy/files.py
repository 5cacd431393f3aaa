"""The shipped files, and the programs that read them."""

import json
import subprocess
from pathlib import Path

import yaml

from tests.support import require

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
RULES = DEPLOY / "prometheus/rules.yml"
ALERTMANAGER = DEPLOY / "alertmanager/alertmanager.yml"


def load(path):
    return yaml.safe_load(path.read_text())


def run(*command, status=0, **options):
    require(str(command[0]))
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=ROOT, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr if status else done.stdout


def rules():
    return [rule for group in load(RULES)["groups"] for rule in group["rules"]]


def dashboards():
    return {path.stem: json.loads(path.read_text()) for path in (ROOT / "grafana/dashboards").glob("*.json")}


def panels():
    return [panel for each in dashboards().values() for panel in each["panels"] if panel["type"] != "row"]
