"""How a conversation becomes tokens, for training, evaluation and serving alike.

    trunk    <start> profile <user> text <end> <assistant> TEXT <END> <user> ...
    branch   (forks after <assistant>) draft <topics> words <refine> REPLY <END>

Capitals carry language loss. Earlier turns' topics go straight to the second head, and take no tokens.
"""

import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from enum import IntEnum
from itertools import groupby

from pydantic import BaseModel

from twinhead.records import Conversation, Role
from twinhead.text.tokens import Codec
from twinhead.text.values import BLANK, given_by, ungiven
from twinhead.trees import NO_LOSS, Branch, Span, Tree


class Control(IntEnum):
    """Saved models depend on these numbers."""

    START = 0
    USER = 1
    ASSISTANT = 2
    END = 3
    TOPICS = 4
    REFINE = 5
    BLANK = 6
    SPACED_BLANK = 7


_LOOKALIKES = {
    Control.START: "\n",
    Control.USER: " Customer",
    Control.ASSISTANT: ":",
    Control.END: "\n",
    Control.TOPICS: " about",
    Control.REFINE: ":",
    Control.BLANK: "5",
    Control.SPACED_BLANK: " 5",
}
_TYPED_BLANK = re.compile(f"( ?{BLANK}+)")


class Limits(BaseModel):
    """In tokens."""

    window: int
    reply: int

    @property
    def topics(self) -> int:
        return self.window // 16

    @property
    def profile(self) -> int:
        return self.window // 4

    @property
    def history(self) -> int:
        """What the longest branch leaves for the profile and earlier turns."""
        return self.window - 2 * self.reply - self.topics - 4


@dataclass(frozen=True, slots=True)
class Turn:
    role: Role
    tokens: Sequence[int]
    """As later turns see it, from its role's marker to <end>."""
    targets: Sequence[int]
    reply: Sequence[int]
    """As it should be written: with blanks for the values that were not given, and with <end>."""
    labels: tuple[int, ...] | None


@dataclass(frozen=True, slots=True)
class Transcript:
    opening: Sequence[int]
    turns: Sequence[Turn]
    starts: Sequence[int]
    """The first turn in view when each turn is written, and last, when the next one is."""


class Layout:
    def __init__(self, codec: Codec, first_control: int, limits: Limits, topics: Sequence[str]) -> None:
        self.codec = codec
        self.limits = limits
        self.topics = topics
        self.cuts: Counter[str] = Counter()
        """What had to be cut so far, by kind."""
        self._first_control = first_control
        self.end = self.control(Control.END)
        self.blanks = self.control(Control.BLANK), self.control(Control.SPACED_BLANK)
        self._spelled = dict(zip(self.blanks, map(codec.encode, (BLANK, f" {BLANK}")), strict=True))

    def control(self, name: Control) -> int:
        return self._first_control + name

    def lookalikes(self) -> list[list[int]]:
        return [self.codec.encode(_LOOKALIKES[name]) for name in Control]

    def encode(self, text: str) -> list[int]:
        """A turn's text. It follows a space, so that its first word has the tokens that it has anywhere else."""
        return self._encode_piece(f" {text.strip()}")

    def decode(self, tokens: Sequence[int]) -> str:
        return self.codec.decode([part for token in tokens for part in self._spelled.get(token, (token,))]).lstrip()

    def _encode_piece(self, text: str) -> list[int]:
        tokens: list[int] = []
        for index, part in enumerate(_TYPED_BLANK.split(text)):
            tokens += [self.blanks[part[0] == " "]] if index % 2 else self.codec.encode(part)
        return tokens

    def transcribe(self, conversation: Conversation, labels: Iterable[tuple[int, ...] | None]) -> Transcript:
        profile = "\n".join(conversation.profile)
        opening = [
            self.control(Control.START),
            *self._cut(self.encode(profile) if profile else [], self.limits.profile, "profile"),
        ]
        room = self.limits.history - len(opening)
        given = given_by(profile)
        turns = []
        for message, of_turn in zip(conversation.messages, labels, strict=True):
            if message.role == "assistant":
                turns.append(self._assistant_turn(message.content, given, of_turn))
            else:
                turns.append(self._user_turn(message.content, room, of_turn))
            given |= given_by(message.content)
        starts = _window_starts([len(turn.tokens) for turn in turns], room)
        self.cuts["conversation"] += starts[-1] > 0
        return Transcript(opening, turns, starts)

    def _user_turn(self, text: str, room: int, labels: tuple[int, ...] | None) -> Turn:
        body = self.encode(text)
        if len(body) > room - 2:
            # A long message tends to open with its subject and close with its question.
            half = (room - 2) // 2
            body = body[:half] + body[-half:]
            self.cuts["message"] += 1
        return Turn("user", array("i", [self.control(Control.USER), *body, self.end]), (), (), labels)

    def _assistant_turn(self, text: str, given: Set[str], labels: tuple[int, ...] | None) -> Turn:
        """Later turns read the values that this one states. Its own targets have a blank for each new one."""
        text = f" {text.strip()}"
        body: list[int] = []
        targets: list[int] = []
        done = 0
        for start, end in ungiven(text, given):
            spaced = text[start - 1] == " "
            before, value = (
                self._encode_piece(text[done : start - spaced]),
                self.codec.encode(text[start - spaced : end]),
            )
            body += before + value
            targets += [*before, self.blanks[spaced], *[NO_LOSS] * (len(value) - 1)]
            done = end
        rest = self._encode_piece(text[done:])
        body = self._cut(body + rest, self.limits.reply, "reply")
        # A reply that was cut does not end here, so it learns the next token, never <end>.
        targets = [*targets, *rest, self.end][: len(body) + 1]
        tokens = [self.control(Control.ASSISTANT), *body, self.end]
        reply = [target for target in targets if target != NO_LOSS]
        return Turn("assistant", array("i", tokens), array("i", [*targets, NO_LOSS]), array("i", reply), labels)

    def _cut(self, tokens: list[int], limit: int, kind: str) -> list[int]:
        self.cuts[kind] += len(tokens) > limit
        return tokens[:limit]

    def refinement_prompt(self, draft: Sequence[int], labels: Iterable[int]) -> list[int]:
        words = self.codec.encode(",".join(f" {self.topics[label]}" for label in sorted(labels)))
        words = self._cut(words, self.limits.topics, "topic list")
        return [*draft[: self.limits.reply], self.control(Control.TOPICS), *words, self.control(Control.REFINE)]

    def prompt(self, transcript: Transcript, index: int) -> tuple[list[int], list[Span]]:
        """The trunk and its spans, up to the <assistant> that opens turn `index`."""
        turns = transcript.turns[transcript.starts[index] : index]
        tokens = [
            *transcript.opening,
            *(token for turn in turns for token in turn.tokens),
            self.control(Control.ASSISTANT),
        ]
        return tokens, [*(Span(len(turn.tokens), turn.labels) for turn in turns), Span(1)]

    def trees(self, transcript: Transcript, drafts: Iterator[Sequence[int]], shown: Sequence[bool]) -> Iterator[Tree]:
        """A tree for each window. `drafts` has one for each of the assistant's turns, and each is scored once."""
        replies = [index for index, turn in enumerate(transcript.turns) if turn.role == "assistant"]
        first_new = 0
        for start, in_window in groupby(replies, key=transcript.starts.__getitem__):
            scored = list(in_window)
            tokens, targets = list(transcript.opening), [NO_LOSS] * len(transcript.opening)
            branches, spans = [], []
            for index in range(start, scored[-1] + 1):
                turn = transcript.turns[index]
                is_new, is_labelled = index >= first_new, turn.labels is not None
                is_reply = is_new and turn.role == "assistant"
                if is_reply:
                    draft = next(drafts)
                    if turn.labels is not None:
                        prompt = self.refinement_prompt(draft, turn.labels)
                        branch_targets = [*[NO_LOSS] * (len(prompt) - 1), *turn.reply]
                        branches.append(Branch(len(tokens) + 1, [*prompt, *turn.reply[:-1]], branch_targets))
                tokens += turn.tokens
                targets += turn.targets if is_reply else [NO_LOSS] * len(turn.tokens)
                spans.append(
                    Span(len(turn.tokens), turn.labels, shown[index], is_reply and is_labelled, is_new and is_labelled)
                )
            first_new = scored[-1] + 1
            yield Tree(tokens, targets, branches, spans, len(scored))


def _window_starts(lengths: Sequence[int], room: int) -> list[int]:
    """A full window drops whole turns until it is half empty, so the cache is seldom rebuilt. The last turn stays."""
    starts = [0]
    start = used = 0
    for index, length in enumerate(lengths):
        used += length
        if used > room:
            while used > room // 2 and start < index:
                used -= lengths[start]
                start += 1
        starts.append(start)
    return starts


def fit_limits(window: int, longest_reply: int) -> Limits:
    """Room for the longest reply, up to a sixth of the window, which still leaves a whole one room in the history."""
    return Limits(window=window, reply=min(max(longest_reply, 48), window // 6))


def describe_cuts(cuts: Counter[str], limits: Limits) -> list[str]:
    causes = {
        "conversation": "Conversations longer than the window, whose oldest turns go out of view",
        "message": "Users' messages longer than the window, of which the start and the end are read",
        "reply": f"Assistant's messages cut to their first {limits.reply} tokens",
        "profile": f"Profiles cut to their first {limits.profile} tokens",
        "topic list": f"Lists of topics cut to their first {limits.topics} tokens",
        "unknown topic": "Labels that are not among the model's topics, and that it cannot use",
    }
    return [f"{cause}: {cuts[kind]:,}." for kind, cause in causes.items() if cuts[kind]]
