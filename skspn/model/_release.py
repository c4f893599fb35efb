"""Realistic rows are made to be handed on: they copy little, and keep the table's findings."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from skspn._utils import single_threaded_blas
from skspn.model._balancing import Balance
from skspn.model._completion import draw_encoded
from skspn.model._evidence import Evidence
from skspn.model._table_model import TableModel

# A balance learns from the model's own draws, and passes their sampling error on. So it takes
# several for each training row and for each figure that it is to meet.
_DRAWS_EACH, _DRAWS_RANGE = 10, (4000, 100_000)

# Made for the first sample, so that a fit which is never sampled does not pay for it.
_BALANCES: WeakKeyDictionary[TableModel, Balance] = WeakKeyDictionary()


def for_release(evidence: Evidence) -> Evidence:
    """Return the evidence under the distribution that realistic rows are drawn from."""
    model, guarded = evidence.model, evidence.model.guarded
    if model.moments and model not in _BALANCES:
        n_figures = model.moments.weights.size / 2
        n_draws = int(np.clip(_DRAWS_EACH * max(model.n_rows, n_figures), *_DRAWS_RANGE))
        nothing = Evidence.read(guarded, None, evidence.n_jobs)
        drawn = draw_encoded(nothing, n_draws, np.random.default_rng(0), realistic=True)
        with single_threaded_blas():
            _BALANCES[model] = Balance.fit(model.moments, model.schema.columns, drawn)
    return replace(evidence, model=guarded, balance=_BALANCES.get(model))
