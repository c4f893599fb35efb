"""A layered circuit whose scopes are not decided yet, and the gradient steps that decide them.

The layers form a complete binary tree of regions. A region has K products, each of one sum from
both regions below it, and K sums over those products. The products of a lowest region hold a leaf
for each of its columns, so one matrix, of shape (n_regions, n_columns), fixes every scope.

That matrix is relaxed to probabilities. With each of its columns summing to one, the scope matrices
C above it stay in [0, 1] and the root's is all ones. Completeness and decomposability then both
come to ``C**2 - C = 0``, which a growing penalty enforces. The likelihood of a fractional matrix is
its mean over the valid circuits drawn from it, so no gain comes from counting a column twice.
"""

import numpy as np
import torch
from torch import Tensor

from skspn._utils import Array, checkpoint
from skspn.circuit import starts
from skspn.learn._binning import MISSING_BIN
from skspn.learn._data import Bins
from skspn.learn.gradient._tensors import as_array, log_mix

_HIDDEN_SHARE = 0.35
_WEIGHT_STEP, _SCOPE_STEP = 0.2, 20.0
# Shares of the steps. At first only the weights learn. At last their step falls and the penalty
# grows; any sooner, it would hold the columns where they were dealt.
_WARM_UP, _SETTLING = 0.1, 0.7
_FORGETTING, _PENALTY = 0.0005, 0.1
_FIRST_LEAD, _FIRST_NOISE, _FIRST_STICKINESS = 3.0, 1.5, 3.0  # in logits
_PRIOR_ROWS = 0.5  # for each node
_MAX_LOGIT = 20.0  # keeps every probability within single precision


class Relaxation:
    """Weights, a leaf for every column in every lowest region, and the columns' preferences.

    Regions are numbered level by level from the root, so those under ``r`` are ``2r + 1`` and
    ``2r + 2``. The root uses only its first sum. Leaves are tables over `bins`.
    """

    def __init__(
        self,
        bins: Bins,
        weights: Array,
        depth: int,
        n_states: int,
        device: torch.device,
        rng: np.random.Generator,
    ) -> None:
        self.depth, self._device, self._rng, self._row_weights = depth, device, rng, weights
        n_regions = 2**depth
        n_columns = len(bins.codes)
        n_bins = np.maximum(bins.n_bins, 1)
        self._codes = bins.codes
        self._first_bin = starts(n_bins)[:-1]
        self._column_of_bin = np.repeat(np.arange(n_columns), n_bins)
        counts = [np.bincount(x, weights, n)[:n] + 1 for x, n in zip(bins.codes, n_bins)]
        marginals = np.concatenate([counted / counted.sum() for counted in counts])[:, None, None]
        self._marginals = self._tensor(marginals)

        noise = rng.normal(size=(len(marginals), n_regions, n_states)) / np.sqrt(2)
        self._leaves = self._tensor(np.log(marginals) + _FIRST_NOISE * noise).requires_grad_()
        noise = rng.normal(size=(2 * n_regions - 1, n_states, n_states)) / 2
        self._sums = self._tensor(_FIRST_STICKINESS * np.eye(n_states) + noise).requires_grad_()
        dealt = rng.permutation(n_columns) % n_regions
        self.preferences = self._tensor(_FIRST_LEAD * np.eye(n_regions)[:, dealt])

    def optimise(self, n_steps: int, batch_size: int, regions: Array | None = None) -> Array:
        """Return each column's region, rounded. Given `regions`, learn only the weights."""
        rng, weights = self._rng, self._row_weights
        batches = rng.choice(len(weights), (n_steps, batch_size), p=weights / weights.sum())
        n_columns = len(self._codes)
        n_hidden = int(np.ceil(_HIDDEN_SHARE * n_columns))
        adam = torch.optim.Adam([self._leaves, self._sums], _WEIGHT_STEP, (0.9, 0.99), 1e-12)
        for progress, batch in zip(np.linspace(0, 1, n_steps), batches):
            checkpoint()
            drawn = self._draw() if regions is None else self._tensor(regions)
            hidden = np.sort(rng.permutation(n_columns)[:n_hidden])
            fit, gains = self.objective(drawn, batch, hidden)
            settled = max(progress - _SETTLING, 0) / (1 - _SETTLING)
            adam.param_groups[0]["lr"] = _WEIGHT_STEP * (1 - 0.95 * settled)
            adam.zero_grad()
            (-fit).backward()
            adam.step()
            for logits in (self._leaves, self._sums):
                logits.detach().clamp_(-_MAX_LOGIT, _MAX_LOGIT)
            if regions is None and progress >= _WARM_UP:
                self._move_columns(hidden, gains, settled)
        return self.preferences.argmax(dim=0).cpu().numpy() if regions is None else regions

    def objective(self, regions: Tensor, rows: Array, hidden: Array) -> tuple[Tensor, Tensor]:
        """Return what the weights maximise, and the gains, of shape (n_regions, n_hidden).

        A gain is the mean of ``log p(hidden cell | visible cells)`` with the cell's column in that
        region. As ``log p(row) = log p(rest) + log p(cell | rest)``, it is the derivative of the
        likelihood by the probability of the column being there. One pass gives them all.
        """
        log_leaves = self._log_leaves()
        sums = self._sums.log_softmax(dim=2)
        visible = np.setdiff1d(np.arange(len(self._codes)), hidden)
        products = self._lowest_products(log_leaves, regions, rows, visible)
        log_likelihood = self._upward(products, sums.exp())
        (flows,) = torch.autograd.grad(log_likelihood.sum(), products, retain_graph=True)

        kept = np.flatnonzero(np.isin(self._column_of_bin, hidden))
        bins, observed = self._bins(rows, hidden)
        predicted = log_leaves.index_select(0, self._tensor(kept)).exp().transpose(0, 1) @ flows
        where = self._tensor(np.searchsorted(kept, bins)).expand(len(flows), -1, -1)
        gains = (predicted.gather(1, where).log() * self._tensor(observed)).mean(dim=2)

        prior = (self._marginals * log_leaves).sum() + sums.mean(dim=2).sum()
        prior = _PRIOR_ROWS * prior / self._row_weights.sum()
        # Every region's leaves learn to predict, or no column would ever find a better place.
        return log_likelihood.mean() + gains.sum() + prior, gains.detach()

    def violation(self, assignment: Tensor) -> Tensor:
        """Return ``C - C**2`` summed over the layers, for each column of a relaxed `assignment`."""
        scopes = [assignment]
        for _ in range(self.depth):
            scopes.append(scopes[-1].unflatten(0, (-1, 2)).sum(dim=1))
        C = torch.cat(scopes)
        return (C - C**2).sum(dim=0)

    def flows(self, regions: Array, rows: Array) -> Array:
        """Return each lowest product's posterior, of shape (n_regions, n_states, n_rows)."""
        with torch.no_grad():
            columns = np.arange(len(self._codes))
            products = self._lowest_products(
                self._log_leaves(), self._tensor(regions), rows, columns
            )
        log_likelihood = self._upward(products.requires_grad_(), self._sums.detach().softmax(dim=2))
        return as_array(torch.autograd.grad(log_likelihood.sum(), products)[0])

    def sum_weights(self) -> Array:
        """Return each region's weights, of shape (n_all_regions, n_sums, n_products)."""
        return as_array(self._sums.double().softmax(dim=2))

    def _move_columns(self, hidden: Array, gains: Tensor, settled: float) -> None:
        """Take an exponentiated-gradient step, which keeps each column's total at one."""
        columns = self._tensor(hidden)
        logits = self.preferences[:, columns]
        assignment = logits.softmax(dim=0).requires_grad_()
        (push,) = torch.autograd.grad(self.violation(assignment).sum(), assignment)
        # Early gains come from leaves that know little, so they are slowly forgotten.
        slope = gains - _FORGETTING * (1 - settled) * logits - _PENALTY * settled * push
        self.preferences[:, columns] = (logits + _SCOPE_STEP * slope).log_softmax(dim=0)

    def _draw(self) -> Tensor:
        noise = self._tensor(self._rng.gumbel(size=self.preferences.shape))
        return (self.preferences + noise).argmax(dim=0)

    def _log_leaves(self) -> Tensor:
        """Return log-masses of shape (n_bins, n_regions, n_states)."""
        column = self._tensor(self._column_of_bin)
        totals = self._leaves.new_zeros(len(self._codes), *self._leaves.shape[1:])
        totals = totals.index_add(0, column, self._leaves.exp())
        return self._leaves - totals.log().index_select(0, column)

    def _lowest_products(
        self, log_leaves: Tensor, regions: Tensor, rows: Array, columns: Array
    ) -> Tensor:
        """Return log-values given these columns, of shape (n_regions, n_states, n_rows)."""
        n_bins, n_regions, n_states = log_leaves.shape
        region = regions[self._tensor(self._column_of_bin)].view(-1, 1, 1).expand(-1, 1, n_states)
        table = torch.cat([log_leaves.gather(1, region)[:, 0], log_leaves.new_zeros(1, n_states)])
        bins, observed = self._bins(rows, columns)
        values = table.index_select(0, self._tensor(np.where(observed, bins, n_bins).ravel()))
        products = values.new_zeros(n_regions, len(rows), n_states)
        values = values.view(len(columns), len(rows), n_states)
        return products.index_add(0, regions[self._tensor(columns)], values).mT.contiguous()

    def _upward(self, products: Tensor, weights: Tensor) -> Tensor:
        root, *levels = weights.split([2**level for level in range(self.depth + 1)])
        for level in reversed(levels):
            products = log_mix(level, products).unflatten(0, (-1, 2)).sum(dim=1)
        return log_mix(root[:, :1], products).flatten()

    def _bins(self, rows: Array, columns: Array) -> tuple[Array, Array]:
        """Return each cell's bin among all, the column's first if missing; and which are not."""
        codes = self._codes[:, rows][columns]
        observed = codes != MISSING_BIN
        return self._first_bin[columns, None] + codes * observed, observed

    def _tensor(self, values: Array) -> Tensor:
        dtype = torch.int64 if values.dtype.kind in "iu" else torch.float32
        return torch.as_tensor(values, dtype=dtype, device=self._device)
