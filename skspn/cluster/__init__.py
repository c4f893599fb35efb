"""Dask collections as input. All of it is private, and Dask is imported only when one comes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skspn.cluster._partitions import Partitions


def partitions(X: Any, sample_weight: Any = None) -> Partitions:
    """Wrap a Dask collection."""
    from skspn.cluster._partitions import Partitions

    return Partitions(X, sample_weight)
