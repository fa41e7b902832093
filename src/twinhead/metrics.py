"""Scores on plain data."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class SetCounts:
    """Micro-averaged scores of predicted sets against true ones."""

    right: int
    predicted: int
    true: int

    @classmethod
    def of(cls, pairs: Iterable[tuple[Collection[Hashable], Collection[Hashable]]]) -> "SetCounts":
        right = predicted = true = 0
        for guessed, actual in pairs:
            right += len(set(guessed) & set(actual))
            predicted += len(guessed)
            true += len(actual)
        return cls(right, predicted, true)

    @property
    def precision(self) -> float:
        return self.right / max(self.predicted, 1)

    @property
    def recall(self) -> float:
        return self.right / max(self.true, 1)

    @property
    def f1(self) -> float:
        return 2 * self.right / max(self.predicted + self.true, 1)


def hit_rate(pairs: Iterable[tuple[Sequence[Hashable], Collection[Hashable]]], k: int) -> float:
    """Among the cases that have a true label, the share with one of them in the first `k` of the ranking."""
    hits = [not set(ranking[:k]).isdisjoint(actual) for ranking, actual in pairs if actual]
    return sum(hits) / max(len(hits), 1)


def bleu(outputs: Sequence[str], references: Sequence[str], chinese: bool) -> float:
    """Corpus sacreBLEU, from 0 to 100."""
    from sacrebleu import BLEU

    return float(BLEU(tokenize="zh" if chinese else "13a", force=True).corpus_score(outputs, [references]).score)


def distinct(outputs: Sequence[str], n: int, chinese: bool) -> float:
    """The share of the outputs' n-grams that are different, over sacreBLEU's tokens in lower case."""
    from sacrebleu import BLEU

    tokenize = BLEU(tokenize="zh" if chinese else "13a").tokenizer
    grams = [
        tuple(tokens[start : start + n])
        for tokens in (tokenize(output.lower()).split() for output in outputs)
        for start in range(len(tokens) - n + 1)
    ]
    return len(set(grams)) / max(len(grams), 1)
