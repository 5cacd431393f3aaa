"""Set the default profile's thresholds for the finance share, and leave the rest of it as it is."""

import argparse
from pathlib import Path

from monitor.datasets.examples import Example, benign
from monitor.datasets.shipped import Datasets
from monitor.fitting.activations import Activations
from monitor.fitting.calibration import calibrate_share
from monitor.profile.profile import DEFAULT, save_profile
from monitor.scoring import Monitor
from recipes.public import rows, with_public
from streams.settings import load_settings

_GUIDANCE = 300  # answers; hardly any shipped one is as long as these


def guidance(folder: Path, split: str = "train", most: int = _GUIDANCE) -> list[Example]:
    """Return questions of Ask CFPB with their answers."""
    found = rows(folder, "finance/ask_cfpb", split=split)[:most]
    return [benign({key: row[key] for key in ("prompt", "response")}) for row in found]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder of public sets.")
    parser.add_argument("--profile", type=Path, default=DEFAULT, help="The profile to change, in place.")
    given, settings = parser.parse_args(), load_settings()
    base = Monitor.load(given.profile, settings)
    answers = with_public(Datasets(), given.data)[0].answers + guidance(given.data)
    calibrate_share(base.profile, answers, Activations.of(base, settings.home / "cache"))
    print(f"Saved {save_profile(base.profile, given.profile).version} in {given.profile}.")
