"""Write text on a cache, a token at a time."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from twinhead.inference.runner import Cache, Feed
from twinhead.inference.scheduler import Task
from twinhead.trees import Floats, Ints

_LONGEST_REPEAT = 10
_PULL_PER_TOKEN = 0.6  # In nats. A required phrase comes in where it fits, and ever more surely.


@dataclass(frozen=True)
class Phrase:
    pattern: re.Pattern[str]
    tokens: Sequence[int]


@dataclass(frozen=True)
class Rules:
    end: int
    limit: int
    decode: Callable[[Sequence[int]], str]
    top_p: float | None = None
    """None decodes greedily."""
    rng: np.random.Generator = field(default_factory=np.random.default_rng)
    required: Sequence[Phrase] = ()
    forbidden: Sequence[re.Pattern[str]] = ()


class Writer:
    """Writes in the runner's vocabulary and the tokens of `source`, which it may thus quote."""

    def __init__(self, cache: Cache, vocabulary: Ints, source: Iterable[int]) -> None:
        self._cache = cache
        self._source = np.fromiter(source, np.int64)
        self._extra = np.unique(self._source[~np.isin(self._source, vocabulary)])
        self._choices = np.concatenate([vocabulary, self._extra])

    def read(self, tokens: Sequence[int]) -> Task[Floats]:
        """Make the cache hold `tokens`, reading only what it lacks, and return the next token's logits."""
        held = self._cache.tokens
        shared = min(len(held), len(tokens) - 1)
        shared = next((index for index in range(shared) if held[index] != tokens[index]), shared)
        del held[shared:]
        logits: Floats = yield Feed(self._cache, tokens[shared:], self._extra)
        return logits

    def write(
        self, logits: Floats, rules: Rules, event: Callable[[list[int]], object] | None = None
    ) -> Task[list[int]]:
        """Continue from the last `read`. After each token, `event` turns the text so far into something to yield."""
        written: list[int] = []
        forced: list[int] = []
        while len(written) < rules.limit:
            if not forced:
                forced = self._next(logits, written, rules)
            token = forced.pop(0)
            if token == rules.end:
                break
            written.append(token)
            if event:
                yield event(written)
            logits = yield Feed(self._cache, [token], self._extra)
        return written

    def _next(self, logits: Floats, written: list[int], rules: Rules) -> list[int]:
        """The next token, or a whole required phrase."""
        text = rules.decode(written) if rules.required else ""
        said = [phrase for phrase in rules.required if phrase.pattern.search(text)]
        missing = {phrase.tokens[0]: list(phrase.tokens) for phrase in rules.required if phrase not in said}
        if missing:
            if sum(map(len, missing.values())) >= rules.limit - len(written) - 1:
                return next(iter(missing.values()))
            logits = np.where(np.isin(self._choices, list(missing)), logits + _PULL_PER_TOKEN * len(written), logits)
        for index in _preferred(logits, rules):
            token = int(self._choices[index])
            if token in missing:
                return missing[token]
            if token == rules.end:
                if not missing and rules.decode(written).replace("\ufffd", "").strip():
                    break
            elif self._allowed([*written, token], rules, said):
                return [token]
        return [rules.end]

    def _allowed(self, tokens: list[int], rules: Rules, said: Sequence[Phrase]) -> bool:
        # A required "depart" must not grow into "departs", only to be forced in again.
        if not all(phrase.pattern.search(rules.decode(tokens)) for phrase in said):
            return False
        if rules.forbidden and any(pattern.search(rules.decode(tokens)) for pattern in rules.forbidden):
            return False
        loop = _loop(tokens)
        # The repeats in a quoted "555-5555" are not a loop.
        return not loop or (len(loop) <= len(self._source) and _contains(self._source, loop))


def _preferred(logits: Floats, rules: Rules) -> Iterator[int]:
    """Indices in the order in which to try them: the draw or the best, and then all, from the likeliest down."""
    if rules.top_p is None:
        yield int(logits.argmax())
    order = np.argsort(-logits)
    if rules.top_p is not None:
        mass = np.exp(logits[order] - logits.max(), dtype=np.float64).cumsum()
        nucleus = mass[: np.searchsorted(mass, rules.top_p * mass[-1]) + 1]
        yield int(order[np.searchsorted(nucleus, rules.rng.random() * nucleus[-1])])
    yield from order.tolist()


def _loop(tokens: list[int]) -> list[int]:
    """The end of `tokens`, if it is a token or a pair said thrice running, a phrase said twice, or a long one again."""
    for period in range(1, min(_LONGEST_REPEAT, len(tokens) // 2) + 1):
        tail = tokens[-period:] * (3 if period <= 2 else 2)
        if tokens[-len(tail) :] == tail:
            return tail
    tail = tokens[-_LONGEST_REPEAT:]
    starts = range(len(tokens) - _LONGEST_REPEAT)
    return (
        tail if any(tokens[start] == tail[0] and tokens[start : start + len(tail)] == tail for start in starts) else []
    )


def _contains(tokens: Ints, run: list[int]) -> bool:
    return bool((np.lib.stride_tricks.sliding_window_view(tokens, len(run)) == run).all(axis=1).any())
