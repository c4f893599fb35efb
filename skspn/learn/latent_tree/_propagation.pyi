from skspn._utils import Array
from skspn.learn.latent_tree._chow_liu import Tree
from skspn.learn.latent_tree._learner import TreeTables

def log_probabilities(tree: Tree, model: TreeTables, cells: Array) -> Array: ...
def expected_counts(
    tree: Tree, model: TreeTables, cells: Array, rows: Array, weights: Array
) -> tuple[Array, Array]: ...
