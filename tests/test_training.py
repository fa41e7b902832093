"""`twinhead train dialogue` and `Responder.train`."""

import itertools
import json
import math
import shutil
from types import SimpleNamespace

import pytest
from safetensors.torch import load_file
from support import QUESTIONS, assistant, refusal, shop_conversations, twinhead, user, write_jsonl

from twinhead import Responder, TwinheadError
from twinhead.training.loop import Trainer


def weights(responder):
    return (responder.path / "weights.safetensors").read_bytes()


def fail_on_call(monkeypatch, method, number, error):
    original, calls = getattr(Trainer, method), []

    def failing(*arguments):
        calls.append(None)
        if len(calls) >= number:
            raise error
        return original(*arguments)

    monkeypatch.setattr(Trainer, method, failing)


def test_the_command_writes_a_folder_that_stands_alone(bases, shop_file, tmp_path):
    base = shutil.copytree(bases["gpt2"], tmp_path / "base")
    config = tmp_path / "run.toml"
    config.write_text("rank = 4\nminutes = 5\nseed = 1\n")
    out = tmp_path / "new" / "bot"
    result = twinhead("train", "dialogue", shop_file, "--out", out, "--base", base, "--epochs", 0.2, "--config", config)
    assert (result.exit_code, result.stdout) == (0, "")
    assert "Set aside" in result.stderr and "Validation at 100%" in result.stderr
    assert {file.name for file in out.iterdir()} == {
        "README.md",
        "tokenizer.json",
        "twinhead.json",
        "weights.safetensors",
    }
    assert list(out.parent.iterdir()) == [out]
    settings = json.loads((out / "twinhead.json").read_text())["settings"]
    assert (settings["rank"], settings["minutes"], settings["epochs"]) == (4, None, 0.2)
    shutil.rmtree(base)
    assert Responder.load(out.rename(tmp_path / "moved")).reply("Hi").reply


def test_lora_lowers_the_loss(quick):
    checks = quick(epochs=10).manifest.training["checks"]
    assert checks[-1]["language"] < checks[0]["language"] and checks[-1]["plan"] < checks[0]["plan"]


def test_a_seed_repeats_a_run(quick, tmp_path):
    first, again, other = (weights(quick(out=tmp_path / str(run), seed=seed)) for run, seed in enumerate([1, 1, 2]))
    assert first == again != other


def test_minutes_become_a_number_of_turns(quick, monkeypatch):
    clock = SimpleNamespace(monotonic=itertools.count().__next__)  # A step takes a second.
    monkeypatch.setattr("twinhead.training.budget.time", clock)
    monkeypatch.setattr("twinhead.dialogue.train.time", clock)
    run = quick(shop_conversations(100), minutes=0.5, batch_tokens=400).manifest.training
    assert 20 <= run["steps"] <= 32


def test_the_best_weights_are_kept(quick, monkeypatch):
    seen = []

    def validate(trainer, _):
        seen.append(trainer.model.control_in.detach().cpu().clone())
        return dict.fromkeys(["loss", "language", "plan"], 1.0 if len(seen) == 2 else 2.0)

    monkeypatch.setattr(Trainer, "validate", validate)
    model = quick(epochs=5)
    kept = load_file(model.path / "weights.safetensors")["control_in"]
    assert kept.equal(seen[1]) and not kept.equal(seen[-1])


@pytest.mark.parametrize(
    ("method", "call", "error"),
    [("plans", 1, RuntimeError("boom")), ("validate", 1, RuntimeError("boom")), ("step", 3, KeyboardInterrupt())],
    ids=["tuning fails", "validation fails", "ctrl-c"],
)
def test_a_late_failure_leaves_a_model_that_loads(quick, monkeypatch, capsys, method, call, error):
    fail_on_call(monkeypatch, method, call, error)
    assert quick(epochs=3).reply("Hi").reply
    assert ("boom" if isinstance(error, RuntimeError) else "Stopping early") in capsys.readouterr().err


def test_an_unfinished_run_never_replaces_a_model(quick, monkeypatch, tmp_path):
    first = quick()
    before = weights(first)
    fail_on_call(monkeypatch, "step", 5, MemoryError("out of memory"))
    with pytest.raises(TwinheadError, match=r"bot-unfinished-1 has its best weights so far.*out of memory"):
        quick(epochs=10, overwrite=True)
    assert weights(first) == before
    assert Responder.load(tmp_path / "bot-unfinished-1").reply("Hi").reply


def test_a_loss_that_is_not_finite_saves_nothing(quick, tmp_path):
    with pytest.raises(TwinheadError, match="no longer finite"):
        quick(learning_rate=1e30, tuning="full", epochs=50)
    assert not list(tmp_path.iterdir())


def test_a_model_is_replaced_only_when_asked_and_keeps_the_users_files(quick):
    first = quick()
    before = weights(first)
    (first.path / "notes.txt").write_text("mine")
    with pytest.raises(TwinheadError, match="--overwrite"):
        quick(seed=1)
    assert weights(first) == before
    assert weights(quick(seed=1, overwrite=True)) != before
    assert (first.path / "notes.txt").read_text() == "mine"


def test_a_folder_that_is_no_model_is_never_replaced(quick, tmp_path, no_model_loads):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(TwinheadError, match="is not a twinhead model"):
        quick(out=tmp_path, overwrite=True)


def test_a_failed_save_leaves_the_old_model_whole(quick, tmp_path, monkeypatch):
    first = quick()
    before = weights(first)

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("twinhead.folder.write_manifest", full_disk)
    with pytest.raises(OSError, match="No space"):
        quick(seed=1, overwrite=True)
    assert weights(first) == before and list(tmp_path.iterdir()) == [first.path]


@pytest.mark.parametrize(
    ("records", "options", "message"),
    [
        ([{"messages": [user("Hi")]}] * 3, [], "no assistant turn"),
        ([{"messages": [user("Hi"), assistant("Yo", topics=["a"])]}] * 3, [], "two different conversations"),
        ([{"messages": [assistant(word)]} for word in ("red", "green", "blue")], [], "no keyword recurs"),
        (shop_conversations(5), ["--minutes", 1, "--epochs", 1], "not both"),
        (shop_conversations(5), ["--epochs", -1], "epochs: input should be greater than 0"),
        (shop_conversations(5), ["--tuning", "half"], "'lora' or 'full'"),
        (shop_conversations(5), ["--valid", "{data}"], "also a training one"),
        (shop_conversations(5), ["--valid", "missing.jsonl"], "missing.jsonl cannot be read"),
        (shop_conversations(5), ["--config", "{data}"], "cannot be read as TOML"),
        (shop_conversations(5), ["--base", "{folder}"], "has no config.json"),
    ],
)
def test_bad_input_is_refused_before_a_model_loads(tmp_path, no_model_loads, records, options, message):
    data = write_jsonl(tmp_path / "data.jsonl", records)
    options = [str(option).format(data=data, folder=tmp_path) for option in options]
    assert message in refusal(twinhead("train", "dialogue", data, "--out", tmp_path / "bot", *options))
    assert list(tmp_path.iterdir()) == [data]


def test_an_unknown_setting_gets_the_nearest_name(quick):
    with pytest.raises(TwinheadError, match='Nearest: "learning_rate"'):
        quick(learnig_rate=1)


def test_a_base_of_another_family_is_refused(quick, bases, tmp_path, no_model_loads):
    base = shutil.copytree(bases["gpt2"], tmp_path / "gpt2")
    (base / "config.json").write_text('{"model_type": "t5"}')
    with pytest.raises(TwinheadError, match='type "t5"'):
        quick(base=base)


def test_every_turn_of_dialogues_longer_than_the_window_is_trained_on(quick, capsys):
    def long(seed):
        return {"messages": [message for record in shop_conversations(8, seed) for message in record["messages"]]}

    train = [long(0), long(1)]
    run = quick(train, valid=[long(2)], window=128, batch_tokens=10_000).manifest.training
    assert run["examples"] == sum(len(record["messages"]) // 2 for record in train)
    assert math.isfinite(run["checks"][-1]["loss"])
    assert "go out of view: 3." in capsys.readouterr().err


def test_copies_of_a_conversation_are_never_on_both_sides(quick):
    distinct = [{"messages": [user(f"Hi {name}"), assistant("Yo", topics=["a"])]} for name in "abcde"]
    assert quick(distinct * 3).manifest.training["conversations"] == 4 * 3


def test_one_or_several_topics_is_inferred_and_settable(quick, shop, learn):
    single = shop_conversations(100)
    for record in single:
        record["messages"] = [message | {"topics": message["topics"][:1]} for message in record["messages"]]
    model = learn(single, epochs=4)
    assert model.job.topics.exclusive and not shop.job.topics.exclusive
    assert [topic.name for topic in model.reply(QUESTIONS["hours"]).topics] == ["hours"]
    assert not quick(single, topics_per_turn="several").job.topics.exclusive


def test_the_profile_and_the_topic_history_are_input(learn):
    def record(number):
        likes, mood = ["lamp", "chair"][number % 2], ["calm", "angry"][number // 2 % 2]
        messages = [
            user("Hello there" + "!" * (number // 4), topics=[mood]),
            assistant(f"The {likes}.", topics=[f"for {mood}"]),
        ]
        return {"profile": [f"I want the {likes}"], "messages": messages}

    model = learn([record(number) for number in range(40)], epochs=40, batch_tokens=400)
    for likes in ("lamp", "chair"):
        for mood in ("calm", "angry"):
            reply = model.reply([user("Hello there!", topics=[mood])], profile=[f"I want the {likes}"])
            assert (reply.reply, reply.topics[0].name) == (f"The {likes}.", f"for {mood}")


def test_derived_topics_can_be_edited_and_trained_with(unlabelled_shop, quick, tmp_path, capsys):
    lines = (unlabelled_shop.path / "topics.txt").read_text(encoding="utf-8").splitlines()
    assert {"costs", "morning", "ordered"} <= set(lines) and "the" not in lines
    edited = tmp_path / "topics.txt"
    edited.write_text("\n".join([lines[0], "costs", "", "Every  Morning", "zebra"]), encoding="utf-8")
    assert set(quick(shop_conversations(30, labelled=False), topics_file=edited).topics) == {"costs", "Every Morning"}
    assert "Left out 1 listed topic" in capsys.readouterr().err


def test_chinese_logs_get_chinese_keywords(quick):
    records = [{"messages": [user("你好" + "啊" * number), assistant("宝宝咳嗽就多喝水")]} for number in range(8)]
    assert "咳嗽" in quick(records).topics
