"""The density estimator, of which `SPNDensityEstimator` and `MSPNDensityEstimator` set defaults."""

import operator
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import DensityMixin, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skspn._utils import (
    COUNTS,
    WEIGHT_TYPES,
    Array,
    Seed,
    Weighting,
    as_generator,
    check_integer,
    check_n_jobs,
    check_option,
    check_real,
    lending_threads,
    silenced,
)
from skspn._utils.limits import require_learnable
from skspn.autoencoding import Activations
from skspn.circuit import Circuit
from skspn.columns import Part, Parts, Slices, Table, is_dask, weigh
from skspn.estimators._base import Estimator
from skspn.estimators._embedding import component_names, embed
from skspn.estimators._progress import CallbackSupportMixin, Progress, with_callbacks
from skspn.estimators._validation import all_or_nothing, check_table, require_lazy_output
from skspn.learn import (
    N_FOLDS,
    ROW_SPLITTERS,
    STRUCTURES,
    GTest,
    LearnSPN,
    Settings,
    Splitter,
    choose_splitter,
    split_by_rdc,
)
from skspn.model import (
    STRATEGIES,
    Evidence,
    TableModel,
    add_rows,
    contrast,
    describe,
    distribution,
    draw_rows,
    drift,
    entropy,
    expectation,
    for_release,
    impute,
    learn_model,
    mutual_information,
    probability,
    quantile,
    refit,
    support,
    symbolic_density,
    variance,
)

_WIDTH = 1000  # of `transform`; a mixture has tens of thousands of nodes
_MAX_LATENT_STATES = 1024
# What torch calls its devices. Only the gradient structure imports torch, and asks it instead.
_DEVICE = r"(cpu|cuda|hip|hpu|ipu|meta|mps|mtia|xla|xpu)(:\d+)?|\d+"


class DensityEstimator(TransformerMixin, DensityMixin, Estimator, CallbackSupportMixin):
    """Checks parameters and tables, and hands every query to its `TableModel`."""

    structure: str
    n_estimators: int | str
    column_types: Any
    rules: str | None
    min_samples_split: int | float
    min_samples_leaf: int | str
    row_splitter: str | Callable[..., Any]
    column_splitter: str | Callable[..., Any]
    n_latent_states: int | str
    max_iter: int
    alpha: float
    device: str
    verbose: int
    n_jobs: int | None
    weight_type: str
    random_state: Seed

    @with_callbacks
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the circuit.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            A pandas or polars frame, an array, a list of rows, or a Dask frame or array. Cells may
            be missing.
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None
            Read as ``weight_type`` says. By default, a whole weight equals repeating the row.

        Returns
        -------
        self : object
        """
        with all_or_nothing(self), lending_threads(self.n_jobs):
            settings = self._settings()
            rng = as_generator(self.random_state)
            parts = self._parts(X, sample_weight, reset=True)
            progress = Progress(self, X)
            weighting = self._weighting(parts, sample_weight)
            model, ensemble = learn_model(
                parts,
                weighting,
                self.column_types,
                settings,
                rng,
                progress.run,
                self.rules is not None,
            )
            self._adopt(model)
            choices, self.held_out_score_ = ensemble.choices, ensemble.held_out_score
            self.structures_ = pd.DataFrame(choices.values(), list(choices))
            self.n_estimators_ = sum(choice.n_circuits for choice in choices.values())
            self.n_iter_ = max(choice.n_epochs for choice in choices.values())
            progress.finish()
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Update the parameters with more rows, which count as much as those seen before.

        The first call is :meth:`fit`, and fixes the structure, the column types and the labels.
        A later call that brings a new label is refused, and changes nothing: give the column a
        ``category`` dtype with all its labels from the start.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None
            On the scale of the earlier weights.

        Returns
        -------
        self : object
        """
        if not hasattr(self, "_model_"):
            return self.fit(X, sample_weight=sample_weight)
        alpha = self._settings().alpha
        parts = self._parts(X, sample_weight)
        with all_or_nothing(self):
            return self._adopt(add_rows(self._model_, parts, self.weight_type, alpha))

    def refine(
        self,
        X: Any,
        sample_weight: Any = None,
        *,
        batch_size: int | None = None,
        validation_fraction: float = 0.1,
    ) -> Self:
        """Refit all parameters to these rows by EM, for up to ``max_iter`` epochs.

        This works on any circuit, one made by hand included, and skips missing cells.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        sample_weight : array-like of shape (n_samples,), default=None
        batch_size : int, default=None
            Distinct rows in a step of mini-batch EM. None is full-batch EM, which is the only
            kind for a Dask collection.
        validation_fraction : float, default=0.1
            The share held out, to stop early and keep the best epoch, which may be the start.
            With zero, or rows that the circuit was fitted to, nothing guards against overfitting.

        Returns
        -------
        self : object
        """
        check_integer("batch_size", batch_size, 1, also=(None,))
        check_real("validation_fraction", validation_fraction, 0, 0.9)
        if is_dask(X) and batch_size is not None:
            raise ValueError("batch_size must be None for a Dask collection: a step sums it all.")
        parts = self._parts(X, sample_weight)
        rng = as_generator(self.random_state)
        settings = self._settings()
        weighting = self._weighting(parts, sample_weight)
        with all_or_nothing(self):
            model, self.n_iter_ = refit(
                self._model_, parts, weighting, settings, batch_size, validation_fraction, rng
            )
            return self._adopt(model)

    @classmethod
    def from_circuit(cls, circuit: Circuit, columns: Sequence[Hashable] | None = None) -> Self:
        """Wrap a circuit as a fitted estimator.

        Parameters
        ----------
        circuit : Circuit
            A fitted ``circuit_``, or one from :class:`~skspn.CircuitBuilder` that is complete,
            decomposable, and has a leaf for every column up to its last.
        columns : sequence of names, default=None
            With names, samples come as DataFrames; without, as float arrays.

        Returns
        -------
        estimator : object
        """
        if not isinstance(circuit, Circuit):
            raise ValueError(f"circuit must come from CircuitBuilder.build; got {circuit!r}.")
        names = None if columns is None else list(columns)
        if names is not None and not len(set(names)) == len(names) == circuit.n_columns:
            raise ValueError(f"columns must be {circuit.n_columns} distinct names; got {names}.")
        estimator = cls()
        check_table(estimator, pd.DataFrame(np.zeros((1, circuit.n_columns)), columns=names), True)
        return estimator._adopt(TableModel.of_circuit(circuit, names))

    def score_samples(self, X: Any) -> Array:
        """Compute the log-probability of each row's observed cells.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Missing cells are summed out.

        Returns
        -------
        log_density : ndarray of shape (n_samples,)
            In nats. Continuous columns contribute a density, so it can be positive. For a Dask
            frame or array, a lazy Series or array.
        """
        return self.conditional_score_samples(X, given_columns=[])

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Compute the mean of :meth:`score_samples`.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        log_likelihood : float
        """
        parts = self._parts(X, sample_weight)
        if isinstance(parts, Slices):
            scores = self._model_.log_density(parts.table, self.n_jobs)
            return float(np.average(scores, weights=parts.weights))
        total, weight = parts.fold(partial(_weigh_scores, self._model_), operator.add)
        return float(total / weight)

    def conditional_score_samples(self, X: Any, given_columns: Any) -> Array:
        """Compute the log-probability of each row's other observed cells, given some of them.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        given_columns : column or list of columns
            Names or positions.

        Returns
        -------
        log_density : ndarray of shape (n_samples,)
        """
        model = self._fitted()
        score = partial(
            model.log_density, n_jobs=self.n_jobs, given=model.schema.positions(given_columns)
        )
        return self._partitions(X).scores(score) if is_dask(X) else score(self._table(X))

    def sample(
        self,
        n_samples: int = 1,
        random_state: Seed = None,
        *,
        given: Any = None,
        realistic: bool = True,
        missing: bool = False,
    ) -> Any:
        """Draw rows, exactly and without rejection, however rare the condition.

        Parameters
        ----------
        n_samples : int, default=1
        random_state : int, RandomState, Generator or None, default=None
            None uses the estimator's own ``random_state``.
        given : dict or table, default=None
            A dict maps columns to a value, a list of values or a :class:`pandas.Interval`.
            A table, which may lack cells and whole named columns, gets one draw for each of its
            rows, under its own index; or `n_samples` draws if it has one row.
        realistic : bool, default=True
            Keep to the training range, precision and labels and to ``rules_``, except where
            `given` asks for something outside them. Withhold the labels and extremes of a row or
            two, and put made-up placeholders in a column of identifiers. False draws exactly the
            distribution that is scored: rare values are then handed out, an identifier comes as
            its hash, and a label that was never seen is a missing cell.
        missing : bool, default=False
            Leave drawn cells empty where, and as often as, the training rows did.

        Returns
        -------
        X : table of shape (n_samples, n_features)
            Of the kind that ``fit`` saw, with its dtypes.
        """
        evidence = self._given(given)
        check_integer("n_samples", n_samples, 1)
        check_option("realistic", realistic, (True, False))
        check_option("missing", missing, (True, False))
        rng = as_generator(self._seed(random_state))
        return draw_rows(
            for_release(evidence) if realistic else evidence, n_samples, rng, realistic, missing
        )

    def impute(self, X: Any, strategy: str = "auto", random_state: Seed = None) -> Any:
        """Fill the missing cells, given the rest of their rows.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        strategy : {"auto", "median", "mpe", "sample"}, default="auto"
            "auto" gives each number its mean, rounded to its lattice if it has one, and each
            label its mode. "median" gives numbers and ordinal labels their median. "mpe" fills a
            row's cells jointly by max-product, which finds the mode if the circuit is selective and
            approximates it otherwise. "sample" draws them jointly.
        random_state : int, RandomState, Generator or None, default=None
            For "sample". None uses the estimator's own ``random_state``.

        Returns
        -------
        X : table of shape (n_samples, n_features)
            A copy with the same kind, index and observed cells; lazy for a Dask collection.
        """
        model = self._fitted()
        seed = self._seed(random_state)
        if not is_dask(X):
            return impute(model, self._table(X), strategy, seed, self.n_jobs)
        check_option("strategy", strategy, STRATEGIES)
        fixed = int(as_generator(seed).integers(2**32))
        return self._partitions(X).rewritten(
            lambda table, places: impute(model, table, strategy, fixed, places=places)
        )

    def probability(
        self,
        event: Mapping[Any, Any],
        given: Any = None,
        *,
        interval: float | None = None,
        by: Any = None,
    ) -> Any:
        """Compute the probability of an event.

        Parameters
        ----------
        event : dict
            Maps columns to a value, a list of values or a :class:`pandas.Interval`, whose
            ``closed`` counts. All must hold. One value of a continuous column has probability
            zero, unless the column is on a lattice or the value is a spike.
        given : dict or table, default=None
            A condition of the same form, or a table for one answer a row.
        interval : float, default=None
            A confidence level, such as 0.95. The result is then a named tuple ``(value, low,
            high)``, with an interval for the value in the population that the rows came from.
        by : column or list of columns, default=None
            One answer for each group, as a Series. A label or one of a few whole numbers is a
            group, and other numbers are cut into five bands at their quantiles. A group that
            cannot meet `given` gets NaN. With `interval`, the result has ``to_frame()``.

        Returns
        -------
        probability : float, or ndarray of shape (n_rows,) for a table
        """
        return probability(self._given(given), event, interval, by)

    def expectation(
        self, column: Any, given: Any = None, *, interval: float | None = None, by: Any = None
    ) -> Any:
        """Compute the mean of a column of numbers, booleans or times.

        A placeholder date, such as 9999-12-31, is left out of it.

        Parameters
        ----------
        column : name or position
        given : dict or table, default=None
            As in :meth:`probability`.
        interval, by : default=None
            As in :meth:`probability`.

        Returns
        -------
        mean : float or time, or an array of them for a table
        """
        return expectation(self._given(given), column, interval, by)

    def variance(self, column: Any, given: Any = None, *, by: Any = None) -> Any:
        """Compute the variance of a column of numbers, booleans or times.

        Parameters
        ----------
        column : name or position
        given : dict or table, default=None
            As in :meth:`probability`.
        by : column or list of columns, default=None
            As in :meth:`probability`.

        Returns
        -------
        variance : float, or ndarray of shape (n_rows,) for a table
            For times, in squared seconds.
        """
        return variance(self._given(given), column, by)

    def quantile(
        self,
        column: Any,
        q: Any,
        given: Any = None,
        *,
        interval: float | None = None,
        by: Any = None,
    ) -> Any:
        """Find the smallest value with at least a share `q` of the mass at or below it.

        Parameters
        ----------
        column : name or position
            Of numbers, times or ordered labels.
        q : float or array-like of shape (n_quantiles,)
            Strictly between 0 and 1.
        given : dict or table, default=None
            As in :meth:`probability`.
        interval, by : default=None
            As in :meth:`probability`.

        Returns
        -------
        quantile : scalar or ndarray
            With an axis of rows if `given` is a table, then one of quantiles if `q` is an array.
        """
        return quantile(self._given(given), column, q, interval, by)

    def distribution(
        self, column: Any, given: Any = None, *, by: Any = None
    ) -> pd.Series | pd.DataFrame:
        """Compute the probability of each label, integer or interval of a column.

        Parameters
        ----------
        column : name or position, or a list of them
            A list gives a Series with a MultiIndex, over the groups that `by` would make.
        given : dict or table, default=None
            As in :meth:`probability`.
        by : column or list of columns, default=None
            As in :meth:`probability`.

        Returns
        -------
        distribution : Series, or DataFrame with a row for each row of a table or each group
            Indexed by label; by integer for counts that span at most 10,000; and otherwise by
            intervals that cover the line, the first and last reaching into the tails.
        """
        return distribution(self._given(given), column, by)

    def support(self, given: Any = None, *, by: Any = None) -> Any:
        """Estimate how many training rows stand behind a condition.

        Parameters
        ----------
        given : dict or table, default=None
            As in :meth:`probability`. A real number stands for the values near it.
        by : column or list of columns, default=None
            As in :meth:`probability`.

        Returns
        -------
        n_rows : float, or ndarray of shape (n_rows,) for a table
            By the model, the rows that have these columns and meet the condition. With sampling
            weights, their effective number.
        """
        return support(self._given(given), by)

    def contrast(
        self,
        X: Any,
        outcome: Any,
        *,
        between: Mapping[Any, Any],
        adjust: Any = None,
        interval: float = 0.95,
        sample_weight: Any = None,
    ) -> Any:
        """Estimate the difference between two groups, other things equal; see :doc:`/contrasts`.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Usually the training rows. Those in neither group, or with no outcome, are left out.
        outcome : column or dict
            A column of numbers, or an event as in :meth:`probability`.
        between : dict
            Maps a column to a pair of conditions, such as ``{"course": ("yes", "no")}``.
        adjust : list of columns, default=None
            What is held equal. None is all the other columns.
        interval : float, default=0.95
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        difference : named tuple ``(value, low, high)``
            The first group's mean or probability, less the second's.
        """
        model = self._fitted()
        parts = Slices.weighted(self._table(X), sample_weight, self.n_jobs)
        if not model.folds and not (model := cross_fit(self, parts.table, parts.weights)).folds:
            raise ValueError("X has too few rows to hold any out; contrast needs about 30.")
        weighting = self._weighting(parts, sample_weight)
        return contrast(model, parts, weighting, outcome, between, adjust, interval)

    def drift(self, X: Any, sample_weight: Any = None) -> pd.DataFrame:
        """Test whether, and where, new rows differ from the training rows; see :doc:`/drift`.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            May be a Dask collection.
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        drift : DataFrame with a line for each column
            A ``_size`` and a ``_p_value`` for its ``distribution``, its share of ``holes`` and its
            ``fit`` to the rest of the row; and ``p_value``, which combines the three.
        """
        parts = self._parts(X, sample_weight)
        return drift(self._model_, parts, self._weighting(parts, sample_weight))

    def entropy(self, column: Any, given: Any = None) -> Any:
        """Compute a column's entropy.

        Parameters
        ----------
        column : name or position
        given : dict or table, default=None
            As in :meth:`probability`.

        Returns
        -------
        entropy : float, or ndarray of shape (n_rows,) for a table
            In nats. Differential where the column has a density, and zero where `given` fixes
            it. See :meth:`mutual_information` for the accuracy.
        """
        return entropy(self._given(given), column)

    def mutual_information(self, a: Any = None, b: Any = None, given: Any = None) -> Any:
        """Compute the model's mutual information between columns, without sampling.

        It is an exact sum for categorical, Poisson and histogram leaves. Gaussian and
        piecewise-linear leaves are integrated by Gauss's rule, to about 1e-4 nats or better.

        Parameters
        ----------
        a, b : name or position, default=None
            A column left out stands for every column.
        given : dict or table, default=None
            As in :meth:`probability`. A table needs both `a` and `b`.

        Returns
        -------
        information : float, ndarray, Series or DataFrame
            In nats: a float for a pair, or one for each row of a table; a Series for one column;
            the labelled matrix for none. A column with itself gets its :meth:`entropy`.
        """
        return mutual_information(self._given(given), a, b)

    def describe(self) -> pd.DataFrame:
        """Summarise each column as the model sees it.

        Returns
        -------
        summary : DataFrame with a row for each column
            ``type``; the ``missing`` share of the training cells; ``mean`` and ``std``, or the
            ``top`` labels with their probabilities; and for numbers the named ``family`` nearest
            to the marginal, its ``parameters`` as :mod:`scipy.stats` takes them, and its
            Kolmogorov ``distance``. The families are normal, exponential, uniform, logistic,
            laplace, log-normal, gamma, beta, poisson and negative binomial; "none" if none fits.
        """
        return describe(self._fitted())

    def to_sympy(self) -> Any:
        """Write a small model's density as one expression. Needs the ``sympy`` extra.

        Returns
        -------
        density : sympy.Expr
            With a symbol for each column, named after it, or ``x0``, ``x1``, ... A label stands
            as its position in :meth:`distribution`, and a time as seconds (since 1970, UTC).
            A model of more than 20,000 terms is refused.
        """
        return symbolic_density(self._fitted())

    def transform(self, X: Any) -> Array:
        """Embed the rows by the scaled log activations of up to 1,000 nodes of the circuit.

        This is ``SPAETransformer(embedding="act", max_features=1000)``, which keeps the nodes that
        the most rows depend on. That class has better features, and any other width.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        embedded : ndarray of shape (n_samples, n_components)
            A lazy Dask array if `X` is a Dask collection.
        """
        embed_table = partial(embed, self._fitted(), self._embedding_, n_jobs=self.n_jobs)
        if is_dask(X):
            require_lazy_output(self)
            return self._partitions(X).matrix(embed_table, self._embedding_.width)
        return embed_table(self._table(X))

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
        return component_names(self, input_features)

    @property
    def circuit_(self) -> Circuit:
        """The learned model."""
        return self._fitted().circuit

    @property
    def column_types_(self) -> dict[Hashable, str]:
        """The type of each column."""
        return {column.name: column.type for column in self._fitted().schema.columns}

    @property
    def rules_(self) -> pd.DataFrame:
        """The rules that the training rows keep, and realistic samples with them."""
        model = self._fitted()
        return model.rules.table(model.schema.columns)

    def _adopt(self, model: TableModel) -> Self:
        self._model_ = model
        self._embedding_ = Activations(model.circuit, max_features=_WIDTH)
        return self

    def _fitted(self) -> TableModel:
        check_is_fitted(self)
        return self._model_

    def _given(self, given: Any) -> Evidence:
        return Evidence.read(self._fitted(), given, self.n_jobs)

    def _seed(self, random_state: Seed) -> Seed:
        return self.random_state if random_state is None else random_state

    def _table(self, X: Any, reset: bool = False) -> Table:
        table = check_table(self, X, reset)
        if reset:
            require_learnable(len(table), len(table.names))
        return table if reset else self._model_.schema.check_columns(table)

    def _partitions(self, X: Any, sample_weight: Any = None, reset: bool = False) -> Any:
        from skspn.columns.partitions import Partitions  # Dask is imported only when it is used

        parts = Partitions(X, sample_weight)
        self._table(parts.header.native, reset)
        return parts

    def _parts(self, X: Any, sample_weight: Any, reset: bool = False) -> Parts:
        if is_dask(X):
            return self._partitions(X, sample_weight, reset)
        return Slices.weighted(self._table(X, reset), sample_weight, self.n_jobs)

    def _weighting(self, parts: Parts, sample_weight: Any) -> Weighting:
        return COUNTS if sample_weight is None else weigh(parts, self.weight_type)[0]

    def _settings(self) -> Settings:
        check_option("weight_type", self.weight_type, WEIGHT_TYPES)
        check_option("rules", self.rules, ("auto", None))
        check_option("structure", self.structure, STRUCTURES)
        check_integer("n_estimators", self.n_estimators, 1, also=("auto",))
        if isinstance(self.min_samples_split, float):
            check_real("min_samples_split", self.min_samples_split, 0, 1, strict=True)
        else:
            check_integer("min_samples_split", self.min_samples_split, 2)
        check_integer(
            "n_latent_states", self.n_latent_states, 1, also=("auto",), most=_MAX_LATENT_STATES
        )
        check_integer("min_samples_leaf", self.min_samples_leaf, 1, also=("auto",))
        check_integer("max_iter", self.max_iter, 1)
        check_real("alpha", self.alpha, 0, strict=True)
        check_integer("verbose", self.verbose, 0)
        check_n_jobs(self.n_jobs)
        if self.structure != "gradient" and not re.fullmatch(_DEVICE, str(self.device)):
            raise ValueError(
                f'device must name a torch device, such as "cpu"; got {self.device!r}.'
            )
        # Each subclass has one test of independence, and only one has a choice of leaves.
        tests: dict[str, Splitter] = {}
        if hasattr(self, "g_threshold"):
            check_real("g_threshold", self.g_threshold, 0)
            tests["g_test"] = GTest(self.g_threshold)
        if hasattr(self, "rdc_threshold"):
            check_real("rdc_threshold", self.rdc_threshold, 0, 1)
            tests["rdc"] = partial(split_by_rdc, threshold=self.rdc_threshold)
        if hasattr(self, "leaves"):
            check_option("leaves", self.leaves, ("histogram", "linear", "isotonic"))
        return Settings(
            structure=self.structure,
            n_members=_unless_auto(self.n_estimators),
            learnspn=LearnSPN(
                choose_splitter("column_splitter", self.column_splitter, tests),
                choose_splitter("row_splitter", self.row_splitter, ROW_SPLITTERS),
                self.min_samples_split,
            ),
            leaves=getattr(self, "leaves", "parametric"),
            alpha=self.alpha,
            min_samples_leaf=_unless_auto(self.min_samples_leaf),
            n_latent_states=_unless_auto(self.n_latent_states),
            max_iter=self.max_iter,
            device=self.device,
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "density_estimator"
        tags.input_tags.allow_nan = True
        return tags


def cross_fit(density: DensityEstimator, table: Table, weights: Array) -> TableModel:
    """Fit a copy that has a circuit for each fold, and a forest too if it would have one."""
    n_estimators = N_FOLDS + (density.structure == "auto")
    copy = clone(density).set_params(rules=None, n_estimators=n_estimators)
    with silenced():  # the first fit gave them
        return copy.fit(table.native, sample_weight=weights)._model_


def _unless_auto(value: int | str) -> int | None:
    return None if isinstance(value, str) else value


def _weigh_scores(model: TableModel, part: Part) -> Array:
    return np.array([part.weights @ model.log_density(part.table), part.weights.sum()])
