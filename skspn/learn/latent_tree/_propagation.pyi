from skspn._utils import Array
from skspn.learn.latent_tree._chow_liu import SpanningTree
from skspn.learn.latent_tree._learner import LatentArrays

def log_probabilities(tree: SpanningTree, model: LatentArrays, cells: Array) -> Array: ...
def expected_counts(
    tree: SpanningTree, model: LatentArrays, cells: Array, rows: Array, weights: Array
) -> tuple[Array, Array]: ...
