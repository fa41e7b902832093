"""Records into conversations, whatever their fields and speakers are called."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from twinhead.errors import TwinheadError, describe, quoted
from twinhead.progress import counted, say
from twinhead.readers.options import ReadOptions, simple
from twinhead.readers.speakers import Part, cast
from twinhead.records import Conversation, Message

_Record = TypeVar("_Record", Conversation, Message)
_MESSAGE_LISTS = ("messages", "conversations", "turns")
_SHAPE = 'A conversation looks like {"messages": [{"role": "user", "content": "Hi"}]}.'


def assemble(records: Iterable[tuple[str, Any]], options: ReadOptions) -> list[Conversation]:
    """Takes one source's records with their places: whole conversations, or messages that name their conversation."""
    return _Assembler(options).read(records)


@dataclass
class _Pending:
    """A conversation whose speakers have no parts yet."""

    where: str
    id: Any
    profile: list[Any] = field(default_factory=list)
    rows: list[tuple[str, dict[str, Any]]] = field(default_factory=list)


class _Assembler:
    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._locate = lru_cache(maxsize=256)(options.locate)
        self._pending: list[_Pending] = []
        self._by_id: dict[str, _Pending] = {}
        self._speakers: dict[str, str] = {}
        self._empty: list[str] = []

    def read(self, records: Iterable[tuple[str, Any]]) -> list[Conversation]:
        for where, record in records:
            self._add(where, record)
        if self._empty:
            say(f"Skipped {counted(len(self._empty), 'message')} with no text (first: {self._empty[0]}).")
        turns = [[fields["speaker"] for _, fields in pending.rows] for pending in self._pending]
        answering = {second for speakers in turns for first, second in pairwise(speakers) if first != second}
        parts = cast(self._speakers, self._options.assistant, answering)
        if len(self._by_id) > 2 and max(map(len, turns)) == 1 and {"user", "assistant"} <= set(parts.values()):
            raise TwinheadError(
                f"{self._pending[0].where}: no two messages share a conversation, so their ids are the messages' own. "
                "Name the column that groups them with --column conversation=NAME."
            )
        return [_finish(pending, parts) for pending in self._pending]

    def _fields(self, where: str, record: Any) -> dict[str, Any]:
        if isinstance(record, BaseModel):
            record = record.model_dump()
        if not isinstance(record, Mapping):
            raise TwinheadError(f"{where}: expected an object, and found {type(record).__name__}. {_SHAPE}")
        fields = {name: record[key] for name, key in self._locate(tuple(map(str, record))).items()}
        lists = (
            value
            for key, value in record.items()
            if isinstance(value, list | tuple) and simple(str(key)) in _MESSAGE_LISTS
        )
        return fields | {"messages": next(lists, None), "keys": list(record)}

    def _add(self, where: str, record: Any) -> None:
        fields = self._fields(where, {"messages": record} if isinstance(record, list | tuple) else record)
        identifier = fields.get("conversation")
        if fields["messages"] is not None:
            pending = self._start(where, identifier)
            for number, message in enumerate(fields["messages"], 1):
                place = f"{where}, message {number}"
                of_message = self._fields(place, message) | {"turn": None}
                if not self._skip_if_empty(place, of_message):
                    self._add_message(pending, place, of_message)
        elif "speaker" not in fields and "text" not in fields:
            raise TwinheadError(f'{where}: no list of "messages" among {quoted(fields["keys"])}. {_SHAPE}')
        elif identifier == "":
            raise TwinheadError(f"{where}: the message names no conversation. Fill that cell in every row.")
        else:
            if self._skip_if_empty(where, fields):
                return
            pending = self._by_id[str(identifier)] = self._by_id.get(str(identifier)) or self._start(where, identifier)
            self._add_message(pending, where, fields)
        profile = fields.get("profile") or []
        if not isinstance(profile, list | tuple):
            profile = profile.splitlines() if isinstance(profile, str) else [profile]
        pending.profile += [line for line in profile if line not in pending.profile]

    def _start(self, where: str, identifier: Any) -> _Pending:
        self._pending.append(_Pending(where, len(self._pending) + 1 if identifier is None else identifier))
        return self._pending[-1]

    def _skip_if_empty(self, where: str, fields: dict[str, Any]) -> bool:
        for name, usual in (("speaker", "role"), ("text", "content")):
            if name not in fields:
                raise TwinheadError(
                    f'{where}: no "{usual}" among {quoted(fields["keys"])}. '
                    f"Add it, or name its key with --column {name}=NAME."
                )
        if fields["text"] is None or not str(fields["text"]).strip():
            self._empty.append(where)
            return True
        return False

    def _add_message(self, pending: _Pending, where: str, fields: dict[str, Any]) -> None:
        speaker = fields["speaker"] = "" if fields["speaker"] is None else str(fields["speaker"]).strip()
        if not speaker:
            raise TwinheadError(f'{where}: the message has no speaker. Fill it in, as "user" or "assistant".')
        self._speakers.setdefault(speaker, where)
        pending.rows.append((where, fields))


def _finish(pending: _Pending, parts: Mapping[str, Part]) -> Conversation:
    messages: list[Message] = []
    labelled_parts = {parts[fields["speaker"]] for _, fields in pending.rows if fields.get("topics")}
    for where, fields in _in_order(pending.rows):
        part = parts[fields["speaker"]]
        # Only opening instructions join the profile: a later one there would tell earlier turns the future.
        if part == "instructions" and not messages:
            pending.profile.append(fields["text"])
            continue
        # An empty cell means "no topic" only where someone did label this side of the conversation.
        unlabelled = fields.get("topics") == "" and part not in labelled_parts
        topics = None if unlabelled else _topics(fields.get("topics"))
        role = "assistant" if part == "assistant" else "user"
        messages.append(_checked(Message, where, role=role, content=fields["text"], topics=topics))
    return _checked(Conversation, pending.where, id=pending.id, profile=pending.profile, messages=messages)


def _checked(kind: type[_Record], where: str, **fields: Any) -> _Record:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise TwinheadError(f"{where}: {describe(error)}. {_SHAPE}") from None


def _in_order(rows: list[tuple[str, dict[str, Any]]]) -> list[tuple[str, dict[str, Any]]]:
    """By their turn numbers where all have one, else as they came."""
    try:
        return sorted(rows, key=lambda row: float(row[1]["turn"]))
    except (KeyError, TypeError, ValueError):
        return rows


def _topics(value: Any) -> Any:
    """A list as it is; or one cell, which holds names between separators, or a list as JSON or Python prints it."""
    if not isinstance(value, str):
        return value
    if value.startswith("[") and value.endswith("]"):
        try:
            return json.loads(value)
        except ValueError:
            return [name.strip(" '\"") for name in value[1:-1].split(",")]
    return re.split("[;|；\n]" if re.search("[;|；\n]", value) else "[,，、]", value)
