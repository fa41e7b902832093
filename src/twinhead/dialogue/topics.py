"""A model's topics: their names, and the rule that turns scores into a turn's topics."""

from collections import Counter
from collections.abc import Iterable, Sequence, Set
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import BaseModel

from twinhead.errors import TwinheadError, nearest, quoted
from twinhead.metrics import SetCounts
from twinhead.records import Conversation, Message, topic_key
from twinhead.text.words import PhraseFinder
from twinhead.trees import Floats

_SHARE_WITH_SEVERAL = 0.05
_SHARE_MENTIONED = 0.7
_THRESHOLDS = np.arange(2, 19) / 20


class Topics(BaseModel):
    names: list[str]
    """The assistant's topics first, the most frequent leading; then those that only users had."""
    settable: int
    """How many of `names` a reply can be steered to."""
    exclusive: bool
    """Whether a turn has at most one topic."""
    literal: bool
    """Whether topics are words that the replies contain."""
    keywords: bool
    """Whether a turn's topics are just the names that it mentions, so that no turn needs labels."""
    threshold: float = 0.5
    at_least_one: bool = False

    @classmethod
    def of(
        cls, conversations: Sequence[Conversation], per_turn: Literal["auto", "one", "several"], keywords: bool
    ) -> "Topics":
        spellings: dict[str, str] = {}
        uses: Counter[str] = Counter()
        sizes: Counter[int] = Counter()
        mentioned = 0
        for message in (message for conversation in conversations for message in conversation.messages):
            names = [spellings.setdefault(topic_key(name), name) for name in message.topics or ()]
            if message.role == "assistant" and names:
                uses.update(names)
                sizes[len(names)] += 1
                mentioned += sum(name.casefold() in message.content.casefold() for name in names)
        if per_turn == "auto":
            per_turn = "several" if sizes.total() - sizes[1] > _SHARE_WITH_SEVERAL * sizes.total() else "one"
        literal = mentioned > _SHARE_MENTIONED * uses.total()
        return cls(
            names=sorted(spellings.values(), key=lambda name: (-uses[name], name)),
            settable=len(spellings) if literal else len(uses),
            exclusive=per_turn == "one",
            literal=literal,
            keywords=keywords,
        )

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {topic_key(name): index for index, name in enumerate(self.names)}

    @cached_property
    def _finder(self) -> PhraseFinder:
        return PhraseFinder(self.names)

    def labels(self, message: Message) -> tuple[int, ...] | None:
        """The known topics of a turn, or None if it is not labelled, or only with unknown ones."""
        names = self._finder.find(message.content) if self.keywords else message.topics
        if names is None:
            return None
        known = tuple(self._indices[key] for key in map(topic_key, names) if key in self._indices)
        return known if known or not names else None

    def count_unknown(self, message: Message) -> int:
        return 0 if self.keywords else sum(topic_key(name) not in self._indices for name in message.topics or ())

    def lookup(self, names: Iterable[str]) -> list[int]:
        """The topics that a user typed."""
        labels = []
        for name in [names] if isinstance(names, str) else names:
            label = self._indices.get(topic_key(name))
            if label is None or label >= self.settable:
                cause = "is not one of this model's topics" if label is None else "is a topic of users' turns only"
                raise TwinheadError(f'"{name}" {cause}. Nearest: {quoted(nearest(name, self.names[: self.settable]))}.')
            labels.append(label)
        return list(dict.fromkeys(labels))

    def choose(self, scores: Floats, banned: Set[int] = frozenset()) -> list[int]:
        """A turn's topics, the likeliest first."""
        if banned:
            scores = scores.copy()
            scores[list(banned)] = -1
        chosen = np.flatnonzero(scores >= min(self.threshold, max(scores.max(), 0) if self.at_least_one else 1))
        return [int(label) for label in chosen[np.argsort(-scores[chosen])][: 1 if self.exclusive else None]]

    def tuned(self, plans: Sequence[tuple[Floats, tuple[int, ...]]]) -> "Topics":
        """The rule with the best F1 on pairs of scores and true labels. Of equals, the one nearest a half."""
        rules = [
            self.model_copy(update={"threshold": float(threshold), "at_least_one": at_least_one})
            for threshold in sorted(_THRESHOLDS, key=lambda threshold: abs(threshold - 0.5))
            for at_least_one in (False, True)
        ]
        return max(rules, key=lambda rule: SetCounts.of((rule.choose(scores), true) for scores, true in plans).f1)


def label_by_keywords(conversations: Iterable[Conversation], keywords: Iterable[str]) -> list[Conversation]:
    """The conversations, with the keywords that each turn mentions in place of its labels."""
    finder = PhraseFinder(keywords)

    def labelled(message: Message) -> Message:
        return message.model_copy(update={"topics": finder.find(message.content)})

    return [one.model_copy(update={"messages": tuple(map(labelled, one.messages))}) for one in conversations]
