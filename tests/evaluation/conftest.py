import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from priorshift.evaluation import batches, trials


def blobs(seed):
    rng = np.random.default_rng(seed)
    codes = rng.permutation(np.repeat([0, 1, 2], [40, 60, 80]))
    return 2 * np.eye(3)[codes] + rng.normal(size=(180, 3)), np.array(["a", "b", "c"])[codes]


@pytest.fixture
def train():
    return blobs(0)


@pytest.fixture
def pool():
    return blobs(1)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(batches, "_BATCH_CELLS", 200)
    monkeypatch.setattr(trials, "_BATCH_ITEMS", 1)


@pytest.fixture
def calls(monkeypatch):
    """How many rows each fit and each scoring of a logistic regression has had."""
    seen = {"fit": [], "predict_proba": []}

    def spy(name, method):
        def counted(self, X, *rest):
            seen[name].append(len(X))
            return method(self, X, *rest)

        counted.__name__ = name
        return counted

    for name in seen:
        monkeypatch.setattr(LogisticRegression, name, spy(name, getattr(LogisticRegression, name)))
    return seen
