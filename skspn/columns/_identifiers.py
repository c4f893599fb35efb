"""Recognise text that names people or rows, and the keyed hashes that a model keeps of it."""

import re
from collections.abc import Hashable, Iterable
from hashlib import blake2b
from typing import Any

import pandas as pd

from skspn._utils import Array

# Text identifies rows if it has so many labels, and so many for each row. One label may be a blank.
_MIN_LABELS, _LABELS_A_ROW = 20, 0.8
READ_LABELS = 1000  # evenly spaced among a column's
# Counts cannot tell customers who come back from towns or products. Their form or name can.
_FORMS = {
    "mail": r"[^@\s]+@[^@\s]+\.\w+",
    "phone": r"\+\d[\d ()/-]{8,}|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}|0\d{2,4}[ /-]\d{3}[\d ]{3,}",
    "social security": r"\d{3}-\d\d-\d{4}",
    "bank account": r"[a-z]{2}\d\d(?: ?[a-z\d]{4}){2}[\d ]{3,}",
    "card": r"(?:\d{4}[ -]){3}\d{4}",
    "uuid or hash": r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{16,}",
    "ip address": r"(?:\d{1,3}\.){3}\d{1,3}",
    # Capitals tell "12 Mill Drive" from "12 inch hard drive".
    "house": r"\d+\w?,? (?:.+ (?:street|st|road|rd|avenue|ave|lane|ln|boulevard|blvd)"
    r"|rue|calle)\b.*|\d+\w?,? .+ (?-i:Drive|Dr|Way|Court|Ct|Place|Close)(?:[,.].*)?"
    r"|.+(?:straße|strasse|str\.|weg|gasse|straat|gatan) \d+.*",
}
_IDENTIFIER = re.compile("|".join(_FORMS.values()), re.IGNORECASE)
_MAX_LENGTH = 200  # longer text is prose, and slow to match
_PERSON = re.compile(
    r"(?:customer|client|buyer|user|member|patient|employee|student|person|passenger|subscriber)"
    r"[ _.-]?(?:id|key|no|number|code|name|address)?|e?[_-]?mail|full[ _.-]?name",
    re.IGNORECASE,
)


def are_identifiers(name: Hashable, labels: pd.Index, n_rows: Array) -> bool:
    """Say whether labels, each held by so many rows, stand for single people or rows."""
    used = n_rows[n_rows > 0]
    read = labels[n_rows > 0][:: 1 + len(used) // READ_LABELS]
    texts = [as_text(label) for label in read if isinstance(label, str | bytes)]
    if len(used) < _MIN_LABELS or len(texts) <= len(read) / 2:
        return False
    if len(used) - 1 >= _LABELS_A_ROW * (used.sum() - used.max()) or _PERSON.fullmatch(str(name)):
        return True
    n_matches = sum(bool(_IDENTIFIER.fullmatch(text.strip()[:_MAX_LENGTH])) for text in texts)
    return n_matches > len(texts) / 2


def as_text(label: Any) -> str:
    """Return an identifier as text. A reader may take a stray 0 for an integer or for a float."""
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace")
    return label if isinstance(label, str) else str(label).removesuffix(".0")


def key_of(texts: Iterable[str]) -> str:
    """Return a key from all of a column's texts: fits repeat, and other tables hash otherwise."""
    return blake2b(_as_bytes("\0".join(texts)), digest_size=16).hexdigest()


def hashed(text: str, key: str) -> str:
    """Return what stands for a text in a model."""
    return f"<hashed {blake2b(_as_bytes(text), digest_size=8, key=key.encode()).hexdigest()}>"


def _as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
