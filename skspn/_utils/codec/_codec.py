"""An object as a JSON document and a list of arrays, and back, through a list of known forms.

JSON's own values stand for themselves. Anything else is ``{"$": name, field: value, ...}``, where
the name is that of a `Form`, or one of:

- "array", with the `number` of a plain array;
- "constant", with the `name` of a known function or class;
- "shared", with the `number` of an entry in the document's "objects", which come children first.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from skspn._utils._typing import Array

Fields = dict[str, Any]


class Form(NamedTuple):
    """How one kind of object is stored. `name` and the fields' names are part of the format."""

    name: str
    kind: type
    write: Callable[[Any], Fields]
    read: Callable[..., Any]  # takes the fields by keyword, and checks them
    shared: bool = False  # whether two references to one object must stay that
    subclasses: bool = False


class UnknownValueError(TypeError):
    """A value has no form."""

    def __init__(self, value: Any) -> None:
        super().__init__(value)
        self.value = value
        self.path = list[str]()


def attributes(*names: str) -> Callable[[Any], Fields]:
    """Return a `write` whose fields are these attributes."""
    return lambda value: {name: getattr(value, name) for name in names}


class Encoder:
    """Collects the shared `objects` and the `arrays` of the values that it encodes."""

    def __init__(self, forms: Sequence[Form], constants: Mapping[str, Any]) -> None:
        self.objects: list[Any] = []
        self.arrays: list[Array] = []
        self._forms = {form.kind: form for form in forms}
        self._known: dict[int, Fields] = {
            id(c): {"$": "constant", "name": name} for name, c in constants.items()
        }
        self._alive: list[Any] = []  # or a new object could take an id that is in `_known`

    def encode(self, value: Any) -> Any:
        """Return the JSON for `value`."""
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if kind is list:
            return [self.encode(item) for item in value]
        if id(value) in self._known:
            return self._known[id(value)]
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufcmMSU":
            # BLAS rounds by layout, so a view keeps the one that it is nearest to.
            self.arrays.append(np.asarray(value if value.flags.forc else value.copy("K")))
            return {"$": "array", "number": len(self.arrays) - 1}
        form = self._form_of(value)
        node = {"$": form.name} | {k: self._field(k, v) for k, v in form.write(value).items()}
        if form.shared:
            self.objects.append(node)
            self._alive.append(value)
            node = self._known[id(value)] = {"$": "shared", "number": len(self.objects) - 1}
        return node

    def _form_of(self, value: Any) -> Form:
        for kind in type(value).__mro__:
            form = self._forms.get(kind)
            if form and (form.subclasses or kind is type(value)):
                return form
        raise UnknownValueError(value)

    def _field(self, name: str, value: Any) -> Any:
        try:
            return self.encode(value)
        except UnknownValueError as error:
            error.path.insert(0, name)
            raise


class Decoder:
    """Builds values from JSON. It calls nothing but the forms' `read`."""

    def __init__(
        self,
        forms: Sequence[Form],
        constants: Mapping[str, Any],
        objects: Sequence[Any],
        arrays: Sequence[Array],
    ) -> None:
        self._objects: list[Any] = []
        self._readers: dict[str, Callable[..., Any]] = {form.name: form.read for form in forms}
        self._readers["array"] = lambda number: arrays[number]
        self._readers["constant"] = lambda name: constants[name]
        self._readers["shared"] = lambda number: self._objects[number]
        for node in objects:
            self._objects.append(self.decode(node))

    def decode(self, node: Any) -> Any:
        """Return the value that `node` stands for."""
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        name = node.get("$")
        if not isinstance(name, str) or name not in self._readers:
            raise ValueError(f"it holds a {name!r}, which is not part of the format")
        fields = {key: self.decode(value) for key, value in node.items() if key != "$"}
        try:
            return self._readers[name](**fields)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            cause = error if isinstance(error, ValueError) else repr(error)
            raise ValueError(f"its {name} is not valid ({cause})") from error
