"""Which files a model was trained on, so that they can be found again. The model keeps none of their text."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from twinhead.readers.options import ReadOptions


class Sources(BaseModel):
    files: dict[str, str]
    """The SHA-256 of each file, by its path from the model folder."""
    options: ReadOptions

    @classmethod
    def of(cls, paths: Sequence[Path], options: ReadOptions, model: Path) -> Self:
        reachable = all(path.resolve().drive == model.resolve().drive for path in paths)
        files = {
            Path(os.path.relpath(path.resolve(), model.resolve())).as_posix(): _digest(path)
            for path in paths
            if reachable
        }
        return cls(files=files, options=options)

    def find(self, model: Path) -> list[Path]:
        """The files, or none of them if any has moved or changed."""
        found = {(model / name).resolve(): digest for name, digest in self.files.items()}
        return list(found) if all(path.is_file() and _digest(path) == digest for path, digest in found.items()) else []


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
