"""What can be had from conversations with no training. A model that does not beat these is not worth having."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from twinhead.records import Conversation, Message, topic_key
from twinhead.text.similarity import Bag, Neighbours, bag
from twinhead.text.words import words

NEIGHBOURS = 25
_VOTE_SHARE = 0.4
_LABEL_WEIGHT = 4.0
_FADE = 0.6
_TURNS_OF_WORDS = 2
_TURNS_OF_TOPICS = 4


@dataclass(frozen=True)
class Guess:
    """One way's answer for one turn."""

    topics: Sequence[str] = ()
    ranking: Sequence[str] = ()
    reply: str = ""


def topic_keys(message: Message) -> list[str]:
    return [topic_key(name) for name in message.topics or ()]


def repeat_last_topics(conversations: Sequence[Conversation]) -> list[Guess]:
    """The topics of the latest turn that had any."""
    guesses = []
    for conversation in conversations:
        last: list[str] = []
        for message in conversation.messages:
            if message.role == "assistant":
                guesses.append(Guess(last, last))
            last = topic_keys(message) or last
    return guesses


def nearest_neighbours(
    conversations: Sequence[Conversation], memory: Sequence[Conversation] | None, use_labels: bool
) -> list[Guess]:
    """The nearest moment's reply, and a vote of the nearest on the topics.

    Without `memory`, each conversation's neighbours come from the other `conversations`.
    """
    known = conversations if memory is None else memory
    replies = [conversation.messages[index] for conversation in known for index in conversation.replies]
    index = Neighbours(_contexts(known, use_labels), _owners(known))
    owners = _owners(conversations) if memory is None else (-1 for _ in _owners(conversations))
    guesses = []
    for nearest, _ in index.search(_contexts(conversations, use_labels), owners, NEIGHBOURS):
        voters = [replies[found] for found in nearest if replies[found].topics is not None]
        votes = Counter(key for voter in voters for key in topic_keys(voter)).most_common()
        chosen = [key for key, count in votes if count >= _VOTE_SHARE * len(voters)]
        ranking = [key for key, _ in votes]
        if 2 * sum(bool(voter.topics) for voter in voters) > len(voters):
            chosen = chosen or ranking[:1]
        guesses.append(Guess(chosen, ranking, replies[nearest[0]].content if len(nearest) else ""))
    return guesses


def _owners(conversations: Sequence[Conversation]) -> Iterator[int]:
    return (owner for owner, conversation in enumerate(conversations) for _ in conversation.replies)


def _contexts(conversations: Sequence[Conversation], use_labels: bool) -> Iterator[Bag]:
    for conversation in conversations:
        for index in conversation.replies:
            context: Bag = {}
            for back, message in enumerate(reversed(conversation.messages[max(index - _TURNS_OF_TOPICS, 0) : index])):
                if back < _TURNS_OF_WORDS:
                    context |= bag((f"{back}:{word}" for word in words(message.content)), _FADE**back)
                if use_labels:
                    context |= bag((f"{back}#{key}" for key in topic_keys(message)), _LABEL_WEIGHT * _FADE**back)
            yield context
