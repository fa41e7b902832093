"""The records that users bring."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict

Role = Literal["user", "assistant"]


def topic_key(name: str) -> str:
    """Names that differ only in case or spacing are one topic."""
    return " ".join(name.casefold().split())


def _tidy_topics(names: tuple[str, ...]) -> tuple[str, ...]:
    distinct: dict[str, str] = {}
    for name in names:
        if key := topic_key(name):
            distinct.setdefault(key, " ".join(name.split()))
    return tuple(distinct.values())


def _whole_characters(text: str) -> str:
    # JSON can spell half of an emoji, which no tokenizer takes.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


Text = Annotated[str, AfterValidator(_whole_characters)]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)


class Message(Record):
    """One turn. `topics` is empty for a turn with no topic, and None for a turn that nobody labelled."""

    role: Role
    content: Text
    topics: Annotated[tuple[Text, ...], AfterValidator(_tidy_topics)] | None = None


class Conversation(Record):
    id: Text = ""
    profile: tuple[Text, ...] = ()
    messages: tuple[Message, ...]

    @property
    def replies(self) -> list[int]:
        """The indices of the assistant's turns."""
        return [index for index, message in enumerate(self.messages) if message.role == "assistant"]
