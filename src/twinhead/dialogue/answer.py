"""One turn on one cache: plan the topics, write a draft, refine it."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, replace

import numpy as np

from twinhead.dialogue.layout import Control, Layout, Transcript
from twinhead.inference.decoding import Phrase, Rules, Writer
from twinhead.inference.runner import Cache, Runner
from twinhead.inference.scheduler import Task
from twinhead.text.values import blank_values, given_by, settled
from twinhead.text.words import mention
from twinhead.trees import Floats


@dataclass(frozen=True)
class Steering:
    topics: Sequence[int] | None = None
    """None leaves them to the model."""
    banned: Sequence[int] = ()
    top_p: float | None = None
    seed: int | None = None


class TurnWriter:
    """Writes turn `index` of a transcript. It reads nothing of that turn, or of later ones.

    The order is `begin`, `plan`, `draft`, `refine`. The second and the last may be repeated.
    """

    def __init__(
        self,
        runner: Runner,
        layout: Layout,
        cache: Cache,
        transcript: Transcript,
        index: int,
        given: Set[str],
        steering: Steering,
        literal: bool,
    ) -> None:
        self._runner, self._layout, self._cache, self._given = runner, layout, cache, given
        self._history, self._spans = layout.prompt(transcript, index)
        self._literal = literal
        self._rules = Rules(
            layout.end,
            layout.limits.reply,
            layout.decode,
            steering.top_p,
            np.random.default_rng(steering.seed),
            forbidden=[mention(layout.topics[label]) for label in steering.banned] if literal else [],
        )
        first_control = layout.control(Control.START)
        self._quotable = [token for token in self._history if token < first_control]
        self._writer = Writer(cache, runner.vocabulary, self._quotable)
        self._draft: list[int] = []

    def begin(self) -> Task[None]:
        self._opening_logits = yield from self._writer.read(self._history)

    def plan(self, use_labels: bool = True) -> Floats:
        return self._runner.plan(self._cache, [replace(span, shown=use_labels) for span in self._spans])

    def draft(self) -> Task[str]:
        self._draft = yield from self._writer.write(self._opening_logits, self._rules)
        return self._text(self._draft, self._given)

    def refine(self, labels: Sequence[int], insist: bool, event: Callable[[str], object] | None = None) -> Task[str]:
        """With `insist`, topics that are words must appear in the reply.

        After each token, `event` turns the text that can no longer change into something to yield.
        """
        names = [self._layout.topics[label] for label in labels] if insist and self._literal else []
        required = [Phrase(mention(name), self._layout.encode(name)) for name in names]
        given = given_by("\n".join(names)).union(self._given)
        writer = Writer(
            self._cache, self._runner.vocabulary, self._quotable + [phrase.tokens[0] for phrase in required]
        )
        prompt = self._history + self._layout.refinement_prompt(self._draft, labels)
        if required:
            # Words that come unforced read better, so forcing is the second try.
            free = self._text((yield from writer.write((yield from writer.read(prompt)), self._rules)), given)
            if all(phrase.pattern.search(free) for phrase in required):
                return free
        logits = yield from writer.read(prompt)
        on_token = (lambda tokens: event(self._text(tokens, given, settled))) if event else None
        return self._text((yield from writer.write(logits, replace(self._rules, required=required), on_token)), given)

    def _text(self, tokens: Sequence[int], given: Set[str], keep: Callable[[str], str] = str) -> str:
        # Training teaches the blanks; this makes sure of them. A byte that completes no character is dropped.
        return blank_values(keep(self._layout.decode(tokens).replace("\ufffd", "")), given).strip()
