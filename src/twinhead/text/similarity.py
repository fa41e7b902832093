"""Nearest neighbours by TF-IDF."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import TfidfTransformer

from twinhead.trees import Floats, Ints

Bag = dict[str, float]

_SIMILARITIES_AT_ONCE = 4_000_000


def bag(features: Iterable[str], weight: float = 1) -> Bag:
    """Features with their weights, in which a repeat counts for less than a first use."""
    return {feature: weight * (1 + math.log(count)) for feature, count in Counter(features).items()}


class Neighbours:
    """Documents that belong to groups. A search never finds its own group."""

    def __init__(self, documents: Iterable[Bag], groups: Iterable[int]) -> None:
        self._hasher = FeatureHasher(alternate_sign=False, dtype=np.float32)
        self._weights = TfidfTransformer()
        self._columns = self._weights.fit_transform(self._hasher.transform(documents)).T.tocsr()
        self._groups = np.fromiter(groups, np.int64)

    def search(self, queries: Iterable[Bag], groups: Iterable[int], count: int) -> Iterator[tuple[Ints, Floats]]:
        """For each query, the indices of up to `count` documents, the nearest first, and their cosines."""
        vectors = self._weights.transform(self._hasher.transform(queries))
        count, step = min(count, len(self._groups)), max(_SIMILARITIES_AT_ONCE // len(self._groups), 1)
        blocks = (
            (vectors[first : first + step] @ self._columns).toarray() for first in range(0, vectors.shape[0], step)
        )
        for group, cosines in zip(groups, (row for block in blocks for row in block), strict=True):
            cosines[self._groups == group] = -1
            nearest = np.argpartition(-cosines, count - 1)[:count]
            nearest = nearest[np.lexsort((nearest, -cosines[nearest]))]
            nearest = nearest[cosines[nearest] >= 0]
            yield nearest, cosines[nearest]
