"""The belief network as a scikit-learn estimator."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassNamePrefixFeaturesOutMixin, DensityMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from skspn._utils import (
    Array,
    Jobs,
    Seed,
    as_generator,
    check_integer,
    check_n_jobs,
    check_option,
    check_weights,
    single_threaded_blas,
    warn,
)
from skspn._utils.limits import require_drawable
from skspn.belief import (
    TRACED,
    Causes,
    Chain,
    Check,
    Encoding,
    Mixture,
    Network,
    Plan,
    Queries,
    effective_size,
    find_causes,
    r_hat,
    resume,
    run_until_settled,
)
from skspn.columns import Schema, Table
from skspn.estimators._base import Estimator
from skspn.estimators._cibp_rows import WeightedRows, counted, require_room, weigh
from skspn.estimators._validation import all_or_nothing, check_table
from skspn.model import STRATEGIES

_MAX_HIDDEN_UNITS = 1_000  # a network is a dense matrix over its units
_MAX_PARTICLES = 100_000
# An embedding has one network, where a score averages the errors of many.
_TRANSFORM_PARTICLES = 4
# Of what all causes explain. More than this in causes that most chains lack changes the story.
_DOUBTFUL_SHARE = 0.25


class CIBPBeliefNetwork(ClassNamePrefixFeaturesOutMixin, TransformerMixin, DensityMixin, Estimator):
    """A belief network that finds a table's hidden causes, and learns its own depth and width.

    Each unit is a sigmoid of a weighted sum of its parents plus Gaussian noise. The graph has the
    cascading Indian buffet process as its prior. Markov chain Monte Carlo samples the graph, the
    parameters and the hyperparameters, and predictions average over the sampled networks.

    Columns may hold numbers, labels and times, and missing cells. There may be 2,000 of them, with
    ``n_samples * (n_features + max_hidden_units)`` of at most 25 million. Each of a column's
    commonest labels counts as a column.

    Parameters
    ----------
    n_components : int or None, default=None
        How many causes :meth:`transform` returns, strongest first. None gives all hidden units of
        ``network_``, whose number depends on the seed. It can be changed after the fit.
    extended : bool, default=True
        Whether edges may jump layers (the eCIBP). With False they join neighbouring layers only.
    n_iter : int or "auto", default="auto"
        Sweeps of each chain. The first half of a chain is burn-in. "auto" doubles the chains until
        their predictions settle, up to a length that falls from 1,600 on small tables to 150 on
        large ones.
    n_chains : int, default=4
        Independent chains, each from its own start.
    n_networks : int, default=5
        Networks kept from each chain, evenly spaced after burn-in. Scoring time is proportional
        to the total.
    n_particles : int, default=32
        Particles for each row and network in scores, imputations and conditional samples;
        :meth:`transform` uses four times as many. More are slower and more exact. It can be
        changed after the fit.
    max_hidden_units : int, default=100
        Safety limit on the hidden units of all layers together, and so on the depth. The model
        has no such limit, and a chain that reaches it after burn-in causes a warning.
    column_types : dict, str or None, default=None
        Overrides the inferred types, as in :class:`MSPNDensityEstimator`.
    weight_type : {"auto", "counts", "sampling"}, default="auto"
        Whether `sample_weight` counts equal rows, or says how much each case matters, as a
        survey's weights do. "auto" takes whole numbers for counts.
    warm_start : bool, default=False
        Whether :meth:`fit` continues each chain from its last network, for `n_iter` more sweeps.
        With other rows it keeps the columns' scales, and starts a new trace and a new burn-in. If
        that fit fails or is interrupted, the model stays as it was.
    n_jobs : int or None, default=None
        Chains, or networks in scoring, to run at once: in threads, or on the backend that
        :class:`joblib.parallel_config` sets. Results do not depend on it.
    verbose : int, default=0
        Any positive value shows a progress bar.
    random_state : int, RandomState, Generator or None, default=None
        Source of randomness for the fit, which also fixes that of scores and embeddings.

    Attributes
    ----------
    causes_ : pandas.DataFrame
        One row for each hidden cause that ties columns together, strongest first, with the share
        of each column's variance that it explains.
    cause_agreement_ : pandas.Series
        For each cause, the share of the chains that found it.
    networks_ : list of skspn.belief.Network
        The kept posterior samples, chain by chain. Each has ``layer_sizes``, ``n_units``,
        ``n_edges`` and the table ``edges``. Its visible units are the columns that vary, in order,
        with one for each label but the last.
    network_ : skspn.belief.Network
        The one that :meth:`transform` uses: that whose causes are most like the others'.
    trace_ : pandas.DataFrame
        One row for each ``chain`` and ``sweep``, with ``n_units``, ``n_edges``, ``depth`` and
        ``log_likelihood``, the mean log-density of the visible units given the hidden ones.
    diagnostics_ : pandas.DataFrame
        ``r_hat`` and ``ess``, the effective sample size, of those four after burn-in. They say
        whether the chains agree on the graph, which predictions do not need.
    convergence_ : pandas.DataFrame
        One row for each check of the last fit: the ``change`` in the mean score of some training
        rows from the length ``since`` to the length ``sweep``, and its standard ``error``.
    n_iter_ : int
        Length of each chain.
    column_types_ : dict
        The type of each column.
    n_features_in_ : int
        Number of columns seen by :meth:`fit`.
    feature_names_in_ : ndarray of str
        Their names, if all were strings.

    References
    ----------
    - :ref:`Adams et al. (2010) <adams-2010>`, for the prior.
    - :ref:`Dallaire (2013) <dallaire-2013>`, for its extension.
    - :ref:`Vehtari et al. (2021) <vehtari-2021>`, for R-hat.

    Examples
    --------
    >>> from skspn.datasets import make_ring
    >>> X = make_ring(300, random_state=0)
    >>> model = CIBPBeliefNetwork(n_iter=200, n_chains=2, random_state=0).fit(X)
    >>> on_the_ring, at_its_centre = model.score_samples([[0.0, 1.0], [0.0, 0.0]])
    >>> bool(on_the_ring > at_its_centre + 3)
    True
    >>> model.sample(5, random_state=0).shape
    (5, 2)
    """

    networks_: list[Network]
    network_: Network
    _causes: Causes
    _schema: Schema
    _seed: int
    _checks: Sequence[Check]

    def __init__(
        self,
        *,
        n_components: int | None = None,
        extended: bool = True,
        n_iter: int | str = "auto",
        n_chains: int = 4,
        n_networks: int = 5,
        n_particles: int = 32,
        max_hidden_units: int = 100,
        column_types: Any = None,
        weight_type: str = "auto",
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.extended = extended
        self.n_iter = n_iter
        self.n_chains = n_chains
        self.n_networks = n_networks
        self.n_particles = n_particles
        self.max_hidden_units = max_hidden_units
        self.column_types = column_types
        self.weight_type = weight_type
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Sample networks from the posterior.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The table, with NaN or null for missing cells.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Counts repeat their rows, and the fit takes as long as on the repeated rows. Sampling
            weights are scaled to add up to the effective number of rows, and that many are drawn.

        Returns
        -------
        self : CIBPBeliefNetwork
            The fitted estimator.

        Warns
        -----
        ConvergenceWarning
            If the predictions were still changing much, the chains disagree on them or on the
            causes, or a chain reached `max_hidden_units`.
        """
        resumed = self.warm_start and hasattr(self, "networks_")
        # One BLAS thread makes every sum, and so every chain, the same for any n_jobs.
        with all_or_nothing(self), single_threaded_blas():
            self._check_parameters()
            chains, rows = (self._resume if resumed else self._begin)(X, sample_weight)
            schema = rows.widen(self._schema, self._encoding) if resumed else self._schema
            names = None
            if schema.names != list(range(len(schema.names))):
                names = tuple(self._encoding.names(schema.columns))
            cells = self._encoding.training_cells(rows.cases)
            plan = Plan(cells, self.extended, self.max_hidden_units, names)
            if resumed:
                chains = Jobs(self.n_jobs).run([partial(resume, chain, plan) for chain in chains])
            n_iter = None if isinstance(self.n_iter, str) else int(self.n_iter)
            self._chains, self._checks, gap = run_until_settled(
                chains, plan, n_iter, self.n_networks, self._seed, self.n_jobs, self.verbose > 0
            )
            self._schema = schema
            self._rows_digest: str | None = rows.digest()

            self._summarise_chains()
            self._find_causes()
            self._warn_of_chains(gap)
        return self

    def score_samples(self, X: Any) -> Array:
        """Estimate the predictive log-density of each row, in the user's units.

        Real numbers count with their density and whole numbers with their mass. Missing cells are
        integrated out. The hidden units are integrated out by Monte Carlo. The estimate of the
        density is right on average, so that of its logarithm is a little low, most for wide and
        unlikely rows. It is the same on every call and in every batch.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        log_density : ndarray of shape (n_samples,)
            Finite for every row.
        """
        queries = self._queries()
        table = self._table(X)
        self._schema.warn_of_new_labels(table)
        return queries.log_density(table)

    def conditional_score_samples(self, X: Any, given_columns: Any) -> Array:
        """Estimate the log-density of each row's other observed cells, given some of them.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The rows.
        given_columns : column or list of columns
            Names or positions.

        Returns
        -------
        log_density : ndarray of shape (n_samples,)
            The difference of two estimates like that of :meth:`score_samples`.
        """
        queries = self._queries()
        return queries.log_density(self._table(X), self._schema.positions(given_columns))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the mean of :meth:`score_samples`.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The rows.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights for the mean.

        Returns
        -------
        score : float
            Higher is better.
        """
        scores = self.score_samples(X)
        return float(np.average(scores, weights=check_weights(sample_weight, len(scores))))

    def sample(
        self,
        n_samples: int = 1,
        random_state: Seed = None,
        *,
        given: Any = None,
        realistic: bool = True,
    ) -> Any:
        """Draw fantasy rows, each from a posterior network chosen at random.

        With `given`, the hidden units come from particles, so the draws are approximate.

        Parameters
        ----------
        n_samples : int, default=1
            Number of rows.
        random_state : int, RandomState, Generator or None, default=None
            None uses the estimator's own ``random_state``.
        given : dict or table, default=None
            A dict maps columns to a value, a list of values or a :class:`pandas.Interval`.
            A table, which may lack cells and whole named columns, gets one draw for each of its
            rows, under its own index; or `n_samples` draws if it has one row.
        realistic : bool, default=True
            Keep to the training range and precision, and withhold the labels and extremes of a row
            or two, except where `given` asks for them. False draws the distribution that is scored.

        Returns
        -------
        X : ndarray or data frame of shape (n_samples, n_features)
            Rows of the kind that :meth:`fit` saw, with its dtypes.
        """
        rng = self._generator(random_state)
        queries = self._queries(int(rng.integers(2**62)))
        check_integer("n_samples", n_samples, 1)
        check_option("realistic", realistic, (True, False))
        require_drawable(n_samples, self.n_features_in_)
        return queries.sample(rng, n_samples, given, realistic)

    def impute(self, X: Any, strategy: str = "auto", random_state: Seed = None) -> Any:
        """Fill the missing cells, given the rest of their rows.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            Rows with NaN or null for the cells to fill.
        strategy : {"auto", "median", "mpe", "sample"}, default="auto"
            "auto" gives each number its mean, rounded for integer dtypes, and "median" its
            median. Both give a label its mode, or its median if labels are ordered. "mpe" fills
            a row's cells jointly with the likeliest of some completions, which approximates the
            mode. "sample" draws them jointly. All keep to the training range.
        random_state : int, RandomState, Generator or None, default=None
            For "sample". None uses the estimator's own ``random_state``.

        Returns
        -------
        X : ndarray or data frame of shape (n_samples, n_features)
            A copy with the same kind, index and observed cells.
        """
        queries = self._queries()
        check_option("strategy", strategy, STRATEGIES)
        return queries.impute(self._table(X), strategy, self._generator(random_state))

    def transform(self, X: Any) -> Array:
        """Estimate the posterior mean activation of each cause, or of each hidden unit.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        activations : ndarray of shape (n_samples, n_components) or (n_samples, n_hidden_units)
            Between -1 and 1. Causes are in the order of ``causes_``, and rise with the column that
            they explain best. If there are fewer than `n_components`, the rest is zeros. The units
            of ``network_`` come lowest layer first. If it has none, there is one column of zeros.
        """
        self._check_parameters()
        table = self._table(X)
        if not self.network_.depth:
            return np.zeros((len(table), self._n_features_out))
        cells = self._encoding.cells(self._schema.encode(table)[0])
        mixture = Mixture([self.network_], self._seed, _TRANSFORM_PARTICLES * self.n_particles, 1)
        u = mixture.infer(cells)[0].activations
        return u if self.n_components is None else self._causes.read(u, self.n_components)

    def inverse_transform(self, X: Any) -> Any:
        """Return each number's median and each label's mode, given the hidden activations.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components) or (n_samples, n_hidden_units)
            Activations, as :meth:`transform` returns them.

        Returns
        -------
        X_original : ndarray or data frame of shape (n_samples, n_features)
            Rows of the kind that :meth:`fit` saw, with its dtypes.
        """
        check_is_fitted(self)
        u = check_array(X, dtype=float, input_name="X")
        network = self.network_
        if u.shape[1] != self._n_features_out:
            raise ValueError(
                f"X has {u.shape[1]} columns, but transform returns {self._n_features_out}."
            )
        if self.n_components is not None:
            u = self._causes.activations(network, u)
        n_visible = network.layer_sizes[0]
        weights = network.weights[:n_visible, n_visible:]
        x = network.biases[:n_visible, None] + weights @ u.T[: weights.shape[1]]
        rows = self._encoding.typical_rows(x, network.precisions[:n_visible])
        return self._schema.decode(rows, self._schema.identifier_keys(rows))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def causes_(self) -> pd.DataFrame:
        """The share of each column's variance that each hidden cause explains."""
        index = self.cause_agreement_.index
        return pd.DataFrame(self._causes.shares, index, self._schema.names, copy=True)

    @property
    def cause_agreement_(self) -> pd.Series:
        """The share of the chains that found each cause."""
        check_is_fitted(self)
        return pd.Series(self._causes.agreement, name="agreement", copy=True).rename_axis("cause")

    @property
    def column_types_(self) -> dict[Any, str]:
        """The type of each column."""
        check_is_fitted(self)
        return {column.name: column.type for column in self._schema.columns}

    @property
    def convergence_(self) -> pd.DataFrame:
        """The checks of the last fit, each of how much the predictions were still changing."""
        check_is_fitted(self)
        return pd.DataFrame(self._checks, columns=list(Check._fields))

    @property
    def _n_features_out(self) -> int:
        n_hidden = sum(self.network_.layer_sizes[1:])
        return self.n_components or max(1, n_hidden)

    def _check_parameters(self) -> None:
        for name in ("extended", "warm_start"):
            check_option(name, getattr(self, name), (True, False))
        check_integer("n_components", self.n_components, 1, also=(None,), most=_MAX_HIDDEN_UNITS)
        check_integer("n_iter", self.n_iter, 1, also=("auto",))
        for name in ("n_chains", "n_networks"):
            check_integer(name, getattr(self, name), 1)
        check_integer("max_hidden_units", self.max_hidden_units, 1, most=_MAX_HIDDEN_UNITS)
        check_integer("n_particles", self.n_particles, 2, most=_MAX_PARTICLES)
        check_integer("verbose", self.verbose, 0)
        check_n_jobs(self.n_jobs)

    def _queries(self, seed: int | None = None) -> Queries:
        check_is_fitted(self)
        self._check_parameters()
        seed = self._seed if seed is None else seed
        mixture = Mixture(self.networks_, seed, self.n_particles, self.n_jobs)
        return Queries(self._schema, self._encoding, mixture)

    def _table(self, X: Any) -> Table:
        table = check_table(self, X, reset=False)
        return self._schema.check_columns(table)

    def _generator(self, random_state: Seed) -> np.random.Generator:
        return as_generator(self.random_state if random_state is None else random_state)

    def _weighted(self, table: Table, sample_weight: Any) -> tuple[Table, Array]:
        require_room(len(table), len(table.names), self.max_hidden_units, weighted=False)
        table, weights = weigh(table, sample_weight, self.weight_type)
        require_room(weights.sum(), len(table.names), self.max_hidden_units, weighted=True)
        return table, weights

    def _begin(self, X: Any, sample_weight: Any) -> tuple[list[Chain], WeightedRows]:
        """Learn the columns, and return new chains and their rows."""
        table, weights = self._weighted(check_table(self, X, reset=True), sample_weight)
        self._schema = counted(Schema.fit(table, weights, self.column_types), table, weights)
        rows = WeightedRows.of(self._schema, table, weights)
        labels = rows.labels(self._schema)
        n_columns = len(table.names) + sum(int(c.rank.max()) - 1 for c in labels.values())
        require_room(len(rows.chosen), n_columns, self.max_hidden_units, weighted=False)

        rng = as_generator(self.random_state)
        self._encoding: Encoding = Encoding.fit(rng, rows.cases, self._schema.columns, labels)
        self._seed, *seeds = rng.integers(2**63, size=1 + self.n_chains).tolist()
        chains = [Chain(np.random.default_rng(seed)) for seed in seeds]
        return chains, rows

    def _resume(self, X: Any, sample_weight: Any) -> tuple[list[Chain], WeightedRows]:
        """Return the chains of the last fit, and their rows."""
        last = [chain.networks[-1] for chain in self._chains]
        if len(last) != self.n_chains:
            raise ValueError("With warm_start=True, n_chains must not change.")
        edges = pd.concat([network.edges for network in last])
        if not self.extended and (edges["parent_layer"] > edges["child_layer"] + 1).any():
            raise ValueError("With warm_start=True, extended must stay True: edges jump layers.")
        if (n_hidden := max(sum(n.layer_sizes[1:]) for n in last)) > self.max_hidden_units:
            raise ValueError(f"With warm_start=True, max_hidden_units must be {n_hidden} or more.")
        table, weights = self._weighted(self._table(X), sample_weight)
        rows = WeightedRows.of(self._schema, table, weights)
        self._schema = counted(self._schema, table, weights)
        require_room(len(rows.chosen), last[0].layer_sizes[0], self.max_hidden_units, False)
        if rows.digest() == self._rows_digest:
            return self._chains, rows
        return [replace(chain, trace=()) for chain in self._chains], rows

    def _summarise_chains(self) -> None:
        self.networks_ = [network for chain in self._chains for network in chain.networks]
        traces = np.array([np.vstack(chain.trace) for chain in self._chains])
        self.n_iter_ = traces.shape[1]
        index = pd.MultiIndex.from_product(map(range, traces.shape[:2]), names=["chain", "sweep"])
        trace = pd.DataFrame(traces.reshape(len(index), -1), index, list(TRACED))
        self.trace_ = trace.astype(dict.fromkeys(TRACED[1:], int)).reset_index()

        settled = dict(zip(TRACED, np.moveaxis(traces[:, self.n_iter_ // 2 :], 2, 0)))
        self.diagnostics_ = pd.DataFrame(
            [(r_hat(draws), effective_size(draws)) for draws in settled.values()],
            index=list(settled),
            columns=["r_hat", "ess"],
        )

    def _find_causes(self, network: Network | None = None) -> None:
        chains = [chain.networks for chain in self._chains]
        with single_threaded_blas():
            found = find_causes(chains, self._encoding, self._seed, self.n_jobs, network)
        self.network_, self._causes = found

    def _warn_of_chains(self, gap: Check) -> None:
        settled = self.trace_[self.trace_["sweep"] >= self.n_iter_ // 2]
        if settled["n_units"].max() - self.network_.layer_sizes[0] >= self.max_hidden_units:
            limit = f"max_hidden_units={self.max_hidden_units}"
            warn(f"A chain reached {limit}. Raise that limit.", ConvergenceWarning)
        if self._checks and (last := self._checks[-1]).is_large(self.network_.layer_sizes[0]):
            warn(
                f"The predictions have not settled: from sweep {last.since} to {last.sweep}, the "
                f"mean score changed by {last.change:+.2f}. Set n_iter={4 * last.sweep}, or "
                "continue with warm_start=True.",
                ConvergenceWarning,
            )
        elif gap.is_large(self.network_.layer_sizes[0]):
            warn(
                f"The chains disagree on the predictions: their mean scores differ by up to "
                f"{gap.change:.2f}. Raise n_chains, so that the average depends less on the seed.",
                ConvergenceWarning,
            )
        strengths = self._causes.shares.sum(axis=1)
        is_doubtful = self._causes.agreement <= 0.5
        if strengths[is_doubtful].sum() > _DOUBTFUL_SHARE * strengths.sum():
            warn(
                "The chains disagree on the causes, so causes_ and transform depend on the seed. "
                "Rely on the causes whose cause_agreement_ is high. Scores and samples average "
                "over the chains.",
                ConvergenceWarning,
            )
