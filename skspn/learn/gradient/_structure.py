"""``structure="gradient"``: relax the scopes, learn them, round them, and finish with EM."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array

from skspn._utils import Array, checkpoint
from skspn._utils.constants import CHUNK_ROWS, HELD_OUT_SHARE, N_QUANTILES
from skspn.circuit import Assembler, Circuit, Component, GraphCircuit
from skspn.learn._data import Dataset
from skspn.learn._em import EM
from skspn.learn._rows import Rows
from skspn.learn.gradient._relaxation import Relaxation
from skspn.learn.gradient._tensors import check_device
from skspn.learn.leaves import LeafModel

_BITS_A_REGION = 6
_MAX_LEAF_PARAMETERS = 2**20
_BATCH_ROWS = 256
_MOST_STEPS, _MAX_STATES = 600, 32
_EM_BATCHES = 8
_EM_BUDGET = 5e9  # edges times rows times epochs; counted, not timed, so fits repeat
_STATES_PER_ROOT_ROW, _LEAST_STEPS = 0.4, 50  # half a latent tree's states, as regions are wider


@dataclass(frozen=True)
class GradientStructure:
    """Settings of the learner: a tree of ``2 ** depth`` lowest regions, and `n_states` in each."""

    depth: int
    n_states: int
    n_steps: int
    models: list[LeafModel]
    max_iter: int
    device: torch.device

    @classmethod
    def sized(
        cls,
        data: Dataset,
        models: list[LeafModel],
        n_states: int | None,
        max_iter: int,
        device: str,
    ) -> GradientStructure:
        """Return the learner, sized to the data."""
        n_rows = data.weights.sum()
        n_bins = np.maximum(data.whole().binned(N_QUANTILES).n_bins, 1)
        if n_states is None:
            n_states = int(np.clip(_STATES_PER_ROOT_ROW * np.sqrt(n_rows), 2, _MAX_STATES))
        wanted = np.clip(np.log2(n_bins).sum() / _BITS_A_REGION, 1, len(n_bins))
        affordable = max(_MAX_LEAF_PARAMETERS / (n_bins.sum() * n_states), 2)
        return cls(
            depth=int(min(np.ceil(np.log2(wanted)), np.log2(affordable))),
            n_states=n_states,
            n_steps=int(np.clip(n_rows / 2, _LEAST_STEPS, _MOST_STEPS)),
            models=models,
            max_iter=max_iter,
            device=check_device(device),
        )

    def __call__(
        self, train: Dataset, held_out: Dataset, rng: np.random.Generator
    ) -> tuple[Component, int]:
        """Return the graph, and the epochs of EM that it took."""
        if not held_out:
            train, held_out = train.hold_out(HELD_OUT_SHARE, rng)
        circuit, n_epochs = self.finish(self.search(train, rng)[0], train, held_out, rng)
        return circuit.as_graph, n_epochs

    def search(
        self, data: Dataset, rng: np.random.Generator, regions: Array | None = None
    ) -> tuple[Circuit, Array]:
        """Return the rounded circuit and each column's lowest region, which `regions` can fix."""
        # The caller may have turned gradients off, even for good.
        with torch.inference_mode(False), torch.enable_grad():
            bins = data.whole().binned(N_QUANTILES)
            relaxation = Relaxation(bins, data.weights, self.depth, self.n_states, self.device, rng)
            regions = relaxation.optimise(self.n_steps, _BATCH_ROWS, regions)
            counts = _leaf_counts(relaxation, regions, data)
        groups = [model.fit_counts(counted) for model, counted in zip(self.models, counts)]
        graph = _assemble(relaxation.sum_weights(), regions).graph()
        return Circuit([GraphCircuit(graph, groups)]), regions

    def finish(
        self, start: Circuit, data: Dataset, held_out: Dataset, rng: np.random.Generator
    ) -> tuple[Circuit, int]:
        """Run mini-batch EM on the rows as they are, without bins."""
        em = EM.with_leaf_models(start, self.models[0].alpha, self.models)
        affordable = max(int(_EM_BUDGET / (start.n_edges * len(data) + 1)), 2)
        batch_size = max(len(data) // _EM_BATCHES + 1, 2 * _BATCH_ROWS)
        max_iter = min(affordable, self.max_iter)
        return em.run(Rows.of(data), Rows.of(held_out), max_iter, batch_size, rng)


def _leaf_counts(relaxation: Relaxation, regions: Array, data: Dataset) -> list[Array]:
    """Return for each column the expected counts on its own grid, of shape (n_states, n_cells)."""
    counts = [np.zeros((1, n_cells + 1)) for n_cells in data.n_cells]
    for rows in np.array_split(np.arange(len(data)), len(data) // CHUNK_ROWS + 1):
        checkpoint()
        flows = relaxation.flows(regions, rows)
        for j, cells in enumerate(data.cells[:, rows]):
            shape = len(rows), data.n_cells[j] + 1
            in_cell = csr_array((data.weights[rows], (np.arange(len(rows)), cells)), shape)
            counts[j] = counts[j] + flows[regions[j]] @ in_cell
    return [counted[:, :-1] for counted in counts]


def _assemble(weights: Array, regions: Array) -> Assembler:
    """Leave out the regions without columns, and merge the sums that are then stacked."""
    assembler = Assembler()
    n_states = weights.shape[1]
    first_lowest = len(weights) // 2
    # For each region with columns: products, and the weights by which its sums mix them.
    pending: dict[int, tuple[list[int], Array]] = {}
    for r in reversed(range(len(weights))):
        below = [pending.pop(child) for child in (2 * r + 1, 2 * r + 2) if child in pending]
        columns = np.flatnonzero(regions == r - first_lowest)
        if len(below) == 1:
            pending[r] = below[0][0], weights[r] @ below[0][1]
        elif below:
            sums = np.column_stack([assembler.sums(*child) for child in below])
            pending[r] = [assembler.product(pair) for pair in sums], weights[r]
        elif len(columns):
            leaves = columns * n_states + np.arange(n_states)[:, None]
            pending[r] = [assembler.product((), of_state) for of_state in leaves], weights[r]
    products, mixing = pending[0]
    assembler.sums(products, mixing[:1])
    return assembler
