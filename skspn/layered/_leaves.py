"""The leaf families as modules, one for each group of the circuit.

Parameters are unconstrained and free of the column's units, so that any optimiser and one learning
rate serve them all. Cells are read in double precision, whatever the parameters' type.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from skspn.circuit import MAX_RATE, MIN_WEIGHT, Gaussians, Histograms, Leaves, Poissons
from skspn.learn.gradient import as_array, constants, exact, parameter

_MAX_TILT = 0.999  # below one, so that the density stays positive across a cell
_MAX_Z = 1e150  # its square is still a double


class LeafLayer(nn.Module, ABC):
    """The leaves of one family over one column."""

    def __init__(self, group: Leaves) -> None:
        super().__init__()
        self.column = group.column
        self.n_leaves = len(group)

    def forward(self, x: Tensor) -> Tensor:
        """Return log-densities of shape (n_leaves, n_rows); zero where `x` is missing."""
        missing = x.isnan()
        # Masking only the result would leave NaN in the gradients.
        return self.log_density(x.masked_fill(missing, 0)).masked_fill(missing, 0)

    def extra_repr(self) -> str:
        return f"column={self.column}, n_leaves={self.n_leaves}"

    @abstractmethod
    def log_density(self, x: Tensor) -> Tensor:
        """Return each leaf's log-density, or log-mass, at each of `x`."""

    @abstractmethod
    def log_prior(self, start: Self) -> Tensor:
        """Return the expected log-likelihood of a value from each of `start`, plus a constant."""

    @abstractmethod
    def group(self) -> Leaves:
        """Return the leaves as a circuit holds them."""


def leaf_layer(group: Leaves, min_std: float) -> LeafLayer:
    """Return the module of the group's family."""
    if isinstance(group, Gaussians):
        return GaussianLeaves(group, min_std)
    if isinstance(group, Poissons):
        return PoissonLeaves(group)
    if isinstance(group, Histograms):
        return TableLeaves(group.dense())
    raise ValueError(
        f"Column {group.column} has {type(group).__name__} leaves, which have no layer."
    )


class TableLeaves(LeafLayer):
    """Masses are the softmax of `logits`, and tilts the tanh of `slopes`. Zeros stay zero."""

    def __init__(self, group: Histograms) -> None:
        super().__init__(group)
        self._start, grid = group, group.grid
        self.cells = constants(grid.cells.lo, grid.cells.hi)
        self.shapes = constants(grid.origin, grid.decay, grid.stretch, grid.log_height)
        self.impossible = nn.Buffer(torch.from_numpy(group.mass == 0))
        self.logits = parameter(np.log(np.where(group.mass == 0, 1, group.mass)))
        self.slopes = None if group.tilt is None else parameter(np.arctanh(group.tilt / _MAX_TILT))

    def log_density(self, x: Tensor) -> Tensor:
        lo, hi = exact(self.cells)
        cell = (torch.searchsorted(lo, x.detach(), right=True) - 1).clamp(min=0)
        inside = (lo[cell] <= x) & (x <= hi[cell])
        origin, decay, stretch, log_height = exact(self.shapes)[:, cell]
        offset = torch.where(inside, x - origin, 0)
        dtype = self.logits.dtype
        log_shape = torch.where(inside, log_height - decay * offset, -math.inf).to(dtype)
        cell = cell.expand(self.n_leaves, -1)
        log_density = self._log_mass(self.logits).gather(1, cell) + log_shape
        if self.slopes is None:
            return log_density
        tilt = (_MAX_TILT * self.slopes.tanh()).gather(1, cell)
        return log_density + torch.log1p(tilt * (stretch * offset).to(dtype))

    def log_prior(self, start: Self) -> Tensor:
        mass = start._log_mass(start.logits).exp()
        terms = self._log_mass(self.logits).masked_fill(self.impossible, 0)
        if self.slopes is not None and start.slopes is not None:
            # To second order in the tilts.
            terms = terms - (self.slopes.tanh() - start.slopes.tanh()) ** 2 / 6
        return (mass * terms).sum()

    def group(self) -> Histograms:
        mass = as_array(self._log_mass(self.logits.double()).exp())
        mass = np.where(self._start.mass > 0, np.maximum(mass, MIN_WEIGHT), 0)
        tilt = None if self.slopes is None else _MAX_TILT * np.tanh(as_array(self.slopes))
        return replace(self._start, mass=mass, tilt=tilt)

    def _log_mass(self, logits: Tensor) -> Tensor:
        return logits.masked_fill(self.impossible, -math.inf).log_softmax(dim=1)


class GaussianLeaves(LeafLayer):
    """Each mean moves by `shift` first deviations, and each deviation by the factor `log_scale`."""

    def __init__(self, group: Gaussians, min_std: float) -> None:
        super().__init__(group)
        floor = np.clip(min_std, 1e-6 * group.std, group.std / 2)
        self.first = constants(group.mean, group.std, floor)
        self.shift = parameter(np.zeros(len(group)))
        self.log_scale = parameter(np.zeros(len(group)))

    def log_density(self, x: Tensor) -> Tensor:
        mean, std = self._moments()
        z = ((x - mean[:, None]) / std[:, None]).clamp(-_MAX_Z, _MAX_Z)
        log_peak = -torch.log(std * math.sqrt(2 * math.pi))
        return (log_peak[:, None] - z**2 / 2).to(self.shift.dtype)

    def log_prior(self, start: Self) -> Tensor:
        mean, std = self._moments()
        start_mean, start_std = start._moments()
        squares = ((mean - start_mean) / std) ** 2 + (start_std / std) ** 2
        return (torch.log(start_std / std) - squares / 2).sum()

    def group(self) -> Gaussians:
        mean, std = self._moments()
        return Gaussians(self.column, as_array(mean), as_array(std))

    def _moments(self) -> tuple[Tensor, Tensor]:
        mean, std, floor = exact(self.first)
        # Without a floor, a leaf on tied values would gain likelihood without end.
        return mean + std * self.shift, floor + (std - floor) * self.log_scale.double().exp()


class PoissonLeaves(LeafLayer):
    """Each rate moves by about `shift` first deviations."""

    def __init__(self, group: Poissons) -> None:
        super().__init__(group)
        self.first = constants(np.log(group.rate), 1 / np.sqrt(1 + group.rate))
        self.shift = parameter(np.zeros(len(group)))

    def log_density(self, x: Tensor) -> Tensor:
        log_rate = self._log_rate()[:, None]
        log_mass = x * log_rate - log_rate.exp() - torch.lgamma(x.clamp(min=0) + 1)
        return log_mass.masked_fill(x < 0, -math.inf).to(self.shift.dtype)

    def log_prior(self, start: Self) -> Tensor:
        log_rate = self._log_rate()
        return (start._log_rate().exp() * log_rate - log_rate.exp()).sum()

    def group(self) -> Poissons:
        return Poissons(self.column, np.exp(as_array(self._log_rate())))

    def _log_rate(self) -> Tensor:
        log_rate, unit = exact(self.first)
        return (log_rate + unit * self.shift).clamp(math.log(MIN_WEIGHT), math.log(MAX_RATE))
