"""The document index and retrieval. Chroma and the models load only once there is an index to use."""

from monitor.grounding.grounder import Grounder
from monitor.grounding.options import IndexSettings
from monitor.grounding.results import Grounding, Passage

__all__ = ["Grounder", "Grounding", "IndexSettings", "Passage"]
