"""Find the languages of each passage, so that one that a detector was not validated on can be reported."""

import numpy as np

from monitor.detectors.probes import Heads, PassResult, Probe
from monitor.schema.detectors import ENGLISH, SPANISH

LANGUAGE = "language"  # the head whose first output says that a sentence is not English
OTHER = "other"
FOREIGN = (SPANISH, OTHER)  # what its further outputs tell apart; a head with none calls them all OTHER
LANGUAGES = (ENGLISH, *FOREIGN)


class LanguageCheck:
    def __init__(self, heads: Heads) -> None:
        self.probe = Probe(LANGUAGE, heads.get(LANGUAGE))

    def read(self, result: PassResult) -> list[frozenset[str]]:
        """Return the languages of each passage's sentences."""
        if self.probe.head is None:
            return [frozenset()] * len(result.passages)
        logits = result.logits(LANGUAGE)
        found = [ENGLISH] * len(logits)
        for segment in np.flatnonzero(logits[:, 0] > 0).tolist():
            found[segment] = FOREIGN[logits[segment, 1:].argmax()] if logits.shape[1] > 1 else OTHER
        return [frozenset(found[run.start : run.stop]) for run in result.passages]
