"""The fast paths compute what the plain ones do."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from support import assistant, shop_conversations, user

from twinhead import Conversation
from twinhead.dialogue.corpus import Corpus
from twinhead.dialogue.settings import DialogueSettings
from twinhead.dialogue.train import DialogueTraining
from twinhead.inference.runner import Cache, Feed
from twinhead.inference.torch_runner import TorchRunner
from twinhead.trees import NO_LOSS, Tree


def prepare(base, **settings):
    settings = DialogueSettings(**{"base": str(base), "precision": "fp32"} | settings)
    records = shop_conversations(12)
    # One conversation with enough branches for several attention groups.
    records.append({"messages": [message for record in records[:3] for message in record["messages"]]})
    conversations = [Conversation.model_validate(record) for record in records]
    valid = [Conversation.model_validate({"messages": [user("Hello there"), assistant("ok")]})]
    training = DialogueTraining(Corpus.prepare(conversations, valid, settings), settings)
    with torch.no_grad():  # Adapters start at zero, where half of their gradients are too.
        for name, weight in training.trainer.model.named_parameters():
            if name.endswith(".up"):
                weight.normal_(std=0.05)
    return training.trainer, sorted(training.train.epoch(), key=len, reverse=True)


@pytest.fixture(params=[("gpt2", "lora"), ("gpt2", "full"), ("llama", "lora"), ("llama", "full")], ids="-".join)
def prepared(request, bases):
    family, tuning = request.param
    return prepare(bases[family], tuning=tuning)


def gradients(model):
    found = {name: weight.grad.clone() for name, weight in model.named_parameters() if weight.grad is not None}
    model.zero_grad()
    return found


def as_separate_samples(model, vocabulary, tree):
    """The tree's losses from transformers' own causal attention, with each branch as a whole sample."""
    embeddings = torch.cat([model.backbone.get_input_embeddings().weight, model.control_in])
    words = torch.cat([model.output.weight, model.control_out])[vocabulary]

    def sample(tokens, targets):
        hidden = model.backbone(inputs_embeds=embeddings[list(tokens)][None]).last_hidden_state[0]
        classes = torch.tensor([-100 if target == NO_LOSS else vocabulary.index(target) for target in targets])
        return hidden, torch.nn.functional.cross_entropy(hidden @ words.T, classes, reduction="sum")

    trunk, language = sample(tree.tokens, tree.targets)
    for branch in tree.branches:
        tokens = [*tree.tokens[: branch.fork], *branch.tokens]
        language = language + sample(tokens, [*[NO_LOSS] * branch.fork, *branch.targets])[1]
    plan = tag = 0
    end = len(tree.tokens) - sum(span.length for span in tree.spans)
    for index, span in enumerate(tree.spans):
        # Each plan is made from a sample that stops at its first token and lacks its labels.
        blind = [*tree.spans[:index], replace(span, length=1, labels=None)]
        plan = plan + span.planned * model.head.losses(model.head(trunk[: end + 1], blind)[0][-1:], [span])[0]
        end += span.length
        tag = tag + span.tagged * model.head.losses(model.head(trunk[:end], tree.spans[: index + 1])[1][-1:], [span])[0]
    return torch.stack([language, plan, tag])


def test_a_tree_has_the_losses_and_gradients_of_separate_samples(prepared):
    trainer, trees = prepared
    trees = trees[:2]
    assert sum(len(branch.tokens) for branch in trees[0].branches) > 128
    plain = copy.deepcopy(trainer.model)
    plain.backbone.config._attn_implementation = "eager"

    together = trainer.losses(trees)
    apart = sum(as_separate_samples(plain, trainer.losses.vocabulary.tolist(), tree) for tree in trees)
    together.sum().backward()
    apart.sum().backward()

    torch.testing.assert_close(together, apart, rtol=1e-5, atol=1e-4)
    expected = gradients(plain)
    assert expected.keys() == {name for name, weight in plain.named_parameters() if weight.requires_grad}
    for name, found in gradients(trainer.model).items():
        assert (found - expected[name]).norm() <= 1e-3 * expected[name].norm(), name


def test_a_tree_is_unaffected_by_its_neighbours_in_the_row(prepared):
    trainer, (a, b, c, *_) = prepared
    with torch.no_grad():
        for neighbour in (a, c):
            in_row = trainer.losses([neighbour, b]) - trainer.losses([neighbour])
            torch.testing.assert_close(in_row, trainer.losses([b]), rtol=1e-4, atol=1e-3)


def test_accumulating_short_and_long_replies_gives_the_gradient_of_one_batch(prepared):
    trainer, _ = prepared
    words = trainer.losses.vocabulary.tolist()
    batch = [Tree(words[:2], [NO_LOSS, words[2]]), Tree(words[:21], [NO_LOSS, *words[2:22]])]
    loss = trainer.accumulate(batch)
    at_once = gradients(trainer.model)
    assert trainer.accumulate(batch, row_tokens=1) == pytest.approx(loss)
    torch.testing.assert_close(gradients(trainer.model), at_once, rtol=1e-3, atol=1e-6)


def test_the_saved_model_answers_on_its_cache_as_it_trained(prepared, tmp_path):
    trainer, (tree, *_) = prepared
    trainer.model.save(tmp_path)
    runner = TorchRunner(tmp_path, trainer.model.spec, trainer.losses.vocabulary.tolist())
    with torch.no_grad():
        hidden = trainer.losses.encode([tree])
        expected = (hidden @ trainer.model.output_rows(trainer.losses.vocabulary).T).cpu()
    cache, no_extra, branch = Cache(), np.array([], dtype=np.int64), tree.branches[-1]
    for start, end in [(0, 3), (3, 4), (4, len(tree.tokens))]:
        [logits] = runner.advance([Feed(cache, tree.tokens[start:end], no_extra)])
        np.testing.assert_allclose(logits, expected[end - 1], atol=1e-4)
    del cache.tokens[branch.fork :]
    [logits] = runner.advance([Feed(cache, branch.tokens, no_extra)])
    np.testing.assert_allclose(logits, expected[-1], atol=1e-4)


@pytest.mark.parametrize("family", ["gpt2", "llama"])
@pytest.mark.parametrize("tuning", ["lora", "full"])
def test_bf16_gives_nearly_the_gradient_of_fp32(bases, family, tuning):
    found = {}
    for precision in ("fp32", "bf16"):
        trainer, trees = prepare(bases[family], tuning=tuning, precision=precision)
        trainer.accumulate(trees[:2])
        found[precision] = torch.cat([gradient.flatten() for gradient in gradients(trainer.model.backbone).values()])
    assert torch.cosine_similarity(found["fp32"], found["bf16"], dim=0) > 0.99 and not torch.equal(*found.values())


def test_a_turn_with_two_exclusive_topics_shares_its_target(bases):
    trainer, (tree, *_) = prepare(bases["gpt2"], topics_per_turn="one")
    head, span = trainer.model.head, tree.spans[0]
    logits = torch.randn(1, head.count, device=head.centre.device)
    first, second, both, none = (
        head.losses(logits, [replace(span, labels=labels)]) for labels in [(0,), (1,), (0, 1), ()]
    )
    torch.testing.assert_close(both, (first + second) / 2)
    torch.testing.assert_close(none, -(1 - head.probabilities(logits).sum(1)).log())
