"""What a user can say about a file of conversations, and the usual names that need no saying."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Self

from pydantic import BaseModel

from twinhead.errors import TwinheadError, quoted

# In order of preference, as `simple` spells them.
FIELDS = {
    "conversation": "conversationid conversation dialogueid dialogue dialogid dialog convid chatid chat "
    "sessionid session threadid thread ticketid ticket id",
    "speaker": "role speaker sender author from who",
    "text": "content text message utterance body value",
    "topics": "topics topic labels label tags tag",
    "profile": "profile",
    "turn": "turn turnid turnindex turnnumber",
}
_ALIASES = {"id": "conversation", "role": "speaker", "content": "text", "topic": "topics"}


def simple(name: str) -> str:
    """A name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name.strip()


class ReadOptions(BaseModel):
    columns: dict[str, str] = {}
    assistant: list[str] = []

    @classmethod
    def of(cls, columns: Mapping[str, str] | None, assistant: str | Sequence[str]) -> Self:
        named = {_ALIASES.get(simple(field), simple(field)): name for field, name in (columns or {}).items()}
        for field in sorted(named.keys() - FIELDS.keys()):
            raise TwinheadError(f'--column names the field "{field}". The fields are {quoted(FIELDS)}.')
        return cls(columns=named, assistant=[assistant] if isinstance(assistant, str) else list(assistant))

    def locate(self, names: Iterable[str]) -> dict[str, str]:
        """Which of a header's or an object's `names` holds each field."""
        present = {simple(name): name for name in names}
        taken = set(map(simple, self.columns.values()))
        found = {}
        for field, usual in FIELDS.items():
            wanted = (
                [simple(self.columns[field])] if field in self.columns else [n for n in usual.split() if n not in taken]
            )
            if matches := [present[name] for name in wanted if name in present]:
                found[field] = matches[0]
        return found
