"""The public module: a fitted model as layers, and back."""

import math
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from scipy.sparse import csr_array, eye_array, vstack
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from skspn._utils import Seed, as_generator, check_integer, check_real
from skspn._utils.constants import CHUNK_VALUES
from skspn.circuit import BLOCK_ROWS, MIN_WEIGHT, Circuit, GraphCircuit
from skspn.columns import STRAY_MASS, Slices, infinity_in, weigh
from skspn.estimators import DensityEstimator, SPNDensityEstimator
from skspn.layered._fixed import fixed_log_density
from skspn.layered._layering import arrange
from skspn.layered._layers import ProductLayer, SumBlocks, SumLayer
from skspn.layered._leaves import LeafLayer, leaf_layer
from skspn.layered._training import Ascent
from skspn.learn import Rows
from skspn.learn.gradient import check_device, constants, exact, indices
from skspn.model import read_more, retrained


class LayerMatrices(NamedTuple):
    """One layer as sparse matrices, with ``scopes = matrix @ input_scopes``."""

    kind: str
    matrix: csr_array
    input_scopes: csr_array
    scopes: csr_array


class LayeredCircuit(nn.Module):
    """A fitted circuit as a torch module of alternating product and sum layers.

    Calling it gives the log-likelihood of encoded rows. Its parameters are unconstrained, so it is
    a normalised distribution after any step of any optimiser. They are doubles until ``float()``.
    The density forest of a default mixture counts in the result, but is not among the layers
    and is not trained.

    Parameters
    ----------
    estimator : fitted SPNDensityEstimator or MSPNDensityEstimator, or Circuit
        It is copied, and never changed.
    device : str or torch.device, default="cpu"

    Attributes
    ----------
    layers : torch.nn.ModuleList
        From the lowest products to the root. :meth:`matrices` shows what they compute.
    leaves : torch.nn.ModuleList
        A module for each column and family of leaves.
    validation_score_ : ndarray of shape (n_epochs + 1,)
        Set by :meth:`fit`: the mean log-likelihood by which it stopped, at the start and after
        each epoch.

    Examples
    --------
    >>> import numpy as np
    >>> from skspn import MSPNDensityEstimator
    >>> from skspn.datasets import make_mixed_table
    >>> from skspn.layered import LayeredCircuit
    >>> table = make_mixed_table(200, random_state=0)
    >>> model = MSPNDensityEstimator(structure="learnspn", random_state=0).fit(table)
    >>> network = LayeredCircuit(model)
    >>> scores = network(network.encode(table))
    >>> np.allclose(scores.detach().numpy(), model.score_samples(table))
    True
    """

    def __init__(self, estimator: Any, *, device: Any = "cpu") -> None:
        super().__init__()
        self._estimator = _fitted_copy(estimator)
        circuit = self._estimator.circuit_.as_graph
        columns = self._estimator._model_.schema.columns
        layers, owners, self._root = arrange(circuit)
        rounding = [column.grid.step / math.sqrt(12) if column.grid else 0 for column in columns]
        self.leaves = nn.ModuleList(leaf_layer(g, rounding[g.column]) for g in circuit.groups)
        self.layers = nn.ModuleList(layers)
        self.owners = indices(owners)
        self.support = constants(*zip(*((*column.bounds, column.discrete) for column in columns)))
        self._n_leaves = [len(group) for group in circuit.groups]
        self._n_products = [layer.n_nodes for layer in layers if isinstance(layer, ProductLayer)]
        self.to(check_device(device))

    def encode(self, X: Any) -> Tensor:
        """Turn a table into the module's input.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            With the columns that the estimator was fitted to.

        Returns
        -------
        rows : Tensor of shape (n_samples, n_features)
            Doubles on the module's device: labels as codes, times as seconds, numbers as they
            are, and NaN for missing.
        """
        table = self._estimator._table(X)
        schema = self._estimator._model_.schema
        rows = np.column_stack([c.encode(table.column(j)) for j, c in enumerate(schema.columns)])
        if (infinite := np.isinf(rows).any(axis=0)).any():
            raise infinity_in(schema.names[infinite.argmax()])
        for j, axis in self._axes:
            rows[:, j] = axis.value(rows[:, j])
        return torch.tensor(rows, dtype=torch.float64, device=self.owners.device)

    def forward(self, rows: Tensor, *, target: Any = None) -> Tensor:
        """Compute the log-probability of each row's observed cells.

        Parameters
        ----------
        rows : Tensor of shape (n_samples, n_features)
            As from :meth:`encode`. NaN cells are summed out.
        target : column or list of columns, default=None
            Names or positions. The result is then the log-probability of these cells given the
            others, and zero for a row that lacks them.

        Returns
        -------
        log_density : Tensor of shape (n_samples,)
            Differentiable in the parameters and in continuous cells.
        """
        n_columns = self.support.shape[1]
        if not isinstance(rows, Tensor) or rows.shape[1:] != (n_columns,):
            got = f"shape {tuple(rows.shape)}" if isinstance(rows, Tensor) else type(rows).__name__
            raise ValueError(
                f"rows must be a tensor of shape (n_samples, {n_columns}), as encode returns; "
                f"got {got}."
            )
        rows = rows.to(torch.float64, copy=True)
        for j, axis in self._axes:
            x = rows[:, j].clone()
            rows[:, j] = axis.position(x)
            if self._estimator._model_.schema.columns[j].discrete:
                nearest = axis.position(x).round()
                is_point = axis.value(nearest).float() == x.float()
                rows[:, j] = torch.where(is_point, nearest, axis.position(x))
        return self._log_density(rows, target)

    def _log_density(self, rows: Tensor, target: Any) -> Tensor:
        """Compute `forward` for rows as the schema encodes them."""
        if target is not None:
            is_target = torch.tensor(self._is_target(target), device=rows.device)
            given = rows.masked_fill(is_target, math.nan)
            joint, evidence = self._log_density(torch.cat([rows, given]), None).tensor_split(2)
            return joint - evidence
        # In blocks, so that without gradients memory does not grow with the rows.
        size = max(CHUNK_VALUES // sum(self._n_products), BLOCK_ROWS)
        return torch.cat([self._upward(block) for block in rows.split(size)])

    def fit(
        self,
        X: Any,
        *,
        target: Any = None,
        sample_weight: Any = None,
        max_iter: int = 30,
        batch_size: int = 256,
        learning_rate: float = 0.03,
        validation_fraction: float = 0.1,
        random_state: Seed = None,
    ) -> Self:
        """Train by Adam from the present parameters, and keep the best epoch or else the start.

        The start is also a prior, worth the estimator's ``alpha`` rows at every node. Parameters
        with ``requires_grad=False`` stay as they are.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            It includes the target. Cells may be missing; a new label is refused.
        target : column or list of columns, default=None
            None trains generatively, on the likelihood of whole rows. Otherwise training is
            discriminative, on that of these columns given the others.
        sample_weight : array-like of shape (n_samples,), default=None
            Read as the estimator's ``weight_type`` says.
        max_iter : int, default=30
            The most epochs. Training stops after three without a gain.
        batch_size : int, default=256
            Distinct rows in a step.
        learning_rate : float, default=0.03
            The first step size, which falls to zero over `max_iter` epochs.
        validation_fraction : float, default=0.1
            The share held out to judge the epochs. With zero, the training rows judge them.
        random_state : int, RandomState, Generator or None, default=None
            Seeds the held-out rows and the batches.

        Returns
        -------
        self : object
        """
        check_integer("max_iter", max_iter, 1)
        check_integer("batch_size", batch_size, 1)
        check_real("learning_rate", learning_rate, 0, strict=True)
        check_real("validation_fraction", validation_fraction, 0, 0.9)
        estimator = self._estimator
        rng = as_generator(random_state)
        parts = Slices.weighted(estimator._table(X), sample_weight, estimator.n_jobs)
        rows, model = read_more(estimator._model_, parts, weigh(parts, estimator.weight_type)[0])
        assert isinstance(rows, Rows)
        train, judge = self._informative(rows, target).hold_out(validation_fraction, rng)
        log_density = partial(self._log_density, target=target)
        ascent = Ascent(log_density, estimator.alpha, max_iter, batch_size, learning_rate)
        with torch.enable_grad():
            self.validation_score_ = np.array(ascent.run(self, train, judge or train, rng))
        estimator._adopt(retrained(model, rows))
        return self

    def matrices(self) -> list[LayerMatrices]:
        """Return each layer's connections and scopes, as :mod:`scipy.sparse` arrays.

        Returns
        -------
        layers : list of named tuples, in the order of ``layers``
            ``kind`` is "sum" or "product". ``matrix`` is W or P, with a row for each node and a
            column for each input: the nodes of the layer below and then, for products, their own
            leaves. ``input_scopes`` and ``scopes`` are 1 where an input or a node covers a column
            of the table, and ``scopes`` equals ``matrix @ input_scopes``.
        """
        one_column = eye_array(self.support.shape[1], format="csr")
        found = []
        scopes = one_column[:0]
        for layer in self.layers:
            assert isinstance(layer, ProductLayer | SumLayer)
            kind = "sum"
            inputs = scopes
            matrix = layer.matrix()
            if isinstance(layer, ProductLayer):
                kind = "product"
                inputs = vstack([scopes, one_column[layer.leaf_columns]], "csr")
            scopes = (matrix @ inputs).rint()
            found.append(LayerMatrices(kind, matrix, inputs, scopes))
        return found

    def to_estimator(self) -> Any:
        """Return a fitted estimator with the present parameters.

        Returns
        -------
        estimator : SPNDensityEstimator or MSPNDensityEstimator
            Of the class and with the columns of the one given, and the same structure in its
            ``circuit_``. A Circuit comes back inside an SPNDensityEstimator.
        """
        for name, values in self.named_parameters():
            if not values.isfinite().all():
                raise ValueError(f"The parameter {name} is not finite; training has diverged.")
        estimator = copy(self._estimator)
        start = self._estimator.circuit_.as_graph
        weights = np.empty_like(start.graph.weights)
        for blocks in self.modules():
            if isinstance(blocks, SumBlocks):
                weights[blocks.edges] = np.maximum(blocks.weights(), MIN_WEIGHT)
        groups = [leaves.group() for leaves in self.leaves if isinstance(leaves, LeafLayer)]
        trained = GraphCircuit(start.graph._replace(weights=weights), groups, start.names)
        circuit = Circuit([trained, *estimator.circuit_.components[1:]], estimator.circuit_.weights)
        return estimator._adopt(replace(estimator._model_, circuit=circuit, folds=None))

    def _upward(self, rows: Tensor) -> Tensor:
        columns, price = self._onto_support(rows.T.contiguous())
        totals = next(self.parameters()).new_zeros(sum(self._n_products), len(rows))
        for leaves, owners in zip(self.leaves, self.owners.split(self._n_leaves)):
            assert isinstance(leaves, LeafLayer)
            totals.index_add_(0, owners, leaves(columns[leaves.column]))
        values = totals[:0]
        of_leaves = iter(totals.split(self._n_products))
        for layer in self.layers:
            values = (
                layer(values, next(of_leaves)) if isinstance(layer, ProductLayer) else layer(values)
            )
        circuit = self._estimator.circuit_
        root = values[self._root] + circuit.log_weights[0]
        for fixed, log_weight in zip(circuit.components[1:], circuit.log_weights[1:]):
            term = log_weight + fixed_log_density(fixed, torch.stack(columns, dim=1))
            root = torch.logaddexp(root, term.to(root.dtype))
        return root + price.to(values.dtype)

    @property
    def _axes(self) -> list[tuple[int, Any]]:
        """The columns whose leaves read positions on a lattice, and those lattices."""
        return [(j, c.axis) for j, c in enumerate(self._estimator._model_.schema.columns) if c.axis]

    def _onto_support(self, columns: Tensor) -> tuple[tuple[Tensor, ...], Tensor]:
        """Move stray values to the nearest possible ones, at the price that the estimator asks."""
        lower, upper, discrete = exact(self.support)[..., None]
        nearest = torch.where(discrete > 0, columns.round(), columns).clamp(lower, upper)
        distance = (columns - nearest).detach().abs()
        price = torch.where(distance > 0, math.log(STRAY_MASS) - 2 * distance.log1p(), 0)
        return nearest.unbind(), price.sum(dim=0)

    def _is_target(self, target: Any) -> list[bool]:
        schema = self._estimator._model_.schema
        chosen = schema.positions(target)
        if not chosen:
            raise ValueError("target must name a column, or be None.")
        return [j in chosen for j in range(len(schema.columns))]

    def _informative(self, rows: Rows, target: Any) -> Rows:
        """Return the rows that have a target, and refuse any that no parameters make possible."""
        if target is not None:
            kept = ~np.isnan(rows.values[:, self._is_target(target)]).all(axis=1)
            if not kept.any():
                raise ValueError(f"target {target!r} is missing in every row of X.")
            rows = rows[np.flatnonzero(kept)]
        if rows.score(self._estimator.circuit_) == -np.inf:
            raise ValueError("X has a row with zero density, which training cannot change.")
        return rows


def _fitted_copy(estimator: Any) -> DensityEstimator:
    if isinstance(estimator, Circuit):
        return SPNDensityEstimator.from_circuit(estimator)
    model = estimator.estimator if isinstance(estimator, FrozenEstimator) else estimator
    if not isinstance(model, DensityEstimator):
        raise ValueError(
            "estimator must be a fitted SPNDensityEstimator or MSPNDensityEstimator, or a Circuit; "
            f"got {estimator!r}."
        )
    check_is_fitted(model)
    return copy(model)
