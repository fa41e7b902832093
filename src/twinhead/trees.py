"""A record as one row of tokens: a trunk and its branches.

A branch sees the trunk up to its fork, and itself. Its positions continue from the fork. For the trunk `a b c` and
a branch `x y` that forks after `b`:

         a b c x y   position
      a  #           0
      b  # #         1
      c  # # #       2
      x  # #   #     2
      y  # #   # #   3

So the row has the losses of the separate samples `a b c` and `a b x y`, and encodes `a b` once.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

NO_LOSS = -1

Ints = NDArray[np.int64]
Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Branch:
    fork: int
    """How many of the trunk's tokens the branch sees."""
    tokens: Sequence[int]
    targets: Sequence[int]


@dataclass(frozen=True)
class Span:
    """A stretch of the trunk that the second head labels. A tree's spans follow each other to the trunk's end."""

    length: int
    labels: tuple[int, ...] | None = None
    shown: bool = True
    """Whether later spans may see `labels`. If not, or if there are none, they see the head's own guess."""
    planned: bool = False
    """Whether there is a loss for predicting `labels` at the first token, before the span is read."""
    tagged: bool = False
    """Whether there is a loss for recognizing `labels` once the span is read."""


@dataclass(frozen=True)
class Tree:
    tokens: Sequence[int]
    targets: Sequence[int]
    """The token to predict at each of `tokens`, or NO_LOSS."""
    branches: Sequence[Branch] = field(default_factory=list)
    spans: Sequence[Span] = field(default_factory=list)
    examples: int = 1
    """How much of an epoch this tree is, in the job's own unit."""

    def __len__(self) -> int:
        return len(self.tokens) + sum(len(branch.tokens) for branch in self.branches)


@dataclass(frozen=True)
class Row:
    """Trees end to end, with no padding."""

    tokens: Ints
    targets: Ints
    positions: Ints

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> "Row":
        strands = [strand for tree in trees for strand in (Branch(0, tree.tokens, tree.targets), *tree.branches)]
        return cls(
            np.concatenate([strand.tokens for strand in strands], dtype=np.int64),
            np.concatenate([strand.targets for strand in strands], dtype=np.int64),
            np.concatenate([strand.fork + np.arange(len(strand.tokens)) for strand in strands], dtype=np.int64),
        )


def visibility(branches: Sequence[Branch]) -> NDArray[np.bool_]:
    """Which tokens each token of `branches` sees: columns for the trunk up to the last fork, then for the branches."""
    lengths = [len(branch.tokens) for branch in branches]
    forks = np.repeat([branch.fork for branch in branches], lengths)
    owners = np.repeat(np.arange(len(branches)), lengths)
    return np.hstack([np.arange(forks.max()) < forks[:, None], np.tril(owners == owners[:, None])])
