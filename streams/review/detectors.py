"""The detectors that the queue knows: those of the server's profile, and those that have alerted."""

from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path

from pydantic import BaseModel

from monitor.schema.errors import MonitorError
from monitor.schema.verdict import BASES, BIAS
from streams.review.cases import UNKNOWN, BadRuling
from streams.review.store import Store
from streams.runtime.logs import log


class UnknownDetector(MonitorError):
    """Neither the profile nor any alert has this detector, so its export would be empty in silence."""


class Detector(BaseModel):
    name: str
    description: str = ""
    categories: list[str] = []


class _Manifest(BaseModel):
    """The little that the queue needs of `profile.json`. Loading the whole profile would import torch."""

    detectors: list[Detector] = []  # format 1 lists none, and has only bias


class Detectors:
    def __init__(self, profile: Path | None, store: Store) -> None:
        folder = profile.expanduser() if profile else files("monitor.profile") / "default"
        try:
            listed = _Manifest.model_validate_json((folder / "profile.json").read_bytes()).detectors
        except (OSError, ValueError):  # reviewers can work without it
            log.warning("profile_unreadable", advice="only categories that have alerted can be chosen")
            listed = []
        self._listed = {each.name: each for each in (Detector(name=BIAS, categories=list(BASES)), *listed)}
        self._store = store

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self._listed, *self._store.categories()]))

    def check_name(self, name: str | None) -> None:
        if name and name not in (known := self.names()):
            raise UnknownDetector(f"there is no detector {name}; the queue knows {', '.join(known)}")

    def description(self, name: str) -> str:
        return self._listed[name].description if name in self._listed else ""

    def categories(self, name: str, *also: str | None) -> list[str]:
        """Return the categories that a reviewer can give an alert of this detector."""
        listed = self._listed[name].categories if name in self._listed else []
        known = dict.fromkeys([*listed, *self._store.categories().get(name, []), *also])
        return [category for category in known if category and category != UNKNOWN]

    def described(self, names: Iterable[str]) -> list[Detector]:
        """Return what a reviewer needs in order to say which of these detectors missed a text."""
        return [
            Detector(name=name, description=self.description(name), categories=self.categories(name))
            for name in names
        ]

    def check_category(self, name: str, category: str | None, *also: str | None) -> None:
        if category is not None and category not in (known := self.categories(name, *also)):
            raise BadRuling(f"{name} has no such category; it has {', '.join(known) or 'none'}")
