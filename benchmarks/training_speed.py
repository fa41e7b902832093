"""Assistant turns trained a second: twinhead's trees against TRL's SFTTrainer on a sample per turn and stage.

Both run in this process, so they share its threads and allocator settings, and both get the same tokens. TRL is spared
tokenizing, the drafts' search and the topic head, and runs without dropout or gradient checkpointing.
"""

import argparse
import random
import resource
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import datasets
import torch
from peft import LoraConfig
from transformers import AutoModelForCausalLM, AutoTokenizer, PrinterCallback, TrainerCallback
from trl import SFTConfig, SFTTrainer

from twinhead.dialogue.corpus import Corpus
from twinhead.dialogue.layout import Control
from twinhead.dialogue.settings import DialogueSettings
from twinhead.dialogue.train import DialogueTraining
from twinhead.network.hardware import best_device, has_bf16
from twinhead.readers.conversations import read_conversations
from twinhead.readers.options import ReadOptions
from twinhead.training.loop import batches
from twinhead.trees import NO_LOSS, Tree

Sample = dict[str, list[int]]


def separate_samples(tree: Tree) -> Iterator[Sample]:
    """For each turn, the history with its reply, and the history with its draft, topics and reply."""
    for branch in tree.branches:
        history = list(tree.tokens[: branch.fork])
        reply = [target for target in branch.targets if target != NO_LOSS]
        for prompt in (history, history + list(branch.tokens[: len(branch.tokens) - len(reply) + 1])):
            yield {"input_ids": prompt + reply, "labels": [-100] * len(prompt) + reply}


def time_twinhead(training: DialogueTraining, settings: DialogueSettings, seconds: float) -> tuple[float, list[Tree]]:
    """The rate, and the trees that it trained on. The clock also covers finding the drafts."""
    training.trainer.step([next(training.valid.epoch())], 0.1)
    trees: list[Tree] = []
    started = time.perf_counter()
    for batch in batches(training.train.epoch(), settings.batch_tokens):
        training.trainer.step(batch, 0.1)
        trees += batch
        if time.perf_counter() - started > seconds:
            break
    return sum(tree.examples for tree in trees) / (time.perf_counter() - started), trees


class Stopwatch(TrainerCallback):
    """Times whole steps until the time is up. The first is left out, unless it is the only one."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.marks: list[tuple[float, int]] = []

    def on_train_begin(self, args, state, control, **_):
        self.marks.append((time.perf_counter(), 0))

    def on_step_end(self, args, state, control, **_):
        self.marks.append((time.perf_counter(), state.num_input_tokens_seen))
        control.should_training_stop = self.marks[-1][0] - self.marks[0][0] > self.seconds

    @property
    def tokens_a_second(self) -> float:
        (start, before), (end, after) = self.marks[1 if len(self.marks) > 2 else 0], self.marks[-1]
        return (after - before) / (end - start)


def time_trl(samples: Sequence[Sample], settings: DialogueSettings, bf16: bool, lora: bool, seconds: float) -> float:
    """Turns a second: its rate in tokens, over the tokens that a turn has in all of `samples`."""
    model = AutoModelForCausalLM.from_pretrained(settings.base)
    model.resize_token_embeddings(model.config.vocab_size + len(Control), mean_resizing=False)
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0
    # Where bf16 is emulated, a full batch would take many minutes.
    size = 1 if bf16 and not has_bf16(best_device()) else 4
    # Batches of like length, in random order, waste next to nothing on padding.
    by_length = sorted(samples, key=lambda sample: len(sample["input_ids"]))
    groups = [by_length[first : first + size] for first in range(0, len(by_length) - size + 1, size)]
    random.Random(0).shuffle(groups)
    stopwatch = Stopwatch(seconds)
    with tempfile.TemporaryDirectory() as scratch:
        config = SFTConfig(
            scratch,
            per_device_train_batch_size=size,
            train_sampling_strategy="sequential",
            bf16=bf16,
            use_cpu=not torch.cuda.is_available(),
            gradient_checkpointing=False,
            include_num_input_tokens_seen="non_padding",
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        trainer = SFTTrainer(
            model,
            config,
            train_dataset=datasets.Dataset.from_list([sample for group in groups for sample in group]),
            processing_class=AutoTokenizer.from_pretrained(settings.base),
            peft_config=LoraConfig(r=settings.rank, target_modules="all-linear", task_type="CAUSAL_LM")
            if lora
            else None,
            callbacks=[stopwatch],
        )
        trainer.remove_callback(PrinterCallback)
        trainer.train()
    return stopwatch.tokens_a_second / (sum(len(sample["input_ids"]) for sample in samples) / (len(samples) / 2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="labelled conversations")
    parser.add_argument("--seconds", type=float, default=45, help="how long each contender trains")
    arguments = parser.parse_args()
    datasets.disable_progress_bars()
    settings = DialogueSettings()
    training = DialogueTraining(
        Corpus.prepare(read_conversations(arguments.data, ReadOptions()), None, settings), settings
    )
    ours, trees = time_twinhead(training, settings, arguments.seconds)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    samples = [sample for tree in trees for sample in separate_samples(tree)]
    native = has_bf16(best_device())
    print(f"{best_device()}, {torch.get_num_threads()} threads, bf16 {'native' if native else 'emulated'}")
    print("| Trainer | Turns a second | twinhead is faster by |\n|---|---|---|")
    print(f"| twinhead, {'bf16' if native else 'fp32'}, LoRA (peak {peak:.1f} GB) | {ours:.1f} | |", flush=True)
    for bf16, lora in [(native, True), (native, False), (not native, False)]:
        theirs = time_trl(samples, settings, bf16, lora, arguments.seconds)
        name = f"TRL, {'bf16' if bf16 else 'fp32'}, {'LoRA' if lora else 'all weights'}"
        print(f"| {name} | {theirs:.3g} | {ours / theirs:.1f} times |", flush=True)


if __name__ == "__main__":
    main()
