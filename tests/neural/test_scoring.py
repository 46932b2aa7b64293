"""Trained networks as quantifiers: the arrays give PyTorch's answers, in any form of call."""

import pickle
import subprocess
import sys
import tracemalloc
from functools import cache

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import priorshift as ps
from priorshift.backend.batch import Bags
from priorshift.estimation import networks
from priorshift.neural.poolings import Members
from priorshift.neural.training import Trainer
from tests.neural.samples import bags_and_shares, error_of, labelled, quick

NETWORKS = {
    "HistNetQ": quick(),
    "published": quick(
        shortcut=False, n_bins=32, gamma=1000, cumulative=True, dropout=0, max_epochs=25
    ),
    "mean": quick(ps.DeepSets),
    "max": quick(ps.DeepSets, pooling="max"),
    "median": quick(ps.DeepSets, pooling="median"),
    "GMNet": quick(ps.GMNet, cka_weight=0.1),
    "QuaNet": ps.QuaNet(bag_size=40, lstm_size=8, head=(64,), dropout=0, max_epochs=8),
}
every_network = pytest.mark.parametrize("name", NETWORKS)
BAGS, _ = bags_and_shares(6, seed=3)
POOL = BAGS.reshape(-1, 3)


@cache
def trained(name):
    """The quantifier, and the PyTorch module that it was exported from."""
    modules, construct = [], Trainer.__init__
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            Trainer, "__init__", lambda *given: modules.append(given[1]) or construct(*given)
        )
        return NETWORKS[name].fit(*labelled()), modules[0]


@every_network
def test_it_learns_from_unscaled_features(name):
    guessing = ps.metrics.ae(bags_and_shares(seed=2)[1], np.full((60, 3), 1 / 3)).mean()
    share = {"max": 0.8, "published": 0.6, "median": 0.5, "QuaNet": 0.4}.get(name, 0.25)
    assert error_of(trained(name)[0]) < share * guessing


@every_network
@torch.no_grad()
def test_the_arrays_score_as_pytorch_does(name):
    q, module = trained(name)
    offsets = np.array([0, 40, 41, 100, 240])
    if name == "QuaNet":
        reading, rows = q._fitted.model.reading, q._fitted.source.rows(POOL)
        chosen, estimates = reading(Bags(rows, offsets))
        sequences = reading.standardizer(rows[chosen.T])
        expected = module(torch.tensor(sequences), torch.tensor(estimates).float())
    else:
        features = module.extractor(torch.tensor(q._fitted.model.extractor.standardizer(POOL)))
        members = Members(torch.arange(240), torch.tensor(offsets))
        expected = module.head(module.pooling(features, members))
    assert_allclose(q.predict_bags(np.split(POOL, offsets[1:-1])), expected, rtol=0, atol=1e-5)


@every_network
def test_order_and_duplication_change_nothing(name):
    q, bag = trained(name)[0], BAGS[0]
    assert_allclose(q.predict(bag[::-1]), q.predict(bag), atol=1e-6)
    assert_allclose(q.predict(np.tile(bag, (2, 1))), q.predict(bag), atol=1e-6)


@every_network
@pytest.mark.parametrize("chunk", [None, 100])
def test_every_form_of_call_agrees_however_it_is_cut(name, chunk, monkeypatch):
    q, rng = trained(name)[0], np.random.default_rng(0)
    indices = [rng.integers(len(POOL), size=size) for size in (1, 70, 2, 31)]
    repeats = rng.integers(3, size=len(POOL)) * (np.arange(len(POOL)) > 50)
    expected = [q.predict(POOL[rows]) for rows in indices]
    repeated = q.predict(POOL.repeat(repeats, axis=0))
    if chunk:
        monkeypatch.setattr(networks, "_CHUNK_VALUES", chunk)
        monkeypatch.setattr(networks, "_GROUP_VALUES", 3 * chunk)
    assert_allclose(q.predict_bags(POOL, indices), expected, atol=1e-5)
    assert_allclose(q.predict_bags([POOL[rows] for rows in indices]), expected, atol=1e-5)
    assert_allclose(q.predict(POOL, sample_weight=repeats), repeated, atol=1e-5)


@pytest.mark.parametrize("name", ["HistNetQ", "mean", "GMNet"])
def test_pooled_features_merge(name):
    q = trained(name)[0]
    model = q._fitted.model
    merged = np.array([[0.25, 0.75]]) @ model.pool(Bags(POOL, np.array([0, 60, 240])))
    assert_allclose(model.solve_pooled(merged).shares[0], q.predict(POOL), atol=1e-6)


@every_network
def test_bad_rows_are_located(name):
    q, bags = trained(name)[0], BAGS.copy()
    bags[2, 7, 1] = np.nan
    with pytest.raises(ValueError, match=r"bag 2, row 7, column 1 is missing"):
        q.predict_bags(bags)
    for row in (-1, 240):
        with pytest.raises(ValueError, match=f"Bag 0 asks for row {row}"):
            q.predict_bags(POOL, [[0, row]])


def test_a_huge_value_gives_shares_and_not_nan():
    assert trained("mean")[0].predict([[1e308, -1e308, 0.0]]).sum() == pytest.approx(1)


def test_memory_does_not_grow_with_the_bag():
    q, peaks = trained("HistNetQ")[0], []
    for copies in (1000, 4000):
        bag = np.tile(POOL, (copies, 1))
        tracemalloc.start()
        q.predict(bag)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


def test_every_network_scores_without_pytorch(tmp_path):
    quantifiers = [trained(name)[0] for name in NETWORKS]
    (tmp_path / "models").write_bytes(pickle.dumps((quantifiers, BAGS)))
    script = """if True:
        import pickle, sys, numpy
        quantifiers, bags = pickle.load(open(sys.argv[1] + "/models", "rb"))
        numpy.save(sys.argv[1] + "/shares", [q.predict_bags(bags) for q in quantifiers])
        assert "torch" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    expected = [q.predict_bags(BAGS) for q in quantifiers]
    assert_array_equal(np.load(tmp_path / "shares.npy"), expected)
