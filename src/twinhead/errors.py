"""The errors that a user can act on."""

from collections.abc import Iterable
from difflib import get_close_matches

from pydantic import ValidationError


class TwinheadError(Exception):
    """Something is wrong with the input. The message says where, why, and what to do."""


def describe(error: ValidationError) -> str:
    """The first problem that pydantic found, in one line, such as `messages[2].content: field required`."""
    problem = error.errors(include_url=False)[0]
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]).lstrip(".")
    cause = problem["msg"].removeprefix("Value error, ")
    cause = cause[0].lower() + cause[1:]
    return f"{path}: {cause}" if path else cause


def nearest(name: str, names: Iterable[str], count: int = 3) -> list[str]:
    """The names that a mistyped or partial `name` most likely meant."""
    by_folded = {known.casefold(): known for known in names}
    typed = name.casefold()
    ranked = get_close_matches(typed, by_folded, n=max(len(by_folded), 1), cutoff=0)
    ranked.sort(key=lambda known: typed not in known)
    return [by_folded[known] for known in ranked[:count]]


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
