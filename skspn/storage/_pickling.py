"""What goes into a pickle, and the version of the stored format, which pickles carry too."""

from typing import Any

# Raise this whenever stored state changes; doc/storing.md says what else to do then.
FORMAT_VERSION = 1
_KEY = "_skspn_format"


def refuse_newer(version: int, what: str) -> None:
    """Refuse what a later release has stored."""
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{what} was stored by a newer skspn, in format {version}. This one reads formats up "
            f"to {FORMAT_VERSION}; upgrade skspn to open it."
        )


class Caching:
    """A base for classes with cached properties, which one thread may fill as another pickles."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self).copy()


class Versioned:
    """Puts the format version in an estimator's pickle. It must precede ``BaseEstimator``."""

    def __getstate__(self) -> dict[str, Any]:
        state: Any = super().__getstate__()
        return {**state, _KEY: FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        refuse_newer(state.pop(_KEY, 1), f"This {type(self).__name__}")
        vars(self).update(state)
