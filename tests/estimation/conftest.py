import numpy as np
import pytest
from scipy.special import softmax


@pytest.fixture
def draw():
    """Draws (scores, labels) with the given class counts, from a scorer that is overconfident."""
    rng = np.random.default_rng(0)

    def draw(*counts):
        labels = np.repeat(np.arange(len(counts)), counts)
        logits = 1.6 * np.eye(len(counts))[labels] + rng.normal(size=(len(labels), len(counts)))
        return softmax(2.5 * logits, axis=1), labels

    return draw
