"""The dialogue job in Python."""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from twinhead import folder
from twinhead.dialogue.answer import Steering, TurnWriter
from twinhead.dialogue.layout import Layout, Transcript, describe_cuts
from twinhead.dialogue.settings import TASK, DialogueJob, DialogueSettings
from twinhead.errors import TwinheadError, describe, quoted
from twinhead.inference.runner import Cache, Runner
from twinhead.inference.scheduler import Task, run_batched, watch
from twinhead.progress import say
from twinhead.readers.conversations import Data, as_conversation
from twinhead.readers.options import ReadOptions
from twinhead.records import Conversation, Message
from twinhead.text.tokens import Codec
from twinhead.text.values import given_by

STARTER = Path(__file__).parent / "starter"

Messages = Sequence[Message | Mapping[str, Any]] | Conversation | Mapping[str, Any] | str
"""A conversation: a list of messages, a whole record, or the user's first message."""


@dataclass(frozen=True)
class Topic:
    name: str
    score: float
    """The model's probability, from 0 to 1, that the turn has this topic. A topic that was set has one too."""


@dataclass(frozen=True)
class Reply:
    id: str
    draft: str
    topics: list[Topic]
    """The topics that the draft was refined on."""
    reply: str


class Responder:
    """Writes the assistant's next turn. Get one from `load` or `train`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = folder.read_manifest(path, TASK)
        try:
            self.job = DialogueJob.model_validate(self.manifest.job)
        except ValidationError as error:
            raise folder.damaged(path / folder.MANIFEST, describe(error)) from None
        first_control = self.manifest.network.config["vocab_size"]
        self.layout = Layout(Codec(path / folder.TOKENIZER), first_control, self.job.limits, self.job.topics.names)
        self._runner: Runner | None = None
        self._spare_cache: list[Cache] = []
        self._lock = threading.Lock()

    @classmethod
    def load(cls, model: str | os.PathLike[str] | None = None) -> Self:
        """The model in that folder, or else the starter. Its weights load when it first answers."""
        return cls(STARTER if model is None else Path(model))

    @classmethod
    def train(
        cls,
        data: Data,
        out: str | os.PathLike[str],
        *,
        valid: Data | None = None,
        overwrite: bool = False,
        config: str | os.PathLike[str] | None = None,
        columns: Mapping[str, str] | None = None,
        assistant: str | Sequence[str] = (),
        **settings: Any,
    ) -> Self:
        """Train on files or records, save to `out`, and load the result. `settings` are those of a config file."""
        from twinhead.dialogue.train import train

        chosen = DialogueSettings.gather(Path(config) if config else None, settings)
        return cls.load(train(data, valid, Path(out), overwrite, ReadOptions.of(columns, assistant), chosen))

    @property
    def topics(self) -> list[str]:
        """The topics that a reply can be steered to, the most frequent first."""
        return self.job.topics.names[: self.job.topics.settable]

    @property
    def runner(self) -> Runner:
        with self._lock:
            if self._runner is None:
                from twinhead.inference.torch_runner import TorchRunner

                self._runner = TorchRunner(self.path, self.manifest.network, self.job.vocabulary)
            return self._runner

    def reply(
        self,
        messages: Messages,
        topics: Iterable[str] | None = None,
        *,
        ban: Iterable[str] = (),
        profile: Sequence[str] = (),
        top_p: float | None = None,
        seed: int | None = None,
    ) -> Reply:
        """The next turn: on `topics` if they are given (an empty list is no topic), never on those in `ban`.

        Decoding is greedy unless `top_p` is given. The cache is kept, so the next call reads only what is new.
        """
        steering = self.steering(topics, ban, top_p, seed)
        [reply] = self._alone(as_conversation(messages, profile), steering, streamed=False)
        return reply

    def stream(
        self,
        messages: Messages,
        topics: Iterable[str] | None = None,
        *,
        ban: Iterable[str] = (),
        profile: Sequence[str] = (),
        top_p: float | None = None,
        seed: int | None = None,
    ) -> Iterator[Reply]:
        """The same reply as it grows. The first has the draft and topics; each text starts with the one before."""
        return self._alone(as_conversation(messages, profile), self.steering(topics, ban, top_p, seed), streamed=True)

    def reply_all(
        self,
        conversations: Iterable[Messages],
        topics: Iterable[str] | None = None,
        *,
        ban: Iterable[str] = (),
        top_p: float | None = None,
        seed: int | None = None,
    ) -> Iterator[Reply]:
        """The next turn of each conversation, in order, worked out in batches."""
        steering = self.steering(topics, ban, top_p, seed)
        tasks = (
            self._answer(as_conversation(messages), steering, Cache(), streamed=False) for messages in conversations
        )
        yield from run_batched(self.runner, tasks)
        self.report_cuts()

    def steering(
        self, topics: Iterable[str] | None, ban: Iterable[str] = (), top_p: float | None = None, seed: int | None = None
    ) -> Steering:
        """Checks a request, without loading the weights."""
        known = self.job.topics
        steering = Steering(None if topics is None else known.lookup(topics), known.lookup(ban), top_p, seed)
        if both := [known.names[label] for label in steering.banned if label in (steering.topics or ())]:
            raise TwinheadError(f"{quoted(both)} cannot be both set and banned. Drop it from one of the two.")
        if top_p is not None and not 0 < top_p <= 1:
            raise TwinheadError(f"top-p is {top_p}, and must be above 0 and at most 1. Try 0.9.")
        if seed is not None and seed < 0:
            raise TwinheadError(f"The seed is {seed}, and must be 0 or more.")
        return steering

    def transcribe(self, conversation: Conversation) -> Transcript:
        self.layout.cuts["unknown topic"] += sum(map(self.job.topics.count_unknown, conversation.messages))
        return self.layout.transcribe(conversation, map(self.job.topics.labels, conversation.messages))

    def report_cuts(self) -> None:
        for line in describe_cuts(self.layout.cuts, self.job.limits):
            say(line)
        self.layout.cuts.clear()

    def _alone(self, conversation: Conversation, steering: Steering, streamed: bool) -> Iterator[Reply]:
        # A call owns its cache while it runs, so calls that overlap cannot disturb each other.
        with self._lock:
            cache = self._spare_cache.pop() if self._spare_cache else Cache()
        reply = yield from watch(self.runner, self._answer(conversation, steering, cache, streamed))
        self._spare_cache = [cache]
        self.report_cuts()
        yield reply

    def _answer(self, conversation: Conversation, steering: Steering, cache: Cache, streamed: bool) -> Task[Reply]:
        known = self.job.topics
        given = set().union(
            *map(given_by, [*conversation.profile, *(message.content for message in conversation.messages)])
        )
        transcript = self.transcribe(conversation)
        turn = TurnWriter(
            self.runner, self.layout, cache, transcript, len(transcript.turns), given, steering, known.literal
        )
        yield from turn.begin()
        scores = turn.plan()
        labels = known.choose(scores, set(steering.banned)) if steering.topics is None else steering.topics
        topics = [Topic(known.names[label], round(float(scores[label]), 4)) for label in labels]
        draft = yield from turn.draft()

        def so_far(text: str) -> Reply:
            return Reply(conversation.id, draft, topics, text)

        if streamed:
            yield so_far("")
        return so_far((yield from turn.refine(labels, steering.topics is not None, so_far if streamed else None)))
