"""Sum-product autoencoding as a transformer."""

from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from skspn._utils import (
    Array,
    Seed,
    check_integer,
    check_option,
    check_weights,
    single_threaded_blas,
)
from skspn._utils.limits import require_learnable, require_room
from skspn.autoencoding import Activations, Codes, Embedding, OneHotCodes, RichEmbedding, are_labels
from skspn.columns import Table, is_dask, write_pandas
from skspn.estimators._density import DensityEstimator
from skspn.estimators._embedding import component_names, embed
from skspn.estimators._spn import SPNDensityEstimator
from skspn.estimators._task import TaskEstimator
from skspn.estimators._validation import all_or_nothing, densify, output_kind, require_lazy_output
from skspn.learn import N_FOLDS

_NODE_KINDS = ("inner", "sum", "product", "all", "scope")
_DECODINGS = ("mode", "nearest", "mean")
_N_EPOCHS = 4  # of the default's latent trees; more make no better features


class SPAETransformer(TransformerMixin, TaskEstimator):
    """Embed any table by the nodes of a sum-product network, and decode it again.

    Parameters
    ----------
    estimator : density estimator, default=None
        By default one LearnSPN tree, or for "rich" four cross-fitted pairs of such a tree and a
        latent tree. A fitted one inside :class:`~sklearn.frozen.FrozenEstimator` is used as it is.
    embedding : {"rich", "act", "cat"}, default="rich"
        "rich" is each column's own value, and how well the row fits some chosen
        nodes. "act" is the nodes' log activations in the max-product circuit. Both are scaled to
        suit a linear model. "cat" says for each sum which of its children is best.
    nodes : {"inner", "sum", "product", "all", "scope"} or (int, int), default="inner"
        The nodes that "act" gives, or "rich" chooses from. "inner" is the sums, the products and
        any leaf directly under a sum: all that decoding needs. A pair takes the nodes that cover
        from so many to so many columns. "scope" gives the log of each scope's mean activation.
    codes : {"path", "all"}, default="path"
        For "cat": -1 at the sums off the row's induced tree, or the best child at every sum.
    encode : {"ordinal", "onehot"}, default="ordinal"
        For "cat": a column for each sum, or for each child of each sum. The latter is sparse,
        unless ``set_output`` asks for a frame.
    decode : {"mode", "nearest", "mean"}, default="mode"
        Each leaf of the induced tree gives its mode. With "nearest", a label or count leaf whose
        activation is among those of "act" gives the value that matches it best. "mean" gives each
        number's mean and each label's likeliest value, given the embedding; columns of floats are
        not rounded. A "rich" embedding has no induced tree, and its "mode" is that mean rounded.
    max_features : int, default=None
        The most components. "rich" fills the room after the values with nodes, by default 768. If
        the values do not fit, it gives their principal components, each turned toward one column.
        The others keep the nodes that the most rows depend on, and decode the rest as missing. An
        output of more than 500 million cells is refused.
    weight_type : {"auto", "counts", "sampling"}, default="auto"
        Whether ``sample_weight`` counts equal rows, or gives the importance of single cases, as a
        survey's weights do. "auto" takes whole numbers for counts. See :doc:`/weights`.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the fit.

    Attributes
    ----------
    estimator_ : density estimator
    components_ : DataFrame with a row for each component
        Its ``node``, and that node's ``kind``, ``scope`` and ``depth``. A value or an "act"
        activation is ``offset + scale * component``. Ordinal codes have ``n_codes``, one-hot ones
        ``code``. In "rich", ``about`` names the one to three columns of the scope that a component
        correlates with most, and the kinds "value", "missing" and "factor" go by the root.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Defined if the columns' names are all strings.

    References
    ----------
    - :ref:`Vergari et al. (2018) <vergari-2018>`, for the "act" and "cat" embeddings.

    Examples
    --------
    >>> from skspn import SPAETransformer
    >>> from skspn.datasets import make_mixed_table
    >>> table = make_mixed_table(300, random_state=0)
    >>> spae = SPAETransformer(max_features=10, random_state=0).fit(table)
    >>> embedded = spae.transform(table)
    >>> embedded.shape
    (300, 10)
    >>> spae.inverse_transform(embedded).dtypes.equals(table.dtypes)
    True
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        embedding: str = "rich",
        nodes: str | tuple[int, int] = "inner",
        codes: str = "path",
        encode: str = "ordinal",
        decode: str = "mode",
        max_features: int | None = None,
        weight_type: str = "auto",
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.embedding = embedding
        self.nodes = nodes
        self.codes = codes
        self.encode = encode
        self.decode = decode
        self.max_features = max_features
        self.weight_type = weight_type
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the model, unless it is frozen, and choose the components.

        Parameters
        ----------
        X : table or sparse matrix of shape (n_samples, n_features)
            Of any types, with missing cells.
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        self : object
        """
        with all_or_nothing(self):
            self._check_parameters()
            self._sparse_type_ = type(X) if sparse.issparse(X) else None
            if sparse.issparse(X):
                require_learnable(*X.shape)
            table = self._check_training(densify(X))
            self._fit_density(table, sample_weight)
            self._embedding_ = self._fit_embedding(table, sample_weight)
        return self

    def transform(self, X: Any) -> Any:
        """Embed the rows. A missing cell takes its best value under the circuit.

        Parameters
        ----------
        X : table or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        embedded : ndarray or sparse matrix of shape (n_samples, n_components)
            A lazy Dask array, always dense, if `X` is a Dask collection.
        """
        check_is_fitted(self)
        model, embedding = self._model_, self._embedding_
        embed_table = partial(embed, model, embedding, n_jobs=self.estimator_.n_jobs)
        if is_dask(X):
            require_lazy_output(self)
            return self._partitions(X).matrix(embed_table, embedding.width)
        table = self._table(X)
        if not isinstance(embedding, OneHotCodes) or output_kind(self) != "default":
            return embed_table(table)
        if not embedding.on_path:
            require_room(len(table), len(embedding.sums))

        def encode(part: slice) -> Any:
            return embedding.encode_sparse(model.schema.encode(table[part])[0])

        return sparse.vstack(model.for_chunks(encode, len(table), self.estimator_.n_jobs), "csr")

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

    def inverse_transform(self, X: Any) -> Any:
        """Decode embeddings, which may be partial or noisy.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_components)
            A NaN, or the code -1, is inferred from the components that are known. A fractional
            code goes to the nearest valid one.

        Returns
        -------
        X : table of shape (n_samples, n_features)
            Of the kind that ``fit`` saw, with its dtypes and without missing cells.
        """
        check_is_fitted(self)
        schema = self._model_.schema
        embedded = self._check_embedded(X)
        check_option("decode", self.decode, _DECODINGS)
        if self.decode == "mean":
            rows = self._embedding_.expect(embedded, are_labels(schema.columns))
        else:
            rows = self._embedding_.decode(embedded)
        is_rich = isinstance(self._embedding_, RichEmbedding)
        for j, column in enumerate(schema.columns):
            holds_means = pd.api.types.is_float_dtype(column.dtype)
            if not holds_means if self.decode == "mean" else is_rich:
                rows[:, j] = column.settled(rows[:, j])
        table = schema.decode(rows, schema.identifier_keys(rows))
        if isinstance(X, pd.DataFrame) and isinstance(table, pd.DataFrame):
            table = table.set_axis(X.index)
        return self._as_in_fit(table)

    @property
    def components_(self) -> pd.DataFrame:
        """A description of each component."""
        check_is_fitted(self)
        embedding, names = self._embedding_, self._model_.schema.names
        nodes, owners = embedding.nodes, embedding.owners
        scopes = embedding.scopes
        named = {scope: tuple(names[j] for j in scope) for scope in set(scopes)}
        described = {
            "node": embedding.circuit.names[owners],
            "kind": nodes.kind[owners],
            "scope": [named[scope] for scope in scopes],
            "depth": nodes.depth[owners],
        }
        if isinstance(embedding, RichEmbedding):
            described["about"] = [tuple(names[j] for j in few) for few in embedding.about]
        return pd.DataFrame(described | embedding.details, embedding.names)

    def filters(self) -> Any:
        """Compute the row that each component stands for: its node's mode, by max-product.

        Returns
        -------
        modes : DataFrame of shape (n_components, n_features), or ndarray for a numeric array
            Missing outside the node's scope. A one-hot component gives the mode of its child.
            A value or a factor of "rich" gives the cells that go with a high value of it.
        """
        check_is_fitted(self)
        schema = self._model_.schema
        require_room(self._embedding_.width, len(schema.names))
        modes = []
        for column, x in zip(schema.columns, self._embedding_.filters().T):
            inside = np.flatnonzero(~np.isnan(x))
            modes.append(pd.Series(column.express(x[inside]), inside).reindex(range(len(x))))
        table = write_pandas(pd.Index(schema.names), modes).set_axis(self._embedding_.names)
        is_numeric = all(pd.api.types.is_numeric_dtype(column.dtype) for column in schema.columns)
        return table.to_numpy(float) if is_numeric and not schema.has_names else table

    def score_samples(self, X: Any) -> Array:
        """Compute each row's log-probability under the wrapped model.

        Parameters
        ----------
        X : table or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        log_density : ndarray of shape (n_samples,)
        """
        table = self._table(X)
        return self._model_.log_density(table, self.estimator_.n_jobs)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Compute the mean of :meth:`score_samples`. See also :func:`reconstruction_score`.

        Parameters
        ----------
        X : table or sparse matrix of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        log_likelihood : float
        """
        X = self._table(X).native
        return self.estimator_.score(X, sample_weight=sample_weight)

    def sample(
        self,
        n_samples: int = 1,
        random_state: Seed = None,
        *,
        given: Any = None,
        realistic: bool = True,
    ) -> Any:
        """Draw rows from the wrapped model.

        Parameters
        ----------
        n_samples, random_state, given, realistic
            As in :meth:`SPNDensityEstimator.sample`.

        Returns
        -------
        X : table of shape (n_samples, n_features)
        """
        check_is_fitted(self)
        seed = self.random_state if random_state is None else random_state
        rows = self.estimator_.sample(n_samples, seed, given=given, realistic=realistic)
        return self._as_in_fit(rows)

    def _default_estimator(self) -> DensityEstimator:
        tree = SPNDensityEstimator(structure="learnspn", rules=None, min_samples_split=20)
        if self.embedding == "rich":
            return tree.set_params(structure="pair", n_estimators=N_FOLDS, max_iter=_N_EPOCHS)
        return tree.set_params(g_threshold=5.0)

    def _check_parameters(self) -> None:
        check_option("embedding", self.embedding, ("rich", "act", "cat"))
        check_option("codes", self.codes, ("path", "all"))
        check_option("encode", self.encode, ("ordinal", "onehot"))
        check_option("decode", self.decode, _DECODINGS)
        check_integer("max_features", self.max_features, 1, also=(None,))
        sizes = list(self.nodes) if isinstance(self.nodes, tuple | list) else []
        is_range = len(sizes) == 2 and all(isinstance(size, Integral) for size in sizes)
        if not (is_range and 1 <= sizes[0] <= sizes[1]) and str(self.nodes) not in _NODE_KINDS:
            raise ValueError(
                f"nodes must be one of {', '.join(map(repr, _NODE_KINDS))}, or the least and the "
                f"greatest scope size, such as (2, 10); got {self.nodes!r}."
            )

    def _fit_embedding(self, table: Table, sample_weight: Any) -> Embedding:
        schema, circuit = self._model_.schema, self._model_.circuit
        if self.embedding == "cat":
            kind = OneHotCodes if self.encode == "onehot" else Codes
            return kind(circuit, self.codes == "path", self.max_features)
        if self.embedding == "act":
            return Activations(circuit, self.nodes, self.max_features, self.decode == "nearest")
        weights = check_weights(sample_weight, len(table))
        weights = self._weighting(table, weights).scaled(weights)
        rows = schema.encode(table[np.flatnonzero(weights)])[0]
        weights = weights[weights > 0]
        with single_threaded_blas():
            return RichEmbedding.fit(
                circuit, schema.columns, rows, weights, self.nodes, self.max_features
            )

    def _table(self, X: Any) -> Table:
        return super()._table(densify(X))

    def _check_embedded(self, X: Any) -> Any:
        embedding = self._embedding_
        embedded = check_array(X, "csr", dtype=float, ensure_all_finite=False, input_name="X")
        if embedded.shape[1] != embedding.width:
            raise ValueError(
                f"X has {embedded.shape[1]} components, but the embedding has {embedding.width}."
            )
        names = list(getattr(X, "columns", ()))
        if names and isinstance(names[0], str) and names != embedding.names:
            raise ValueError("X must have the columns of get_feature_names_out(), in their order.")
        for k in (abs(embedded) == np.inf).nonzero()[1][:1]:
            raise ValueError(
                f"Component {k} ({embedding.names[k]!r}) holds infinity. Use NaN for unknown."
            )
        return embedded

    def _as_in_fit(self, table: Any) -> Any:
        return table if self._sparse_type_ is None else self._sparse_type_(table)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
