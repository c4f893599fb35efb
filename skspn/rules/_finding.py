"""Look for every kind of rule, and put the columns in an order in which all can be kept."""

from collections import defaultdict
from collections.abc import Callable
from graphlib import TopologicalSorter

import numpy as np

from skspn._utils import Array, checkpoint
from skspn._utils.constants import EVIDENCE_ROWS, SMALL_SAMPLE
from skspn.columns import LabelColumn, LargeIntegerColumn, NumberColumn
from skspn.rules._arithmetic import (
    Candidate,
    Difference,
    equalities,
    linear_rules,
    orders,
    tight_formulas,
)
from skspn.rules._calendar import find_calendar
from skspn.rules._encoded_rows import EncodedRows, resampled
from skspn.rules._groups import functions, ranges
from skspn.rules._heaping import find_heaping
from skspn.rules._redraw import fit_redraw
from skspn.rules._rule import Rule
from skspn.rules._rules import NO_RULES, Rules
from skspn.rules._tree import TreeLearner

# All pairs of columns are screened on a few rows: as many as these comparisons allow.
_SCREEN_COMPARISONS, _SCREEN_ROWS = 10_000_000, (250, 3000)
_MORE_MISSING = 0.3  # so many more holes are unlikely to be at random
_MAX_FORMULAS = 3  # that one column may equal
_HELPER_CELLS = 300_000  # rows times redrawn columns: trees on more would outlast the fit


def find_rules(
    encoded: EncodedRows, weights: Array, draw: Callable[[], EncodedRows] | None = None
) -> Rules:
    """Return the rules that these distinct weighted rows give evidence for.

    `draw` returns a circuit's rows. The columns whose rules they blur are to be drawn anew.
    """
    columns = encoded.columns
    if weights.sum() < 2 * EVIDENCE_ROWS:
        return NO_RULES
    sample = resampled(encoded, weights)
    screen = sample.evenly(int(np.clip(_SCREEN_COMPARISONS / len(columns) ** 2, *_SCREEN_ROWS)))
    numbers = [
        j
        for j, c in enumerate(columns)
        if isinstance(c, NumberColumn)
        and c.extremes[0] < c.extremes[1]
        and not isinstance(c, LargeIntegerColumn)  # whose quantities have an origin of their own
    ]
    bits = [j for j, c in enumerate(columns) if isinstance(c, LabelColumn) and _is_bit(c)]
    candidates = linear_rules(sample, encoded, weights, numbers + bits)
    if len(bits) < len(columns):  # a circuit resolves all else that is true of bits
        candidates += tight_formulas(screen, encoded, weights, numbers)
        candidates += equalities(screen, encoded, weights, numbers)
        checkpoint()
        candidates += functions(screen, encoded, weights)
    defining = _choose([one for one in candidates if _has_its_inputs(encoded, one.rule)])
    rules = [rule for of_y in defining.values() for rule in of_y]
    related = {frozenset(rule.columns) for rule in rules if _is_exact(rule) or _is_ordered(rule)}
    checkpoint()
    for rule in (
        *orders(screen, encoded, weights, numbers),
        *ranges(screen, encoded, weights, numbers),
    ):
        if frozenset(rule.columns) not in related:
            related.add(frozenset(rule.columns))
            rules.append(rule)
    computed = {j for j, of_j in defining.items() if _is_exact(of_j[0])}
    calendars = {
        j: calendar for j in numbers if j not in computed and (calendar := find_calendar(sample, j))
    }
    heapings = {
        j: heaping
        for j in numbers
        if j not in computed | calendars.keys() and (heaping := find_heaping(sample, j))
    }
    rules += [rule.measured(encoded, weights) for rule in (*calendars.values(), *heapings.values())]
    if not rules:
        return NO_RULES

    periods = {
        j: calendar.period
        for j, calendar in calendars.items()
        if calendar.period and j not in defining
    }
    order = _order(encoded, defining, periods)
    formulas = {j: [r for r in of_j if isinstance(r, Difference)] for j, of_j in defining.items()}
    if draw is None:
        return Rules(tuple(rules), (), tuple(order))
    drawn = draw() if any(formulas.values()) or any(r.has_exceptions for r in rules) else None
    blurred = [
        j for j in formulas if any(drawn and r.is_blurred(screen, drawn) for r in formulas[j])
    ]
    redrawn = [j for j in order if j in periods or j in blurred]
    n_rows = max(_HELPER_CELLS // max(len(redrawn), 1), SMALL_SAMPLE)
    learner = TreeLearner(sample.evenly(n_rows))
    redraws = []
    for j in redrawn:
        checkpoint()
        context = order[: order.index(j)]
        period = periods.get(j, 0)
        if redraw := fit_redraw(learner, j, formulas.get(j, []), period, heapings.get(j), context):
            redraws.append(redraw)
    found = Rules(tuple(rules), tuple(redraws), tuple(order))
    return found.calibrated(drawn) if drawn and any(r.has_exceptions for r in rules) else found


def _is_bit(column: LabelColumn) -> bool:
    return len(column.labels) == 2 and column.is_numeric and column.labels.tolist() == [0, 1]


def _is_ordered(rule: Rule) -> bool:
    """Say whether the rule is a difference that always has the same sign."""
    return isinstance(rule, Difference) and rule.kind == "difference" and rule.low * rule.high >= 0


def _has_its_inputs(encoded: EncodedRows, rule: Rule) -> bool:
    """Say whether a column's inputs are about as complete as it is. Others may not exist at all."""
    missing_share, *inputs = (encoded.columns[j].missing_share for j in rule.columns)
    return max(inputs) <= missing_share + _MORE_MISSING


def _is_exact(rule: Rule) -> bool:
    return rule.is_strict and rule.kind != "difference"


def _choose(candidates: list[Candidate]) -> dict[int, list[Rule]]:
    """Give each column its best rule, and then others that it may equal, without making a cycle."""
    defining: dict[int, list[Rule]] = defaultdict(list)
    used = set()

    def depends(j: int, on: int) -> bool:
        reached = {j}
        new = {j}
        while new:
            rules = [rule for k in new for rule in defining.get(k, ())]
            new = {k for rule in rules for k in rule.columns} - reached
            reached |= new
        return on in reached

    def priority(one: Candidate) -> tuple[bool, bool, float]:
        is_exact = _is_exact(one.rule)
        return is_exact, is_exact and isinstance(one.rule, Difference), one.nats

    for _, rule in sorted(candidates, key=priority, reverse=True):
        y, *inputs = rule.columns
        earlier = defining.get(y, [])
        is_further = rule.kind == "equality" and len(earlier) < _MAX_FORMULAS
        if earlier and (_is_exact(earlier[0]) or not is_further):
            continue
        # A tight difference may also be zero in a share of the rows.
        is_new = frozenset(rule.columns) not in used or (bool(earlier) and is_further)
        if is_new and not any(depends(j, y) for j in inputs):
            used.add(frozenset(rule.columns))
            defining[y].append(rule)
    return dict(defining)


def _order(
    encoded: EncodedRows, defining: dict[int, list[Rule]], periods: dict[int, int]
) -> list[int]:
    """Order the columns: each gives way to its inputs, to more complete ones, and to labels."""
    free = [j for j in range(len(encoded.columns)) if j not in defining]
    holes = [column.missing_share // _MORE_MISSING for column in encoded.columns]
    # The finest term of a sum comes last, as only it can make up any remainder.
    sums = [r.formula for r, *_ in defining.values() if isinstance(r, Difference) and _is_exact(r)]
    steps = {j: abs(a) * encoded.step(j) for f in sums for j, a in zip(f.columns, f.factors)}
    free.sort(key=lambda j: -steps.get(j, np.inf))
    free.sort(
        key=lambda j: (j in periods, holes[j], not isinstance(encoded.columns[j], LabelColumn))
    )
    inputs = {j: [k for rule in of_j for k in rule.columns[1:]] for j, of_j in defining.items()}
    return free + [j for j in TopologicalSorter(inputs).static_order() if j in defining]
