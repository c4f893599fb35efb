"""Leaves from counts: each column's model, smoothing, and shapes."""

from skspn.learn.leaves._models import (
    HistogramModel,
    LeafModel,
    leaf_models,
    table_model,
    tail_damping,
)
