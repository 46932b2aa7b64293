"""Estimates the share of each class in unlabelled data, when the mix has shifted since training.

The names in ``__all__`` are the public interface. Every other module is private.
"""

from priorshift import representations
from priorshift.backend.config import show_config
from priorshift.inputs.errors import QuantificationWarning
from priorshift.inputs.scores import Scores
from priorshift.methods.counting import ACC, CC, PACC, PCC, RLLS
from priorshift.methods.emq import EMQ
from priorshift.methods.kde import KDEyCS, KDEyHD, KDEyML
from priorshift.methods.matching import SORD, DistributionMatching, DMy, DyS, EDx, EDy, HDx, HDy
from priorshift.methods.neighbors import PWK
from priorshift.methods.one_vs_all import OneVsAll
from priorshift.methods.thresholds import MAX, MS, MS2, T50, TX

__all__ = [
    "ACC",
    "CC",
    "EMQ",
    "MAX",
    "MS",
    "MS2",
    "PACC",
    "PCC",
    "PWK",
    "RLLS",
    "SORD",
    "T50",
    "TX",
    "DMy",
    "DistributionMatching",
    "DyS",
    "EDx",
    "EDy",
    "HDx",
    "HDy",
    "KDEyCS",
    "KDEyHD",
    "KDEyML",
    "OneVsAll",
    "QuantificationWarning",
    "Scores",
    "representations",
    "show_config",
]
