"""How classifiers of format 2 predict: by a kernel on stored rows. No fit makes one."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from skspn._utils import Array
from skspn._utils.codec import Fields, Form, attributes
from skspn._utils.loaded import indices, instance, positives, range_starts, reals
from skspn.autoencoding import LabelModel
from skspn.storage._autoencoding import read_label_model

_N_CANDIDATES = 30


@dataclass(frozen=True, eq=False)
class Similarity:
    """A Gaussian kernel on the unit sphere. Each row gains the coordinate `lift` first."""

    scale: Array
    lift: float
    gamma: float
    landmarks: Any  # already scaled

    def __call__(self, X: Any) -> Array:
        """Return the similarity of each row to each landmark."""
        rows = sparse.csr_matrix(X.multiply(self.scale)) if sparse.issparse(X) else X * self.scale
        cosines = safe_sparse_dot(rows, self.landmarks.T, dense_output=True) + self.lift**2
        cosines /= np.hypot(row_norms(rows), self.lift)[:, None]
        cosines /= np.hypot(row_norms(self.landmarks), self.lift)
        return np.exp(-self.gamma * np.maximum(2 - 2 * cosines, 0))


@dataclass(frozen=True, eq=False)
class KernelRidge:
    """Estimates the probability of each target."""

    similarity: Similarity
    slopes: Array  # (n_landmarks, n_targets)
    intercepts: Array

    def __call__(self, X: Any) -> Array:
        """Return the estimate of each target."""
        return self.similarity(X) @ self.slopes + self.intercepts


class EarlierLabelModel(LabelModel):
    """Its marginals ignore the factor on the empty set, and it seeks the mode among few sets."""

    def _marginals(self, estimates: Array, known: Array) -> Array:
        return self.mixture.posterior(estimates, known).marginals

    def _best_sets(self, estimates: Array, known: Array, objective: str) -> Array:
        if objective != "subset_accuracy":
            return super()._best_sets(estimates, known, objective)
        posterior = self.mixture.posterior(estimates, known)
        return np.array([*map(self._likeliest, posterior.weights, posterior.p.swapaxes(0, 1))])

    def _likeliest(self, weights: Array, p: Array) -> Array:
        top = np.argpartition(-weights, min(_N_CANDIDATES, len(weights)) - 1)[:_N_CANDIDATES]
        sets = self.mixture.sets[top]
        leaves = np.where(sets, p[1], p[0])
        candidates = np.vstack([leaves > 0.5, np.where(leaves % 1 == 0, leaves == 1, sets)])
        present, absent = np.log(np.maximum([leaves.T, 1 - leaves.T], np.finfo(float).tiny))
        chances = np.exp(candidates @ present + ~candidates @ absent) @ weights[top]
        return candidates[np.where(candidates.any(axis=1), chances, self.empty * chances).argmax()]


def _write_similarity(kernel: Similarity) -> Fields:
    rows = kernel.landmarks
    landmarks = [rows.data, rows.indices, rows.indptr] if sparse.issparse(rows) else rows
    return attributes("scale", "lift", "gamma")(kernel) | {"landmarks": landmarks}


def _read_similarity(scale: Any, lift: Any, gamma: Any, landmarks: Any) -> Similarity:
    width = len(reals("scale", scale, None, least=0))
    positives("lift and gamma", np.array([lift, gamma]), 2)
    if not isinstance(landmarks, list):
        return Similarity(scale, lift, gamma, reals("landmarks", landmarks, None, width))
    values, columns, start = landmarks
    indices(
        "landmarks", np.asarray(columns, np.int64), width, len(reals("landmarks", values, None))
    )
    range_starts("landmarks", np.asarray(start, np.int64), len(values))
    rows = sparse.csr_matrix((values, columns, start), (len(start) - 1, width))
    return Similarity(scale, lift, gamma, rows)


def _read_kernel_ridge(similarity: Any, slopes: Any, intercepts: Any) -> KernelRidge:
    n_landmarks = instance("similarity", similarity, Similarity).landmarks.shape[0]
    reals("slopes", slopes, n_landmarks, len(reals("intercepts", intercepts, None)))
    return KernelRidge(similarity, slopes, intercepts)


_read_model = partial(read_label_model, EarlierLabelModel, KernelRidge)
FORMS = [
    Form("similarity", Similarity, _write_similarity, _read_similarity),
    Form("kernel_ridge", KernelRidge, vars, _read_kernel_ridge),
    Form("label_model", EarlierLabelModel, vars, _read_model),
]
