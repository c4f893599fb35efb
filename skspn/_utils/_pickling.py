"""What goes into a pickle, and the version of the stored format, which pickles carry too."""

from contextlib import suppress
from functools import cached_property, singledispatch
from typing import Any, ClassVar

from skspn._utils.codec import (
    TABLE_FORMS,
    VALUE_CONSTANTS,
    VALUE_FORMS,
    Decoder,
    Encoder,
    UnknownValueError,
)

# Raise this whenever stored state changes; doc/storing.md says what else to do then.
FORMAT_VERSION = 3
_VERSION, _PLAIN = "_skspn_format", "_skspn_plain"
# Their pickles are compiled internals, which skops cannot write and an upgrade may not read.
_OPAQUE_LIBRARIES = ("pandas", "narwhals", "dateutil", "pytz")
_FORMS, _CONSTANTS = VALUE_FORMS + TABLE_FORMS, VALUE_CONSTANTS


def refuse_newer(version: int, what: str) -> None:
    """Refuse what a later release has stored."""
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{what} was stored by a newer skspn, in format {version}. This one reads formats up "
            f"to {FORMAT_VERSION}; upgrade skspn to open it."
        )


class Versioned:
    """Base of the objects that a pickle may hold. Cached properties are left out of it."""

    _stored_caches: ClassVar[tuple[str, ...]] = ()

    def __getstate__(self) -> dict[str, Any]:
        return pickle_state(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        restore_state(self, state)


@singledispatch
def upgrade(owner: object, state: dict[str, Any], version: int) -> None:
    """Bring the state of an earlier format up to date, in place; see `storage._migration`."""


def pickle_state(owner: object) -> dict[str, Any]:
    """Return the attributes and the format version, with frames and dtypes as plain data."""
    state = _without_caches(owner, vars(owner))
    plain = {}
    encoder = Encoder(_FORMS, _CONSTANTS)
    for name in [name for name, value in state.items() if _is_opaque(value)]:
        with suppress(UnknownValueError):  # such as labels of the user's own class
            plain[name] = encoder.encode(state[name])
            del state[name]
    return state | {_VERSION: FORMAT_VERSION, _PLAIN: (plain, encoder.objects, encoder.arrays)}


def restore_state(owner: object, state: dict[str, Any]) -> None:
    """Set the attributes from what `pickle_state` returned, in this release or an earlier one."""
    state = _without_caches(owner, state)
    refuse_newer(version := state.pop(_VERSION, 1), f"This {type(owner).__name__}")
    plain, objects, arrays = state.pop(_PLAIN, ({}, [], []))
    decoder = Decoder(_FORMS, _CONSTANTS, objects, arrays)
    state |= {name: decoder.decode(node) for name, node in plain.items()}
    if version < FORMAT_VERSION:
        upgrade(owner, state, version)
    vars(owner).update(state)


def _without_caches(owner: object, state: dict[str, Any]) -> dict[str, Any]:
    kind = type(owner)
    stored = getattr(owner, "_stored_caches", ())
    return {
        name: value
        for name, value in state.copy().items()  # another thread may be filling a cache
        if name in stored or not isinstance(getattr(kind, name, None), cached_property)
    }


def _is_opaque(value: Any) -> bool:
    if type(value) in (dict, list, tuple):
        return any(map(_is_opaque, value.items() if isinstance(value, dict) else value))
    return type(value).__module__.partition(".")[0] in _OPAQUE_LIBRARIES
