"""What can be checked without Grafana. test_end_to_end.py runs the queries."""

import json
import re
from itertools import product, takewhile

import pytest

from grafana.build import DASHBOARDS
from tests.deploy.files import dashboards, panels
from tests.deploy.grafana_schema import violations


def test_the_json_is_in_step_with_the_code():
    assert dashboards() == DASHBOARDS, "run `make dashboards`"


@pytest.mark.parametrize("name", DASHBOARDS)
def test_a_dashboard_follows_grafana_s_schema(name):
    assert violations(dashboards()[name]) == []


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ('"legendFormat"', '"legend_format"'),
        ('"fillOpacity": 10', '"fillOpacity": "10"'),
        ('"placement": "bottom"', '"placement": "below"'),
        ('"type": "stat"', '"type": "statistic"'),
        ('"graphTooltip": 1', '"graphTooltip": 7'),
    ],
)
def test_the_schema_check_finds_a_wrong_key_type_or_value(right, wrong):
    assert violations(json.loads(json.dumps(DASHBOARDS["risk"]).replace(right, wrong, 1)))


@pytest.mark.parametrize("name", DASHBOARDS)
def test_panels_have_their_own_ids_and_places(name):
    found = DASHBOARDS[name]["panels"]
    assert len({panel["id"] for panel in found}) == len(found)
    cells = [
        cell
        for at in (panel["gridPos"] for panel in found)
        for cell in product(range(at["x"], at["x"] + at["w"]), range(at["y"], at["y"] + at["h"]))
    ]
    assert len(set(cells)) == len(cells) and max(x for x, _ in cells) == 23
    defined = {variable["name"] for variable in DASHBOARDS[name]["templating"]["list"]}
    assert defined == set(re.findall(r"\$\{?([a-z]+)(?![_a-z])", json.dumps(found)))


def test_every_detector_gets_a_row_without_being_named():
    found = DASHBOARDS["risk"]["panels"]
    (start,) = [index for index, panel in enumerate(found) if panel.get("repeat") == "detector"]
    repeated = list(takewhile(lambda panel: panel["type"] != "row", found[start + 1 :]))
    assert repeated and repeated == [panel for panel in found if "$detector" in str(panel.get("targets"))]


def test_panels_are_described_and_use_known_units_and_variables():
    for panel in panels():
        assert panel["description"].endswith(".")
        assert panel["fieldConfig"]["defaults"]["unit"] in {
            "none",
            "short",
            "cps",
            "s",
            "bytes",
            "percentunit",
        }
        for target in panel["targets"]:
            assert target["datasource"]["uid"] == panel["datasource"]["uid"] == "${datasource}"
            used = set(re.findall(r"\$\w+", target["expr"]))
            assert used <= {"$app", "$detector", "$__rate_interval", "$__range"}
