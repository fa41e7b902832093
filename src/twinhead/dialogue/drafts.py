"""Drafts for the refinement to train on.

A gold draft teaches the model to copy, and to ignore the topics. The reply from a similar moment in another
conversation errs the way the model's own drafts do, and costs no generation.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from twinhead.dialogue.layout import Transcript
from twinhead.text.similarity import Neighbours, bag

_CHOICES = 3


def neighbour_drafts(pool: Sequence[Transcript], rng: np.random.Generator) -> Iterator[Sequence[int]]:
    """A draft for each of the assistant's turns in `pool`, in order: the reply of one of its nearest neighbours."""
    moments = [
        (owner, index)
        for owner, transcript in enumerate(pool)
        for index, turn in enumerate(transcript.turns)
        if turn.role == "assistant"
    ]
    owners = [owner for owner, _ in moments]
    contexts = [bag(_features(pool[owner], index)) for owner, index in moments]
    for nearest, _ in Neighbours(contexts, owners).search(contexts, owners, _CHOICES):
        if len(nearest):
            neighbour, index = moments[rng.choice(nearest)]
            yield pool[neighbour].turns[index].reply[:-1]
        else:
            yield ()


def _features(transcript: Transcript, index: int) -> Iterator[str]:
    for back, turn in enumerate(reversed(transcript.turns[max(index - 2, 0) : index])):
        yield from (f"{back}:{token}" for token in turn.tokens)
        if not back:
            yield from (f"{a} {b}" for a, b in zip(turn.tokens, turn.tokens[1:], strict=False))
        yield from (f"{back}#{label}" for label in turn.labels or ())
