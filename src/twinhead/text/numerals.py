"""Numbers that are spelled out, in English and Chinese."""

import re

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
)
_SMALL_ORDINALS = (
    "zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth "
    "fifteenth sixteenth seventeenth eighteenth nineteenth"
)
_TENS = {
    word: 10 * n
    for n, word in enumerate(["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"], 2)
}
_UNDER_TWENTY = {word: n for words in (_SMALL, _SMALL_ORDINALS) for n, word in enumerate(words.split())}
_DIGITS = _UNDER_TWENTY | _TENS | {"twentieth": 20, "thirtieth": 30}
_SCALES = {"hundred": 100, "thousand": 1000, "million": 10**6, "billion": 10**9}
_CHINESE_DIGITS = {digit: n for n, digit in enumerate("零一二三四五六七八九")} | {"两": 2, "〇": 0}
_CHINESE_SCALES = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "亿": 10**8}

ENGLISH_WORD = "|".join([*_DIGITS, *_SCALES])
CHINESE_CHARACTER = f"[{''.join([*_CHINESE_DIGITS, *_CHINESE_SCALES])}]"

_UNITS = "|".join(word for word, n in _UNDER_TWENTY.items() if 0 < n < 10)
_UNDER_100 = rf"(?:(?:{'|'.join(_TENS)})[- ](?:{_UNITS})|{'|'.join(_DIGITS)})\b"
_SCALE = rf"(?:{'|'.join(_SCALES)})\b"
ENGLISH = rf"\b(?i:(?:{_UNDER_100}|{_SCALE})(?:[ ]{_SCALE}(?:[ ](?:and[ ])?{_UNDER_100})?){{0,6}})"
CHINESE = rf"{CHINESE_CHARACTER}{{1,20}}"


def parse(spelled: str) -> str:
    """The digits of a match of ENGLISH or CHINESE."""
    if re.fullmatch(CHINESE, spelled):
        if not _CHINESE_SCALES.keys() & spelled:
            return "".join(str(_CHINESE_DIGITS[digit]) for digit in spelled)
        words, digits, scales, large = list(spelled), _CHINESE_DIGITS, _CHINESE_SCALES, 10**4
    else:
        words, digits, scales, large = re.split("[- ]", spelled.casefold()), _DIGITS, _SCALES, 1000
    total = group = pending = 0
    for word in words:
        if word not in scales:
            pending += digits.get(word, 0)
        elif scales[word] < large:
            group, pending = group + (pending or 1) * scales[word], 0
        else:
            total, group, pending = total + ((group + pending) or 1) * scales[word], 0, 0
    return str(total + group + pending)
