"""From conversations to a stream of training trees. Unfit data is refused here, before a model loads."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from twinhead.dialogue.derive import derive_keywords, read_keywords
from twinhead.dialogue.drafts import neighbour_drafts
from twinhead.dialogue.layout import Layout, Transcript, Turn
from twinhead.dialogue.settings import DialogueSettings
from twinhead.dialogue.topics import Topics, label_by_keywords
from twinhead.errors import TwinheadError
from twinhead.progress import counted, say
from twinhead.records import Conversation
from twinhead.text.values import blank_values, given_by
from twinhead.trees import Floats, Tree

_VALID_SHARE = 0.05
_VALID_RANGE = 20, 300
_POOL_CONVERSATIONS = 500  # Drafts come from within a pool, which keeps the search for them linear in the corpus.
_DRAFT_SHARE = 0.5  # The other refinements have only their topics to go on, and save a tenth of the tokens.
_LIVE_SHARE = 0.15


@dataclass(frozen=True)
class Corpus:
    train: list[Conversation]
    valid: list[Conversation]
    topics: Topics
    keywords: list[str] | None
    """The list that labelled the turns, where the data's own labels did not."""

    @classmethod
    def prepare(
        cls, train: Sequence[Conversation], valid: Sequence[Conversation] | None, settings: DialogueSettings
    ) -> "Corpus":
        train = _with_replies(train, "training")
        train, valid = (
            _set_aside(train, settings.seed) if valid is None else _apart(train, _with_replies(valid, "validation"))
        )
        keywords = None
        if settings.topics_file:
            keywords = read_keywords(settings.topics_file)
        elif not _has_reply_topics(train):
            keywords = derive_keywords(train)
            say(f"The assistant's turns have no topics. Derived {counted(len(keywords), 'topic')} from keywords.")
        if keywords:
            train, valid = label_by_keywords(train, keywords), label_by_keywords(valid, keywords)
            if not _has_reply_topics(train):
                raise TwinheadError(
                    f"No assistant turn mentions a line of {settings.topics_file}. List words that the replies use."
                )
        topics = Topics.of(train, settings.topics_per_turn, keywords is not None)
        if keywords and (unused := len(keywords) - len(topics.names)):
            say(f"Left out {counted(unused, 'listed topic')} that no training turn mentions.")
        return cls(train, valid, topics, keywords)


def _has_reply_topics(conversations: Sequence[Conversation]) -> bool:
    return any(conversation.messages[index].topics for conversation in conversations for index in conversation.replies)


def _with_replies(conversations: Sequence[Conversation], use: str) -> list[Conversation]:
    kept = [conversation for conversation in conversations if conversation.replies]
    if not kept:
        raise TwinheadError(
            f"The {use} data has no assistant turn, so it has no reply to learn from. "
            'Give the turns to imitate the role "assistant", or name their speaker with --assistant.'
        )
    if skipped := len(conversations) - len(kept):
        say(f"Skipped {counted(skipped, f'{use} conversation')} with no assistant turn.")
    return kept


def _words_of(conversation: Conversation) -> tuple[str, ...]:
    return tuple(message.content for message in conversation.messages)


def _set_aside(conversations: Sequence[Conversation], seed: int) -> tuple[list[Conversation], list[Conversation]]:
    """Copies of one conversation stay on one side."""
    distinct = list({_words_of(conversation): conversation for conversation in conversations}.values())
    if len(distinct) < 2:
        raise TwinheadError(
            "Training needs at least two different conversations: one to learn from, and one to check on."
        )
    count = min(int(np.clip(_VALID_SHARE * len(distinct), *_VALID_RANGE)), max(len(distinct) // 5, 1))
    valid = [distinct[index] for index in np.random.default_rng(seed).permutation(len(distinct))[:count]]
    held = set(map(_words_of, valid))
    train = [conversation for conversation in conversations if _words_of(conversation) not in held]
    say(f"Set aside {counted(len(conversations) - len(train), 'conversation')} for validation.")
    return train, valid


def _apart(train: list[Conversation], valid: list[Conversation]) -> tuple[list[Conversation], list[Conversation]]:
    known = set(map(_words_of, train))
    unseen = [conversation for conversation in valid if _words_of(conversation) not in known]
    if not unseen:
        raise TwinheadError(
            "Every validation conversation is also a training one. Give --valid other data, or leave it out."
        )
    if repeated := len(valid) - len(unseen):
        say(f"Skipped {counted(repeated, 'validation conversation')} that the training data also has.")
    return train, unseen


class Forest:
    """Conversations in tokens, ready to become trees with fresh drafts in each epoch."""

    def __init__(self, conversations: Sequence[Conversation], topics: Topics, layout: Layout, seed: int) -> None:
        self._layout = layout
        self._seed = seed
        self._always_labelled = topics.keywords
        live = np.random.default_rng(seed).random(len(conversations)) < _LIVE_SHARE
        self.transcripts = [
            layout.transcribe(
                _as_written_live(conversation) if is_live else conversation, map(topics.labels, conversation.messages)
            )
            for conversation, is_live in zip(conversations, live, strict=True)
        ]
        self.replies = sum(len(conversation.replies) for conversation in conversations)
        self.labelled_replies = sum(turn.role == "assistant" and turn.labels is not None for turn in self._turns())

    def _turns(self) -> Iterator[Turn]:
        return (turn for transcript in self.transcripts for turn in transcript.turns)

    def vocabulary(self) -> set[int]:
        return {self._layout.end, *self._layout.blanks}.union(*(turn.reply for turn in self._turns()))

    def label_shares(self) -> Floats:
        labelled = [turn.labels for turn in self._turns() if turn.labels is not None]
        uses = Counter(label for labels in labelled for label in labels)
        return np.array([uses[label] / len(labelled) for label in range(len(self._layout.topics))], dtype=np.float32)

    def epoch(self, number: int = 0) -> Iterator[Tree]:
        rng = np.random.default_rng([self._seed, number])
        order = rng.permutation(len(self.transcripts))
        for indices in np.array_split(order, -(-len(order) // _POOL_CONVERSATIONS)):
            pool = [self.transcripts[index] for index in indices]
            drafts = (draft if rng.random() < _DRAFT_SHARE else () for draft in neighbour_drafts(pool, rng))
            for transcript in pool:
                yield from self._layout.trees(transcript, drafts, self._shown_labels(transcript, rng))

    def _shown_labels(self, transcript: Transcript, rng: np.random.Generator) -> list[bool]:
        """Labels come as they do in use: on every turn, on the assistant's own as in a chat, or on none."""
        roles = [{"user", "assistant"}, {"assistant"}, set()][
            0 if self._always_labelled else rng.choice(3, p=[0.5, 0.1, 0.4])
        ]
        return [turn.role in roles for turn in transcript.turns]


def _as_written_live(conversation: Conversation) -> Conversation:
    """The conversation with the assistant's blanks still open, as a chat's history has them."""
    given = given_by("\n".join(conversation.profile))
    messages = []
    for message in conversation.messages:
        if message.role == "assistant":
            message = message.model_copy(update={"content": blank_values(message.content, given)})
        given |= given_by(message.content)
        messages.append(message)
    return conversation.model_copy(update={"messages": tuple(messages)})
