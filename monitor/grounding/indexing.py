"""Bring the index in line with files on disk, embedding only the text that is new."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from monitor.grounding.chunking import chunks
from monitor.grounding.embedder import Embedder
from monitor.grounding.layout import check_stamp, embedder_name, searchable, stamp
from monitor.grounding.options import IndexSettings
from monitor.grounding.readers import READERS, read_blocks
from monitor.grounding.stores import Collection, open_store, rows
from monitor.schema.errors import MonitorError
from monitor.text.cleaning import well_formed

MAX_BYTES = 64 << 20
_CHUNKING = 2  # raised when files are cut differently, so that unchanged ones are read again
_STEP = 256  # chunks embedded and stored at a time
_SCANNED = "; a scan needs OCR first"

Progress = Callable[[str, float], None]  # the file in hand, and the share of all work that is done


@dataclass
class Report:
    indexed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # in a folder, and of no kind that is read
    failed: dict[str, str] = field(default_factory=dict)  # the cause, by path
    embedded: int = 0
    dropped: int = 0
    chunks: int = 0
    outdated: bool = False  # the index keeps an earlier default embedder


def update_index(
    paths: Iterable[Path | str],
    settings: IndexSettings,
    home: Path,
    *,
    prune: bool = False,
    rebuild: bool = False,
    device: str = "auto",
    progress: Progress = lambda source, done: None,
) -> Report:
    """Index files and folders. Files that are gone from those folders are dropped; with `prune`, all others.

    A file that cannot be read is reported, and keeps the chunks that it had.
    """
    roots = [Path(path).expanduser().resolve() for path in paths]
    if missing := [root for root in roots if not root.exists()]:
        raise MonitorError(f"{missing[0]} does not exist")
    report, store = Report(), open_store(settings, home)
    files = _find(roots, report)
    if not files and (rebuild or store.version() is None):
        raise MonitorError(f"found no documents; they end in {', '.join(READERS)}")
    embedder = Embedder(embedder_name(settings, None), device)
    if rebuild:
        stamp(embedder)  # a failed download must come before a rebuild discards anything
    with store.writing(rebuild) as collection:
        if (name := embedder_name(settings, collection.metadata)) != embedder.name:
            embedder, report.outdated = Embedder(name, device), True
        if not collection.metadata and not collection.count():
            collection.modify(metadata=stamp(embedder))
        check_stamp(collection.metadata, embedder)
        writer = _Writer(collection, embedder, report)
        writer.update(files, progress)
        for path in [path for path in writer.stored if path not in files]:
            if not _within(path, report.failed) and (prune or _within(path, roots)):
                writer.remove(path)
        writer.finish()
    return report


class _Writer:
    def __init__(self, collection: Collection, embedder: Embedder, report: Report) -> None:
        self._collection, self._embedder, self._report = collection, embedder, report
        self.stored: dict[Path, dict[str, Any]] = defaultdict(dict)  # by file, each chunk's metadata
        for chunk_id, metadata in rows(collection, "metadatas"):
            self.stored[Path(metadata["path"])][chunk_id] = metadata

    def update(self, files: dict[Path, str], progress: Progress) -> None:
        sizes = {path: min(path.stat().st_size if path.exists() else 0, MAX_BYTES) + 1 for path in files}
        done, total = 0, sum(sizes.values())
        for path, source in files.items():
            progress(source, done / total)
            try:
                wanted = self._read(path, source)
            except (MonitorError, OSError) as error:
                self._report.failed[str(path)] = getattr(error, "strerror", None) or str(error)
            else:
                for share in self._store(path, wanted) if wanted else ():
                    progress(source, (done + share * sizes[path]) / total)
                (self._report.indexed if wanted else self._report.unchanged).append(source)
            done += sizes[path]

    def remove(self, path: Path) -> None:
        self._delete(list(self.stored.pop(path)))
        self._report.removed.append(str(path))

    def finish(self) -> None:
        # From what is stored, so that a run after an interrupted one still tells the readers.
        digests = sorted({(str(p), m["digest"]) for p, held in self.stored.items() for m in held.values()})
        self._report.chunks = self._collection.count()
        if digests or "content" in self._collection.metadata:
            self._collection.modify(metadata={**self._collection.metadata, "content": _hash(digests)})

    def _read(self, path: Path, source: str) -> dict[str, tuple[str, dict[str, Any]]]:
        """The file's chunks by id; nothing if it is stored as it is."""
        if path.suffix.lower() not in READERS:
            raise MonitorError(f"a document's name ends in one of {', '.join(READERS)}")
        if well_formed(str(path)) != str(path):
            raise MonitorError("its name is not UTF-8; rename it")
        if not path.is_file():
            raise MonitorError("it is not a regular file")
        if path.stat().st_size > MAX_BYTES:
            raise MonitorError(f"a document may have {MAX_BYTES >> 20} MiB; split it")
        data = path.read_bytes()
        digest = _hash([_CHUNKING, source, hashlib.sha256(data).hexdigest()])
        held = self.stored.get(path, {})
        if held and all(m["digest"] == digest and m["chunks"] == len(held) for m in held.values()):
            return {}
        found = {_hash([str(path), c.headings, c.text]): c for c in chunks(read_blocks(data, path.suffix))}
        if not found and not held:
            raise MonitorError("it holds no text" + (_SCANNED if path.suffix.lower() == ".pdf" else ""))
        if not found:
            self.remove(path)
            raise MonitorError("it no longer holds text, so its passages were dropped")
        shared = {"path": str(path), "source": source, "digest": digest, "chunks": len(found)}
        return {
            chunk_id: (text, {**shared, "headings": headings, "page": page or 0, "opens": opens})
            for chunk_id, (headings, text, page, opens) in found.items()
        }

    def _store(self, path: Path, wanted: dict[str, tuple[str, dict[str, Any]]]) -> Iterable[float]:
        """New chunks go in before stale ones go out. Yields the share that is done."""
        held = self.stored[path]
        new = sorted((i for i in wanted if i not in held), key=lambda i: len(wanted[i][0]))  # less padding
        for step, ids in enumerate(_steps(new)):
            self._collection.upsert(
                ids,
                embeddings=self._embedder.documents([searchable(*wanted[i]) for i in ids]),
                documents=[wanted[i][0] for i in ids],
                metadatas=[wanted[i][1] for i in ids],
            )
            self._report.embedded += len(ids)
            yield (step * _STEP + len(ids)) / len(new)
        self._delete([i for i in held if i not in wanted])
        for ids in _steps([i for i in held if i in wanted]):
            self._collection.update(ids, metadatas=[wanted[i][1] for i in ids])
        self.stored[path] = {chunk_id: metadata for chunk_id, (_, metadata) in wanted.items()}

    def _delete(self, stale: Sequence[str]) -> None:
        for ids in _steps(stale):
            self._collection.delete(ids)
        self._report.dropped += len(stale)


def _find(roots: Sequence[Path], report: Report) -> dict[Path, str]:
    """Each file, with the name that citations give it."""

    def unreadable(error: OSError) -> None:
        report.failed[error.filename] = str(error.strerror)

    files = {root: root.name for root in roots if not root.is_dir()}
    for root in filter(Path.is_dir, roots):
        for folder, below, names in os.walk(root, onerror=unreadable):
            below[:] = sorted(name for name in below if not name.startswith("."))
            report.skipped += [str(link) for name in below if (link := Path(folder, name)).is_symlink()]
            for path in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
                if path.suffix.lower() in READERS:
                    files[path] = path.relative_to(root).as_posix()
                else:
                    report.skipped.append(str(path))
    return files


def _within(path: Path, folders: Iterable[Path | str]) -> bool:
    return any(map(path.is_relative_to, folders))


def _steps(ids: Sequence[str]) -> list[list[str]]:
    return [list(ids[start : start + _STEP]) for start in range(0, len(ids), _STEP)]


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:24]
