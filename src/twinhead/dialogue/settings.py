"""What a dialogue model is trained with, and what it saves in order to answer."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from twinhead.dialogue.layout import Limits
from twinhead.dialogue.topics import Topics
from twinhead.settings import TrainingSettings

TASK = "dialogue"


class DialogueSettings(TrainingSettings):
    topics_per_turn: Literal["auto", "one", "several"] = "auto"
    topics_file: Path | None = None
    """Keywords to use as the topics, in place of any labels."""


class DialogueJob(BaseModel):
    topics: Topics
    limits: Limits
    vocabulary: list[int]
    """The tokens of the training replies. A reply is written in these and its own conversation's."""
