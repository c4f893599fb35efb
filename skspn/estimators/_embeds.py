"""What every estimator with a circuit's embedding does: transform, and name the result."""

from __future__ import annotations

from copy import copy
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from skspn._typing import Array
from skspn.autoencoding._embedding import Embedding
from skspn.columns._table import is_dask
from skspn.estimators._limits import MAX_OUTPUT_CELLS
from skspn.estimators._queries import RowQueries


class Embeds(TransformerMixin):
    """A transformer whose columns are the components of `_embedding_`."""

    _embedding_: Embedding

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the embedding's columns after their nodes.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked against the names seen in ``fit``.

        Returns
        -------
        names : ndarray of str
        """
        check_is_fitted(self)
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        return np.array(self._embedding_.names, object)

    def _embed(self, model: RowQueries, X: Any) -> Array:
        if is_dask(X):
            parts = model._partitions(X)
            return parts.matrix(partial(copy(self)._embed, copy(model)), self._embedding_.width)
        table, embedding = model._check_table(X), self._embedding_
        require_room(len(table), embedding.width)
        # Column by column in memory, as the passes produce it and as DataFrames keep it.
        out = np.empty((embedding.width, len(table)))

        def embed(part: slice) -> None:
            embedding.encode(model._schema_.encode(table[part])[0], out, part.start)

        model._for_chunks(embed, len(table))
        return out.T


def require_room(n_rows: int, width: int) -> None:
    """Refuse an output past the limit before any of it is made."""
    if n_rows * width > MAX_OUTPUT_CELLS:
        raise ValueError(
            f"The result would have {n_rows:,} rows of {width:,} cells, past the limit of "
            f"{MAX_OUTPUT_CELLS:,} cells. Bound the embedding's width with max_features of "
            "SPAETransformer, or pass fewer rows at a time."
        )
