"""`Responder`, on tiny models that have learnt a toy shop's conversations."""

import re
from itertools import pairwise, zip_longest

import pytest
from support import OPEN_QUESTION, QUESTIONS, assistant, shop_conversations, user

from twinhead import Responder, TwinheadError

HOURS = "We open early every morning."


def names(reply):
    return [topic.name for topic in reply.topics]


def assert_same(found, expected):
    assert (found.draft, names(found), found.reply) == (expected.draft, names(expected), expected.reply)
    assert [topic.score for topic in found.topics] == pytest.approx(
        [topic.score for topic in expected.topics], abs=2e-4
    )


def count_tokens_read(responder, monkeypatch):
    counts, advance = [], responder.runner.advance

    def counting(feeds):
        counts.append(sum(len(feed.tokens) for feed in feeds))
        return advance(feeds)

    monkeypatch.setattr(responder.runner, "advance", counting)
    return counts


@pytest.mark.parametrize("labels", [{}, {"topics": ["ask hours"]}], ids=["live", "labelled"])
def test_it_plans_the_topic_and_answers(shop, labels):
    reply = shop.reply([user(QUESTIONS["hours"], **labels)])
    assert (reply.draft, names(reply), reply.reply) == (HOURS, ["hours"], HOURS)
    assert reply.topics[0].score > 0.6


def test_the_refinement_follows_set_topics_against_its_draft(shop):
    reply = shop.reply(QUESTIONS["price"], topics=["Hours"])
    assert (reply.draft, names(reply), reply.reply) == ("It costs $___ today.", ["hours"], HOURS)
    assert shop.reply(OPEN_QUESTION, topics=["hours", "price"]).reply == f"It costs $___ today. {HOURS}"


def test_a_banned_topic_is_not_planned(shop):
    assert "hours" not in names(shop.reply(QUESTIONS["hours"], ban=["hours"]))


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"topics": ["prise"]}, 'not one of this model\'s topics. Nearest: "price"'),
        ({"topics": ["ask price"]}, 'users\' turns only. Nearest: "price"'),
        ({"topics": ["price"], "ban": ["price"]}, "both set and banned"),
        ({"top_p": 1.5}, "at most 1"),
    ],
)
def test_a_bad_request_is_refused_before_the_weights_load(shop, no_model_loads, request_, message):
    with pytest.raises(TwinheadError, match=message):
        Responder.load(shop.path).reply("Hi", **request_)


def test_a_bad_message_is_named(shop):
    with pytest.raises(TwinheadError, match='message 2: no "content"'):
        shop.reply([user("Hi"), {"role": "assistant"}])


def test_a_price_that_was_not_given_is_a_blank(shop):
    assert shop.reply(QUESTIONS["price"]).reply == "It costs $___ today."


def test_contact_details_from_training_are_neither_written_nor_stored(shop, unlabelled_shop):
    assert shop.reply(QUESTIONS["contact"]).reply == "Call ___ or write to ___ soon."
    for model in (shop, unlabelled_shop):
        stored = "".join(file.read_text() for file in model.path.iterdir() if file.name in ("README.md", "topics.txt"))
        assert not re.search("555-|kim|example", stored + " ".join(model.job.topics.names))


def test_a_number_that_was_spelled_out_may_be_stated(shop):
    assert shop.reply("I want three of the lamp.").reply == "Ordered 3 for you."


def test_even_an_untrained_model_states_no_value_and_does_not_loop(quick):
    model = quick()
    conversation = "kim @ example . org 55 0 - 1 4 www"  # Its pieces can be quoted, and put together.
    replies = [model.reply(conversation, top_p=1.0, seed=seed) for seed in range(12)]
    text = " ".join(f"{reply.draft} {reply.reply}" for reply in replies)
    assert "___" in text
    assert set(re.findall(r"\d+", text)) <= {"55", "0", "1", "4"}
    assert not re.search(r"@\w|\w\.org\b", text)
    assert not re.search(r"(\b\w+ )\1\1", model.reply(conversation).reply)


def test_a_reply_is_the_same_alone_and_beside_a_long_conversation(shop):
    long = {"id": "long", "messages": [message for record in shop_conversations(5) for message in record["messages"]]}
    batch = list(shop.reply_all([long, "hi", long, QUESTIONS["price"]]))
    assert [reply.id for reply in batch] == ["long", "", "long", ""]
    assert_same(batch[1], Responder.load(shop.path).reply("hi"))
    assert_same(batch[2], Responder.load(shop.path).reply(long))


def test_more_conversations_than_a_batch_come_back_in_order(shop):
    records = shop_conversations(150)
    assert [reply.id for reply in shop.reply_all(records)] == [record["id"] for record in records]


def test_streamed_pieces_join_to_the_reply(shop):
    texts = [reply.reply for reply in shop.stream(QUESTIONS["greeting"])]
    assert texts[-1] == "Welcome 歪🙂 friend!"
    assert len(set(texts)) > 3
    assert all(later.startswith(earlier) for earlier, later in pairwise(texts))


def test_two_interleaved_chats_are_each_as_if_alone(shop):
    questions = QUESTIONS["price"], QUESTIONS["hours"]
    steps = list(zip_longest(*map(shop.stream, questions)))
    for question, replies in zip(questions, zip(*steps, strict=True), strict=True):
        assert_same([reply for reply in replies if reply][-1], shop.reply(question))


def test_generation_stops_when_the_reader_leaves(shop, monkeypatch):
    counts = count_tokens_read(shop, monkeypatch)
    stream = shop.stream(QUESTIONS["hours"])
    next(stream)
    passes = len(counts)
    stream.close()
    assert len(counts) == passes
    assert shop.reply(QUESTIONS["hours"]).reply == HOURS


def test_the_next_turn_reads_only_what_is_new_and_keeps_no_draft(shop, monkeypatch):
    history = [message for record in shop_conversations(2) for message in record["messages"]] + [
        user(QUESTIONS["price"])
    ]
    steered = shop.reply(history, topics=["hours"])
    assert steered.draft != steered.reply
    history += [assistant(steered.reply), user(QUESTIONS["contact"])]
    counts = count_tokens_read(shop, monkeypatch)
    assert_same(shop.reply(history), Responder.load(shop.path).reply(history))
    assert counts[0] < 20


def test_sampling_varies_and_repeats_with_its_seed(shop):
    replies = [shop.reply(OPEN_QUESTION, top_p=0.95, seed=seed).draft for seed in range(10)]
    assert len(set(replies)) > 1
    assert shop.reply(OPEN_QUESTION, top_p=0.95, seed=3).draft == replies[3]
    assert shop.reply(OPEN_QUESTION, top_p=0.01, seed=3).draft == shop.reply(OPEN_QUESTION).draft


@pytest.mark.parametrize("messages", [[], [assistant("Hi")], [user("a"), user("b")], [user("word " * 2000)]])
def test_it_answers_whoever_spoke_last(shop, messages):
    assert shop.reply(messages).reply


def test_what_is_cut_or_unknown_is_counted(shop, capsys):
    shop.reply([user("Hello there", topics=["weather"])] * 200, profile=["Likes jazz. " * 50])
    report = capsys.readouterr().err
    assert "go out of view: 1." in report and "Profiles cut" in report and "cannot use: 200." in report


def test_keyword_topics_appear_when_set_and_not_when_banned(unlabelled_shop):
    assert unlabelled_shop.reply(QUESTIONS["hours"]).reply == HOURS
    assert "morning" not in unlabelled_shop.reply(QUESTIONS["hours"], ban=["morning"]).reply
    for topic in unlabelled_shop.topics:
        assert topic in unlabelled_shop.reply(QUESTIONS["price"], topics=[topic]).reply.lower()
