import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


def examples_in(page):
    return re.findall(r"^```python\n(.*?)^```", (DOCS / page).read_text("utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", ["methods.md", "inputs.md"])
def test_the_examples_run_and_their_claims_hold(page):
    code = "\n".join(examples_in(page))
    assert "assert " in code
    exec(compile(code, page, "exec"), {})


def test_a_new_method_takes_under_thirty_lines():
    (example,) = (code for code in examples_in("methods.md") if "DistributionMatching" in code)
    assert len(example.splitlines()) < 30
