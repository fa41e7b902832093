"""`twinhead evaluate`, and its scores."""

import pytest
from support import QUESTIONS, assistant, printed, refusal, shop_conversations, twinhead, user, write_jsonl

from twinhead import metrics
from twinhead.evaluation.dialogue import evaluate


@pytest.fixture
def held_out(tmp_path):
    return write_jsonl(tmp_path / "test.jsonl", shop_conversations(15, seed=1))


def test_it_scores_both_views_beside_the_floors(shop, held_out):
    [result] = printed(twinhead("evaluate", held_out, "--model", shop.path, "--json"))
    assert result["floors_from"] == "training data"
    for view in ("labelled_history", "text_alone"):
        assert list(result["topics"][view]["model"]) == ["precision", "recall", "f1", "hit@1", "hit@3", "hit@5"]
        assert min(result["topics"][view][way]["f1"] for way in ("model", "neighbours")) > 0.6
        assert list(result["replies"][view]["draft"]) == ["bleu", "distinct-1", "distinct-2"]
    replies = result["replies"]["labelled_history"]
    assert replies["refined_on_gold_topics"]["bleu"] > replies["refined"]["bleu"] + 5
    assert result["topics"]["labelled_history"]["repeat_last"]["f1"] < 0.3


def test_the_table_compares_models(shop, unlabelled_shop, held_out):
    table = twinhead("evaluate", held_out, "--model", shop.path, "--model", unlabelled_shop.path).stdout
    assert table.count("Text alone: replies") == 2 and table.count("Labelled history: topics") == 1
    assert "floor: nearest neighbour" in table


def test_the_scores_of_a_known_case(shop):
    hours = "We open early every morning."
    labels = [["hours"], ["hours", "never seen"], []]
    result = evaluate(shop, [[user(QUESTIONS["hours"]), assistant(hours, topics=topics)] for topics in labels])
    assert result.topics["text_alone"]["model"] == pytest.approx(
        {"precision": 2 / 3, "recall": 2 / 3, "f1": 2 / 3, "hit@1": 1, "hit@3": 1, "hit@5": 1}
    )
    assert result.replies["text_alone"]["refined"] == pytest.approx(
        {"bleu": 100, "distinct-1": 1 / 3, "distinct-2": 1 / 3}
    )


def test_the_gold_turn_does_not_change_the_prediction_which_is_what_reply_gives(shop):
    history = [*shop_conversations(1)[0]["messages"], user("Tell me anything.", topics=[])]
    golds = [assistant("It costs $77 today.", topics=["price"]), assistant("Call 77.", topics=["contact", "hours"])]
    first, second = (evaluate(shop, [[*history, gold]]).answers[-1] for gold in golds)
    assert (first.draft, first.refined) == (second.draft, second.refined)
    assert first.refined["labelled_history"].reply == shop.reply(history).reply
    live = [{"role": message["role"], "content": message["content"]} for message in history]
    assert first.refined["text_alone"].reply == shop.reply(live).reply


def test_unlabelled_data_gets_reply_scores_only(shop):
    result = evaluate(shop, shop_conversations(3, labelled=False))
    assert result.topics == {} and list(result.replies["text_alone"]) == ["draft", "refined", "nearest_neighbour"]


def test_another_file_with_the_training_files_name_is_not_taken_for_it(quick, tmp_path):
    data = write_jsonl(tmp_path / "logs.jsonl", shop_conversations(12))
    model, test = quick(data), [[user("Hi"), assistant("A reply like no other at all")]]
    assert evaluate(model, test).floors_from == "training data"
    write_jsonl(data, test)
    result = evaluate(model, test)
    assert result.floors_from == "other evaluated conversations"
    assert result.replies["text_alone"]["nearest_neighbour"]["bleu"] == 0  # It did not find itself.
    assert evaluate(model, test, train=data).replies["text_alone"]["nearest_neighbour"]["bleu"] == pytest.approx(100)


def test_data_with_no_assistant_turn_is_refused(shop, tmp_path, no_model_loads):
    data = write_jsonl(tmp_path / "a.jsonl", [{"messages": [user("Hi")]}])
    assert "no assistant turn" in refusal(twinhead("evaluate", data, "--model", shop.path))


def test_chinese_is_scored_by_character():
    assert metrics.bleu(["多喝热水"], ["多喝热水"], chinese=True) == pytest.approx(100)
    assert metrics.distinct(["多喝多喝"], 1, chinese=True) == 0.5


@pytest.mark.parametrize("nothing", ["", "."])
def test_an_empty_reply_scores_zero_and_stays_in_the_total(nothing):
    gold = "We open early every morning"
    assert metrics.bleu([nothing], [gold], chinese=False) == 0
    assert metrics.bleu([gold, nothing], [gold, gold], chinese=False) < 50
