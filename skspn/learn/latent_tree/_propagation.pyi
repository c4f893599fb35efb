from skspn._utils import Array
from skspn.learn.latent_tree._chow_liu import Tree
from skspn.learn.latent_tree._learner import TreeTables

def log_probabilities(tree: Tree, model: TreeTables, cells: Array) -> Array: ...
def add_expected_counts(
    tree: Tree, model: TreeTables, cells: Array, weights: Array, counts: TreeTables
) -> None: ...
