"""Belief networks of unbounded depth and width, and the Indian buffet priors over them."""

from skspn.belief._network import Network, Structure
from skspn.belief._priors import sample_cibp, sample_ecibp, sample_ibp

__all__ = ["Network", "Structure", "sample_cibp", "sample_ecibp", "sample_ibp"]
