"""The mixed sum-product network, with nonparametric leaves."""

from collections.abc import Callable
from typing import Any

from skspn._utils import Seed
from skspn.estimators._density import DensityEstimator


class MSPNDensityEstimator(DensityEstimator):
    """Mixed sum-product network: a model of any table, with no choice of distributions.

    Takes numbers, text, categories, times and missing cells as they are. Then it scores, samples,
    imputes and answers questions exactly.

    Parameters
    ----------
    structure : {"auto", "forest", "learnspn", "latent_tree", "pair", "gradient"}, default="auto"
        "forest" averages trees that split the rows on columns' values, "learnspn" is a tree grown
        by clustering rows and splitting columns, and "latent_tree" a hidden Chow-Liu tree. "auto"
        mixes these three, with weights chosen on held-out rows. "pair" is a fine LearnSPN tree and
        a latent tree in equal parts, for embeddings. "gradient" is experimental, and learns the
        scopes with the weights; it needs the ``torch`` extra.
    n_estimators : int or "auto", default="auto"
        Circuits in the mixture, where a forest counts as one: the one dial for more effort. For
        ``structure="forest"``, its trees. "auto" is 7 circuits or up to 40 trees for those two
        structures, twice that on a small table with many holes, and otherwise one.
    column_types : dict, str or None, default=None
        "categorical", "ordinal", "count", "continuous" or "datetime": one type for all columns,
        or a dict by name or position. The rest are inferred. A column declared "continuous" has a
        density everywhere, where an inferred one gives a mass to spikes and lattice points.
    rules : "auto" or None, default="auto"
        Look for rules that the rows keep, such as sums, orders and opening hours. Realistic
        samples and imputed cells then keep them too. Scores and probabilities do not change.
    min_samples_split : int or float, default=30
        A slice with fewer rows is fully factorised. A float is a share of all rows.
    min_samples_leaf : int or "auto", default="auto"
        The fewest rows in a leaf of the forest. Larger leaves reveal less of single rows, and
        flatten effects more. "auto" is 4, and more on very large tables.
    rdc_threshold : float, default=0.3
        Two columns are dependent if their :func:`rdc` is above this. Higher values give smaller
        circuits.
    row_splitter : {"em", "kmeans", "rdc", "gower"} or callable, default="rdc"
        Two clusters by EM; or by k-means on standardised columns, on the RDC's features, or under
        the Gower distance. A callable gets ``(X, sample_weight, column_types, rng)``, where `X`
        is the slice as floats with labels coded and NaN for missing, and returns a label a row.
    column_splitter : "rdc" or callable, default="rdc"
        A callable gets the same arguments, and returns a label for each column. Columns with
        different labels are taken to be independent.
    leaves : {"histogram", "linear", "isotonic"}, default="linear"
        For numbers and times: adaptive histograms; the same with a slope in each cell; or those
        with a single peak, spikes aside.
    n_latent_states : int or "auto", default="auto"
        States of each variable of a latent tree, at most 1024. "auto" grows with the rows, to 48.
    max_iter : int, default=30
        The most epochs of EM for a latent tree. It stops earlier by held-out likelihood, and after
        10 at most if `n_latent_states` is "auto".
    alpha : float, default=0.1
        Smoothing of the leaves, in pseudo-counts.
    device : str, default="cpu"
        The torch device for ``structure="gradient"``. Everything else runs on the CPU.
    n_jobs : int, default=None
        Threads. Results do not depend on it.
    verbose : int, default=0
        Show a progress bar if positive.
    weight_type : {"auto", "counts", "sampling"}, default="auto"
        Whether ``sample_weight`` counts equal rows, or gives the importance of single cases, as a
        survey's weights do. "auto" takes whole numbers for counts. See :doc:`/weights`.
    random_state : int, RandomState, Generator or None, default=None
        Seeds ``fit``, and ``sample`` and ``impute`` unless they are given their own.

    Attributes
    ----------
    circuit_ : Circuit
        The learned model.
    column_types_ : dict
        The type of each column, by name, or by position for an array.
    rules_ : DataFrame
        For each rule: its ``kind``, its ``columns``, a ``description`` in words, and the
        ``share`` of the training rows in which it holds.
    structures_ : DataFrame
        For each kind of circuit that was tried: its ``n_circuits`` and ``weight`` in the mixture,
        the mean ``held_out_score`` of one alone, and its ``n_epochs``.
    held_out_score_ : float
        The mean log-likelihood of the rows of ``fit``, each under the circuits that have not
        learned from it. It is a little below that of new rows, and NaN if no rows were held out.
    n_estimators_ : int
        Circuits in the mixture.
    n_iter_ : int
        Epochs of EM that the latent trees took; one without any.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Defined if the columns' names are all strings.

    References
    ----------
    - :ref:`Molina et al. (2018) <molina-2018>`, for mixed sum-product networks.
    - :ref:`Lopez-Paz et al. (2013) <lopez-paz-2013>`, for the test of dependence.
    - :ref:`Correia et al. (2020) <correia-2020>`, for forests as circuits.

    Examples
    --------
    >>> import pandas as pd
    >>> from skspn import MSPNDensityEstimator
    >>> from skspn.datasets import make_mixed_table
    >>> model = MSPNDensityEstimator(random_state=0).fit(make_mixed_table(500, random_state=0))
    >>> model.probability({"job": "retired"}, given={"age": pd.Interval(70, 90)}) > 0.9
    True
    >>> model.sample(2, given={"job": "student"})["job"].tolist()
    ['student', 'student']
    """

    def __init__(
        self,
        *,
        structure: str = "auto",
        n_estimators: int | str = "auto",
        column_types: Any = None,
        rules: str | None = "auto",
        min_samples_split: int | float = 30,
        min_samples_leaf: int | str = "auto",
        rdc_threshold: float = 0.3,
        row_splitter: str | Callable[..., Any] = "rdc",
        column_splitter: str | Callable[..., Any] = "rdc",
        leaves: str = "linear",
        n_latent_states: int | str = "auto",
        max_iter: int = 30,
        alpha: float = 0.1,
        device: str = "cpu",
        n_jobs: int | None = None,
        verbose: int = 0,
        weight_type: str = "auto",
        random_state: Seed = None,
    ) -> None:
        self.structure = structure
        self.n_estimators = n_estimators
        self.column_types = column_types
        self.rules = rules
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.rdc_threshold = rdc_threshold
        self.row_splitter = row_splitter
        self.column_splitter = column_splitter
        self.leaves = leaves
        self.n_latent_states = n_latent_states
        self.max_iter = max_iter
        self.alpha = alpha
        self.device = device
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.weight_type = weight_type
        self.random_state = random_state
