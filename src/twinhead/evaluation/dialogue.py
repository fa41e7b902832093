"""Score a dialogue model's topics and replies beside the floors."""

from collections.abc import Sequence
from dataclasses import dataclass

from twinhead import metrics
from twinhead.dialogue.responder import Responder
from twinhead.dialogue.topics import label_by_keywords
from twinhead.errors import TwinheadError
from twinhead.evaluation.answers import Answer, answer_all
from twinhead.evaluation.floors import Guess, nearest_neighbours, repeat_last_topics, topic_keys
from twinhead.readers.conversations import Data, read_conversations
from twinhead.readers.options import ReadOptions
from twinhead.readers.sources import Sources
from twinhead.text.words import is_chinese

LABELLED, TEXT_ALONE = "labelled_history", "text_alone"
HITS = (1, 3, 5)

Scores = dict[str, float]


@dataclass(frozen=True)
class Evaluation:
    model: str
    conversations: int
    turns: int
    bleu_tokenizer: str
    floors_from: str
    """Either "training data" or "other evaluated conversations"."""
    topics: dict[str, dict[str, Scores]]
    """By the view of the history, then by who guessed."""
    replies: dict[str, dict[str, Scores]]
    answers: list[Answer]
    """For each assistant turn, in order."""


def evaluate(
    responder: Responder, data: Data, train: Data | None = None, options: ReadOptions | None = None
) -> Evaluation:
    """The floors draw on `train`; or on the model's training files, if they are as they were; or else on `data`."""
    options = options or ReadOptions()
    conversations = [conversation for conversation in read_conversations(data, options) if conversation.replies]
    if not conversations:
        raise TwinheadError(
            "The data has no assistant turn to compare replies with. Name its speaker with --assistant."
        )
    if train is None:
        sources = Sources.model_validate(responder.manifest.training["sources"])
        train, options = sources.find(responder.path), sources.options
    memory = [conversation for conversation in read_conversations(train, options) if conversation.replies]
    if keywords := responder.job.topics.keywords:
        names = responder.job.topics.names
        conversations, memory = label_by_keywords(conversations, names), label_by_keywords(memory, names)
    # Keywords are read off the text, so a model of them always has a labelled history, from text alone.
    views = {TEXT_ALONE: keywords}
    if not keywords and any(message.topics for conversation in conversations for message in conversation.messages):
        views = {LABELLED: True, TEXT_ALONE: False}

    gold = [conversation.messages[index] for conversation in conversations for index in conversation.replies]
    chinese = is_chinese("".join(message.content for message in gold))
    answers = list(answer_all(responder, conversations, views))

    def topic_scores(guesses: Sequence[Guess]) -> Scores:
        pairs = [
            (guess, topic_keys(true)) for guess, true in zip(guesses, gold, strict=True) if true.topics is not None
        ]
        counts = metrics.SetCounts.of((guess.topics, true) for guess, true in pairs)
        hits = {f"hit@{k}": metrics.hit_rate(((guess.ranking, true) for guess, true in pairs), k) for k in HITS}
        return {"precision": counts.precision, "recall": counts.recall, "f1": counts.f1, **hits}

    def reply_scores(texts: Sequence[str]) -> Scores:
        distinct = {f"distinct-{n}": metrics.distinct(texts, n, chinese) for n in (1, 2)}
        return {"bleu": metrics.bleu(texts, [message.content for message in gold], chinese), **distinct}

    topics: dict[str, dict[str, Scores]] = {}
    replies: dict[str, dict[str, Scores]] = {}
    labelled = any(message.topics for message in gold)
    for view, use_labels in views.items():
        model = [answer.refined[view] for answer in answers]
        neighbours = nearest_neighbours(conversations, memory or None, use_labels)
        guesses = {"model": model, "neighbours": neighbours}
        texts = {"draft": [answer.draft for answer in answers], "refined": [guess.reply for guess in model]}
        if labelled and use_labels:
            guesses["repeat_last"] = repeat_last_topics(conversations)
            texts["refined_on_gold_topics"] = [
                guess.reply if answer.on_gold_topics is None else answer.on_gold_topics
                for answer, guess in zip(answers, model, strict=True)
            ]
        texts["nearest_neighbour"] = [guess.reply for guess in neighbours]
        replies[view] = {name: reply_scores(of_way) for name, of_way in texts.items()}
        if labelled:
            topics[view] = {name: topic_scores(of_way) for name, of_way in guesses.items()}
    floors_from = "training data" if memory else "other evaluated conversations"
    return Evaluation(
        str(responder.path),
        len(conversations),
        len(gold),
        "zh" if chinese else "13a",
        floors_from,
        topics,
        replies,
        answers,
    )
