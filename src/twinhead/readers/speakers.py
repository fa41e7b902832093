"""Which speaker is the assistant."""

from collections.abc import Mapping, Sequence, Set
from typing import Literal

from twinhead.errors import TwinheadError, quoted
from twinhead.readers.options import simple

Part = Literal["user", "assistant", "instructions"]

_ASSISTANTS = {"assistant", "agent", "bot", "chatbot", "gpt", "ai", "model", "support", "operator"}
_USERS = {"user", "customer", "human", "client", "caller", "visitor", "guest", "tool", "function"}
_INSTRUCTIONS = {"system", "developer"}
_LISTED = 8


def cast(first_seen: Mapping[str, str], assistant: Sequence[str], answering: Set[str]) -> dict[str, Part]:
    """The part of each speaker in a file.

    `first_seen` gives the place where each one first speaks, and `answering` has those who ever follow someone else.
    """
    keys = {speaker: simple(speaker) for speaker in first_seen}
    present, named = set(keys.values()), set(map(simple, assistant))
    listed = quoted(list(keys)[:_LISTED])
    assistants = named if named & present else _ASSISTANTS
    if named and not named & present and len(present) > 1 and not present <= {"user", "assistant", "system"}:
        raise TwinheadError(
            f"{next(iter(first_seen.values()))}: --assistant names {quoted(assistant)}, "
            f"and the speakers include {listed}. Name one of them."
        )
    for speaker, key in keys.items():
        # Several corpora call their assistant "system".
        may_be_assistant = key in _INSTRUCTIONS and speaker in answering and not present & assistants
        if not named and (may_be_assistant or key not in _ASSISTANTS | _USERS | _INSTRUCTIONS):
            raise TwinheadError(
                f'{first_seen[speaker]}: it is not clear whether the speaker "{speaker}" is the assistant or a user. '
                f"The speakers include {listed}. Name those whom the model should play with --assistant SPEAKER; "
                "all others are then users."
            )
    return {
        speaker: "assistant" if key in assistants else "instructions" if key in _INSTRUCTIONS else "user"
        for speaker, key in keys.items()
    }
