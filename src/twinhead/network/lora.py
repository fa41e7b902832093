"""Low-rank adapters on every projection of a frozen backbone."""

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

# The update is scaled by ALPHA / rank, so one learning rate suits every rank. Saved adapters depend on it.
_ALPHA = 48


class Adapted(nn.Module):
    def __init__(self, frozen: nn.Linear | Conv1D, rank: int) -> None:
        super().__init__()
        self.frozen = frozen
        inputs, outputs = self._weight.shape
        self.down = nn.Parameter(torch.empty(inputs, rank).uniform_(-(inputs**-0.5), inputs**-0.5))
        self.up = nn.Parameter(torch.zeros(rank, outputs))
        self.scale = _ALPHA / rank

    @property
    def _weight(self) -> Tensor:
        """The frozen weight, as (inputs, outputs)."""
        return self.frozen.weight if isinstance(self.frozen, Conv1D) else self.frozen.weight.T

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.flatten(0, -2).to(self._weight.dtype)
        bias = self.frozen.bias
        outputs = rows @ self._weight if bias is None else torch.addmm(bias, rows, self._weight)
        # Added in place by the product itself, which saves two passes over the output.
        outputs.addmm_(rows @ self.down * self.scale, self.up.to(outputs.dtype))
        return outputs.view(*inputs.shape[:-1], -1)

    @torch.no_grad()
    def merged(self) -> nn.Module:
        self._weight.addmm_(self.down, self.up, alpha=self.scale)
        return self.frozen


def add_adapters(backbone: nn.Module, rank: int) -> None:
    backbone.requires_grad_(False)
    for name, module in list(backbone.named_modules()):
        if isinstance(module, nn.Linear | Conv1D):
            backbone.set_submodule(name, Adapted(module, rank))


def merge_adapters(backbone: nn.Module) -> None:
    for name, module in list(backbone.named_modules()):
        if isinstance(module, Adapted):
            backbone.set_submodule(name, module.merged())


def cast_frozen(backbone: nn.Module, dtype: torch.dtype) -> None:
    """Cast the adapted projections once, where autocast would at every step."""
    for module in backbone.modules():
        if isinstance(module, Adapted):
            module.frozen.to(dtype)
