"""The rich embedding of format 2, whose blends compare a row with stored ones. No fit makes one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from skspn._utils import Array
from skspn._utils.codec import Form, attributes
from skspn._utils.loaded import indices, instance, positives, reals
from skspn.autoencoding import Activations, FactorModel, RichEmbedding, Values, fill
from skspn.storage._autoencoding import check_rich

_FAR = 4.0  # standard deviations, beyond which an activation grows by its logarithm
_EXACT = 1e-14  # the noise of a blend, as a share of its variance
RICH_FIELDS = ("inputs", "blends", "value_names", "factor", "is_label")


@dataclass(frozen=True, eq=False)
class OwnValues:
    """The values, with their quantiles and the normal scores of those."""

    column: Array
    code: Array
    mean: Array
    scale: Array
    knots: Array
    scores: Array


@dataclass(frozen=True, eq=False)
class Inputs:
    """What the blends are linear in."""

    values: OwnValues
    activations: Activations
    holed: Array
    landmarks: Array
    gamma: float


@dataclass(frozen=True, eq=False)
class Blends:
    """``inputs @ slopes - offset``. The values are ``centre + blends @ loadings``, plus noise."""

    slopes: Array
    offset: Array
    variance: Array
    centre: Array
    loadings: Array
    noise: Array


class Rich(RichEmbedding):
    """Today's embedding, with no nodes and with blends for axes."""

    _axis_kind = "blend"

    def __init__(
        self, inputs: Inputs, blends: Blends, value_names: list[str], factor: float, is_label: Array
    ) -> None:
        self.inputs, self.blends = inputs, blends
        self.value_names, self.factor = value_names, factor
        old = inputs.values
        n_blends = len(blends.variance)
        none = np.empty(0, np.int64)
        low = old.knots[:, 0]
        high = old.knots[:, -1]
        loadings = np.hstack([blends.loadings, np.eye(n_blends)])
        decoder = FactorModel(
            np.append(blends.centre, np.zeros(n_blends)),
            np.sqrt(blends.variance)[:, None] * loadings,
            np.append(blends.noise, _EXACT * blends.variance),
        )
        super().__init__(
            Values(old.column, old.code, old.mean, old.scale, low, high, none),
            inputs.activations.subset(none, np.empty((2, 0))),
            blends.loadings.T,
            len(value_names),
            value_names + [f"blend{k}" for k in range(n_blends)],
            np.repeat([factor, 1.0], [len(value_names), n_blends]),
            decoder,
            is_label,
        )

    def _all_features(self, rows: Array) -> Array:
        inputs, old, filled = self.inputs, self.inputs.values, fill(self.source, rows)
        cells = filled[:, old.column]
        plain = np.where(np.isnan(old.code), cells, cells == old.code)
        scores = map(np.interp, plain.T, old.knots, old.scores)
        places = np.column_stack([*scores, np.isnan(rows[:, inputs.holed])])
        graded = np.flatnonzero(np.count_nonzero(np.diff(old.knots), axis=1) > 1)
        parts = [
            np.exp(-inputs.gamma * cdist(places, inputs.landmarks, "sqeuclidean")),
            -cdist(places[:, graded], inputs.landmarks[:, graded], "cityblock"),
            np.arcsinh(inputs.activations(filled) / (_FAR * inputs.activations.spread)),
            self.values.features(filled),
        ]
        return np.hstack([parts[-1], np.hstack(parts) @ self.blends.slopes - self.blends.offset])


def _read_rich(**fields: Any) -> RichEmbedding:
    inputs = instance("inputs", fields["inputs"], Inputs)
    blends = instance("blends", fields["blends"], Blends)
    values = instance("values", inputs.values, OwnValues)
    activations = instance("activations", inputs.activations, Activations)
    n_values, _ = reals(
        "scores", values.scores, *reals("knots", values.knots, None, None).shape
    ).shape
    n_holed = len(indices("holed", inputs.holed, activations.source.n_columns))
    n_landmarks = len(reals("landmarks", inputs.landmarks, None, n_values + n_holed))
    n_blends = len(
        positives("variance", blends.variance, len(reals("offset", blends.offset, None)))
    )
    reals("slopes", blends.slopes, 2 * n_landmarks + activations.width + n_values, n_blends)
    positives("gamma", np.array(inputs.gamma))
    return check_rich(Rich(**fields))


FORMS = [
    Form("own_values", OwnValues, vars, OwnValues),
    Form("rich_inputs", Inputs, vars, Inputs),
    Form("blends", Blends, vars, Blends),
    Form("rich", Rich, attributes(*RICH_FIELDS), _read_rich),
]
