"""Conversations from files or Python objects."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from twinhead.errors import TwinheadError
from twinhead.readers.assembly import assemble
from twinhead.readers.files import kind_of
from twinhead.readers.objects import read_objects
from twinhead.readers.options import ReadOptions
from twinhead.readers.tables import read_table
from twinhead.records import Conversation

PathLike = str | os.PathLike[str]
Data = PathLike | Iterable[PathLike] | Iterable[Conversation | Mapping[str, Any] | Sequence[Mapping[str, Any]]]
"""A file, several files, or records."""

_TABLES = (".csv", ".tsv")
_OBJECTS = (".jsonl", ".json", ".ndjson")


def as_paths(data: Data) -> tuple[list[Path], list[Any]]:
    """`data`, parted into its files and its records. A folder stands for the files in it."""
    items = [data] if isinstance(data, str | os.PathLike | Mapping | Conversation) else list(data)
    paths: list[Path] = []
    for path in (Path(item) for item in items if isinstance(item, str | os.PathLike)):
        inside = sorted(file for file in path.glob("[!.]*") if kind_of(file) in _TABLES + _OBJECTS)
        if path.is_dir() and not inside:
            raise TwinheadError(
                f"{path} is a folder with no JSON Lines, JSON or CSV file in it. Name the files to read."
            )
        paths += inside or [path]
    return paths, [item for item in items if not isinstance(item, str | os.PathLike)]


def read_conversations(data: Data, options: ReadOptions) -> list[Conversation]:
    """All of `data`, checked. The first problem raises an error that names its place."""
    paths, records = as_paths(data)
    conversations = assemble(((f"Record {number}", record) for number, record in enumerate(records, 1)), options)
    for path in paths:
        if kind_of(path) not in _TABLES + _OBJECTS and path.exists():
            raise TwinheadError(
                f"{path} is of no kind that twinhead reads. Save it as .jsonl, .json or .csv, gzipped or not."
            )
        from_file = assemble(read_table(path, options) if kind_of(path) in _TABLES else read_objects(path), options)
        if not from_file:
            raise TwinheadError(f"{path} holds no conversation. Check that it is the right file.")
        conversations += from_file
    return conversations


def as_conversation(messages: Any, profile: Sequence[str] | str = ()) -> Conversation:
    """One conversation from a Python caller."""
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    if not isinstance(messages, Conversation):
        record = messages if isinstance(messages, Mapping) else {"messages": messages}
        [messages] = assemble([("The conversation", {"id": "", **record})], ReadOptions())
    lines = [profile] if isinstance(profile, str) else profile
    return Conversation(id=messages.id, profile=(*messages.profile, *lines), messages=messages.messages)
