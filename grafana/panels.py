"""The few kinds of panel that the dashboards use, as Grafana's JSON."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import Any

Json = dict[str, Any]
Queries = Mapping[str, str]  # legend, PromQL

COLUMNS = 24
SOURCE = {"type": "prometheus", "uid": "${datasource}"}
APP = 'app=~"$app"'
DETECTOR = f'{APP}, detector=~"$detector"'


def rate(metric: str, by: str = "", where: str = "") -> str:
    return _summed(f"rate(sae_monitor_{metric}{_selector(where)}[$__rate_interval])", by)


def total(metric: str, by: str = "", where: str = "") -> str:
    """Over the dashboard's time range."""
    return _summed(f"increase(sae_monitor_{metric}{_selector(where)}[$__range])", by)


def share(part: str, whole: str) -> str:
    """Divide each series of `part` by the single series of `whole`."""
    return f"{part} / on () group_left {whole}"


def quantile(level: float, histogram: str, by: str = "", where: str = "") -> str:
    return f"histogram_quantile({level}, {rate(f'{histogram}_bucket', f'le, {by}' if by else 'le', where)})"


def percentiles(histogram: str, where: str = "") -> Queries:
    return {f"p{100 * level:.0f}": quantile(level, histogram, where=where) for level in (0.5, 0.95, 0.99)}


def _selector(where: str) -> str:
    return f"{{{where}}}" if where else ""


def _summed(query: str, by: str) -> str:
    return f"sum by ({by}) ({query})" if by else f"sum({query})"


def _panel(kind: str, title: str, about: str, unit: str, queries: Queries, **target: Any) -> Json:
    instant = kind not in ("timeseries", "heatmap")
    target |= {"datasource": SOURCE, "instant": instant, "range": not instant}
    return {
        "type": kind,
        "title": title,
        "description": about,
        "datasource": SOURCE,
        "fieldConfig": {"defaults": {"unit": unit}, "overrides": []},
        "targets": [
            {"refId": letter, "expr": query, "legendFormat": legend, **target}
            for letter, (legend, query) in zip(ascii_uppercase, queries.items(), strict=False)
        ],
    }


def graph(title: str, about: str, unit: str, queries: Queries) -> Json:
    panel = _panel("timeseries", title, about, unit, queries)
    panel["fieldConfig"]["defaults"] |= {"min": 0, "custom": {"fillOpacity": 10, "showPoints": "auto"}}
    legend = {"showLegend": True, "displayMode": "list", "placement": "bottom"}
    return panel | {"options": {"legend": legend, "tooltip": {"mode": "multi", "sort": "desc"}}}


def _one_colour(panel: Json, **options: Any) -> Json:
    # Grafana's default thresholds would paint any value above 80 red.
    panel["fieldConfig"]["defaults"]["color"] = {"mode": "fixed", "fixedColor": "blue"}
    return panel | {"options": {"reduceOptions": {"calcs": ["lastNotNull"]}, **options}}


def stat(title: str, about: str, unit: str, query: str) -> Json:
    return _one_colour(_panel("stat", title, about, unit, {title: query}), graphMode="none")


def bars(title: str, about: str, legend: str, query: str) -> Json:
    panel = _panel("bargauge", title, about, "short", {legend: f"sort_desc(round({query}) > 0)"})
    panel["fieldConfig"]["defaults"] |= {"min": 0, "noValue": "None", "displayName": _as_name(legend)}
    return _one_colour(panel, orientation="horizontal", displayMode="basic")


def _as_name(legend: str) -> str:
    """A bar gauge with one bar shows no name unless it is given a display name."""
    return legend.replace("{{", "${__field.labels.").replace("}}", "}")


def heatmap(title: str, about: str, unit: str, histogram: str, where: str = APP) -> Json:
    query = rate(f"{histogram}_bucket", "le", where)
    options = {
        "calculate": False,
        "yAxis": {"unit": unit},
        "cellValues": {"unit": "cps"},
        "color": {"mode": "scheme", "scheme": "Blues", "scale": "exponential", "exponent": 0.3, "steps": 64},
    }
    return _panel("heatmap", title, about, "cps", {"{{le}}": query}, format="heatmap") | {"options": options}


def table(title: str, about: str, query: str, value: str | None = None) -> Json:
    """A row for each series. `value` names the column of values; without it they are hidden."""
    panel = _panel("table", title, about, "none", {"": query}, format="table")
    panel["fieldConfig"]["defaults"]["noValue"] = "None"
    columns = {"excludeByName": {"Time": True, "Value": not value}, "renameByName": {"Value": value or ""}}
    return panel | {"transformations": [{"id": "organize", "options": columns}]}


def firing(audience: str) -> Json:
    selector = f'alertname=~"SaeMonitor.*", alertstate="firing", audience="{audience}"'
    query = f"max without (alertstate, audience) (ALERTS{{{selector}}})"
    return table("Firing rules", "Rules that fire now, for any app. Each has an entry in the runbook.", query)


def _variable(label: str, metric: str) -> Json:
    return {
        "type": "query",
        "name": label,
        "label": label.capitalize(),
        "datasource": SOURCE,
        "query": f"label_values(sae_monitor_{metric}, {label})",
        "refresh": 2,  # whenever the time range changes
        "sort": 1,
        "multi": True,
        "includeAll": True,
        "current": {"text": "All", "value": "$__all"},
    }


def dashboard(name: str, about: str, sections: Mapping[str, Sequence[Sequence[Json]]]) -> Json:
    """Lay out sections, each of which is lines of panels that share the width equally.

    Grafana repeats a section whose title holds `$detector`, once for each detector that has metrics.
    """
    panels: list[Json] = []
    top = 0
    for title, lines in sections.items():
        place = {"x": 0, "y": top, "w": COLUMNS, "h": 1}
        row = {"type": "row", "title": title, "collapsed": False, "panels": [], "gridPos": place}
        panels.append(row | {"repeat": "detector"} if "$detector" in title else row)
        top += 1
        for line in lines:
            width, height = COLUMNS // len(line), 4 if line[0]["type"] == "stat" else 8
            for index, panel in enumerate(line):
                panels.append(panel | {"gridPos": {"x": index * width, "y": top, "w": width, "h": height}})
            top += height
    source = {"type": "datasource", "name": "datasource", "label": "Data source", "query": "prometheus"}
    variables = [source, _variable("app", "records_total") | {"allValue": ".*"}]
    if any("repeat" in panel for panel in panels):
        variables.append(_variable("detector", "findings_total"))
    return {
        "uid": f"sae-monitor-{name}",
        "title": f"sae-monitor: {name}",
        "description": about,
        "tags": ["sae-monitor"],
        "schemaVersion": 41,
        "graphTooltip": 1,
        "refresh": "30s",
        "time": {"from": "now-3h", "to": "now"},
        "links": [{"type": "dashboards", "tags": ["sae-monitor"], "includeVars": True, "keepTime": True}],
        "templating": {"list": variables},
        "panels": [{"id": number, **panel} for number, panel in enumerate(panels, 1)],
    }
