"""Load a profile, refusing a damaged one, and save one without ever leaving half of it."""

import hashlib
import json
import shutil
import tempfile
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import torch
from pydantic import ValidationError
from safetensors.torch import load_file, save
from torch import Tensor

from monitor.detectors.base import Detector
from monitor.detectors.head import Head
from monitor.detectors.kinds import kind_named
from monitor.detectors.kinds.claims import ClaimsSpec
from monitor.detectors.tree import Tree
from monitor.encoder.sae import SAE_FILES
from monitor.profile.format1 import Manifest1
from monitor.profile.manifest import FORMAT, Manifest
from monitor.schema.errors import MonitorError, ProfileError
from monitor.schema.options import describe

DEFAULT = Path(__file__).parent / "default"
MANIFEST, TENSORS, LABELS, SAE = "profile.json", "detectors.safetensors", "labels.json", "sae"
TREE, TREE_DRAWING, IMPORTANCES_DRAWING = "tree.json", "tree.svg", "importances.svg"
CLAIMS = "claims.safetensors"
_FILES = (TENSORS, LABELS, *(f"{SAE}/{name}" for name in SAE_FILES))


@dataclass
class Profile:
    manifest: Manifest
    heads: dict[str, Head]
    labels: list[str]  # one for each feature
    canary: Tensor  # the reader's residual for a known sentence
    reference: Tensor  # what drift is measured from: see `drift.tally`
    sae_folder: Path
    tree: Tree | None = None  # predicts a user's own label from a headline's vector
    version: str = "unsaved"  # the name and a hash of the manifest, as it is stored
    claims: dict[str, Tensor] | None = None  # the classifier of a detector of the kind `claims`

    def detectors(self) -> list[Detector]:
        return [kind_named(spec.kind)(spec, self.heads) for spec in self.manifest.detectors]


def load_profile(folder: Path | str | None = None) -> Profile:
    folder = DEFAULT if folder is None else Path(folder).expanduser()
    stored = _read_manifest(folder)
    manifest = stored.migrated() if isinstance(stored, Manifest1) else stored
    has_tree = TREE in manifest.checksums
    for name in _files(manifest, has_tree):
        if not (folder / name).is_file():
            raise ProfileError(f"the profile {folder} is damaged: {name} is missing")
        if _checksum(folder / name) != manifest.checksums.get(name):
            raise ProfileError(f"the profile {folder} is damaged: {name} does not match its checksum")
    tensors = load_file(folder / TENSORS)
    labels = json.loads((folder / LABELS).read_bytes())
    if max(chain([0], *manifest.feature_lists().values())) >= len(labels):
        raise ProfileError(f"the profile {folder} is damaged: {MANIFEST} names a feature that the SAE lacks")
    tree = _read_tree(folder, len(labels)) if has_tree else None
    digest = hashlib.sha256(stored.model_dump_json(exclude_defaults=True).encode()).hexdigest()
    try:
        heads = {name: _head(name, manifest, tensors) for name in manifest.heads}
        canary, version = tensors["canary"].float(), f"{manifest.name}@{digest[:6]}"
        profile = Profile(manifest, heads, labels, canary, tensors["reference"], folder / SAE, tree, version)
        profile.claims = load_file(folder / CLAIMS) if _checks_claims(manifest) else None
        profile.detectors()
    except (KeyError, RuntimeError, ValueError):
        raise ProfileError(f"the profile {folder} is damaged: {MANIFEST} does not fit {TENSORS}") from None
    return profile


def check_destination(folder: Path) -> None:
    """Saving replaces a folder, so it may only be new, empty, or a profile."""
    if folder.exists() and not (
        folder.is_dir() and ((folder / MANIFEST).exists() or not any(folder.iterdir()))
    ):
        raise MonitorError(f"{folder} exists and is not a profile; choose another folder")


def save_profile(profile: Profile, folder: Path) -> Profile:
    """Save it in the newest format, and return it as it now loads."""
    folder = folder.resolve()
    check_destination(folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    work = Path(tempfile.mkdtemp(prefix=f".{folder.name}-", dir=folder.parent))
    new, old = work / "new", work / "old"
    try:
        if folder.exists():
            shutil.copytree(folder, new)  # whatever else the user keeps there stays
        _write(profile, new)
        load_profile(new)
        if folder.exists():
            folder.rename(old)
        new.rename(folder)
    finally:
        if old.exists() and not folder.exists():
            old.rename(folder)
        shutil.rmtree(work)
    return load_profile(folder)


def _read_manifest(folder: Path) -> Manifest | Manifest1:
    try:
        data = json.loads((folder / MANIFEST).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        raise ProfileError(f"{folder} is not a profile: it has no {MANIFEST}") from None
    except ValueError as error:
        raise ProfileError(f"the profile {folder} is damaged: {MANIFEST} is not JSON ({error})") from None
    found = data.get("format", 1) if isinstance(data, dict) else FORMAT
    if isinstance(found, int) and found > FORMAT:
        raise ProfileError(
            f"the profile {folder} has format {found}, newer than this version's {FORMAT}; "
            "upgrade sae-monitor"
        )
    try:
        return (Manifest1 if found == 1 else Manifest).model_validate(data)
    except ValidationError as error:
        raise ProfileError(f"the profile {folder} is damaged: {MANIFEST}: {describe(error)}") from None


def _files(manifest: Manifest, has_tree: bool) -> list[str]:
    return [*_FILES, *[TREE] * has_tree, *[CLAIMS] * _checks_claims(manifest)]


def _checks_claims(manifest: Manifest) -> bool:
    return any(isinstance(spec, ClaimsSpec) for spec in manifest.detectors)


def _read_tree(folder: Path, features: int) -> Tree:
    try:
        tree = Tree.model_validate_json((folder / TREE).read_bytes())
    except ValidationError as error:
        raise ProfileError(f"the profile {folder} is damaged: {TREE}: {describe(error)}") from None
    if any(node.split and node.split.feature >= features for node in tree.nodes):
        raise ProfileError(f"the profile {folder} is damaged: {TREE} names a feature that the SAE lacks")
    return tree


def _head(name: str, manifest: Manifest, tensors: dict[str, Tensor]) -> Head:
    with torch.random.fork_rng(devices=[]):  # the caller's random numbers are not ours to use up
        head = Head(manifest.heads[name])
    head.load_state_dict({key: tensors[f"{name}.{key}"] for key in head.state_dict()})
    return head.eval().requires_grad_(False)


def _write(profile: Profile, folder: Path) -> None:
    (folder / SAE).mkdir(parents=True, exist_ok=True)
    for name in (TREE, TREE_DRAWING, IMPORTANCES_DRAWING, f"{SAE}/README.md"):
        (folder / name).unlink(missing_ok=True)  # they describe the profile that is being replaced
    if profile.tree:
        (folder / TREE).write_text(profile.tree.model_dump_json(exclude_none=True) + "\n", "utf-8")
    if profile.claims:
        (folder / CLAIMS).write_bytes(save(profile.claims))
    for name in (*SAE_FILES, "README.md"):
        if (profile.sae_folder / name).exists():
            shutil.copyfile(profile.sae_folder / name, folder / SAE / name)
    tensors = {"canary": profile.canary.cpu(), "reference": profile.reference.cpu()}
    for name, head in profile.heads.items():
        tensors |= {f"{name}.{key}": value.cpu().half() for key, value in head.state_dict().items()}
    (folder / TENSORS).write_bytes(save(tensors))
    (folder / LABELS).write_text(json.dumps(profile.labels, indent=0) + "\n")
    filled = {
        "heads": {name: head.shape for name, head in profile.heads.items()},
        "checksums": {
            name: _checksum(folder / name) for name in _files(profile.manifest, bool(profile.tree))
        },
    }
    manifest = profile.manifest.model_copy(update=filled)
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=1) + "\n", "utf-8")


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
