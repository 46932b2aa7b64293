import runpy
import sys
from pathlib import Path

import matplotlib
from matplotlib import pyplot

EXAMPLE = Path(__file__).parents[2] / "examples" / "study.py"


def test_the_study_ranks_plain_counting_last_and_saves_its_plots(tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.setattr(sys, "argv", [str(EXAMPLE), str(tmp_path)])
    comparison = runpy.run_path(str(EXAMPLE))["comparison"]
    pyplot.close("all")
    assert comparison.names[-1] == "CC"
    assert comparison.p_values[0, -1] < 1e-6
    assert {path.name for path in tmp_path.iterdir()} == {"diagonal.png", "shift.png", "bias.png"}
