"""What decoding needs from a model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from twinhead.trees import Floats, Ints, Span


@dataclass
class Cache:
    """What a model has read of one sequence. Rolling it back is deleting from `tokens`."""

    tokens: list[int] = field(default_factory=list)
    state: Any = None
    """The runner's own."""


@dataclass(frozen=True)
class Feed:
    """Asks for `tokens` to be read after those in `cache`, and for the next token's logits."""

    cache: Cache
    tokens: Sequence[int]
    extra: Ints
    """Tokens to score besides the runner's vocabulary. Their logits follow its."""


class Runner(Protocol):
    vocabulary: Ints

    def advance(self, feeds: Sequence[Feed]) -> list[Floats]:
        """Serve the feeds in one pass. Each has its own cache."""

    def plan(self, cache: Cache, spans: Sequence[Span]) -> Floats:
        """The second head's score for each label of the last span. The spans end where the cache does."""
