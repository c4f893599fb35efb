"""Forms of a table's rules, and of the trees that place its missing cells."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from skspn._utils.codec import Form, attributes
from skspn._utils.loaded import instance, instances, range_starts, reals, require
from skspn.rules import (
    Calendar,
    Curve,
    DecisionTree,
    Difference,
    Formula,
    GroupRange,
    Heaping,
    MissingnessModel,
    Redraw,
    Rule,
    Rules,
)


def check_columns(rules: Rules, missingness: Sequence[MissingnessModel], n_columns: int) -> None:
    """Refuse rules about columns that the model does not have."""
    named = [j for rule in instances("found", list(rules.found), Rule) for j in rule.columns]
    named += [
        j for redraw in instances("redraws", list(rules.redraws), Redraw) for j in redraw.inputs
    ]
    for part in *rules.redraws, *instances("missingness", list(missingness), MissingnessModel):
        named += [part.column, max(part.tree.column.max(), 0)]
    require(
        all(0 <= j < n_columns for j in (*named, *rules.order)), "its rules are about other columns"
    )


def _check_tree(tree: DecisionTree) -> None:
    shapes = {np.shape(field) for field in (tree.column, tree.threshold, tree.left, tree.right)}
    require(shapes == {(len(tree),)} and len(tree), "each node needs all its fields")
    inner = np.flatnonzero(tree.column >= 0)
    children = np.array([tree.left[inner], tree.right[inner]])
    require((inner < children) & (children < len(tree)), "children must follow their parents")


def _check_redraw(redraw: Redraw) -> None:
    n_helpers = len(
        reals("value", redraw.value, len(reals("reach", redraw.reach, len(redraw.form))))
    )
    sizes = np.diff(range_starts("start", redraw.start, n_helpers))
    require(
        sizes[instance("tree", redraw.tree, DecisionTree).column < 0].all(),
        "each leaf needs a helper",
    )
    require(redraw.form < 2 * max(len(redraw.formulas), 1), "each helper needs its formula")


def _check_missingness(missingness: MissingnessModel) -> None:
    reals(
        "chance", missingness.chance, len(instance("tree", missingness.tree, DecisionTree)), least=0
    )


def _form(name: str, kind: type, check: Callable[[Any], None] | None = None) -> Form:
    def read(**values: Any) -> Any:
        found = kind(**values)
        if check:
            check(found)
        return found

    return Form(name, kind, attributes(*(field.name for field in fields(kind))), read)


FORMS = [
    _form("formula", Formula),
    _form("difference_rule", Difference),
    _form("range_rule", GroupRange),
    _form("curve_rule", Curve),
    _form("calendar_rule", Calendar),
    _form("heaping_rule", Heaping),
    _form("decision_tree", DecisionTree, _check_tree),
    _form("redraw", Redraw, _check_redraw),
    _form("blanks", MissingnessModel, _check_missingness),
    _form("rules", Rules),
]
