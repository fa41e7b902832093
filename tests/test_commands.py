"""`twinhead reply` and `twinhead chat`, and the model folders that they are given."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from support import QUESTIONS, printed, refusal, twinhead, user, write_jsonl


@pytest.fixture
def questions(tmp_path):
    return write_jsonl(
        tmp_path / "q.jsonl", [{"id": topic, "messages": [user(QUESTIONS[topic])]} for topic in ("price", "hours")]
    )


def chat(model, *lines):
    result = twinhead("chat", "--model", model.path, typed="\n".join(lines))
    assert result.exit_code == 0
    return result, [line.removeprefix("bot> ") for line in result.stdout.splitlines() if line.startswith("bot> ")]


def test_reply_prints_text_or_json_in_order(shop, questions):
    plain = twinhead("reply", questions, "--model", shop.path)
    assert plain.stdout == "It costs $___ today.\nWe open early every morning.\n"
    first, second = printed(twinhead("reply", questions, "--model", shop.path, "--json", "--topics", "hours"))
    assert list(first) == ["id", "draft", "topics", "reply"] and list(first["topics"][0]) == ["name", "score"]
    assert (first["id"], second["id"], first["reply"]) == ("price", "hours", "We open early every morning.")


def test_a_refused_reply_leaves_out_as_it_was(shop, questions, tmp_path):
    out = tmp_path / "out.txt"
    out.write_text("mine")
    result = twinhead("reply", questions, "--model", shop.path, "--out", out, "--overwrite", "--topics", "hour")
    assert 'Nearest: "hours"' in refusal(result)
    assert out.read_text() == "mine" and set(tmp_path.iterdir()) == {out, questions}


def test_chat_shows_topics_and_sets_them_for_one_reply(shop):
    result, replies = chat(shop, "/draft", "/topics hours", QUESTIONS["price"], QUESTIONS["price"], "/redo greeting")
    assert replies == ["We open early every morning.", "It costs $___ today.", "Welcome 歪🙂 friend!"]
    assert "draft:  It costs $___ today." in result.stdout
    assert re.search(r"topics: hours 0\.\d\d \(set\)", result.stdout)


def test_chat_survives_mistakes_and_prints_text_as_text(shop):
    result, replies = chat(shop, "/redo", "/topics prise", "/topcs", "", "[/bold] :smile: \x1b[2J", "/quit", "Hi")
    assert len(replies) == 1
    assert 'Nearest: "price"' in result.stderr and "Did you mean /topics?" in result.stderr
    assert "[/bold] :smile:" in result.stdout and "\x1b" not in result.stdout


def test_a_base_model_is_refused_as_a_model(bases, questions):
    assert "twinhead train" in refusal(twinhead("reply", questions, "--model", bases["gpt2"]))


def edit_manifest(folder, change):
    manifest = json.loads((folder / "twinhead.json").read_text())
    change(manifest)
    (folder / "twinhead.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: os.truncate(folder / "weights.safetensors", 5000), "weights.safetensors is damaged"),
        (lambda folder: os.truncate(folder / "twinhead.json", 50), "twinhead.json is damaged"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "tokenizer.json is missing"),
        (lambda folder: edit_manifest(folder, lambda manifest: manifest.update(format=99)), "Upgrade twinhead"),
    ],
)
def test_a_spoilt_folder_is_named(shop, questions, tmp_path, spoil, message):
    folder = shutil.copytree(shop.path, tmp_path / "bot")
    spoil(folder)
    assert message in refusal(twinhead("reply", questions, "--model", folder))


def test_no_network_and_an_empty_cache_names_the_base(shop_file, tmp_path):
    command = [sys.executable, "-m", "twinhead", "train", "dialogue", shop_file, "--out", tmp_path / "bot"]
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
    result = subprocess.run(command, env=offline, capture_output=True, text=True)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert "distilbert/distilgpt2" in result.stderr and "--base FOLDER" in result.stderr


def test_the_command_line_starts_without_torch():
    code = "import sys, twinhead.cli; print(sorted({'torch', 'transformers', 'sklearn'} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
