"""Leaf distributions, held as one group of arrays for each column and family."""

from skspn.circuit._leaves._base import Family, Leaves
from skspn.circuit._leaves._compact import CompactTables
from skspn.circuit._leaves._gaussian import Gaussians
from skspn.circuit._leaves._poisson import Poissons
from skspn.circuit._leaves._table import Tables

# Every family, under the name that it has in stored files.
FAMILIES: dict[str, type[Leaves]] = {
    "gaussians": Gaussians,
    "poissons": Poissons,
    "tables": Tables,
    "compact_tables": CompactTables,
}

__all__ = ["FAMILIES", "CompactTables", "Family", "Gaussians", "Leaves", "Poissons", "Tables"]
