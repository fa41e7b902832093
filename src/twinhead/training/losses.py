"""The losses of a row of trees."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from twinhead.network.attention import TreeAttention
from twinhead.network.model import TwoHeadModel
from twinhead.trees import NO_LOSS, Ints, Row, Span, Tree

KINDS = ("language", "plan", "tag")
WEIGHTS = (1.0, 0.4, 0.2)


def loss_counts(trees: Sequence[Tree]) -> Ints:
    """How many terms each kind of loss has."""
    spans = [span for tree in trees for span in tree.spans]
    tokens = np.count_nonzero(Row.of(trees).targets != NO_LOSS)
    return np.array([tokens, sum(span.planned for span in spans), sum(span.tagged for span in spans)])


class TreeLosses(torch.nn.Module):
    """Sums of the losses in KINDS. Sums, not means, so that the way a batch is split changes nothing.

    The softmax runs over `vocabulary`, the sorted ids of the tokens that are ever a target. That is a tenth of a base's
    vocabulary, whose output layer would otherwise be a third of the work.
    """

    def __init__(self, model: TwoHeadModel, vocabulary: Sequence[int], dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.model = model
        self.vocabulary = torch.nn.Buffer(torch.tensor(vocabulary), persistent=False)
        self.dtype = dtype

    def forward(self, trees: Sequence[Tree]) -> Tensor:
        row = Row.of(trees)
        hidden = self.encode(trees)
        targets = torch.from_numpy(row.targets).to(hidden.device)
        scored = targets != NO_LOSS
        words = self.model.output_rows(self.vocabulary)
        with self._autocast():
            # Softmax ignores a shift, and GPT-2's logits lie near -100, where bf16 has steps of a half.
            logits = hidden[scored] @ (words - words.detach().mean(0)).T
        language = cross_entropy(logits.float(), torch.searchsorted(self.vocabulary, targets[scored]), reduction="sum")
        plan = tag = language.new_zeros(())
        for spans, plans, tags in self.label_logits(trees, hidden):
            plan = plan + self.model.head.losses(plans, spans)[[span.planned for span in spans]].sum()
            tag = tag + self.model.head.losses(tags, spans)[[span.tagged for span in spans]].sum()
        return torch.stack([language, plan, tag])

    def encode(self, trees: Sequence[Tree]) -> Tensor:
        row, device = Row.of(trees), self.vocabulary.device
        tokens, positions = torch.from_numpy(row.tokens).to(device), torch.from_numpy(row.positions).to(device)
        with self._autocast():
            hidden: Tensor = self.model(tokens, positions, TreeAttention(trees, device))
        return hidden

    def label_logits(self, trees: Sequence[Tree], hidden: Tensor) -> Iterator[tuple[Sequence[Span], Tensor, Tensor]]:
        for tree, states in zip(trees, hidden.split([len(tree) for tree in trees]), strict=True):
            if tree.spans:
                plans, tags = self.model.head(states[: len(tree.tokens)], tree.spans)
                yield tree.spans, plans, tags

    def _autocast(self) -> AbstractContextManager[object]:
        return torch.autocast(self.vocabulary.device.type, self.dtype, enabled=self.dtype != torch.float32)
