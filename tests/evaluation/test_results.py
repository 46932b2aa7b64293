import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

import priorshift as ps
from priorshift.evaluation import batches


def sampled(protocol, y):
    return tuple(map(np.array, zip(*protocol.sample(y), strict=True)))


@pytest.mark.parametrize("method", [ps.PACC, ps.KDEyML, ps.HDx])
def test_it_equals_predicting_each_sampled_bag(method, train, pool, small_batches):
    q, protocol = method().fit(*train), ps.UPP(100, 40)
    indices, true = sampled(protocol, pool[1])
    result = ps.evaluate(q, *pool, protocol)
    assert np.array_equal(result.true, true)
    assert result.estimate == pytest.approx(
        np.array([q.predict(pool[0][bag]) for bag in indices]), abs=1e-5
    )


def test_the_pool_is_scored_once_however_many_batches(train, pool, small_batches, calls):
    q = ps.PACC().fit(*train)
    calls["predict_proba"].clear()
    ps.evaluate(q, *pool, ps.UPP(100, 200))
    assert calls["predict_proba"] == [180]


@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        list,
        iter,
        lambda bags: list(map(sparse.csr_matrix, bags)),
        lambda bags: [bag.tolist() for bag in bags],
    ],
)
def test_ready_made_bags_give_the_same_answers(form, train, pool, small_batches):
    q, protocol = ps.EMQ().fit(*train), ps.UPP(30, 11)
    indices, true = sampled(protocol, pool[1])
    result = ps.evaluate(q, form(pool[0][indices]), true)
    assert result.estimate == pytest.approx(ps.evaluate(q, *pool, protocol).estimate, abs=1e-6)


def test_memory_does_not_grow_with_lazy_bags(monkeypatch):
    monkeypatch.setattr(batches, "_BATCH_CELLS", 50_000)
    q = ps.PCC("precomputed").fit([0.1, 0.9], [0, 1])
    tracemalloc.start()
    ps.evaluate(q, (np.full(10_000, 0.5) for _ in range(500)), np.full((500, 2), 0.5))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4e6  # The bags total 40 MB.


def test_a_perfect_quantifier_has_no_error_when_a_class_is_absent():
    q = ps.CC("precomputed").fit(np.eye(3), ["a", "b", "c"])
    with pytest.warns(ps.QuantificationWarning, match="No held-out item has the class 'b'"):
        result = ps.evaluate(q, np.eye(3)[[2, 0]], ["c", "a"], ps.APP(20))
    assert not result.true[:, 1].any()
    for name in ps.metrics.__all__:
        assert result.errors(name) == pytest.approx(0, abs=1e-12)


def test_shares_follow_the_fitted_order_of_classes():
    y = pd.Categorical(["low", "high"], ["low", "high"], ordered=True)
    q = ps.CC("precomputed").fit(np.eye(2), y)
    assert ps.evaluate(q, np.eye(2), ["low", "high"], ps.UPP(9)).errors().max() < 1e-12
    named = pd.DataFrame({"high": [0.0], "low": [1.0]})
    assert ps.evaluate(q, [np.eye(2)[:1]], named).true.tolist() == [[1, 0]]


def test_each_bag_is_smoothed_by_its_own_size():
    q = ps.CC("precomputed").fit([0.1, 0.9], [0, 1])
    result = ps.evaluate(q, [[0.9], [0.9] * 50], [[1, 0], [1, 0]])
    expected = [ps.metrics.rae([1, 0], [0, 1], bag_size=size) for size in (1, 50)]
    assert result.errors(ps.metrics.rae) == pytest.approx(expected)
    assert result.errors(lambda true, estimate: max(estimate - true)).tolist() == [1, 1]
    frame = result.to_pandas()
    assert frame["rae"].tolist() == pytest.approx(expected)
    assert frame.loc[1, ["n", "true_0", "estimate_0", "status"]].tolist() == [50, 1, 0, "ok"]
    assert repr(result).startswith("<CC on 2 bags of 2 classes: mean ae 1.0000")


def test_a_doubt_is_one_warning_and_a_status(small_batches):
    q = ps.PACC("precomputed").fit([0.5] * 4, [0, 0, 1, 1])
    with pytest.warns(ps.QuantificationWarning, match="PACC: .* not identifiable") as caught:
        result = ps.evaluate(q, [0.5, 0.5], [0, 1], ps.UPP(10))
    assert len(caught) == 1
    assert set(result.status) == {"not_identifiable"}


@pytest.mark.parametrize("form", [np.asarray, iter])
def test_a_bad_value_is_located_among_all_the_bags(form, train, small_batches):
    bags = np.zeros((30, 10, 3))
    bags[25, 4, 1] = np.nan
    with pytest.raises(ValueError, match="In bag 25, row 4, column 1"):
        ps.evaluate(ps.PCC().fit(*train), form(bags), np.full((30, 3), 1 / 3))


def test_bad_input_is_explained(train, pool):
    q, (X, y), protocol = ps.PCC().fit(*train), pool, ps.UPP(5)
    thirds = np.full((2, 3), 1 / 3)
    for arguments, message in [
        ((X, y), "give a protocol"),
        ((X, y[1:], protocol), "180 rows, but y has 179"),
        ((X[:2], ["a", "z"], protocol), "In row 1, the label 'z'"),
        ((X, y, ps.UPP), "protocol must be"),
        (([X], thirds), "1 bags, but 2 rows"),
        ((iter([X]), thirds), "1 bags, but 2 rows"),
        ((iter([X] * 3), thirds), "more than 2 bags"),
        (([X, X[:0]], thirds), "Bag 1 is empty"),
        (([X, X], thirds * 100), "Row 0 of the prevalences"),
        (([X, X], pd.DataFrame(thirds, columns=["id", "a", "b"])), "one column for each class"),
        (([], thirds[:0]), "no bags"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            ps.evaluate(q, *arguments)
    with pytest.raises(NotFittedError):
        ps.evaluate(ps.PCC(), X, y, protocol)
