"""Run decoding tasks alone or in batches.

A task is a generator. It yields a Feed and is sent that feed's logits, or it yields an event for whoever is watching;
what it returns is its result. Decoding is thus written for one sequence, and batched here.
"""

from collections.abc import Generator, Iterable, Iterator
from typing import Any, TypeVar

from twinhead.inference.runner import Feed, Runner
from twinhead.trees import Floats

Result = TypeVar("Result")
Task = Generator[Any, Any, Result]

BATCH = 64
_PASS_TOKENS = 2048  # Bounds the memory of one pass, when many tasks start with a long prompt.
_CACHED_TOKENS = 32768  # No task starts while the running ones have this many in their caches.


def watch(runner: Runner, task: Task[Result]) -> Generator[Any, None, Result]:
    """Run one task, and pass its events on. It does no work that the caller has not asked for."""
    logits: Floats | None = None
    while True:
        try:
            request = task.send(logits)
        except StopIteration as finished:
            result: Result = finished.value
            return result
        if isinstance(request, Feed):
            [logits] = runner.advance([request])
        else:
            logits = None
            yield request


def run_batched(runner: Runner, tasks: Iterable[Task[Result]], size: int = BATCH) -> Iterator[Result]:
    """The tasks' results, in order. A new task starts as soon as one ends, so the batch stays full."""
    waiting = enumerate(tasks)
    running: dict[int, tuple[Task[Result], Feed]] = {}
    done: dict[int, Result] = {}
    due = 0

    def resume(number: int, task: Task[Result], logits: Floats | None) -> None:
        try:
            request = task.send(logits)
            while not isinstance(request, Feed):
                request = next(task)
            running[number] = task, request
        except StopIteration as finished:
            running.pop(number, None)
            done[number] = finished.value

    def has_room() -> bool:
        feeds = [feed for _, feed in running.values()]
        fresh, cached = sum(len(feed.tokens) for feed in feeds), sum(len(feed.cache.tokens) for feed in feeds)
        return len(feeds) < size and fresh < _PASS_TOKENS and cached < _CACHED_TOKENS

    while True:
        while has_room() and (new := next(waiting, None)):
            resume(*new, None)
        while due in done:
            yield done.pop(due)
            due += 1
        if not running:
            return
        batch = list(running.items())
        for (number, (task, _)), logits in zip(batch, runner.advance([feed for _, (_, feed) in batch]), strict=True):
            resume(number, task, logits)
