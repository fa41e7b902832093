"""`twinhead evaluate`, and checks that it does not make: invented values, and how far steering goes."""

import argparse
import random
import re
from collections.abc import Sequence
from pathlib import Path

from twinhead import Conversation, Message, Responder
from twinhead.cli.output import print_evaluation
from twinhead.evaluation.answers import Answer
from twinhead.evaluation.dialogue import LABELLED, evaluate
from twinhead.evaluation.floors import topic_keys
from twinhead.metrics import bleu
from twinhead.readers.conversations import read_conversations
from twinhead.readers.options import ReadOptions

# Written apart from the product's own detector, which would only agree with itself.
VALUE = re.compile(r"\S+@\S+\w|(?:https?://|www\.)\S+\w|\d+(?:[.,:]\d+)*")
SPELLED = {
    1: "one first", 2: "two second", 3: "three third", 4: "four fourth", 5: "five fifth", 6: "six sixth",
    7: "seven seventh", 8: "eight eighth", 9: "nine ninth", 10: "ten tenth", 11: "eleven eleventh",
    12: "twelve twelfth", 13: "thirteen thirteenth", 14: "fourteen fourteenth", 15: "fifteen fifteenth",
}  # fmt: skip
STEERED_TURNS = 200


def invents(reply: str, history: Conversation) -> bool:
    said = " ".join([*history.profile, *(message.content for message in history.messages)]).lower()
    words = set(re.findall(r"[a-z]+", said))
    given = {*VALUE.findall(said), *(str(number) for number, names in SPELLED.items() if words & set(names.split()))}
    return not given.issuperset(VALUE.findall(reply.lower()))


def report_steering(responder: Responder, histories: Sequence[Conversation]) -> None:
    rng = random.Random(0)
    cases = [(history, rng.choice(responder.topics)) for history in rng.choices(histories, k=STEERED_TURNS)]
    replies = [(topic, responder.reply(history, topics=[topic]).reply) for history, topic in cases]
    shown = sum(topic.lower() in reply.lower() for topic, reply in replies)
    print(f"A topic set at random shows in {shown} of {len(replies)} replies. The first ten:")
    for topic, reply in replies[:10]:
        print(f"  {topic}: {reply}")


def report_gold_gap(answers: Sequence[Answer], gold: Sequence[Message]) -> None:
    """Gold topics can only help where the plan was wrong, so a better plan narrows the gap to them."""
    for name, right in (("right", True), ("wrong", False)):
        pairs = [
            (answer, true)
            for answer, true in zip(answers, gold, strict=True)
            if (set(answer.refined[LABELLED].topics) == set(topic_keys(true))) == right
        ]
        references = [true.content for _, true in pairs]
        planned = bleu([answer.refined[LABELLED].reply for answer, _ in pairs], references, chinese=False)
        steered = bleu([answer.on_gold_topics or "" for answer, _ in pairs], references, chinese=False)
        share = len(pairs) / len(gold)
        print(f"Plan {name} in {share:.0%} of turns: sacreBLEU {planned:.1f}, on gold topics {steered:.1f}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path)
    arguments = parser.parse_args()
    responder = Responder.load(arguments.model)
    conversations = read_conversations(arguments.data, ReadOptions())
    result = evaluate(responder, conversations)
    print_evaluation(result)

    turns = [(conversation, index) for conversation in conversations for index in conversation.replies]
    histories = [one.model_copy(update={"messages": one.messages[:index]}) for one, index in turns]
    written = [
        (text, history)
        for answer, history in zip(result.answers, histories, strict=True)
        for text in {answer.draft, answer.on_gold_topics or "", *(guess.reply for guess in answer.refined.values())}
    ]
    inventions = [text for text, history in written if invents(text, history)]
    gold = sum(
        invents(one.messages[index].content, history) for (one, index), history in zip(turns, histories, strict=True)
    )
    print(
        f"With a value that the conversation lacks: {len(inventions)} of {len(written):,} distinct drafts and replies,"
    )
    print(f"and {gold / len(turns):.0%} of the gold replies.", *inventions[:10], sep="\n  ")
    if LABELLED in result.topics:
        report_gold_gap(result.answers, [one.messages[index] for one, index in turns])
    if responder.job.topics.literal:
        report_steering(responder, histories)


if __name__ == "__main__":
    main()
