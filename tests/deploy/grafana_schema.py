"""Check JSON against the types that Grafana generates from its schemas, in grafana-foundation-sdk.

The SDK's own decoder ignores unknown keys and checks no value. So the JSON is decoded, each value is held
against its declared type, and whatever does not survive encoding again was not in the schema.
"""

import json
import sys
import types
import typing
from enum import Enum

from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.cog.plugins import register_default_plugins
from grafana_foundation_sdk.cog.runtime import panelcfg_config
from grafana_foundation_sdk.models.dashboard import Dashboard, DataTransformerConfig


def violations(dashboard):
    """Return the place of everything in a dashboard that the schema does not allow."""
    register_default_plugins()
    decoded = Dashboard.from_json(dashboard)
    for panel in decoded.panels:
        if getattr(panel, "transformations", None):  # which the decoder leaves as they are
            panel.transformations = list(map(DataTransformerConfig.from_json, panel.transformations))
    kinds = {panel["type"] for panel in dashboard["panels"]} - {"row"}
    return [
        *(f"panel type {kind}" for kind in kinds if panelcfg_config(kind) is None),
        *_mistyped(decoded, ""),
        *_dropped(dashboard, json.loads(JSONEncoder().encode(decoded)), ""),
    ]


def _dropped(ours, theirs, place):
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for key, value in ours.items():
            yield from _dropped(value, theirs.get(key), f"{place}.{key}")
    elif isinstance(ours, list) and isinstance(theirs, list):
        for number, pair in enumerate(zip(ours, theirs, strict=True)):
            yield from _dropped(*pair, f"{place}[{number}]")
    elif ours != theirs:
        yield place


def _mistyped(value, place):
    if isinstance(value, list):
        for number, item in enumerate(value):
            yield from _mistyped(item, f"{place}[{number}]")
    elif hasattr(value, "to_json"):
        names = vars(sys.modules[type(value).__module__])
        for name, kind in typing.get_type_hints(type(value), names, {}).items():
            if not _fits(field := getattr(value, name), kind):
                yield f"{place}.{name}"
            yield from _mistyped(field, f"{place}.{name}")


def _fits(value, kind):
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return any(_fits(value, each) for each in arguments)
    if origin is typing.Literal:
        return value in arguments
    if origin is list:
        return isinstance(value, list) and all(_fits(item, *arguments) for item in value)
    if isinstance(kind, type) and issubclass(kind, Enum):
        return value in list(kind)
    return isinstance(value, int | float if kind is float else origin or kind)
