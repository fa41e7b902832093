"""The model folder: weights, tokenizer, one JSON file and a model card. It appears only when whole."""

import itertools
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from twinhead.errors import TwinheadError, describe

FORMAT = 1
MANIFEST = "twinhead.json"
WEIGHTS = "weights.safetensors"
TOKENIZER = "tokenizer.json"
CARD = "README.md"


class NetworkSpec(BaseModel):
    """All that is needed to rebuild the network, short of its weights."""

    base: str
    revision: str | None
    """The hub commit that the weights adapt. None where the folder holds the whole backbone."""
    config: dict[str, Any]
    rank: int | None
    """Of the LoRA adapters. None after full fine-tuning."""
    control_tokens: int
    labels: list[str]
    exclusive: bool
    """Whether the second head picks one label or none (softmax), rather than any number of them (sigmoid)."""


class Manifest(BaseModel):
    format: Literal[1] = 1
    task: str
    network: NetworkSpec
    job: dict[str, Any]
    """What the task needs in order to answer, such as its thresholds."""
    settings: dict[str, Any]
    training: dict[str, Any]
    """What the run read and measured."""


def read_manifest(folder: Path, task: str) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        found = "has no trained topic head: it is not a twinhead model" if folder.exists() else "is not a folder here"
        raise TwinheadError(
            f"{folder} {found}. Make a model with `twinhead train {task} FILE --out DIR`; "
            "a Hugging Face model goes in that command's --base."
        )
    try:
        manifest = Manifest.model_validate_json(path.read_bytes())
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["loc"] == ("format",):
            raise TwinheadError(
                f"{folder} has format {problem['input']}, and this twinhead reads format {FORMAT}. Upgrade twinhead."
            ) from None
        raise damaged(path, describe(error)) from None
    if manifest.task != task:
        raise TwinheadError(f"{folder} is a {manifest.task} model, and this needs a {task} model.")
    for name in (WEIGHTS, TOKENIZER):
        if not (folder / name).is_file():
            raise damaged(folder, f"{name} is missing")
    return manifest


def damaged(path: Path, cause: object) -> TwinheadError:
    return TwinheadError(f"{path} is damaged ({cause}). Copy the model again, or train a new one.")


def write_manifest(folder: Path, manifest: Manifest) -> None:
    (folder / MANIFEST).write_text(json.dumps(manifest.model_dump(), ensure_ascii=False, indent=1), encoding="utf-8")


def check_destination(out: Path, overwrite: bool) -> None:
    """Refuse now what would be refused, or would lose something, after the training."""
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        if not (out / MANIFEST).is_file():
            raise TwinheadError(f"{out} exists and is not a twinhead model, so it stays. Choose another --out.")
        if not overwrite:
            raise TwinheadError(f"{out} already holds a model. Choose another --out, or pass --overwrite.")
    try:
        out.resolve().parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out.resolve().parent).close()
    except OSError as error:
        raise TwinheadError(f"{out} cannot be written ({error.strerror}). Choose another --out.") from None


def spare_name(out: Path) -> Path:
    """`out` if it holds no model, or else a free name beside it."""
    if not (out / MANIFEST).exists():
        return out
    out = out.resolve()
    names = (out.with_name(f"{out.name}-unfinished-{number}") for number in itertools.count(1))
    return next(name for name in names if not name.exists())


@contextmanager
def publish(out: Path, overwrite: bool) -> Iterator[Path]:
    """Yields an empty folder that becomes `out` once the block has filled it.

    Files that the user added to an overwritten model are carried over.
    """
    out = out.resolve()
    work = Path(tempfile.mkdtemp(prefix=f"{out.name}.partial-", dir=out.parent))
    new, old = work / "new", work / "old"
    try:
        new.mkdir()
        yield new
        for file in new.iterdir():
            with file.open("rb+") as written:
                os.fsync(written.fileno())
    except BaseException:
        shutil.rmtree(work)
        raise
    try:
        check_destination(out, overwrite)
    except TwinheadError:
        raise TwinheadError(f"Something else took {out} during the training. The new model is in {new}.") from None
    if out.exists():
        written_names = {file.name for file in new.iterdir()}
        shutil.copytree(
            out, new, symlinks=True, dirs_exist_ok=True, ignore=lambda at, _: written_names if Path(at) == out else ()
        )
        out.rename(old)
    new.rename(out)
    shutil.rmtree(work)
