import re

import pytest


def percentages(line):
    return [float(number) for number in re.findall(r"([\d.]+)%", line)]


def test_the_demo_shows_corrections_beating_the_count_and_groups_with_intervals(run):
    result = run("demo")
    assert (result.status, result.err) == (0, "")
    lines = result.out.splitlines()
    count, *corrected = percentages(next(line for line in lines if line.startswith("mean error")))
    assert len(corrected) == 3
    assert max(corrected) < count
    days = [percentages(line) for line in lines if re.match("Mon|Tue|Wed|Thu|Fri", line)]
    assert len(days) == 5
    assert all(low <= estimate <= high for _, _, estimate, low, high in days)


@pytest.mark.parametrize("command", ["fit", "estimate", "summarize", "merge", "evaluate"])
def test_help_has_an_example(run, command):
    assert command in run("--help").out
    assert f"Example: priorshift {command} " in run(f"{command} --help").out
