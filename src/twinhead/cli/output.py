"""Results, on standard output or in a file."""

import gzip
import json
import re
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table

from twinhead.errors import TwinheadError

if TYPE_CHECKING:
    from twinhead.evaluation.dialogue import Evaluation

_TITLES = {
    "labelled_history": "Labelled history",
    "text_alone": "Text alone",
    "refined_on_gold_topics": "refined on gold topics",
    "neighbours": "floor: 25 neighbours",
    "repeat_last": "floor: repeat last",
    "nearest_neighbour": "floor: nearest neighbour",
    "bleu": "sacreBLEU",
}


def console() -> Console:
    return Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def one_line(text: str) -> str:
    """Without line breaks, and without anything that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)


def json_line(record: Any) -> str:
    return json.dumps(record, ensure_ascii=False)


def check_out(out: Path | None, overwrite: bool) -> None:
    if out is None:
        return
    if out.is_dir() or not out.parent.is_dir():
        raise TwinheadError(f"{out} cannot be written. Give --out a file name in a folder that exists.")
    if out.exists() and not overwrite:
        raise TwinheadError(f"{out} exists. Choose another --out, or pass --overwrite.")


def write_lines(lines: Iterable[str], out: Path | None) -> None:
    """A file appears, or replaces an old one, only when whole."""
    if out is None:
        sys.stdout.writelines(f"{line}\n" for line in lines)
        return
    with tempfile.TemporaryDirectory(prefix=f"{out.name}.partial-", dir=out.parent) as work:
        partial = Path(work) / out.name
        with (gzip.open if out.suffix == ".gz" else open)(partial, "wt", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in lines)
        partial.replace(out)


def print_evaluation(result: "Evaluation") -> None:
    out = console()
    out.print(f"{result.model}: {result.turns:,} assistant turns in {result.conversations:,} conversations")
    for heading, views in (("topics", result.topics), ("replies", result.replies)):
        for view, rows in views.items():
            table = Table(f"{_TITLES[view]}: {heading}", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
            for score in next(iter(rows.values())):
                table.add_column(_TITLES.get(score, score.capitalize()), justify="right")
            for name, scores in rows.items():
                table.add_row(
                    _TITLES.get(name, name),
                    *(f"{value:.{1 if score == 'bleu' else 3}f}" for score, value in scores.items()),
                )
            out.print(table)
    out.print(f"sacreBLEU uses its {result.bleu_tokenizer} tokenizer. Neighbours come from the {result.floors_from}.")
    if result.floors_from != "training data":
        out.print("Floors from the training data are higher, and the fair ones to beat: pass it with --train.")
