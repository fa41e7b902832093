"""Words and keywords, in English and Chinese."""

import re
from collections.abc import Iterable, Iterator

_HAN = "\u3400-\u9fff\U00020000-\U0002ffff"
_HAN_CHARACTER = re.compile(f"[{_HAN}]")
_LETTER = rf"[^\W_{_HAN}]"
_UNIT = re.compile(rf"{_LETTER}+|\S")
_RUN = re.compile(rf"(?P<han>[{_HAN}]+)|{_LETTER}+(?:['’-]{_LETTER}+)*")


def is_chinese(text: str) -> bool:
    """Whether Chinese characters are a good part of `text`. One of them says about as much as three letters."""
    return 4 * len(_HAN_CHARACTER.findall(text)) > len(text)


def words(text: str) -> Iterator[str]:
    """The words of `text`, in lower case. Names such as SARS-CoV-2 stay whole."""
    for run in _RUN.finditer(text.casefold()):
        if run.lastgroup == "han":
            import rjieba  # Loads a dictionary, which English text does not need.

            yield from rjieba.cut(run.group())
        else:
            yield run.group()


def mention(phrase: str) -> re.Pattern[str]:
    """Finds `phrase` in any letter case, but not inside a longer word. Chinese has no word ends to respect."""
    before = f"(?<!{_LETTER})" if re.match(_LETTER, phrase) else ""
    after = f"(?!{_LETTER})" if re.match(_LETTER, phrase[-1]) else ""
    return re.compile(before + r"\s+".join(map(re.escape, phrase.split())) + after, re.IGNORECASE)


class PhraseFinder:
    """Finds which of many phrases a text mentions, in time that does not grow with their number."""

    def __init__(self, phrases: Iterable[str]) -> None:
        self._by_start: dict[str, list[tuple[str, re.Pattern[str]]]] = {}
        for phrase in phrases:
            start = _UNIT.findall(phrase.casefold())[0]
            self._by_start.setdefault(start, []).append((phrase, mention(phrase)))

    def find(self, text: str) -> tuple[str, ...]:
        units = dict.fromkeys(_UNIT.findall(text.casefold()))
        return tuple(
            phrase for unit in units for phrase, pattern in self._by_start.get(unit, ()) if pattern.search(text)
        )
