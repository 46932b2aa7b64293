import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.neighbors import KNeighborsClassifier

import priorshift as ps
from priorshift.methods.neighbors import WeightedNeighbors
from tests.samples import features_for, labels_for


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_balanced_classes_give_acc_on_plain_neighbours(container):
    rng, y = np.random.default_rng(0), labels_for([50] * 3)
    X, bag = features_for(y, 3, rng, 1.5), features_for(y[30:], 3, rng, 1.5)
    expected = ps.ACC(KNeighborsClassifier(10)).fit(X, y).predict(bag)
    assert_allclose(ps.PWK().fit(container(X), y).predict(container(bag)), expected, atol=1e-9)


@pytest.mark.parametrize(("alpha", "winner"), [(1, 1), (2, 0)])
def test_a_large_class_has_lighter_votes(alpha, winner):
    # Three votes from a class four times as large, against one: 3/4 or 3/2 of a vote.
    X, y = np.array([0, 0, 0, 9, 0.0]), np.array([0, 0, 0, 0, 1])
    assert_array_equal(WeightedNeighbors(np.arange(2), 4, alpha).fit(X, y).predict([0.0]), winner)
