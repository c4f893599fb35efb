"""A circuit as plain objects evaluated by scipy: the twin that the kernels are checked against."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import stats
from scipy.special import logsumexp

from skspn import CircuitBuilder, SPNDensityEstimator


@dataclass(eq=False)
class Node:
    name: int
    children: tuple = ()
    weights: np.ndarray | None = None
    column: int | None = None
    law: object = None

    def log_value(self, X, maximise=False, memo=None):
        memo = {} if memo is None else memo
        if self not in memo:
            memo[self] = self._evaluate(X, maximise, memo)
        return memo[self]

    def _evaluate(self, X, maximise, memo):
        if self.law is not None:
            x = X[:, self.column]
            log_density = getattr(self.law, "logpmf", None) or self.law.logpdf
            return np.where(np.isnan(x), 0, log_density(np.nan_to_num(x)))
        values = np.array([child.log_value(X, maximise, memo) for child in self.children])
        if self.weights is None:
            return values.sum(axis=0)
        terms = values + np.log(self.weights)[:, None]
        return terms.max(axis=0) if maximise else logsumexp(terms, axis=0)


def random_model(families, seed):
    """Return an estimator and its twin: a DAG with sum blocks, shared nodes and lone leaves."""
    rng, builder = np.random.default_rng(seed), CircuitBuilder()

    def leaf(column):
        family = families[column]
        if family == "mixed":
            family = rng.choice(["poisson", "categorical"])
        if family == "gaussian":
            mean, std = rng.normal(0, 2), rng.uniform(0.3, 1.5)
            name, law = builder.gaussian(column, mean, std), stats.norm(mean, std)
        elif family == "poisson":
            rate = rng.uniform(0.5, 4)
            name, law = builder.poisson(column, rate), stats.poisson(rate)
        else:
            p = rng.dirichlet(np.ones(2 if family == "bernoulli" else 3))
            name, law = builder.categorical(column, p), stats.rv_discrete(values=(range(len(p)), p))
        return Node(name, column=column, law=law)

    def over(columns, n_outputs):
        if len(columns) == 1:
            children = [leaf(int(columns[0])) for _ in range(3)]
            if rng.random() < 0.6:
                return children[:n_outputs]
        else:
            left, right = np.split(rng.permutation(columns), [rng.integers(1, len(columns))])
            sides = over(left, rng.integers(1, 4)), over(right, rng.integers(1, 4))
            pairs = [tuple(side[i % len(side)] for side in sides) for i in range(3)]
            children = [Node(builder.product([n.name for n in pair]), pair) for pair in pairs]
        weights = rng.dirichlet(np.ones(3), n_outputs)
        names = builder.sum_block([child.name for child in children], weights)
        return [Node(name, tuple(children), row) for name, row in zip(names, weights)]

    (root,) = over(np.arange(len(families)), 1)
    return SPNDensityEstimator.from_circuit(builder.build(root.name)), root


def support(family):
    """Return points and weights that sum or integrate over all of a column."""
    if family == "gaussian":
        # Gauss-Legendre panels with ends on the integers, where the tests' intervals end.
        nodes, weights = np.polynomial.legendre.leggauss(10)
        return (np.arange(-17, 17)[:, None] + (1 + nodes) / 2).ravel(), np.tile(weights / 2, 34)
    size = {"bernoulli": 2, "categorical": 3}.get(family, 32)
    return np.arange(size, dtype=float), np.ones(size)


def enumerate_states(families, root):
    """Return every state, and its probability."""
    points, weights = zip(*map(support, families))
    states = np.array(list(product(*points)))
    volume = np.array(list(product(*weights))).prod(axis=1)
    return states, np.exp(root.log_value(states)) * volume


def fits(counts, probabilities):
    """Say whether counts pass a chi-squared test, with rare cells pooled."""
    expected = probabilities / probabilities.sum() * counts.sum()
    rare = expected < 5
    counts, expected = (np.append(x[~rare], x[rare].sum()) for x in (counts, expected))
    assert not counts[expected == 0].any()
    return stats.chisquare(counts[expected > 0], expected[expected > 0]).pvalue > 1e-4
