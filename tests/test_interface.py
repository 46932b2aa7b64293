"""The public interface is the promised one, and all of it is documented."""

import doctest
import inspect
import re
import typing

import pytest

pytest.importorskip("torch")

from tests import interface

EXPORTS = interface.exports()
DEFINITIONS = {name: value for name, value in EXPORTS.items() if callable(value)}


def test_the_names_signatures_and_flags_are_the_promised_ones():
    promised = interface.PROMISED.read_text("utf-8").splitlines()
    assert interface.describe().splitlines() == promised, (
        "If the change is meant, run: python -m tests.interface"
    )


@pytest.mark.parametrize("module", interface.modules(), ids=lambda module: module.__name__)
def test_a_module_lists_only_its_exports(module):
    assert [name for name in dir(module) if not name.startswith("__")] == sorted(module.__all__)
    assert module.__name__.count(".") <= 1, "It could not be imported by its public name."


def test_nothing_has_two_names():
    assert len({id(value) for value in EXPORTS.values()}) == len(EXPORTS)


@pytest.mark.parametrize("name", DEFINITIONS)
def test_each_name_has_an_example_that_can_be_pasted(name):
    """``--doctest-modules`` runs them."""
    examples = doctest.DocTestParser().get_examples(DEFINITIONS[name].__doc__ or "")
    assert any("import" in e.source and "priorshift" in e.source for e in examples)
    assert any(name.rpartition(".")[2] in e.source for e in examples) or (
        DEFINITIONS[name] in (*interface.RESULTS, EXPORTS["priorshift.lequa.Task"])
    )
    assert not any(e.options.get(doctest.SKIP) for e in examples)


@pytest.mark.parametrize(
    "cls", [cls for cls in DEFINITIONS.values() if hasattr(cls, "predict_bags")]
)
def test_help_names_every_parameter_of_a_quantifier(cls):
    shown = re.findall(r"\w+", f"{cls.__doc__} {cls.__init__.__doc__}")
    assert set(inspect.signature(cls).parameters) <= set(shown)


def test_whatever_a_call_returns_has_a_public_name():
    calls = [value for value in DEFINITIONS.values() if inspect.isfunction(value)]
    for cls in filter(inspect.isclass, DEFINITIONS.values()):
        calls += filter(inspect.isfunction, interface.members(cls).values())
    returned = [call.__annotations__.get("return") for call in calls]
    types = {part for hint in returned for part in (hint, *typing.get_args(hint))}
    ours = {t for t in types if inspect.isclass(t) and t.__module__.startswith("priorshift.")}
    assert ours >= set(interface.RESULTS)
    assert ours <= set(DEFINITIONS.values())
