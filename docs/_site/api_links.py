"""Links public names to the reference, so that pages and docstrings need no markup for it."""

import inspect
from importlib import import_module

from docutils import nodes
from sphinx import addnodes
from sphinx.util import logging

import priorshift as ps

logger = logging.getLogger(__name__)


def setup(app):
    app.connect("doctree-read", link_code_spans)
    app.connect("missing-reference", resolve_short_name)
    app.connect("env-check-consistency", require_every_export)


def link_code_spans(app, doctree):
    """In a page's text, ``PACC`` or ``ps.compare`` becomes a link. After ``ps.`` it must exist."""
    for span in list(doctree.findall(nodes.literal)):
        text, parent = span.astext(), span.parent
        name = text.removeprefix("ps.").removesuffix("()")
        is_name = all(part.isidentifier() for part in name.split("."))
        is_ours = text.startswith("ps.") or (name[:1].isupper() and name in ps.__all__)
        if is_name and is_ours and isinstance(parent, nodes.paragraph | nodes.strong):
            link = addnodes.pending_xref(
                "", span.deepcopy(), refdomain="py", reftype="obj", reftarget=f"priorshift.{name}"
            )
            span.replace_self(link)


def resolve_short_name(app, env, node, content):
    """A docstring may say `fit` for an inherited method, and leave out the package's name."""
    for scope in ("priorshift", "priorshift.Quantifier"):
        target = f"{scope}.{node['reftarget']}"
        arguments = (env, node["refdoc"], app.builder, "obj", target, node, content)
        if link := env.domains.python_domain.resolve_xref(*arguments):
            return link
    return None


def require_every_export(app, env):
    modules = [ps, import_module("priorshift.neural")]
    modules += filter(inspect.ismodule, (getattr(ps, name) for name in ps.__all__))
    for module in modules:
        for name in module.__all__:
            if f"{module.__name__}.{name}" not in env.domains.python_domain.objects:
                logger.warning("reference.md leaves out %s.%s", module.__name__, name)
