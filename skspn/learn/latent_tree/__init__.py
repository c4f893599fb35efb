"""Hidden Chow-Liu trees: the learner, the tree over the columns, and the messages along it."""

from skspn.learn.latent_tree._learner import LatentTree
