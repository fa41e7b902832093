"""Opening users' files."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from twinhead.errors import TwinheadError


def kind_of(path: Path) -> str:
    """The file's suffix, under any .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Reads UTF-8 text, gzipped or not. Errors in reading it, there or in the block, name the file."""
    try:
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeDecodeError:
        raise TwinheadError(
            f'{path} is not UTF-8 text. Save it again as UTF-8 (in a spreadsheet: "CSV UTF-8").'
        ) from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise TwinheadError(
            f"{path} is not a whole gzip file ({error}). Copy it again, or drop .gz from its name."
        ) from None
    except OSError as error:
        raise TwinheadError(f"{path} cannot be read ({error.strerror}). Check the path.") from None
