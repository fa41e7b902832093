"""Topics for logs that have no labels: the keywords that recur in the assistant's turns."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from twinhead.errors import TwinheadError
from twinhead.readers.files import open_text
from twinhead.records import Conversation, topic_key
from twinhead.text.values import blank_values
from twinhead.text.words import is_chinese, words

TOPICS_FILE = "topics.txt"

_MOST_TOPICS = 200
_FEWEST_CONVERSATIONS = 3
_FILLERS = """
    able actually alright awesome certainly correct did does doing fine good got great happy hello hey just know let
    like look looking make need needs nice okay quite really right say sorry sound sounds sure tell thank thanks thing
    things think want wanted wants way welcome wish wonderful yeah yes
    一下 一个 一些 一样 一点 一直 一般 不会 不是 不要 不过 为什么 也是 什么 今天 他们 以及 但是 你们 你好
    其他 其实 可以 可是 可能 因为 好的 如果 对于 就是 已经 应该 当然 怎么 怎么样 您好 我们 或者 所以 时候
    是否 是的 有没有 有点 比较 没有 然后 特别 现在 的话 真的 知道 而且 自己 觉得 还是 还有 这个 这么 这些
    这样 这种 这部 那个 那么 那些 需要 非常
"""
_STOP_WORDS = ENGLISH_STOP_WORDS | set(_FILLERS.split())


def derive_keywords(conversations: Sequence[Conversation]) -> list[str]:
    """Words that the assistant uses in many conversations. Values never count, however often they recur."""
    spread: Counter[str] = Counter()
    for conversation in conversations:
        replies = (blank_values(conversation.messages[index].content, set()) for index in conversation.replies)
        spread.update({word for reply in replies for word in words(reply) if _is_keyword(word)})
    fewest = max(_FEWEST_CONVERSATIONS, math.ceil(len(conversations) / 200))
    ranked = sorted(spread, key=lambda word: (-spread[word], word))
    keywords = [word for word in ranked[:_MOST_TOPICS] if spread[word] >= fewest]
    if not keywords:
        raise TwinheadError(
            f"The assistant's turns have no topics, and no keyword recurs in {fewest} of the {len(conversations)} "
            "training conversations. Bring more conversations, label some turns, or list keywords in --topics-file."
        )
    return keywords


def _is_keyword(word: str) -> bool:
    return word not in _STOP_WORDS and word.replace("-", "").isalpha() and len(word) >= (2 if is_chinese(word) else 3)


def read_keywords(path: Path) -> list[str]:
    with open_text(path) as file:
        lines = [" ".join(line.split()) for line in file]
    keywords = {topic_key(line): line for line in lines if line and not line.startswith("#")}
    if not keywords:
        raise TwinheadError(f"{path} lists no topics. Write one word or phrase a line.")
    return list(keywords.values())


def write_keywords(path: Path, keywords: Sequence[str]) -> None:
    header = "# One word or phrase a line. Edit the list, then train with --topics-file."
    path.write_text("\n".join([header, *keywords, ""]), encoding="utf-8")
