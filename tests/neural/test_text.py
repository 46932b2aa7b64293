"""Text networks, on a tiny encoder with random weights."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import priorshift as ps
from priorshift.neural.text import TextEncoder
from tests.neural.samples import quick

transformers = pytest.importorskip("transformers")
tokenizers = pytest.importorskip("tokenizers")

WORDS = ["[PAD]", "[CLS]", "[UNK]", "good", "bad", "film"]
Y = np.arange(60) % 2
TEXTS = [["bad", "good"][label] + " film" * (i // 2 % 6) for i, label in enumerate(Y)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("encoder")
    vocabulary = {word: i for i, word in enumerate(WORDS)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "[UNK]"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        "[CLS] $A", special_tokens=[("[CLS]", 1)]
    )
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(path)
    config = transformers.BertConfig(
        vocab_size=len(WORDS),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        initializer_range=0.5,
    )
    torch.manual_seed(0)
    transformers.BertModel(config).save_pretrained(path)
    return str(path)


def has_changed(q, folder):
    before = TextEncoder.pretrained(folder, 200).export().weights
    return not all(map(np.array_equal, before, q._fitted.source.encoder.weights))


def test_a_frozen_encoder_stays_as_it_was_and_reads_each_text_once(folder, monkeypatch):
    seen, forward = [], TextEncoder.forward
    monkeypatch.setattr(
        TextEncoder, "forward", lambda self, texts: seen.extend(texts) or forward(self, texts)
    )
    q = quick(text_encoder=folder).fit(pd.Series(TEXTS), Y)
    assert sorted(seen) == sorted(set(TEXTS))
    assert not has_changed(q, folder)
    bag = ["good film"] * 3 + ["bad"] * 7
    assert_allclose(q.predict(bag), [0.7, 0.3], atol=0.05)
    assert_array_equal(pickle.loads(pickle.dumps(q)).predict_bags([bag])[0], q.predict(bag))
    with pytest.raises(ValueError, match="row 1, None is not a text"):
        q.predict(["good", None])


@pytest.mark.parametrize(
    ("preset", "stages"),
    [("T2A", ["bags", "fine-tuning"]), ("T2B", ["encoder warm start", "bags", "fine-tuning"])],
)
def test_the_published_stages_train_the_encoder(folder, preset, stages):
    indices, shares = zip(*ps.UPP(20, 30).sample(Y), strict=True)
    bags = np.array(TEXTS)[np.array(indices)].tolist()
    small = {"head": (32,), "batch_size": 10, "bags_per_epoch": 100, "bag_size": 20}
    q = ps.HistNetQ.preset(preset, text_encoder=folder, max_epochs=1, encoder_epochs=4, **small)
    q.set_params(learning_rate=0.003, dropout=0).fit_bags(bags, shares, X=TEXTS, y=Y)
    assert list(dict.fromkeys(q.history_["stage"])) == stages
    assert has_changed(q, folder)
    assert ps.metrics.ae(shares, q.predict_bags(bags)).mean() < 0.1


def test_a_model_file_holds_the_whole_encoder(folder, tmp_path):
    q = quick(text_encoder=folder, warm_start_epochs=0, max_epochs=0).fit(TEXTS, Y)
    ps.save(q.set_params(text_encoder="gone"), tmp_path / "text.psq")
    assert_allclose(ps.load(tmp_path / "text.psq").predict(TEXTS[:5]), q.predict(TEXTS[:5]))


def test_checkpointing_changes_no_gradient(folder):
    gradients = []
    for checkpointing in (True, False):
        encoder = TextEncoder.pretrained(folder, 200).train()
        encoder.checkpointing = checkpointing
        torch.manual_seed(0)
        encoder(TEXTS).sigmoid().sum().backward()
        gradients.append(encoder.model.embeddings.word_embeddings.weight.grad)
    assert gradients[0].any()
    torch.testing.assert_close(*gradients)


@torch.no_grad()
def test_a_text_is_cut_at_max_tokens_and_unaffected_by_its_neighbours(folder):
    encoder = TextEncoder.rebuild(TextEncoder.pretrained(folder, 4).export())
    long, short, cut = encoder(["good film film bad bad", "bad", "good film film"])
    torch.testing.assert_close(long, cut)
    torch.testing.assert_close(short, encoder(["bad"])[0])
