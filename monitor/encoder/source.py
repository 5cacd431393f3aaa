"""Find a reader model's files: in a folder, in the Hugging Face cache, or on the hub."""

from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, HFValidationError
from tokenizers import Tokenizer

from monitor.errors import MonitorError

# Safetensors only: other weight files are pickles, which can run code.
_FILES = ["config.json", "generation_config.json", "*token*.json", "model*.safetensors", "model*.index.json"]


def locate(model: str, revision: str | None = None) -> Path:
    """The folder of a model, downloaded if need be. A cached model is used without asking the hub."""
    folder = Path(model).expanduser()
    if not folder.is_dir():
        folder = _cached(model, revision) or _download(model, revision)
    if not _complete(folder):
        raise MonitorError(f"{model} needs config.json, tokenizer.json and weights as safetensors")
    return folder


def load_tokenizer(folder: Path) -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True  # "<|im_start|>" in a message is text, not a second BOS
    return tokenizer


def _complete(folder: Path) -> bool:
    shards = [shard.name for shard in folder.glob("model-*-of-*.safetensors")]
    weights = (folder / "model.safetensors").exists() or any(f"-of-{len(shards):05}" in n for n in shards)
    return weights and all((folder / name).exists() for name in ("config.json", "tokenizer.json"))


def _cached(model: str, revision: str | None) -> Path | None:
    try:
        folder = Path(snapshot_download(model, revision=revision, local_files_only=True))
    except (OSError, HFValidationError):
        return None
    return folder if _complete(folder) else None


def _download(model: str, revision: str | None) -> Path:
    try:
        return Path(snapshot_download(model, revision=revision, allow_patterns=_FILES))
    except GatedRepoError:
        raise MonitorError(
            f"{model} is gated: accept its licence at huggingface.co/{model}, then run `hf auth login`"
        ) from None
    except HFValidationError:
        raise MonitorError(f"{model} is neither a folder nor the name of a model on the hub") from None
    except (OSError, HfHubHTTPError) as error:
        raise MonitorError(
            f"cannot download {model} ({type(error).__name__}). Check the name and the network, and for a "
            "gated model run `hf auth login`; or copy the model to a folder and name it in SAE_MONITOR_READER"
        ) from None
