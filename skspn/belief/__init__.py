"""Belief networks of unbounded depth and width, and the Indian buffet priors over them."""

from skspn.belief._causes import Causes, find_causes
from skspn.belief._diagnostics import effective_size, r_hat
from skspn.belief._encoding import Encoding
from skspn.belief._labels import MAX_CELLS, Labels
from skspn.belief._network import Network, Structure
from skspn.belief._predict import Mixture
from skspn.belief._priors import sample_cibp, sample_ecibp, sample_ibp
from skspn.belief._queries import Queries
from skspn.belief._sampler import TRACED, Chain, Plan, resume
from skspn.belief._stopping import Check, run_until_settled
from skspn.belief._warp import Warp

__all__ = ["Network", "Structure", "sample_cibp", "sample_ecibp", "sample_ibp"]
