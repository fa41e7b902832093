"""A model's answers to every assistant turn of some conversations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from twinhead.dialogue.answer import Steering, TurnWriter
from twinhead.dialogue.responder import Responder
from twinhead.evaluation.floors import Guess
from twinhead.inference.runner import Cache
from twinhead.inference.scheduler import Task, run_batched
from twinhead.progress import tracked
from twinhead.records import Conversation, topic_key
from twinhead.text.values import given_by

_RANKED = 5


@dataclass(frozen=True)
class Answer:
    """The model's answers for one turn."""

    draft: str
    refined: dict[str, Guess]
    """By the view of the history."""
    on_gold_topics: str | None


def answer_all(responder: Responder, conversations: Sequence[Conversation], views: dict[str, bool]) -> Iterator[Answer]:
    """`views` says, for each view of the history, whether its labels are used."""
    tasks = (_answer_each_turn(responder, conversation, views) for conversation in conversations)
    for answers in tracked(run_batched(responder.runner, tasks), len(conversations), "Evaluating"):
        yield from answers
    responder.report_cuts()


def _answer_each_turn(responder: Responder, conversation: Conversation, views: dict[str, bool]) -> Task[list[Answer]]:
    """The turns share one cache, and views that plan the same topics share one refinement."""
    known = responder.job.topics
    keys = [topic_key(name) for name in known.names]
    transcript, cache = responder.transcribe(conversation), Cache()
    given = given_by("\n".join(conversation.profile))
    answers = []
    for index, message in enumerate(conversation.messages):
        if message.role == "assistant":
            turn = TurnWriter(
                responder.runner, responder.layout, cache, transcript, index, given, Steering(), known.literal
            )
            yield from turn.begin()
            scores = {view: turn.plan(use_labels) for view, use_labels in views.items()}
            draft = yield from turn.draft()
            plans = {view: (frozenset(known.choose(of_view)), False) for view, of_view in scores.items()}
            if (true := transcript.turns[index].labels) is not None:
                plans["gold"] = frozenset(true), known.literal
            written = {}
            for labels, insist in dict.fromkeys(plans.values()):
                written[labels, insist] = yield from turn.refine(sorted(labels), insist)
            refined = {
                view: Guess(
                    [keys[label] for label in plans[view][0]],
                    [keys[label] for label in np.argsort(-of_view)[:_RANKED]],
                    written[plans[view]],
                )
                for view, of_view in scores.items()
            }
            answers.append(Answer(draft, refined, None if true is None else written[plans["gold"]]))
        given |= given_by(message.content)
    return answers
