"""Counts and progress, on standard error."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

# Users' text passes through here, so it must never be read as markup.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)

_SECONDS_BETWEEN_LOG_LINES = 60
_Item = TypeVar("_Item")


def say(message: str) -> None:
    console.print(message)


def counted(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun[:-1] + 'ies' if noun.endswith('y') else noun + 's'}"


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float, str], None]]:
    """Yields `update(share_done, detail)`. In a log file, the bar is a line a minute."""
    columns = (
        TextColumn(title),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.description}"),
    )
    logged = time.monotonic()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=1)

        def update(share: float, detail: str) -> None:
            nonlocal logged
            bar.update(task, completed=share, description=detail)
            if not console.is_terminal and time.monotonic() - logged > _SECONDS_BETWEEN_LOG_LINES:
                logged = time.monotonic()
                say(f"{title} {share:.0%} {detail}")

        yield update


def tracked(items: Iterable[_Item], total: int, title: str) -> Iterator[_Item]:
    with progress_bar(title) as show:
        for done, item in enumerate(items, 1):
            show(done / total, f"{done:,} of {total:,}")
            yield item
