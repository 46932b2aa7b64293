"""priorshift's side of the benchmark, through its public interface alone."""

from typing import Any

import priorshift as ps
from data import Split


def fit(method: str, split: Split) -> Any:
    """A fitted quantifier, with the settings that peers.py gives the peers."""
    return _build(method, split).fit(split.train, split.train_labels)


def _build(method: str, split: Split) -> Any:
    match method:
        case "EMQ":
            # Declaring the prior turns calibration off, which leaves the peers' problem.
            return ps.EMQ(ps.Scores(prior=split.train_prevalence))
        case "EMQ calibrated":
            return ps.EMQ("precomputed")
        case "Auto":
            return ps.AutoQuantifier("precomputed")
        case "DyS":
            return ps.DyS("precomputed", n_bins=8, loss="topsoe")
        case "DMy":
            return ps.DMy("precomputed", n_bins=8, loss="hellinger", cumulative=False)
        case "KDEyML" | "KDEyHD" | "KDEyCS":
            return getattr(ps, method)("precomputed", bandwidth=0.1)
        case "HDx" | "EDx":
            return getattr(ps, method)()
        case "PWK":
            return ps.PWK(n_neighbors=10, alpha=1.0)
        case _:
            return getattr(ps, method)("precomputed")
