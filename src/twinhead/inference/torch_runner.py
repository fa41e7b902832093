"""The PyTorch runner."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from twinhead.folder import NetworkSpec
from twinhead.inference.runner import Cache, Feed
from twinhead.network.attention import attend
from twinhead.network.hardware import best_device
from twinhead.network.lora import merge_adapters
from twinhead.network.model import TwoHeadModel
from twinhead.trees import Floats, Span

_SPARE_POSITIONS = 128


@dataclass
class _State:
    layers: list[Tensor]
    """The keys and values of each layer: (2, 1, heads, positions, width)."""
    hidden: Tensor


class TorchRunner:
    """Sequences share each matrix product and attend apart, so a batch needs no padding and changes no result."""

    def __init__(self, folder: Path, spec: NetworkSpec, vocabulary: Sequence[int]) -> None:
        self._device = best_device()
        self._model = TwoHeadModel.load(folder, spec).requires_grad_(False).to(self._device)
        merge_adapters(self._model.backbone)
        self.vocabulary = np.array(vocabulary, dtype=np.int64)
        self._words = self._model.output_rows(self._tensor(vocabulary))

    def _tensor(self, values: Sequence[int]) -> Tensor:
        return torch.tensor(values, dtype=torch.long, device=self._device)

    @torch.inference_mode()
    def advance(self, feeds: Sequence[Feed]) -> list[Floats]:
        places = [slice(len(feed.cache.tokens), len(feed.cache.tokens) + len(feed.tokens)) for feed in feeds]
        states = [self._room(feed.cache, place.stop) for feed, place in zip(feeds, places, strict=True)]
        tokens = self._tensor([token for feed in feeds for token in feed.tokens])
        positions = self._tensor([position for place in places for position in range(place.start, place.stop)])
        hidden = self._model(tokens, positions, partial(_attend_cached, states, places))
        pieces = hidden.split([len(feed.tokens) for feed in feeds])
        last = torch.stack([piece[-1] for piece in pieces])
        logits = []
        for feed, state, place, piece, common in zip(feeds, states, places, pieces, last @ self._words.T, strict=True):
            state.hidden[place] = piece
            feed.cache.tokens += feed.tokens
            own = self._model.output.weight[torch.from_numpy(feed.extra)] @ piece[-1]
            logits.append(torch.cat([common, own]).cpu().numpy())
        return logits

    def _room(self, cache: Cache, length: int) -> _State:
        """The cache's state, grown if it cannot hold `length` positions."""
        old: _State | None = cache.state
        if old and len(old.hidden) >= length:
            return old
        config = self._model.backbone.config
        heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
        width = getattr(config, "head_dim", config.hidden_size // config.num_attention_heads)
        capacity, used = length + _SPARE_POSITIONS, len(cache.tokens)
        new = _State(
            [self._words.new_empty(2, 1, heads, capacity, width) for _ in range(config.num_hidden_layers)],
            self._words.new_empty(capacity, config.hidden_size),
        )
        if old:
            new.hidden[:used] = old.hidden[:used]
            for grown, layer in zip(new.layers, old.layers, strict=True):
                grown[:, :, :, :used] = layer[:, :, :, :used]
        cache.state = new
        return new

    @torch.inference_mode()
    def plan(self, cache: Cache, spans: Sequence[Span]) -> Floats:
        plans, _ = self._model.head(cache.state.hidden[: len(cache.tokens)], spans)
        return self._model.head.probabilities(plans[-1:])[0].cpu().numpy()


def _attend_cached(
    states: Sequence[_State],
    places: Sequence[slice],
    layer: int,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    scale: float,
) -> Tensor:
    lengths = [place.stop - place.start for place in places]
    fresh = torch.stack([key, value]).split(lengths, dim=3)
    outputs = []
    for state, place, queries, pair in zip(states, places, query.split(lengths, dim=2), fresh, strict=True):
        stored = state.layers[layer]
        stored[:, :, :, place] = pair
        keys, values = stored[:, :, :, : place.stop]
        mask = None
        if place.start and queries.shape[2] > 1:
            mask = torch.ones(queries.shape[2], place.stop, dtype=torch.bool, device=query.device).tril(place.start)
        outputs.append(attend(queries, keys, values, scale, mask, causal=not place.start))
    return torch.cat(outputs, dim=1)
