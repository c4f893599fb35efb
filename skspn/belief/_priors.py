"""Draws from the Indian buffet process and from its two cascades."""

from numbers import Integral, Real

import numpy as np
from sklearn.utils import check_scalar

from skspn._utils import Array, Seed, as_generator, warn
from skspn.belief._network import Structure


def sample_ibp(
    n_customers: int, *, alpha: float = 1.0, beta: float = 1.0, random_state: Seed = None
) -> Array:
    """Draw a binary matrix from the two-parameter Indian buffet process.

    Customer ``i``, counted from one, takes a dish that ``n`` others took with probability
    ``n / (beta + i - 1)``, and then ``Poisson(alpha * beta / (beta + i - 1))`` new dishes.

    Parameters
    ----------
    n_customers : int
        Number of rows.
    alpha : float, default=1.0
        Expected number of dishes of each customer.
    beta : float, default=1.0
        Larger values make customers share fewer dishes.
    random_state : int, RandomState, Generator or None, default=None
        Source of randomness.

    Returns
    -------
    choices : ndarray of bool, shape (n_customers, n_dishes)
        Who took which dish. Dishes are in the order in which they were first taken.

    Examples
    --------
    >>> from skspn.belief import sample_ibp
    >>> choices = sample_ibp(5, alpha=3, random_state=0)
    >>> len(choices), bool(choices.any(axis=0).all())
    (5, True)
    """
    check_scalar(n_customers, "n_customers", Integral, min_val=1)
    _check_positive(alpha=alpha, beta=beta)
    return serve_customers(as_generator(random_state), n_customers, alpha, beta)


def sample_cibp(
    n_visible: int,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    max_hidden_units: int = 1000,
    random_state: Seed = None,
) -> Structure:
    """Draw a layered graph from the cascading Indian buffet process.

    The units of each layer are the customers of an Indian buffet process, and their dishes are
    their parents, the next layer. The cascade ends when nobody takes a dish.

    Parameters
    ----------
    n_visible : int
        Number of units in the first layer.
    alpha : float, default=1.0
        Expected number of parents of each unit.
    beta : float, default=1.0
        Larger values make units share fewer parents.
    max_hidden_units : int, default=1000
        Safety limit. The cascade always ends, but with a large `alpha` only after very many
        layers. It is cut, with a warning, before the layer that would pass the limit.
    random_state : int, RandomState, Generator or None, default=None
        Source of randomness.

    Returns
    -------
    structure : Structure
        The graph. Every edge joins two neighbouring layers.

    Examples
    --------
    >>> from skspn.belief import sample_cibp
    >>> sample_cibp(3, random_state=0).layer_sizes[0]
    3
    """
    return _sample_cascade(n_visible, alpha, beta, None, max_hidden_units, random_state)


def sample_ecibp(
    n_visible: int,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    beta_jump: float = 1.0,
    max_hidden_units: int = 1000,
    random_state: Seed = None,
) -> Structure:
    """Draw a graph with edges that jump layers from the extended cascading process.

    Layers arise as in :func:`sample_cibp`. Once the ``K`` customers of a restaurant have chosen,
    each earlier layer visits it as a group. A visitor takes a dish that ``n`` customers took, and
    ``v`` of the ``i`` visitors before it in its group, with probability
    ``(beta_jump * n / (beta + K) + v) / (beta_jump + i)``. Visitors take no new dishes.

    Parameters
    ----------
    n_visible : int
        Number of units in the first layer.
    alpha : float, default=1.0
        Expected number of parents that a unit has in the next layer.
    beta : float, default=1.0
        Larger values make units share fewer parents.
    beta_jump : float, default=1.0
        Larger values make visitors follow the restaurant's customers and not their own group.
    max_hidden_units : int, default=1000
        Safety limit, as in :func:`sample_cibp`.
    random_state : int, RandomState, Generator or None, default=None
        Source of randomness.

    Returns
    -------
    structure : Structure
        The graph.

    Examples
    --------
    >>> from skspn.belief import sample_ecibp
    >>> structure = sample_ecibp(3, random_state=0)
    >>> structure.adjacency.shape == (structure.n_units, structure.n_units)
    True
    """
    _check_positive(beta_jump=beta_jump)
    return _sample_cascade(n_visible, alpha, beta, beta_jump, max_hidden_units, random_state)


def serve_customers(rng: np.random.Generator, n_customers: int, alpha: float, beta: float) -> Array:
    """Run one Indian buffet process."""
    n_new = rng.poisson(alpha * beta / (beta + np.arange(n_customers)))
    choices = np.zeros((n_customers, n_new.sum()), bool)
    taken = np.zeros(n_new.sum())
    for i, end in enumerate(n_new.cumsum()):
        choices[i] = rng.random(len(taken)) < taken / (beta + i)
        choices[i, end - n_new[i] : end] = True
        taken += choices[i]
    return choices


def serve_visitors(
    rng: np.random.Generator, n_visitors: int, popularity: Array, beta_jump: float
) -> Array:
    """Let one group of visitors choose among dishes of the given popularity."""
    choices = np.zeros((n_visitors, len(popularity)), bool)
    taken = np.zeros(len(popularity))
    for i in range(n_visitors):
        choices[i] = rng.random(len(taken)) < (beta_jump * popularity + taken) / (beta_jump + i)
        taken += choices[i]
    return choices


def _sample_cascade(
    n_visible: int,
    alpha: float,
    beta: float,
    beta_jump: float | None,
    max_hidden_units: int,
    random_state: Seed,
) -> Structure:
    check_scalar(n_visible, "n_visible", Integral, min_val=1)
    check_scalar(max_hidden_units, "max_hidden_units", Integral, min_val=1)
    _check_positive(alpha=alpha, beta=beta)
    rng = as_generator(random_state)
    sizes = [int(n_visible)]
    adjacency = np.zeros((n_visible, n_visible), bool)
    while (choices := serve_customers(rng, sizes[-1], alpha, beta)).size:
        n_below = len(adjacency)
        n_dishes = choices.shape[1]
        if n_below + n_dishes - n_visible > max_hidden_units:
            warn(
                f"The cascade was cut at max_hidden_units={max_hidden_units}. "
                "Raise that limit, or lower alpha or beta.",
            )
            break
        adjacency = np.pad(adjacency, (0, n_dishes))
        adjacency[n_below - sizes[-1] : n_below, n_below:] = choices
        if beta_jump is not None:
            popularity = choices.sum(axis=0) / (beta + sizes[-1])
            for size, end in zip(sizes[:-1], np.cumsum(sizes)):
                visits = serve_visitors(rng, size, popularity, beta_jump)
                adjacency[end - size : end, n_below:] = visits
        sizes.append(n_dishes)
    return Structure(tuple(sizes), adjacency)


def _check_positive(**values: float) -> None:
    for name, value in values.items():
        if not 0 < check_scalar(value, name, Real) < np.inf:
            raise ValueError(f"{name} must be positive and finite, got {value}.")
