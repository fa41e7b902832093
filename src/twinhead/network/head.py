"""The second head, which labels the spans of a trunk."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, gelu, layer_norm, pad

from twinhead.trees import Span

_WIDTH = 256
_RECENT_SPANS = 3
_HISTORIES = _RECENT_SPANS + 1


class LabelVectors(nn.Module):
    """A vector for each label: its own, plus those of its words, so that rare labels learn from common ones."""

    def __init__(self, labels: Sequence[str], width: int, spread: float) -> None:
        super().__init__()
        features = [[(label,), *label.casefold().split()] for label in labels]
        index: dict[object, int] = {}
        rows = [index.setdefault(feature, len(index)) for of_label in features for feature in of_label]
        self.rows = nn.Buffer(torch.tensor(rows, dtype=torch.long), persistent=False)
        self.offsets = nn.Buffer(torch.tensor([0, *map(len, features)]).cumsum(0)[:-1], persistent=False)
        self.table = nn.EmbeddingBag(len(index), width, mode="sum")
        nn.init.normal_(self.table.weight, std=spread)

    def forward(self) -> Tensor:
        vectors: Tensor = self.table(self.rows, self.offsets)
        return vectors


class LabelHead(nn.Module):
    """Tags each span once it is read, and plans each span's labels at its first token.

    The plan sees the labels of earlier spans: those that are shown, or else the head's own tags. Labels thus cost
    no tokens, and one encoding of a text serves with them and without.
    """

    def __init__(self, hidden_size: int, labels: Sequence[str], exclusive: bool) -> None:
        super().__init__()
        self.exclusive = exclusive
        self.count = len(labels)
        self.centre = nn.Buffer(torch.zeros(hidden_size))
        self.spread = nn.Buffer(torch.ones(hidden_size))
        self.read = nn.Linear(hidden_size, _WIDTH)
        self.past = LabelVectors(labels, _WIDTH // 2, 0.2)
        self.tag = nn.Linear(2 * _WIDTH, _WIDTH)
        self.tag_vectors = LabelVectors(labels, _WIDTH, 0.01)
        self.tag_bias = nn.Parameter(torch.zeros(self.count))
        self.plan = nn.Linear(2 * _WIDTH + _HISTORIES * _WIDTH // 2, _WIDTH)
        self.deepen = nn.Linear(_WIDTH, _WIDTH)
        self.plan_vectors = LabelVectors(labels, _WIDTH, 0.01)
        self.plan_bias = nn.Parameter(torch.zeros(self.count))
        self.repeat = nn.Linear(_WIDTH, _HISTORIES)

    @torch.no_grad()
    def calibrate(self, hidden: Tensor, label_shares: Tensor) -> None:
        """Start from each label's base rate, and standardize the input: a few of GPT-2's channels dwarf the rest."""
        self.centre.copy_(hidden.mean(0))
        self.spread.copy_(hidden.std(0, correction=0).clamp(min=1e-3))
        for bias in (self.tag_bias, self.plan_bias):
            bias.copy_(label_shares.logit(eps=1e-4))

    def forward(self, trunk: Tensor, spans: Sequence[Span]) -> tuple[Tensor, Tensor]:
        """The logits of the plan and of the tags, each (spans, labels), from a trunk's hidden states."""
        lengths = [span.length for span in spans]
        standard = (trunk[-sum(lengths) :].float() - self.centre) / self.spread
        pieces = gelu(self.read(_normalized(standard))).split(lengths)
        opening = torch.stack([piece[0] for piece in pieces])
        reading = _normalized(gelu(self.tag(torch.stack([torch.cat([piece[-1], piece.amax(0)]) for piece in pieces]))))
        tags = reading @ self.tag_vectors().T + self.tag_bias

        known = torch.tensor([span.shown and span.labels is not None for span in spans], device=trunk.device)
        labels = torch.where(known[:, None], self._indicators(spans), self.probabilities(tags.detach()))
        recent = [_delayed(labels, by) for by in range(1, _RECENT_SPANS + 1)]
        history = torch.stack([*recent, recent[0].cummax(0).values], dim=1)
        past = history @ self.past() / history.sum(2, keepdim=True).clamp(min=1).sqrt()

        state = gelu(self.plan(torch.cat([opening, _delayed(reading, 1) / 2, 2 * past.flatten(1)], dim=1)))
        state = _normalized(state + gelu(self.deepen(state)))
        repeats = (self.repeat(state)[:, :, None] * history).sum(1)
        return state @ self.plan_vectors().T + self.plan_bias + repeats, tags

    def probabilities(self, logits: Tensor) -> Tensor:
        return _with_none(logits).softmax(-1)[:, :-1] if self.exclusive else logits.sigmoid()

    def losses(self, logits: Tensor, spans: Sequence[Span]) -> Tensor:
        """One loss a span. Where labels are exclusive, a span that has several shares its target among them."""
        targets = self._indicators(spans)
        if not self.exclusive:
            return binary_cross_entropy_with_logits(logits, targets, reduction="none").sum(1)
        targets = torch.cat([targets, targets.sum(1, keepdim=True) == 0], dim=1)
        return cross_entropy(_with_none(logits), targets / targets.sum(1, keepdim=True), reduction="none")

    def _indicators(self, spans: Sequence[Span]) -> Tensor:
        indicators = torch.zeros(len(spans), self.count)
        for row, span in zip(indicators, spans, strict=True):
            row[list(span.labels or ())] = 1
        return indicators.to(self.centre.device)


def _normalized(rows: Tensor) -> Tensor:
    return layer_norm(rows, rows.shape[-1:])


def _delayed(rows: Tensor, by: int) -> Tensor:
    return pad(rows, (0, 0, by, 0))[: len(rows)]


def _with_none(logits: Tensor) -> Tensor:
    """Adds the class for no label. Softmax ignores a shift, so its logit can stay at zero."""
    return pad(logits, (0, 1))
