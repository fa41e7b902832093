import pytest
import torch
from support import shop_conversations, write_jsonl
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM

from twinhead import Responder

torch.set_num_threads(1)  # Tiny models lose more to a second thread than they gain.

CONFIGS = {
    "gpt2": {"n_embd": 48, "n_layer": 2, "n_head": 4, "n_positions": 256},
    "llama": {
        "hidden_size": 48,
        "intermediate_size": 96,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 256,
    },
}


@pytest.fixture(scope="session")
def bases(tmp_path_factory):
    """An untrained base of each family, by family."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    texts = [f" {message['content']}" for record in shop_conversations(100) for message in record["messages"]]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    # No merges of Chinese or emoji, so that each of their characters is several tokens.
    ascii_texts = [text for text in [*texts, " price hours contact order greeting"] if text.isascii()]
    trainer = trainers.BpeTrainer(special_tokens=["<|endoftext|>"], initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(ascii_texts, trainer)
    folders = {}
    for family, sizes in CONFIGS.items():
        torch.manual_seed(0)
        config = AutoConfig.for_model(
            family, vocab_size=tokenizer.get_vocab_size(), bos_token_id=0, eos_token_id=0, **sizes
        )
        # The name misleads on purpose: a model's kind comes from its config.
        folders[family] = tmp_path_factory.mktemp(f"bert-{family}")
        AutoModelForCausalLM.from_config(config).save_pretrained(folders[family])
        tokenizer.save(str(folders[family] / "tokenizer.json"))
    return folders


@pytest.fixture(scope="session")
def shop_file(tmp_path_factory):
    return write_jsonl(tmp_path_factory.mktemp("data") / "shop.jsonl", shop_conversations(150))


@pytest.fixture(scope="session")
def learn(bases, tmp_path_factory):
    """Trains a tiny model until it has learnt its data."""

    def train(data, **settings):
        defaults = {"base": bases["llama"], "tuning": "full", "learning_rate": 4e-3, "epochs": 7, "batch_tokens": 256}
        return Responder.train(data, tmp_path_factory.mktemp("models") / "bot", precision="fp32", **defaults | settings)

    return train


@pytest.fixture(scope="session")
def shop(learn, shop_file):
    return learn(shop_file)


@pytest.fixture(scope="session")
def unlabelled_shop(learn):
    return learn(shop_conversations(150, labelled=False))


@pytest.fixture
def quick(bases, tmp_path):
    """Trains for a step or two, where only the machinery matters."""

    def train(data=None, out=None, **settings):
        defaults = {"base": bases["gpt2"], "precision": "fp32"} | ({} if "minutes" in settings else {"epochs": 1})
        return Responder.train(
            shop_conversations(12) if data is None else data, out or tmp_path / "bot", **defaults | settings
        )

    return train


@pytest.fixture
def no_model_loads(monkeypatch):
    def refuse(*_):
        pytest.fail("a model was loaded")

    monkeypatch.setattr("twinhead.network.model._language_model", refuse)
