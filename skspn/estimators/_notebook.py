"""How an estimator shows in a notebook."""

from typing import Any

from sklearn.base import BaseEstimator

from skspn.storage._pickling import Versioned


class Estimator(Versioned, BaseEstimator):
    """The base of skspn's estimators: a notebook shows their names and labels as plain text."""

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        # scikit-learn escapes the HTML, but MathJax would still typeset a label such as "$5-$9".
        bundle = super()._repr_mimebundle_(**kwargs)
        if html := bundle.get("text/html"):
            bundle["text/html"] = f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'
        return bundle
