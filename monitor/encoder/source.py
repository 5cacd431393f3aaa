"""Find a reader model's files: in a folder, in the Hugging Face cache, or on the hub."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
from huggingface_hub import snapshot_download
from huggingface_hub.errors import GatedRepoError, HFValidationError
from tokenizers import Tokenizer

from monitor.schema.errors import MonitorError

# Only safetensors are downloaded, because other weight files are pickles, which can run code.
_FILES = [
    "config.json",
    "generation_config.json",
    "*token*.json",
    "model*.safetensors",
    "model*.index.json",
    "chat_template.jinja",
]
_BY_HAND = "copy the model to a folder and name it in --model or, for a profile, SAE_MONITOR_READER"


def locate(model: str, revision: str | None = None, by_hand: str = _BY_HAND) -> Path:
    """Return a model's folder, downloading it if need be. A cached model is used without asking the hub."""
    folder = Path(model).expanduser()
    if not folder.is_dir():
        folder = _cached(model, revision) or _download(model, revision, by_hand)
    if not _complete(folder):
        raise MonitorError(f"{model} needs config.json, tokenizer.json and weights as safetensors")
    return folder


def load_tokenizer(folder: Path) -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True  # "<|im_start|>" in a message is text, not a second BOS
    return tokenizer


def weight_files(folder: Path) -> list[Path]:
    whole = folder / "model.safetensors"
    return [whole] if whole.exists() else list(folder.glob("model-*-of-*.safetensors"))


def _complete(folder: Path) -> bool:
    names = [path.name for path in weight_files(folder)]
    weights = "model.safetensors" in names or any(f"-of-{len(names):05}" in name for name in names)
    return weights and all((folder / name).exists() for name in ("config.json", "tokenizer.json"))


def _cached(model: str, revision: str | None) -> Path | None:
    try:
        folder = Path(snapshot_download(model, revision=revision, local_files_only=True))
    except (OSError, HFValidationError):
        return None
    return folder if _complete(folder) else None


def _download(model: str, revision: str | None, by_hand: str) -> Path:
    with explained_download(model, by_hand):
        return Path(snapshot_download(model, revision=revision, allow_patterns=_FILES))


@contextmanager
def explained_download(repository: str, by_hand: str) -> Iterator[None]:
    """Turn the hub's errors into advice. `by_hand` tells the user how to do without the hub."""
    try:
        yield
    except GatedRepoError:
        raise MonitorError(
            f"{repository} is gated: accept its licence at huggingface.co/{repository}, "
            "then run `hf auth login` or set HF_TOKEN"
        ) from None
    except HFValidationError:
        raise MonitorError(f"{repository} is neither a folder nor a name on the Hugging Face hub") from None
    except (OSError, httpx.HTTPError) as error:
        raise MonitorError(
            f"cannot download {repository} ({type(error).__name__}). Check the name and the network; if it "
            f"is gated, accept its licence at huggingface.co/{repository} and run `hf auth login`; "
            f"or {by_hand}"
        ) from None
