"""Values that a writer must be given before it may state them: numbers, addresses, URLs and identifiers."""

import re
from collections.abc import Iterator, Set
from typing import NamedTuple

from twinhead.text import numerals

BLANK = "___"

_STREETS = (
    "Street|St|Avenue|Ave|Road|Rd|Boulevard|Blvd|Drive|Lane|Way|Court|Place|Plaza|Square|Parkway|Highway|Expressway|"
    "Circle|Terrace"
)
_DOMAINS = "com|org|net|edu|gov|int|info|biz|app|dev|shop|online|xyz|io|ai|co|ly|tv|eu|uk|de|fr|nl|ca|au|cn|jp|ru|br"
_URL_REST = r"[!-~]*[A-Za-z0-9/]"
_CHINESE_UNITS = "个天日号周月年岁点时分秒次片粒袋包支瓶克斤度元块米位人张间毫公小"
# Each pattern starts only where its kind of word starts, which keeps the search linear.
_VALUE = re.compile(
    rf"""
    (?P<address>
        (?<![A-Za-z0-9._%+-])[A-Za-z0-9._%+-]*+@[A-Za-z0-9_-]+(?:\.[A-Za-z0-9-]+)*
      | (?<![A-Za-z0-9])(?i:https?://|ftp://|www\.){_URL_REST}
      | (?<![A-Za-z0-9.-])(?:[A-Za-z0-9-]++\.)+(?:{_DOMAINS})(?![A-Za-z0-9])(?:/{_URL_REST})?
    )
  | (?P<compound>
        (?<!\d)\d++\ (?:[A-Z0-9][A-Za-z0-9.]*+\ ){{1,4}}(?:{_STREETS})(?![A-Za-z0-9])
      | \+\d{{1,3}}(?:[ -]\d{{1,10}}+){{2,5}}(?![A-Za-z]|[.,:/-]\d)
    )
  | (?P<code>
        (?<![A-Za-z\d])(?=(?:[A-Za-z]++[_-]){{0,4}}[A-Za-z]*+\d)
        [A-Za-z\d]++(?:[_-][A-Za-z\d]++|(?<=\d)[.,:/]\d[A-Za-z\d]*+)*
    )
  | (?P<english>{numerals.ENGLISH})
  | (?P<chinese>{numerals.CHINESE})
    """,
    re.VERBOSE,
)
_NUMBER_WITH_UNIT = re.compile(r"(?P<number>\d+(?:[.,:/-]\d+)*)(?P<ordinal>(?i:st|nd|rd|th)$)?(?:[a-z-]*|AM|PM)")
_MEASURE = re.compile(
    r"[ -](?i:dollar|euro|pound|cent|percent|minute|hour|week|month|year|"
    r"star|mile|tablet|pill|dose|capsule|o'clock|[ap]m)\b"
)
_RUN_OF_BLANKS = re.compile(f"{BLANK}(?:[,.:]?{BLANK})+")
_OPEN_END = re.compile(
    rf"(?:(?:[!-~]*\d[!-~]*|\b(?i:{numerals.ENGLISH_WORD}))\ "
    rf"(?:(?:[A-Z0-9][!-~]*|(?i:{numerals.ENGLISH_WORD}|and)[!-~]*)\ )*)?"
    rf"(?:[!-~\d\ufffd]|{numerals.CHINESE_CHARACTER})*$"
)


class Value(NamedTuple):
    start: int
    end: int
    key: str
    """What two spellings of the same value share: "two", "2" and "2nd" all have "2"."""
    certain: bool
    """False for number words that mostly are not numbers, as in "that one" and "一下"."""


def find_values(text: str) -> Iterator[Value]:
    for match in _VALUE.finditer(text):
        start, end = match.span()
        found = match.group()
        if match.lastgroup == "english":
            plain_word = found.casefold() in ("one", "first", "second") and not _MEASURE.match(text, end)
            yield Value(start, end, numerals.parse(found), not plain_word)
        elif match.lastgroup == "chinese":
            measured = (
                end < len(text) and text[end] in _CHINESE_UNITS and found != "一" and text[start : end + 1] != "十分"
            )
            yield Value(start, end, numerals.parse(found), measured or len(found) > 3)
        elif match.lastgroup == "code" and (number := _NUMBER_WITH_UNIT.fullmatch(found)):
            yield Value(start, start + max(number.end("number"), number.end("ordinal")), number["number"], True)
        else:
            yield Value(start, end, found.casefold(), True)


def given_by(text: str) -> set[str]:
    """The keys of the values that `text` gives, with the parts of ranges and addresses: "2-3" gives 2 and 3."""
    keys = {value.key for value in find_values(text)}
    return keys | {part for key in keys for part in re.split("[-/ ]", key) if part.isdecimal()}


def ungiven(text: str, given: Set[str]) -> list[tuple[int, int]]:
    """Where `text` states values that are not in `given`. Neighbours with only a space between them are one."""
    spans: list[tuple[int, int]] = []
    for value in find_values(text):
        if value.certain and value.key not in given:
            joins_last = spans and text[spans[-1][1] : value.start] in ("", " ")
            spans.append((spans.pop()[0] if joins_last else value.start, value.end))
    return spans


def blank_values(text: str, given: Set[str]) -> str:
    """`text`, with a blank for each value that is not in `given`."""
    # A blank can itself complete a value, as the name in an e-mail address.
    while spans := ungiven(text, given):
        for start, end in reversed(spans):
            text = text[:start] + BLANK + text[end:]
    return _RUN_OF_BLANKS.sub(BLANK, text)


def settled(text: str) -> str:
    """The start of an unfinished text that no continuation can make part of a value or of a broken character."""
    open_end = _OPEN_END.search(text)
    return text[: open_end.start()] if open_end else text
