"""A file that any release saved opens for ever, with the same answers."""

import json
from collections import Counter
from zipfile import ZipFile

import numpy as np
import pytest

from priorshift.io.psq import classes, migrations
from tests.io import write_golden
from tests.io.write_golden import FIELDS, GOLDEN

RECORDED = {
    f"{index.parent.name}/{name}": (index.parent, name, entry)
    for index in sorted(GOLDEN.glob("v*/answers.json"))
    for name, entry in json.loads(index.read_text()).items()
}
RERUN = "Run python -m tests.io.write_golden."


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize(("folder", "name", "entry"), RECORDED.values(), ids=RECORDED)
def test_an_old_file_gives_the_answers_that_it_gave(folder, name, entry):
    with ZipFile(folder / f"{name}.psq") as container:
        if b'"kind": "skops"' in container.read("manifest.json"):
            pytest.importorskip("skops")
    today = write_golden.answers(folder, name, entry["bag"])
    for key in entry.keys() - {"bag"}:
        # Float32 kernels differ this much between instruction sets.
        np.testing.assert_allclose(today[key], entry[key], atol=1e-4, err_msg=key)


def test_every_quantifier_has_a_file_of_the_current_version():
    names = {cls.__name__ for cls in write_golden.public_quantifiers()}
    assert len(names) > 20
    missing = {name for name in names if f"v{migrations.VERSION}/{name}" not in RECORDED}
    assert not missing, RERUN


def test_saved_classes_keep_their_fields():
    pinned = json.loads(FIELDS.read_text())
    today = {name: write_golden.saved_fields(classes.named(name)) for name in pinned}
    assert today == pinned, (
        "Files hold these fields. A new one needs a default that gives the old behaviour; any "
        f"other change needs a step in priorshift.io.psq.migrations. Then: {RERUN}"
    )


def test_no_two_saveable_classes_share_a_name():
    counts = Counter(cls.__name__ for cls in set(classes.every_class()))
    assert [name for name, count in counts.items() if count > 1] == []
