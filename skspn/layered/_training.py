"""Adam on a layered circuit's likelihood, joint or conditional."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from skspn._utils.constants import PATIENCE
from skspn.layered._layers import SumBlocks
from skspn.layered._leaves import LeafLayer
from skspn.learn import Rows


@dataclass(frozen=True)
class Ascent:
    """Settings of the training. As in EM, the start is the prior: `alpha` rows for every node."""

    log_density: Callable[[Tensor], Tensor]  # under the network that is trained
    alpha: float
    max_iter: int
    batch_size: int
    learning_rate: float

    def run(
        self, network: nn.Module, train: Rows, held_out: Rows, rng: np.random.Generator
    ) -> list[float]:
        """Leave the network at its best on `held_out`, and return the scores there."""
        rows, weights = _tensors(train, network)
        judge = _tensors(held_out, network)
        n_rows = len(rows)
        total = float(train.weights.sum())
        n_batches = -(-n_rows // self.batch_size)
        start = deepcopy(network).requires_grad_(False)
        optimiser = torch.optim.Adam(network.parameters(), self.learning_rate, maximize=True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, self.max_iter * n_batches)
        scores = [self._score(*judge)]
        best = start.state_dict()
        try:
            while len(scores) <= self.max_iter and len(scores) - np.argmax(scores) <= PATIENCE:
                order = torch.as_tensor(rng.permutation(n_rows), device=rows.device)
                for batch in order.tensor_split(n_batches):
                    fit = (weights[batch] * self.log_density(rows[batch])).sum()
                    objective = n_batches * fit + self.alpha * _log_prior(network, start)
                    optimiser.zero_grad()
                    (objective / total).backward()
                    optimiser.step()
                    schedule.step()
                scores.append(self._score(*judge))
                if scores[-1] > max(scores[:-1]):
                    best = deepcopy(network.state_dict())
        finally:
            network.load_state_dict(best)
            optimiser.zero_grad()
        return scores

    def _score(self, rows: Tensor, weights: Tensor) -> float:
        with torch.no_grad():
            score = float((weights * self.log_density(rows)).sum() / weights.sum())
        return score if np.isfinite(score) else -np.inf


def _log_prior(network: nn.Module, start: nn.Module) -> Tensor:
    pairs: list[tuple[Any, Any]] = list(zip(network.modules(), start.modules()))
    terms = [
        layer.log_prior(first) for layer, first in pairs if isinstance(layer, LeafLayer | SumBlocks)
    ]
    return torch.stack([term.double() for term in terms]).sum()


def _tensors(rows: Rows, network: nn.Module) -> tuple[Tensor, Tensor]:
    device = next(network.parameters()).device
    return torch.tensor(rows.values, device=device), torch.tensor(rows.weights, device=device)
