"""Leaf distributions, held as one group of arrays for each column and family."""

from skspn.circuit._leaves._base import Family, Leaves
from skspn.circuit._leaves._compact import CompactHistograms
from skspn.circuit._leaves._gaussian import Gaussians
from skspn.circuit._leaves._histogram import Histograms
from skspn.circuit._leaves._poisson import Poissons

# Every family, under the name that it has in stored files.
FAMILIES: dict[str, type[Leaves]] = {
    "gaussians": Gaussians,
    "poissons": Poissons,
    "tables": Histograms,
    "compact_tables": CompactHistograms,
}

__all__ = [
    "FAMILIES",
    "CompactHistograms",
    "Family",
    "Gaussians",
    "Histograms",
    "Leaves",
    "Poissons",
]
