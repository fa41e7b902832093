"""JSON and JSON Lines files."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from twinhead.errors import TwinheadError
from twinhead.readers.files import open_text

_SPACE = re.compile(r"\s*")
_WRAPPERS = ("conversations", "dialogues", "data", "records")


def read_objects(path: Path) -> Iterator[tuple[str, Any]]:
    """Each record with its place in the file: values one after another, or the items of a list that is the file."""
    with open_text(path) as file:
        text = file.read()
    values = _values(path, text)
    first, second = next(values, None), next(values, None)
    if first and not second:
        whole = first[1]
        if isinstance(whole, dict):
            whole = next((whole[key] for key in _WRAPPERS if _is_list_of_records(whole.get(key))), whole)
        if isinstance(whole, list):
            yield from ((f"{path}, item {number}", item) for number, item in enumerate(whole, 1))
            return
    yield from filter(None, (first, second))
    yield from values


def _is_list_of_records(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) and "messages" in item for item in value)


def _values(path: Path, text: str) -> Iterator[tuple[str, Any]]:
    decoder = json.JSONDecoder()
    line, counted_to, end = 1, 0, 0
    while (start := end + len(_SPACE.match(text, end).group())) < len(text):  # type: ignore[union-attr]
        line, counted_to = line + text.count("\n", counted_to, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            origin = "" if error.lineno == line else f" The record starts on line {line}."
            cause = f"{error.msg.removesuffix(' at').lower()}, column {error.colno}"
            raise TwinheadError(
                f"{path}, line {error.lineno}: not valid JSON ({cause}).{origin} Mend or remove the record."
            ) from None
        except (RecursionError, ValueError):
            raise TwinheadError(
                f"{path}, line {line}: nested too deeply, or holds an endless number. Remove the record."
            ) from None
        yield f"{path}, line {line}", value
