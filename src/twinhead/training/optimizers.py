"""Muon for the adapters, and AdamW for everything else."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from twinhead.network.model import TwoHeadModel
from twinhead.settings import TrainingSettings

_BACKBONE_RATES = {"lora": 3e-3, "full": 1.5e-4}
_HEAD_RATE = 2e-3
_CONTROL_RATE = 5e-4


def make_optimizers(model: TwoHeadModel, settings: TrainingSettings) -> list[torch.optim.Optimizer]:
    """Each parameter group has its learning rate under "peak", for the schedule to scale."""
    language = dict.fromkeys([*model.backbone.parameters(), *model.output.parameters()])
    rate = settings.learning_rate or _BACKBONE_RATES[settings.tuning]
    backbone = {"params": [weight for weight in language if weight.requires_grad], "peak": rate}
    groups: list[dict[str, Any]] = [
        {"params": list(model.head.parameters()), "peak": _HEAD_RATE},
        {"params": [model.control_in, model.control_out], "peak": _CONTROL_RATE},
    ]
    adapted = settings.tuning == "lora"
    adam = torch.optim.AdamW(groups if adapted else [*groups, backbone], betas=(0.9, 0.99), weight_decay=0, fused=True)
    return [adam, Muon([backbone])] if adapted else [adam]


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, with each matrix's step made orthogonal and as large as AdamW's.

    `torch.optim.Muon` computes in bf16, which on a CPU that lacks it takes longer than the backward pass.
    """

    def __init__(self, groups: Iterable[dict[str, Any]]) -> None:
        super().__init__(groups, {"lr": 0.0, "momentum": 0.9})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                average = self.state[weight].setdefault("average", torch.zeros_like(weight))
                average.lerp_(weight.grad, 1 - group["momentum"])
                direction = _orthogonal(weight.grad.lerp(average, group["momentum"]))
                weight.sub_(direction, alpha=group["lr"] * 0.2 * max(weight.shape) ** 0.5)


def _orthogonal(matrix: Tensor) -> Tensor:
    """`matrix` with its singular values brought near 1, by five quintic Newton-Schulz steps."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix
