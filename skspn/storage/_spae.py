"""Forms of the transformer and the multi-label classifier."""

from typing import Any

from skspn._utils.codec import Form
from skspn._utils.loaded import instance, instances, optional
from skspn.autoencoding import LabelModel, Linear
from skspn.estimators import (
    LabelSets,
    Preprocessor,
    SPAEClassifier,
    SPAETransformer,
    SparseScaler,
    split_at_random,
)
from skspn.storage._autoencoding import check_sparse_type
from skspn.storage._conditional import ConditionalCircuit
from skspn.storage._design import Design
from skspn.storage._estimators import WRAPPER, check_embedding, estimator_form, finish_wrapper

_SPAE = WRAPPER | {"embedding_": "_embedding_", "sparse_type_": "_sparse_type_"}
_SPAE_CLASSIFIER = {
    "classes_": "classes_",
    "names_": "_names_",
    "label_sets_": "_form_",
    "feature_transformer_": "feature_transformer_",
    "design_": "_preprocessor_",
    "label_transformers_": "label_transformers_",
    "circuit_": "_circuit_",
    "predictors_": "_predictors_",
}


def _finish_spae(model: Any) -> None:
    finish_wrapper(model)
    check_embedding(model._embedding_, model._model_.schema)
    check_sparse_type(model._sparse_type_)


def _finish_spae_classifier(model: Any) -> None:
    instance("label_sets_", model._form_, LabelSets)
    optional("feature_transformer_", model.feature_transformer_, SPAETransformer)
    if not isinstance(model._preprocessor_, Design | SparseScaler):
        optional("design_", model._preprocessor_, Preprocessor)
    instances("label_transformers_", model.label_transformers_, SPAETransformer)
    if not isinstance(model._circuit_, ConditionalCircuit):
        optional("circuit_", model._circuit_, LabelModel)
    instances("predictors_", model._predictors_, Linear)


def _with_names(form: Form) -> Form:
    """Give a fitted classifier that was stored without its columns' names the default."""

    def read(**fields: Any) -> Any:
        absent = {"names_": (None, None)} if "n_features_in_" in fields else {}
        return form.read(**absent | fields)

    return form._replace(read=read)


CONSTANTS = {"split_at_random": split_at_random}

FORMS = [
    estimator_form("SPAETransformer", SPAETransformer, _SPAE, _finish_spae),
    _with_names(
        estimator_form("SPAEClassifier", SPAEClassifier, _SPAE_CLASSIFIER, _finish_spae_classifier)
    ),
]
