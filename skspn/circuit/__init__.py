"""Sum-product circuits: the fitted model, and a builder to make one by hand."""

from skspn.circuit._builder import CircuitBuilder
from skspn.circuit._circuit import Circuit, mix, unmix
from skspn.circuit._component import Binning, Component, LeafFlows
from skspn.circuit._forest import Forest, join_trees, pairs_of_products
from skspn.circuit._graph import GraphCircuit, mixture_of_products
from skspn.circuit._grid import Grid
from skspn.circuit._inference import (
    cell_log_densities,
    log_evidence,
    most_probable,
    naming_rows,
    posteriors,
    require_possible,
    sample_rows,
)
from skspn.circuit._information import column_entropy, shared_information
from skspn.circuit._interval_set import Conditions, IntervalSet, ramps
from skspn.circuit._lattice import Lattice
from skspn.circuit._layout import MIN_WEIGHT, Assembler, Graph, make_graph, starts
from skspn.circuit._leaves import (
    FAMILIES,
    CompactHistograms,
    Gaussians,
    Histograms,
    Leaves,
    Poissons,
)
from skspn.circuit._leaves._base import concatenate, normalise_logs
from skspn.circuit._leaves._poisson import MAX_RATE
from skspn.circuit._linear import evaluate_events
from skspn.circuit._marginal import Marginal
from skspn.circuit._passes import BLOCK_ROWS, Pass
from skspn.circuit._pruning import pruned
from skspn.circuit._routing import ForestArrays, most_uniforms
from skspn.circuit._symbolic import to_expression
from skspn.circuit._validity import unit_scopes
from skspn.circuit._views import GraphView

__all__ = ["Circuit", "CircuitBuilder"]
