"""What the embeddings share: decoding from whatever is known about the nodes."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from skspn._utils import Array, Versioned
from skspn._utils.constants import CHUNK_VALUES
from skspn.autoencoding._choices import complete, follow, share_out
from skspn.autoencoding._nodes import Nodes
from skspn.circuit import Circuit, GraphCircuit, Marginal


class Embedding(ABC, Versioned):
    """A map from encoded rows to components, and back."""

    def __init__(self, circuit: Circuit) -> None:
        self.source = circuit

    @property
    def circuit(self) -> GraphCircuit:
        """The nodes that are embedded. A forest beside other circuits has too many."""
        return self.source.as_graph

    @cached_property
    def nodes(self) -> Nodes:
        """All nodes of the circuit."""
        return Nodes(self.circuit)

    @property
    @abstractmethod
    def owners(self) -> Array:
        """The node that each component is about."""

    @property
    def width(self) -> int:
        """The number of components."""
        return len(self.owners)

    @property
    def scopes(self) -> list[tuple[int, ...]]:
        """The columns that each component is about."""
        return [self.nodes.columns(node) for node in self.owners]

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """The name of each component."""

    @property
    @abstractmethod
    def details(self) -> dict[str, Array]:
        """What else there is to say about each component."""

    @abstractmethod
    def encode(self, rows: Array, out: Array, first: int) -> None:
        """Write the rows' components into `out`, of shape (width, n_all_rows), from `first` on."""

    @abstractmethod
    def _decode_block(self, embedded: Array) -> Array: ...

    @abstractmethod
    def _expect_block(self, embedded: Array, is_label: Array) -> Array: ...

    def expect(self, embedded: Any, is_label: Array) -> Array:
        """Return each number's mean and each label's likeliest value, given the embedding."""
        return np.vstack([self._expect_block(block, is_label) for block in self._blocks(embedded)])

    def decode(self, embedded: Any) -> Array:
        """Return the row of each embedding, in which NaN is a missing component."""
        return np.vstack([self._decode_block(block) for block in self._blocks(embedded)])

    def filters(self) -> Array:
        """Return the mode of each component's node, with NaN outside its scope."""
        tops = self._filter_nodes()
        n_inner = self.nodes.n_inner
        chosen = self._leaves_below(np.minimum(tops, n_inner - 1), self._completed(n_rows=1))
        leaves = tops[tops >= n_inner] - n_inner
        chosen[tops >= n_inner] = -1
        chosen[tops >= n_inner, self.circuit.leaf_arrays.column[leaves]] = leaves
        return np.where(chosen < 0, np.nan, self.circuit.modes[0][chosen])

    def _filter_nodes(self) -> Array:
        return self.owners

    def _blocks(self, embedded: Any) -> Iterator[Array]:
        size = max(CHUNK_VALUES // max(self.nodes.n_inner, self.width), 8)
        for first in range(0, embedded.shape[0], size):
            block = embedded[first : first + size]
            yield block if isinstance(block, np.ndarray) else block.toarray()

    def _completed(
        self,
        n_rows: int,
        codes: Array | None = None,
        given: Array | None = None,
        leaf_gaps: Array | float = 0.0,
        reward: float = 0.0,
    ) -> Array:
        """Return a code for every sum. Leaves are at their peaks, or `leaf_gaps` from them."""
        shape = self.nodes.n_inner, n_rows
        codes = np.full(shape, -1, np.int32) if codes is None else codes
        given = np.full(shape, np.nan) if given is None else given
        peaks = np.bincount(self.circuit.graph.owner, self.circuit.modes[1], shape[0])
        own_leaves = np.zeros(shape) + peaks[:, None] + leaf_gaps
        complete(self.circuit.log_view, given, own_leaves, codes, reward)
        return codes

    def _means(self, codes: Array, is_decided: Array, is_known: Array, is_label: Array) -> Array:
        """Follow the codes as far as anything is known, and average over what lies below."""
        flows = share_out(self.circuit.view, codes, is_decided, is_known)
        return np.column_stack(
            [
                (marginal.mode if label else marginal.mean)(
                    self.circuit.leaf_flows(flows, marginal.column)
                )
                for marginal, label in zip(self._marginals, is_label)
            ]
        )

    @cached_property
    def _marginals(self) -> list[Marginal]:
        return [Marginal(Circuit([self.circuit]), j, {}) for j in range(self.circuit.n_columns)]

    def _leaves_below(self, tops: Array, codes: Array) -> Array:
        chosen = np.full((len(tops), self.circuit.n_columns), -1)
        follow(self.circuit.view, self.circuit.leaf_arrays.column, codes, tops, chosen)
        return chosen

    def _induced_leaves(self, codes: Array) -> Array:
        return self._leaves_below(np.full(codes.shape[1], self.nodes.root), codes)
