"""The training loop. A job hands it trees, and gets back the best weights."""

import itertools
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import torch
from accelerate import Accelerator
from numpy.typing import NDArray

from twinhead.errors import TwinheadError
from twinhead.network.hardware import has_bf16, keep_freed_memory
from twinhead.network.lora import cast_frozen
from twinhead.network.model import TwoHeadModel
from twinhead.progress import progress_bar, say
from twinhead.settings import TrainingSettings
from twinhead.training.budget import Budget
from twinhead.training.losses import KINDS, WEIGHTS, TreeLosses, loss_counts
from twinhead.training.optimizers import make_optimizers
from twinhead.trees import Floats, Tree

_WARMUP_STEPS = 20
_CHECKS = 5
_CHECK_SHARE = 0.012  # Each check reads this many validation examples for every training example.
_FEWEST_CHECK_EXAMPLES = 100
_ROW_TOKENS = 4096  # Bounds memory, whatever the batch.


@dataclass
class Run:
    examples: int = 0
    steps: int = 0
    seconds: float = 0
    """Spent on making trees and training on them."""
    checks: list[dict[str, float]] = field(default_factory=list)
    kept: int = 0
    """How many examples the weights that were kept had seen."""
    interrupted: bool = False
    failure: str | None = None
    """What ended the run before its budget, if not Ctrl-C."""


def batches(trees: Iterable[Tree], tokens: int) -> Iterator[list[Tree]]:
    """Consecutive trees, in lists that just reach `tokens`."""
    batch: list[Tree] = []
    for tree in trees:
        batch.append(tree)
        if sum(map(len, batch)) >= tokens:
            yield batch
            batch = []
    if batch:
        yield batch


def first_examples(trees: Iterable[Tree], count: float) -> list[Tree]:
    taken = []
    for tree in trees:
        taken.append(tree)
        count -= tree.examples
        if count <= 0:
            break
    return taken


def _within(budget: Budget, trees: Iterable[Tree]) -> Iterator[Tree]:
    """Ends with the budget, so that the last batch is not filled from an epoch that nobody asked for."""
    drawn = 0
    for tree in trees:
        yield tree
        drawn += tree.examples
        if drawn >= budget.total:
            return


class Trainer:
    def __init__(self, model: TwoHeadModel, vocabulary: Sequence[int], settings: TrainingSettings) -> None:
        keep_freed_memory()
        self.model = model
        self.settings = settings
        self.accelerator = Accelerator(cpu=not torch.cuda.is_available(), mixed_precision="no")
        bf16 = settings.precision == "bf16" or (settings.precision == "auto" and has_bf16(self.accelerator.device))
        self.dtype = torch.bfloat16 if bf16 else torch.float32
        cast_frozen(model.backbone, self.dtype)
        self.losses = TreeLosses(model, vocabulary, self.dtype).to(self.accelerator.device)
        self._trained = [weight for weight in model.parameters() if weight.requires_grad]
        self._best: list[torch.Tensor] = []
        self._optimizers = [self.accelerator.prepare(optimizer) for optimizer in make_optimizers(model, settings)]

    @torch.no_grad()
    def calibrate(self, trees: Sequence[Tree], label_shares: Floats) -> None:
        """Fit the second head's starting point to a few trees."""
        trunks = [replace(tree, branches=[]) for tree in trees]
        # Position 0 soaks up attention, and its state is unlike any other.
        states = [self.losses.encode([trunk])[1:] for trunk in trunks]
        self.model.head.calibrate(torch.cat(states).float(), torch.from_numpy(label_shares))

    def fit(
        self, epoch: Callable[[int], Iterable[Tree]], validation: Callable[[], Iterable[Tree]], budget: Budget
    ) -> Run:
        """Train until the budget is spent, and leave the model with its best weights.

        Ctrl-C, and a failure once there are weights that validated, end the run early and are noted in the result.
        """
        run = Run()
        held_out = cache(lambda: first_examples(validation(), max(_CHECK_SHARE * budget.total, _FEWEST_CHECK_EXAMPLES)))
        trees = _within(budget, itertools.chain.from_iterable(map(epoch, itertools.count())))
        try:
            with progress_bar("Training") as show:
                clock, smoothed, checks_due = time.monotonic(), 0.0, 0
                for batch in batches(trees, self.settings.batch_tokens):
                    loss = self.step(batch, min((run.steps + 1) / _WARMUP_STEPS, 1) * (1 - budget.share))
                    budget.spend(sum(tree.examples for tree in batch))
                    run.steps, run.examples = run.steps + 1, budget.seen
                    run.seconds += time.monotonic() - clock
                    smoothed += (loss - smoothed) / min(run.steps, 20)
                    show(budget.share, f"loss {smoothed:.3f}, {run.examples / run.seconds:.1f} examples/s")
                    if int(budget.share * _CHECKS) > checks_due:
                        checks_due = int(budget.share * _CHECKS)
                        self._check(run, held_out(), budget.share)
                    if budget.share == 1:
                        break
                    clock = time.monotonic()
        except KeyboardInterrupt:
            if not run.seconds:
                raise
            say("Stopping early, to save the best weights so far. Press Ctrl-C again to drop them.")
            run.interrupted = True
            self._check(run, held_out(), budget.share)
        except Exception as error:
            if not self._best:
                raise
            run.failure = str(error) or repr(error)
        for weight, best in zip(self._trained, self._best, strict=False):
            weight.data.copy_(best)
        return run

    def _check(self, run: Run, trees: Sequence[Tree], share: float) -> None:
        """Validate, and remember the weights if they are the best so far."""
        try:
            scores = self.validate(trees)
        except Exception as error:  # The training is worth more than its score.
            say(f"Validation at {share:.0%} failed, so the latest weights count as the best: {error!r}")
            self._best, run.kept = [], run.examples
            return
        say(f"Validation at {share:.0%}: " + ", ".join(f"{kind} {loss:.3f}" for kind, loss in scores.items()))
        if scores["loss"] < min((earlier["loss"] for earlier in run.checks), default=math.inf):
            self._best = [weight.detach().to("cpu", copy=True) for weight in self._trained]
            run.kept = run.examples
        run.checks.append({"examples": run.examples, **scores})

    def step(self, batch: Sequence[Tree], rate_share: float) -> float:
        loss = self.accumulate(batch)
        norm = self.accelerator.clip_grad_norm_(self._trained, 1.0)
        if not math.isfinite(loss + float(norm)):
            raise TwinheadError('The loss is no longer finite. Set a lower learning_rate, or precision = "fp32".')
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                group["lr"] = group["peak"] * rate_share
            optimizer.step()
            optimizer.zero_grad()
        return loss

    def accumulate(self, batch: Sequence[Tree], row_tokens: int = _ROW_TOKENS) -> float:
        """Add the gradient of the batch's mean loss, a row at a time."""
        weights = torch.tensor(WEIGHTS / loss_counts(batch).clip(min=1), dtype=torch.float32)
        total = 0.0
        for row in batches(batch, row_tokens):
            loss = self.losses(row) @ weights.to(self.accelerator.device)
            self.accelerator.backward(loss)
            total += loss.item()
        return total

    @torch.no_grad()
    def validate(self, trees: Sequence[Tree]) -> dict[str, float]:
        sums: NDArray[np.float64] = np.sum([self.losses(row).tolist() for row in batches(trees, _ROW_TOKENS)], axis=0)
        means = sums / loss_counts(trees).clip(min=1)
        return {"loss": float(means @ WEIGHTS), **dict(zip(KINDS, means.tolist(), strict=True))}

    @torch.no_grad()
    def plans(self, trees: Sequence[Tree]) -> Iterator[tuple[Floats, tuple[int, ...]]]:
        """The second head's scores for each planned span beside its true labels, with history shown and hidden."""
        for row in batches((replace(tree, branches=[]) for tree in trees), _ROW_TOKENS):
            hidden = self.losses.encode(row)
            for shown in (True, False):
                views = [replace(tree, spans=[replace(span, shown=shown) for span in tree.spans]) for tree in row]
                for spans, logits, _ in self.losses.label_logits(views, hidden):
                    scores = self.model.head.probabilities(logits).cpu().numpy()
                    yield from (
                        (of_span, span.labels or ())
                        for of_span, span in zip(scores, spans, strict=True)
                        if span.planned
                    )
