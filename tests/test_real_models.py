"""A few runs on real bases, which come from the hub."""

from pathlib import Path

import pytest
from support import SHARED, needs_shared, shop_conversations, twinhead, user

from twinhead import Responder, TwinheadError
from twinhead.evaluation.dialogue import evaluate
from twinhead.hub import find_base
from twinhead.readers.conversations import read_conversations
from twinhead.readers.options import ReadOptions

EXAMPLES = Path(__file__).parents[1] / "examples"


def require(base, revision=None):
    try:
        find_base(base, revision)
    except TwinheadError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def starter():
    responder = Responder.load()
    require(responder.manifest.network.base, responder.manifest.network.revision)
    return responder


def test_the_starter_is_small_and_credits_its_data():
    folder = Responder.load().path
    assert sum(file.stat().st_size for file in folder.iterdir()) <= 8_000_000
    assert "Schema-Guided Dialogue" in (folder / "README.md").read_text(encoding="utf-8")


def test_the_starter_follows_topics_and_invents_no_number(starter):
    asked = [user("I want to find a restaurant.")]
    assert "city" in starter.reply(asked, topics=["request city"]).reply.lower()
    assert "___" in starter.reply(asked, topics=["inform phone number"]).reply


def test_the_demo_answers_every_line(starter):
    script = (EXAMPLES / "chat.txt").read_text(encoding="utf-8")
    result = twinhead("chat", typed=script)
    assert result.stderr == ""
    assert result.stdout.count("bot> ") == sum(
        line[0] != "/" or line.startswith("/redo") for line in script.splitlines()
    )


@needs_shared
def test_the_starter_has_learnt_its_corpus(starter):
    conversations = read_conversations(SHARED / "dialogues" / "sgd" / "valid.jsonl.gz", ReadOptions())
    result = evaluate(starter, conversations[:10], train=conversations[10:])
    assert result.topics["labelled_history"]["model"]["f1"] > 0.75
    assert result.replies["labelled_history"]["refined_on_gold_topics"]["bleu"] > 10


def test_a_llama_base_trains_and_saves_only_its_adapter(tmp_path):
    base = "HuggingFaceTB/SmolLM2-135M-Instruct"
    require(base)
    model = Responder.train(shop_conversations(5), tmp_path / "bot", base=base, epochs=1, rank=4)
    assert (model.path / "weights.safetensors").stat().st_size < 8_000_000
    assert model.reply("When do you open?").reply
