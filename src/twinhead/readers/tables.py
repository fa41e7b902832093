"""CSV and TSV files with a row per message."""

import csv
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from twinhead.errors import TwinheadError, quoted
from twinhead.readers.files import open_text
from twinhead.readers.options import ReadOptions, simple

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 20
_LONGEST_CELL = 10_000_000


def read_table(path: Path, options: ReadOptions) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row with its place in the file, keyed by the header's names."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    with open_text(path) as file:
        above, separator, header = _find_header(path, list(islice(file, _LINES_ABOVE_HEADER)), options)
        file.seek(0)
        rows = csv.reader(islice(file, above, None), delimiter=separator, skipinitialspace=True, strict=True)
        used = [header.index(name) for name in options.locate(header).values()]
        line = above + 1
        try:
            for row in rows:
                where, line = f"{path}, line {line}", above + rows.line_num + 1
                if not any(map(str.strip, row)) or list(map(simple, row)) == list(map(simple, header)):
                    continue
                if any(map(str.strip, row[len(header) :])):
                    raise TwinheadError(
                        f"{where}: the row has {len(row)} cells, and the header has {len(header)}. "
                        f'Put double quotes around any text that contains "{separator}".'
                    )
                yield where, {header[column]: row[column].strip() if column < len(row) else "" for column in used}
        except csv.Error as error:
            raise TwinheadError(
                f"{path}, line {line}: the row is not valid CSV ({error}). Close its double quote, "
                "and write each double quote inside a quoted text twice."
            ) from None


def _find_header(path: Path, lines: list[str], options: ReadOptions) -> tuple[int, str, list[str]]:
    """The first line, and the separator, that name the most fields. A title may stand above it."""
    if not any(map(str.strip, lines)):
        raise TwinheadError(f"{path} is empty. It needs a header, then a row for each message.")
    candidates = [
        (number, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
        for number, line in enumerate(lines, 1)
        for separator in _SEPARATORS
        if line.strip()
    ]
    number, separator, header = max(candidates, key=lambda candidate: len(options.locate(candidate[2])))
    found = options.locate(header)
    # A table with no column to spare is one conversation.
    required = ("speaker", "text") if len(found) == len(header) else ("speaker", "text", "conversation")
    for field in (*required, *options.columns):
        if field not in found:
            wanted = f'named "{options.columns[field]}"' if field in options.columns else f"for the {field}"
            raise TwinheadError(
                f"{path}, line {number}: no column {wanted} among {quoted(name[:40] for name in header[:20])}. "
                f"Name it with --column {field}=NAME."
            )
    for name in found.values():
        if list(map(simple, header)).count(simple(name)) > 1:
            raise TwinheadError(f'{path}, line {number}: two columns are named "{name}". Rename one of them.')
    return number, separator, header
