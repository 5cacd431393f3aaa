"""Fit the default profile from the shipped examples and a folder of public sets."""

import argparse
from pathlib import Path

from monitor.datasets.shipped import Datasets, shipped
from monitor.fitting.activations import Activations
from monitor.fitting.calibration import calibrate_share
from monitor.fitting.fit import fit_new
from monitor.fitting.regression import compare
from monitor.profile.manifest import NEWEST_READING
from monitor.profile.profile import DEFAULT, save_profile
from monitor.scoring import Monitor
from recipes.claims import with_claims
from recipes.finance_share import guidance
from recipes.policies import with_policies
from recipes.public import with_public
from streams.cli.common import task_progress
from streams.cli.fit_output import logged, print_changes
from streams.settings import load_settings

FALSE_ALARMS = 0.003  # of ordinary answers
# In these short rows a word or two decides the label, and longer rows drown them.
REHEARSED = ("rationales", "eligibility") * 2 + ("grounds", "house_rules", "spanish_everyday")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder of public sets.")
    parser.add_argument("--out", type=Path, default=DEFAULT)
    given, settings = parser.parse_args(), load_settings()
    base = Monitor.load(options=settings)
    data, labels = with_public(Datasets(), given.data)
    data.rehearsed = [row for name in REHEARSED for row in shipped(f"lending/train/{name}")]
    with task_progress() as bar:
        activations = Activations(base.encoder, NEWEST_READING, settings.home / "cache", logged(bar))
        fitted = fit_new("default", base.profile.sae_folder, data, FALSE_ALARMS, activations, labels)
        # The long answers are added only here, since they would outweigh all else in the drift reference.
        calibrate_share(fitted, data.answers + guidance(given.data), activations)
        print_changes(compare(base.profile, fitted, fitted.heads, activations))
        fitted = with_claims(with_policies(fitted, given.data, activations))
    print(f"Saved {save_profile(fitted, given.out).version} in {given.out}.")


if __name__ == "__main__":
    main()
