"""What the collection holds, as both the writer and the reader must know it."""

import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from monitor.grounding.embedder import Embedder
from monitor.grounding.options import MINILM, MPNET, IndexSettings
from monitor.grounding.results import Passage
from monitor.schema.errors import MonitorError

FORMAT = 1
_MINILM_WEIGHTS = "53aa51172d142c89"  # its fingerprint, by which a copy in a folder is known


def embedder_name(settings: IndexSettings, metadata: Mapping[str, Any] | None) -> str:
    """Return the model to use on a collection. One that MiniLM made keeps it until it is rebuilt."""
    made_by_minilm = metadata and metadata.get("fingerprint") == _MINILM_WEIGHTS
    return settings.embedder or (MINILM if made_by_minilm else MPNET)


def stamp(embedder: Embedder) -> dict[str, str | int]:
    return {"format": FORMAT, "embedder": embedder.name, "fingerprint": embedder.fingerprint}


def check_stamp(metadata: Mapping[str, Any] | None, embedder: Embedder) -> None:
    if not metadata or "fingerprint" not in metadata:
        raise MonitorError("this Chroma collection was not made by sae-monitor; set index.collection")
    if metadata["format"] > FORMAT:
        raise MonitorError(f"the index has format {metadata['format']}; upgrade sae-monitor to read it")
    if metadata["fingerprint"] != embedder.fingerprint:
        raise MonitorError(
            f"the index was made with other weights ({metadata['embedder']}); "
            "set index.embedder to that model, or run `sae-monitor index --rebuild`"
        )


def searchable(text: str, metadata: Mapping[str, Any]) -> str:
    """A chunk seldom names its own subject, so it is searched with its file's name and headings."""
    name = re.sub(r"_+", " ", PurePath(metadata["source"]).stem)
    headings = metadata["headings"].split(" > ")
    # The outermost names the document and the innermost the topic; more would crowd out the text.
    return f"{' > '.join([name, headings[0], *headings[1:][-3:]])}\n{text}"


def passage(score: float, text: str, metadata: Mapping[str, Any]) -> Passage:
    page = f"page {metadata['page']}" if metadata["page"] else ""
    section = ", ".join(filter(None, [metadata["headings"], page]))
    return Passage(source=metadata["source"], section=section, text=text, score=round(score, 4))
