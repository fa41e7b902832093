"""The training settings that every job shares."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from twinhead.errors import TwinheadError, describe, nearest, quoted

DEFAULT_BASE = "distilbert/distilgpt2"
DEFAULT_MINUTES = 10.0


class TrainingSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    base: str = DEFAULT_BASE
    minutes: float | None = Field(None, gt=0)
    epochs: float | None = Field(None, gt=0)
    seed: int = Field(0, ge=0, lt=2**32)
    tuning: Literal["lora", "full"] = "lora"
    rank: int = Field(24, ge=1, le=1024)
    learning_rate: float | None = Field(None, gt=0)
    """Of the backbone. None picks one that suits `tuning`."""
    batch_tokens: int = Field(768, ge=1)
    window: int = Field(1024, ge=64)
    """In positions, and never more than the base has."""
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    notes: str = ""
    """Markdown for the model card: what the data is, and who may use the model."""

    @model_validator(mode="after")
    def _one_budget(self) -> Self:
        if self.minutes and self.epochs:
            raise ValueError("give minutes or epochs, not both")
        return self

    @classmethod
    def gather(cls, config: Path | None, overrides: Mapping[str, Any]) -> Self:
        """Settings from a TOML file, if any, and from `overrides`, which win unless they are None."""
        values = _read_toml(config) if config else {}
        given = {
            name: str(value) if name == "base" else value for name, value in overrides.items() if value is not None
        }
        if given.keys() & {"minutes", "epochs"}:
            values |= {"minutes": None, "epochs": None}
        values |= given
        where = f"{config} or the options" if config else "The settings"
        for name in sorted(values.keys() - cls.model_fields.keys()):
            raise TwinheadError(
                f'{where}: unknown setting "{name}". Nearest: {quoted(nearest(name, cls.model_fields))}.'
            )
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise TwinheadError(f"{where}: {describe(error)}.") from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise TwinheadError(f"{path}: cannot be read as TOML ({error}). Write one `name = value` a line.") from None
