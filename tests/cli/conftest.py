import csv
import io
import shlex
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from priorshift.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return list(csv.DictReader(io.StringIO(self.out)))


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")

    def run(command):
        with pytest.raises(SystemExit) as end:
            main(shlex.split(command))
        return Run(end.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def write(run):
    def write(name, **columns):
        with open(name, "w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
        return columns

    return write


@pytest.fixture
def scores():
    """Gives a probability of fraud for each item, from whether it is one."""
    rng = np.random.default_rng(0)
    return lambda is_fraud: (1 / (1 + np.exp(-2 * rng.normal(2.0 * is_fraud - 1)))).round(4)


@pytest.fixture
def audit(write, scores):
    is_fraud = np.arange(400) % 2 == 0
    return write("audit.csv", verdict=np.where(is_fraud, "fraud", "ok"), p=scores(is_fraud))


@pytest.fixture
def data(write, scores):
    site = np.tile(["007", "NA", "Zürich", "=1+1", ""], 60)
    return write("data.csv", site=site, p=scores(np.arange(300) % 3 == 0))


@pytest.fixture
def model(run, audit):
    assert run("fit audit.csv --label verdict --score p --positive fraud -o m.psq").status == 0
    return Path("m.psq")
