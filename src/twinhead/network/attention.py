"""Attention over a row of trees, and the hook that lets a Hugging Face backbone use it."""

from collections.abc import Sequence
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from twinhead.trees import Branch, Tree, visibility

IMPLEMENTATION = "twinhead"
# Small groups waste less on the empty blocks between branches; large ones make fewer calls.
_GROUP_TOKENS = 128


class Attention(Protocol):
    def __call__(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        """Takes tensors of (1, heads, tokens, width), and returns (1, tokens, heads, width)."""


def _delegate(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    _mask: None,
    *,
    scaling: float,
    attention: Attention,
    **_: Any,
) -> tuple[Tensor, None]:
    return attention(module.layer_idx, query, key, value, scaling), None


AttentionInterface.register(IMPLEMENTATION, _delegate)


def attend(
    query: Tensor, key: Tensor, value: Tensor, scale: float, mask: Tensor | None, causal: bool = False
) -> Tensor:
    return scaled_dot_product_attention(
        query.to(value.dtype),
        key.to(value.dtype),
        value,
        mask,
        is_causal=causal,
        scale=scale,
        enable_gqa=query.shape[1] != key.shape[1],
    ).transpose(1, 2)


class TreeAttention:
    """Each trunk attends to itself, and each group of branches to its trunk and itself. Trees never meet."""

    def __init__(self, trees: Sequence[Tree], device: torch.device) -> None:
        self._lengths: list[int] = []
        self._masks: list[Tensor | None] = []
        for tree in trees:
            self._lengths.append(len(tree.tokens))
            self._masks.append(None)
            for group in _grouped(tree.branches):
                mask = torch.from_numpy(visibility(group)).to(device)
                self._lengths.append(len(mask))
                self._masks.append(mask)

    def __call__(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        outputs = []
        blocks = (whole.split(self._lengths, dim=2) for whole in (query, key, value))
        for mask, queries, keys, values in zip(self._masks, *blocks, strict=True):
            if mask is None:
                trunk_keys, trunk_values = keys, values
            else:
                last_fork = mask.shape[1] - mask.shape[0]
                keys = torch.cat([trunk_keys[:, :, :last_fork], keys], dim=2)
                values = torch.cat([trunk_values[:, :, :last_fork], values], dim=2)
            outputs.append(attend(queries, keys, values, scale, mask, causal=mask is None))
        return torch.cat(outputs, dim=1)


def _grouped(branches: Sequence[Branch]) -> list[list[Branch]]:
    groups: list[list[Branch]] = []
    room = 0
    for branch in branches:
        if len(branch.tokens) > room:
            groups.append([])
            room = _GROUP_TOKENS
        groups[-1].append(branch)
        room -= len(branch.tokens)
    return groups
