"""Find a base model's files, in a folder or on the Hugging Face hub."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from twinhead.errors import TwinheadError

FAMILIES = ("gpt2", "llama")
_FILES = ["config.json", "tokenizer.json", "model*.safetensors", "model.safetensors.index.json"]


@dataclass(frozen=True)
class Base:
    name: str
    revision: str | None
    """The hub's commit, or None for a local folder."""
    path: Path
    config: dict[str, Any]


def find_base(name: str, revision: str | None = None) -> Base:
    local = revision is None and Path(name).is_dir()
    path = Path(name) if local else _download(name, revision)
    for needed in ("config.json", "tokenizer.json", "model*.safetensors"):
        if not any(path.glob(needed)):
            raise TwinheadError(
                f"The base model {name} has no {needed}. A base is a Hugging Face causal model, "
                "as `save_pretrained` writes it and its tokenizer."
            )
    try:
        config = json.loads((path / "config.json").read_bytes())
    except ValueError as error:
        raise TwinheadError(f"{path / 'config.json'} is not JSON ({error}). Save or download the base again.") from None
    if config.get("model_type") not in FAMILIES:
        raise TwinheadError(
            f'The base model {name} is of type "{config.get("model_type")}", and twinhead takes GPT-2 and Llama '
            "models. Try distilbert/distilgpt2 or HuggingFaceTB/SmolLM2-135M-Instruct."
        )
    return Base(path.resolve().name if local else name, None if local else path.name, path, config)


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        # A cached base needs no network, and the hub learns nothing of its use.
        cached = [try_to_load_from_cache(name, file, revision=revision) for file in (*_FILES[:2], "model.safetensors")]
        if all(isinstance(file, str) for file in cached):
            return Path(str(cached[0])).parent
        return Path(snapshot_download(name, revision=revision, allow_patterns=_FILES))
    except Exception as error:  # The hub's client lets its HTTP library's errors through, and changes that library.
        raise TwinheadError(
            f"The base model {name} is not a folder, is not cached, and could not be downloaded "
            f"({type(error).__name__}). Check its name and the network. Without a network, set HF_HOME to a folder "
            "copied from a machine that has the model, or train with --base FOLDER."
        ) from error
