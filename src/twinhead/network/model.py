"""A causal backbone with control tokens, a language head and a second head."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.utils import logging

from twinhead.errors import TwinheadError
from twinhead.folder import WEIGHTS, NetworkSpec, damaged
from twinhead.hub import find_base
from twinhead.network.attention import IMPLEMENTATION, Attention
from twinhead.network.head import LabelHead
from twinhead.network.lora import add_adapters


class TwoHeadModel(nn.Module):
    def __init__(self, spec: NetworkSpec, base_path: Path | None) -> None:
        """The backbone comes from `base_path`. Without one, it is left for `load` to fill."""
        super().__init__()
        self.spec = spec
        language_model = _language_model(spec, base_path)
        self.backbone = language_model.base_model
        self.output = language_model.get_output_embeddings()
        if spec.rank:
            self.output.requires_grad_(False)
            add_adapters(self.backbone, spec.rank)
        self.base_tokens, width = self.output.weight.shape
        self.control_in = nn.Parameter(torch.zeros(spec.control_tokens, width))
        self.control_out = nn.Parameter(torch.zeros(spec.control_tokens, width))
        self.head = LabelHead(width, spec.labels, spec.exclusive)

    @torch.no_grad()
    def start_controls_from(self, lookalikes: Sequence[Sequence[int]]) -> None:
        """Start each control token as the mean of some ordinary tokens that play a similar part."""
        for index, tokens in enumerate(lookalikes):
            self.control_in[index] = self.backbone.get_input_embeddings().weight[list(tokens)].mean(0)
            self.control_out[index] = self.output.weight[list(tokens)].mean(0)

    def forward(self, tokens: Tensor, positions: Tensor, attention: Attention) -> Tensor:
        """The hidden states of one flat row of tokens."""
        embedded = self._rows(self.backbone.get_input_embeddings().weight, self.control_in, tokens)
        outputs = self.backbone(
            inputs_embeds=embedded[None], position_ids=positions[None], use_cache=False, attention=attention
        )
        hidden: Tensor = outputs.last_hidden_state[0]
        return hidden

    def output_rows(self, tokens: Tensor) -> Tensor:
        """The language head's weights for `tokens` alone."""
        return self._rows(self.output.weight, self.control_out, tokens)

    def _rows(self, base: Tensor, control: Tensor, tokens: Tensor) -> Tensor:
        is_control = tokens >= self.base_tokens
        rows = base[tokens.masked_fill(is_control, 0)]
        rows[is_control] = control[tokens[is_control] - self.base_tokens]
        return rows

    def _stored(self) -> dict[str, Tensor]:
        """All that the hub cannot supply."""
        whole = self.spec.revision is None
        parameters = {name: weight for name, weight in self.named_parameters() if whole or weight.requires_grad}
        return parameters | {"head.centre": self.head.centre, "head.spread": self.head.spread}

    def save(self, folder: Path) -> None:
        dtype = torch.float32 if self.spec.revision is None else torch.float16
        tensors = {name: tensor.detach().to("cpu", dtype).contiguous() for name, tensor in self._stored().items()}
        (folder / WEIGHTS).write_bytes(save(tensors))

    @classmethod
    @torch.no_grad()
    def load(cls, folder: Path, spec: NetworkSpec) -> "TwoHeadModel":
        try:
            tensors = load_file(folder / WEIGHTS)
        except SafetensorError as error:
            raise damaged(folder / WEIGHTS, error) from None
        model = cls(spec, find_base(spec.base, spec.revision).path if spec.revision else None)
        for name, weight in model._stored().items():
            if name not in tensors or tensors[name].shape != weight.shape:
                raise damaged(folder / WEIGHTS, f"{name} is missing or belongs to another model")
            weight.copy_(tensors[name])
        return model


def _language_model(spec: NetworkSpec, base_path: Path | None) -> Any:
    config = AutoConfig.for_model(**spec.config)
    if getattr(config, "activation_function", None) == "gelu_new":
        config.activation_function = "gelu_pytorch_tanh"  # The same function, in one kernel rather than eight.
    options = {"dtype": torch.float32, "attn_implementation": IMPLEMENTATION}
    # The model stays in eval mode while it trains: dropout costs time, and runs this short do not need it.
    if base_path is None:
        return AutoModelForCausalLM.from_config(config, **options).eval()
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        loaded: Any = AutoModelForCausalLM.from_pretrained(
            base_path, config=config, use_safetensors=True, output_loading_info=True, **options
        )
    except (OSError, RuntimeError, SafetensorError) as error:
        raise damaged(base_path, error) from None
    finally:
        logging.set_verbosity(verbosity)
    model, report = loaded
    if report["missing_keys"]:
        raise TwinheadError(f"{base_path} lacks {min(report['missing_keys'])}. A base must be a whole causal model.")
    return model.eval()
