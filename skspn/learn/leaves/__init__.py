"""Leaves from counts: each column's model, smoothing, and shapes."""

from skspn.learn.leaves._models import (
    HistogramModel,
    LeafModel,
    grid_model,
    leaf_models,
    tail_damping,
)
