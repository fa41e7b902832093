"""Train a dialogue model, and write its folder."""

import time
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from twinhead import folder
from twinhead.dialogue.card import model_card
from twinhead.dialogue.corpus import Corpus, Forest
from twinhead.dialogue.derive import TOPICS_FILE, write_keywords
from twinhead.dialogue.layout import Control, Layout, Limits, describe_cuts, fit_limits
from twinhead.dialogue.settings import TASK, DialogueJob, DialogueSettings
from twinhead.dialogue.topics import Topics
from twinhead.errors import TwinheadError
from twinhead.hub import find_base
from twinhead.progress import counted, say
from twinhead.readers.conversations import Data, as_paths, read_conversations
from twinhead.readers.options import ReadOptions
from twinhead.readers.sources import Sources
from twinhead.text.tokens import Codec

if TYPE_CHECKING:
    from twinhead.training.loop import Run

_CALIBRATION_TURNS = 60
_TUNING_SHARE = 0.06
_TUNING_TURNS = 500, 3000
_LONGEST_REPLIES = 200


def train(
    data: Data, valid: Data | None, out: Path, overwrite: bool, options: ReadOptions, settings: DialogueSettings
) -> Path:
    """Returns where the model is: `out`, unless an unfinished run would have replaced a model there."""
    started = time.monotonic()
    folder.check_destination(out, overwrite)
    paths, records = as_paths(data)
    conversations = read_conversations([*paths, *records], options)
    corpus = Corpus.prepare(conversations, None if valid is None else read_conversations(valid, options), settings)
    sources = Sources.of([] if records else paths, options, out)
    training = DialogueTraining(corpus, settings)
    run = training.fit(started)
    if run.interrupted or run.failure:
        out = folder.spare_name(out)
    training.save(run, sources, out, overwrite)
    if run.failure:
        raise TwinheadError(f"Training stopped early, and {out} has its best weights so far. The cause: {run.failure}")
    return out


class DialogueTraining:
    """A run that is laid out and ready: its data in tokens, and its model loaded."""

    def __init__(self, corpus: Corpus, settings: DialogueSettings) -> None:
        self._corpus = corpus
        self._settings = settings
        base = find_base(settings.base)
        codec = Codec(base.path / folder.TOKENIZER)
        self.layout = Layout(codec, base.config["vocab_size"], self._limits(codec, base.config), corpus.topics.names)
        self.train = Forest(corpus.train, corpus.topics, self.layout, settings.seed)
        self.valid = Forest(corpus.valid, corpus.topics, self.layout, settings.seed)
        say(
            f"Training on {counted(len(corpus.train), 'conversation')} with "
            f"{counted(self.train.replies, 'assistant turn')} and {counted(len(corpus.topics.names), 'topic')}, "
            f"{'one' if corpus.topics.exclusive else 'several'} a turn."
        )
        if unlabelled := self.train.replies - self.train.labelled_replies:
            say(f"Assistant turns with no labels, which train the draft alone: {unlabelled:,}.")
        for line in describe_cuts(self.layout.cuts, self.layout.limits):
            say(line)

        import torch

        from twinhead.network.model import TwoHeadModel
        from twinhead.training.loop import Trainer, first_examples

        adapted = settings.tuning == "lora"
        spec = folder.NetworkSpec(
            base=base.name,
            revision=base.revision if adapted else None,
            config=base.config,
            rank=settings.rank if adapted else None,
            control_tokens=len(Control),
            labels=corpus.topics.names,
            exclusive=corpus.topics.exclusive,
        )
        torch.manual_seed(settings.seed)
        model = TwoHeadModel(spec, base.path)
        model.start_controls_from(self.layout.lookalikes())
        self.trainer = Trainer(model, sorted(self.train.vocabulary() | self.valid.vocabulary()), settings)
        self.trainer.calibrate(first_examples(self.train.epoch(), _CALIBRATION_TURNS), self.train.label_shares())

    def _limits(self, codec: Codec, config: Mapping[str, Any]) -> Limits:
        replies = [
            conversation.messages[index].content
            for conversation in self._corpus.train
            for index in conversation.replies
        ]
        longest = max(len(codec.encode(f" {reply}")) for reply in sorted(replies, key=len)[-_LONGEST_REPLIES:])
        positions = config.get("n_positions") or config["max_position_embeddings"]
        return fit_limits(min(self._settings.window, positions), longest + 8)

    def fit(self, started: float) -> "Run":
        from twinhead.training.budget import Budget

        return self.trainer.fit(self.train.epoch, self.valid.epoch, Budget(self._settings, self.train.replies, started))

    def _tuned_topics(self, turns_seen: int) -> Topics:
        from twinhead.training.loop import first_examples

        topics = self._corpus.topics
        fewest, most = _TUNING_TURNS
        try:
            trees = first_examples(self.valid.epoch(), min(max(_TUNING_SHARE * turns_seen, fewest), most))
            return topics.tuned(list(self.trainer.plans(trees)))
        except (Exception, KeyboardInterrupt) as error:  # Nothing that follows the last step may cost the model.
            say(f"The topic threshold stays at {topics.threshold}, because tuning it failed: {error!r}")
            return topics

    def save(self, run: "Run", sources: Sources, out: Path, overwrite: bool) -> None:
        topics = self._tuned_topics(run.examples)
        job = DialogueJob(topics=topics, limits=self.layout.limits, vocabulary=sorted(self.train.vocabulary()))
        manifest = folder.Manifest(
            task=TASK,
            network=self.trainer.model.spec,
            job=job.model_dump(),
            settings=self._settings.model_dump(mode="json", exclude={"base", "topics_file", "notes"}),
            training={**asdict(run), "conversations": len(self._corpus.train), "sources": sources.model_dump()},
        )
        with folder.publish(out, overwrite) as new:
            self.trainer.model.save(new)
            self.layout.codec.save(new / folder.TOKENIZER)
            folder.write_manifest(new, manifest)
            (new / folder.CARD).write_text(model_card(manifest, job, self._settings.notes), encoding="utf-8")
            if self._corpus.keywords:
                write_keywords(new / TOPICS_FILE, self._corpus.keywords)
        rate = run.examples / run.seconds
        say(f"Saved {out}, after {counted(run.examples, 'assistant turn')} at {rate:.1f} a second.")
        if self._corpus.keywords:
            say(f"Its topics are in {out / TOPICS_FILE}. To change them, edit that file and train with --topics-file.")
