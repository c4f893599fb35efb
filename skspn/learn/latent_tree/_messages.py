"""Belief propagation in a latent tree: the E-step that training spends its time in.

It gives the same expected counts as the circuit's flows. Training needs few digits, so it runs in
single precision and the linear domain, where it is three matrix products a column.
"""

import math
from typing import NamedTuple

import numpy as np

from skspn._utils import Array, inline, kernel
from skspn.learn.latent_tree._chow_liu import Tree

# Keeps products of two or three beliefs away from denormal numbers, which are slow.
_FLOOR = np.float32(1e-15)
_BLOCK_ROWS = 64


class TreeTables(NamedTuple):
    """A latent tree's probabilities, or its expected counts, in float32."""

    transitions: Array  # (n_columns, parent's state, own state); the root has equal rows
    emissions: Array  # (all columns' cells, state); each column ends in a row for "missing"


@kernel
def propagate(
    tree: Tree, model: TreeTables, cells: Array, weights: Array, counts: TreeTables, learn: bool
) -> Array:
    """Return each row's log-probability; with `learn`, add its expected counts instead.

    `cells`, of shape (n_columns, n_rows), holds rows of ``model.emissions``.
    """
    (n_columns, n_rows), n_states = cells.shape, model.emissions.shape[1]
    log_probability = np.zeros(n_rows)
    beliefs = np.empty((n_columns + 1, _BLOCK_ROWS, n_states), np.float32)
    messages, scales = np.empty_like(beliefs), np.empty(_BLOCK_ROWS, np.float32)
    pairs, ones = np.empty((n_states, n_states), np.float32), np.ones(n_states, np.float32)
    for first in range(0, n_rows, _BLOCK_ROWS):
        size = min(_BLOCK_ROWS, n_rows - first)
        for j in range(n_columns):
            for r in range(size):
                cell = cells[j, first + r]
                for k in range(n_states):
                    beliefs[j, r, k] = model.emissions[cell, k]
        # Up: a belief is the probability of the subtree's cells given each state, rescaled.
        # The root's parent is the spare last entry, with one possible state.
        beliefs[-1] = 0
        beliefs[-1, :, 0] = 1
        for j in tree.order[::-1]:
            above = beliefs[tree.parent[j], :size]
            np.dot(beliefs[j, :size], model.transitions[j].T, messages[j, :size])
            _multiply(above, messages[j, :size])
            np.dot(above, ones, scales[:size])
            for r in range(size):
                inverse = np.float32(1) / scales[r]
                for k in range(n_states):
                    above[r, k] = max(above[r, k] * inverse, _FLOOR)
            for r in range(0 if learn else size):
                log_probability[first + r] += math.log(scales[r])
        if not learn:
            continue
        # Down: each belief becomes the weighted posterior of its state.
        for r in range(size):
            beliefs[-1, r, 0] = weights[first + r]
        for j in tree.order:
            own, ratio = beliefs[j, :size], messages[j, :size]
            _divide_into(beliefs[tree.parent[j], :size], ratio)
            np.dot(ratio.T, own, pairs)
            _add(counts.transitions[j], pairs)
            np.dot(ratio, model.transitions[j], messages[-1, :size])
            _multiply(own, messages[-1, :size])
            for r in range(size):
                cell = cells[j, first + r]
                for k in range(n_states):
                    counts.emissions[cell, k] += own[r, k]
    return log_probability


@inline
def _multiply(target: Array, factor: Array) -> None:
    flat, other = target.ravel(), factor.ravel()
    for i in range(len(flat)):
        flat[i] = max(flat[i] * other[i], _FLOOR * _FLOOR)


@inline
def _divide_into(numerator: Array, target: Array) -> None:
    flat, other = target.ravel(), numerator.ravel()
    for i in range(len(flat)):
        flat[i] = max(other[i] / flat[i], _FLOOR)


@inline
def _add(target: Array, term: Array) -> None:
    flat, other = target.ravel(), term.ravel()
    for i in range(len(flat)):
        flat[i] += other[i]
