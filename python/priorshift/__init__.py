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

_LAZY = {
    "protocols": "APP NPP UPP",
    "evaluation": "GridSearch compare evaluate",
    "estimation.estimates": "Estimates",
    "estimation.summaries": "Summary",
    "io.model_file": "load save",
    "methods.networks": "DeepSets GMNet HistNetQ QuaNet",
    "methods.svm": "SVMQuantifier",
    "methods.trees": "QuantificationForest QuantificationTree",
    "methods.readme": "ISA ReadMe",
    "methods.readme2": "ReadMe2",
    "methods.ensembles": "MCMQ MCSQ Ensemble",
}


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name in ("metrics", "ops"):
        return import_module(f"priorshift.{name}")
    if name == "lequa":
        return import_module("priorshift.evaluation.lequa")
    for module, names in _LAZY.items():
        if name in names.split():
            return getattr(import_module(f"priorshift.{module}"), name)
    raise AttributeError(f"module 'priorshift' has no attribute {name!r}")
