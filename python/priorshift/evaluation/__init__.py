"""Measuring quantifiers on bags of known prevalence, and choosing among them."""

from priorshift.evaluation.comparison import compare
from priorshift.evaluation.results import evaluate
from priorshift.evaluation.search import GridSearch

__all__ = ["GridSearch", "compare", "evaluate"]
