"""Bring back the passages for a triggered verdict."""

from pathlib import Path

from monitor.grounding.options import IndexSettings
from monitor.grounding.results import Grounding
from monitor.records import Record
from monitor.verdict import Verdict


class Grounder:
    def __init__(self, settings: IndexSettings, home: Path) -> None:
        self.settings, self.home = settings, home

    def __call__(self, record: Record, verdict: Verdict) -> Grounding:
        return Grounding(retrieval="no_index")
