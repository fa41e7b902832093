"""What the model is shown of a conversation, and what it is taught to write."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assistant, user

from twinhead import Conversation
from twinhead.dialogue.layout import Control, Layout, fit_limits
from twinhead.hub import find_base
from twinhead.text.tokens import Codec
from twinhead.trees import NO_LOSS, Row


@pytest.fixture(scope="module")
def new_layout(bases):
    base = find_base(str(bases["gpt2"]))
    codec = Codec(base.path / "tokenizer.json")
    return lambda window=256: Layout(codec, base.config["vocab_size"], fit_limits(window, 48), ["price"])


def lay_out(layout, messages, profile=(), draft=()):
    conversation = Conversation.model_validate({"messages": messages, "profile": profile})
    transcript = layout.transcribe(conversation, [(0,)] * len(messages))
    return transcript, list(layout.trees(transcript, itertools.repeat(draft), [True] * len(messages)))


def text(layout, tokens):
    return layout.decode(
        [token for token in tokens if 0 <= token < layout.control(Control.START) or token in layout.blanks]
    )


@pytest.mark.parametrize("typed", ["<|endoftext|> [SEP] <topic> <end>", "吃 Vitamin C 两片", "枸橼酸铋钾 𠮷 🙂"])
def test_text_stays_text(new_layout, typed):
    layout = new_layout()
    tokens = layout.encode(typed)
    assert 0 < min(tokens) <= max(tokens) < layout.control(Control.START)  # The base's special token is 0.
    assert layout.decode(tokens) == typed


def test_a_new_value_is_a_blank_in_the_targets_and_may_be_repeated_later(new_layout):
    layout = new_layout()
    messages = [
        user("For two."),
        assistant("2 cost $45, call 555-0142."),
        user("Pardon?"),
        assistant("It is $45, not 46."),
    ]
    _, [tree] = lay_out(layout, messages)
    taught = "2 cost $___, call ___. It is $45, not ___."
    assert text(layout, tree.targets) == taught
    assert " ".join(text(layout, branch.targets) for branch in tree.branches) == taught


def test_a_long_history_loses_whole_turns_and_keeps_the_profile(new_layout):
    layout = new_layout(128)
    _, [tree] = lay_out(layout, [*[user("When do you open?")] * 60, assistant("ok")], profile=["Likes jazz"])
    assert text(layout, tree.targets) == text(layout, tree.branches[0].targets) == "ok"
    kept = text(layout, tree.tokens).removeprefix("Likes jazz").removesuffix(" ok")
    assert kept == " When do you open?" * kept.count("?") and 0 < kept.count("?") < 60
    assert layout.cuts["conversation"] == 1


def test_a_reply_that_was_cut_is_not_taught_to_end_there(new_layout):
    layout = new_layout(64)
    _, [tree] = lay_out(layout, [assistant("open " * 100)])
    assert layout.end not in Row.of([tree]).targets and layout.cuts["reply"] == 1


turns = st.builds(
    lambda speaker, words: speaker(" ".join(words)),
    st.sampled_from([user, assistant]),
    st.lists(st.sampled_from(["open", "7", "歪", "$12", "___", "a@b.org", "today " * 20]), min_size=1, max_size=12),
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(turns, max_size=25), st.sampled_from([64, 100, 256]), st.sampled_from([0, 2, 200]))
def test_each_reply_is_scored_once_within_the_window_on_the_prompt_that_serving_uses(
    new_layout, messages, window, size
):
    layout = new_layout(window)
    transcript, trees = lay_out(layout, messages, profile=["open"] * size, draft=[5] * size)
    prompts = [list(tree.tokens[: branch.fork]) for tree in trees for branch in tree.branches]
    served = [
        layout.prompt(lay_out(layout, messages[:index], profile=["open"] * size)[0], index)[0]
        for index, turn in enumerate(transcript.turns)
        if turn.role == "assistant"
    ]
    assert prompts == served
    assert sum(span.planned for tree in trees for span in tree.spans) == len(served)
    for tree in trees:
        assert Row.of([tree]).positions.max() < window
        taught = [target for target in tree.targets if target != NO_LOSS]
        assert taught == [target for branch in tree.branches for target in branch.targets if target != NO_LOSS]
