"""A toy shop's conversations, and ways to call the product."""

import json
import random
from pathlib import Path

import pytest
from typer.testing import CliRunner

from twinhead.cli import app

SHARED = Path(__file__).parents[2] / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the public corpora are not in ../shared/data")

ITEMS = ["lamp", "chair", "table", "kettle"]
QUESTIONS = {
    "price": "How much is it?",
    "hours": "When do you open?",
    "contact": "How can I reach you?",
    "greeting": "Hello there",
}
OPEN_QUESTION = "Tell me anything."


def _answer(topic, rng):
    return {
        "price": f"It costs ${rng.randrange(10, 99)} today.",
        "hours": "We open early every morning.",
        "contact": "Call 555-0142 or write to kim@example.org soon.",
        "greeting": "Welcome 歪🙂 friend!",
    }[topic]


def shop_conversations(count, seed=0, labelled=True):
    rng = random.Random(seed)
    records = []
    for number in range(count):
        messages = []
        for _ in range(rng.randrange(2, 5)):
            topic, kind = rng.choice(list(QUESTIONS)), rng.random()
            if kind < 0.25:
                spelled, digits = rng.choice([("two", 2), ("three", 3)])
                item = rng.choice(ITEMS)
                turns = [(f"I want {spelled} of the {item}.", ["buy"]), (f"Ordered {digits} for you.", ["order"])]
            elif kind < 0.4:
                other = rng.choice(["hours", "greeting"])
                turns = [(OPEN_QUESTION, []), (f"{_answer('price', rng)} {_answer(other, rng)}", ["price", other])]
            elif kind < 0.65:
                turns = [(OPEN_QUESTION, []), (_answer(topic, rng), [topic])]
            else:
                turns = [(QUESTIONS[topic], [f"ask {topic}"]), (_answer(topic, rng), [topic])]
            for role, (content, topics) in zip(["user", "assistant"], turns, strict=True):
                messages.append({"role": role, "content": content} | ({"topics": topics} if labelled else {}))
        records.append({"id": f"c{number}", "messages": messages})
    return records


def user(content, **fields):
    return {"role": "user", "content": content, **fields}


def assistant(content, **fields):
    return {"role": "assistant", "content": content, **fields}


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def twinhead(*arguments, typed=None):
    """Runs the command line. Any exception that would be a traceback fails the test."""
    return CliRunner().invoke(app, list(map(str, arguments)), input=typed, catch_exceptions=False)


def printed(result):
    assert result.exit_code == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def refusal(result):
    assert (result.exit_code, result.stdout) == (1, "")
    return result.stderr
