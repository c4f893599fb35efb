"""CAT embeddings: the child that each sum chooses."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.sparse import csr_matrix, vstack

from skspn._utils import Array
from skspn.autoencoding._choices import choose_everywhere, choose_on_path
from skspn.autoencoding._embedding import Embedding
from skspn.circuit import Circuit, Pass, ramps, starts

# In nats. On a path, a known code shows that its sum was reached, which outweighs any likelihood.
_PATH_REWARD = 1e4


class Codes(Embedding):
    """One component for each sum, from the root down. Without sums, the root has the code 0."""

    def __init__(self, circuit: Circuit, on_path: bool, max_features: int | None = None) -> None:
        super().__init__(circuit)
        self.on_path, nodes = on_path, self.nodes
        sums = np.flatnonzero(nodes.is_sum)[::-1] if nodes.is_sum.any() else np.array([nodes.root])
        if max_features is not None:
            sums = sums[nodes.ranked(sums, nodes.reach)[:max_features]]
        self.sums = sums
        self.n_codes = np.where(nodes.is_sum[sums], nodes.n_children[sums], 1)

    @property
    def owners(self) -> Array:
        return self.sums

    @property
    def names(self) -> list[str]:
        return [f"code{name}" for name in self.circuit.names[self.sums]]

    @property
    def details(self) -> dict[str, Array]:
        return {"n_codes": self.n_codes}

    def encode(self, rows: Array, out: Array, first: int) -> None:
        for part, codes in self.choose(rows):
            out[:, first + part.start : first + part.stop] = codes

    def choose(self, rows: Array) -> Iterator[tuple[slice, Array]]:
        """Yield each block of rows with its codes, of shape (n_sums, n_block_rows)."""
        graph = self.circuit.log_view
        sweep = Pass(self.circuit, maximise=True)
        for part in sweep.up(rows):
            codes = np.full(sweep.values.shape, -1, np.int32)
            codes[-1] = 0
            if self.on_path:
                choose_on_path(graph, sweep.values, codes)
            else:
                choose_everywhere(graph, sweep.values, codes)
            yield part, codes[self.sums]

    def _decode_block(self, embedded: Array) -> Array:
        return self.circuit.modes[0][self._induced_leaves(self._choices(embedded)[0])]

    def _expect_block(self, embedded: Array, is_label: Array) -> Array:
        codes, is_known = self._choices(embedded)
        return self._means(codes, is_known, is_known, is_label)

    def _choices(self, embedded: Array) -> tuple[Array, Array]:
        """Return a code for every sum, and whether the embedding held it."""
        codes = np.full((self.nodes.n_inner, len(embedded)), -1, np.int32)
        codes[self.sums] = self._read(embedded).T
        is_known = codes >= 0
        reward = _PATH_REWARD if self.on_path else 0.0
        return self._completed(len(embedded), codes=codes, reward=reward), is_known

    def _read(self, embedded: Array) -> Array:
        """Round noise to the nearest code. A whole number out of range is no noise."""
        codes = np.where(np.isnan(embedded), -1, np.rint(embedded))
        nearest = np.clip(codes, -1, self.n_codes - 1)
        for row, k in np.argwhere((nearest != codes) & (codes == embedded))[:1]:
            raise ValueError(
                f"Component {k} ({self.names[k]!r}) holds {embedded[row, k]:g}, but its codes are "
                f"0 to {self.n_codes[k] - 1}, and -1 or NaN for none."
            )
        return nearest


class OneHotCodes(Codes):
    """One component for each child of each sum. A sum without a code has only zeros."""

    def __init__(self, circuit: Circuit, on_path: bool, max_features: int | None = None) -> None:
        super().__init__(circuit, on_path, max_features)
        room = (max_features or self.n_codes.sum()) - starts(self.n_codes)[:-1]
        self.sums = self.sums[room > 0]
        self.n_codes = np.minimum(self.n_codes, room)[room > 0]

    @cached_property
    def owners(self) -> Array:
        return np.repeat(self.sums, self.n_codes)

    @property
    def names(self) -> list[str]:
        names = self.circuit.names[self.owners]
        return [f"code{name}_{code}" for name, code in zip(names, ramps(self.n_codes))]

    @property
    def details(self) -> dict[str, Array]:
        return {"code": ramps(self.n_codes)}

    def encode(self, rows: Array, out: Array, first: int) -> None:
        out[:, first : first + len(rows)] = self.encode_sparse(rows).T.toarray()

    def encode_sparse(self, rows: Array) -> csr_matrix:
        """Return the rows' components as a sparse matrix."""
        blocks = []
        first_component = starts(self.n_codes)
        for _, codes in self.choose(rows):
            codes[-1, codes[-1] >= self.n_codes[-1]] = -1  # cut off by max_features
            k, row = np.divmod(np.flatnonzero(codes >= 0), codes.shape[1])
            ones = np.ones(len(row)), (row, first_component[k] + codes[k, row])
            blocks.append(csr_matrix(ones, (codes.shape[1], self.width)))
        return vstack(blocks, "csr")

    def _read(self, embedded: Array) -> Array:
        """Take each sum's largest component, if it is positive."""
        scores = np.nan_to_num(embedded)
        first = starts(self.n_codes)[:-1]
        best = np.maximum.reduceat(scores, first, axis=1)
        is_best = scores == np.repeat(best, self.n_codes, axis=1)
        codes = np.where(is_best, ramps(self.n_codes), self.width)
        return np.where(best > 0, np.minimum.reduceat(codes, first, axis=1), -1)

    def _filter_nodes(self) -> Array:
        if not self.nodes.is_sum.any():
            return self.owners
        return self.nodes.child(self.owners, ramps(self.n_codes))
