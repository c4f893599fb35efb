"""The file: a zip archive of one JSON document and numbered ``.npy`` arrays."""

import json
import math
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO
from uuid import uuid4
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import numpy as np

from skspn._utils import Array, refuse_newer
from skspn._utils.loaded import require

_DOCUMENT = "model.json"
_ZIP_MAGIC = b"PK\x03\x04"
# A file may unpack to so many bytes, and so many times its size. Labels pack to about a tenth.
_FREE_BYTES, _MAX_INFLATION = 64_000_000, 20


def write_archive(path: Path, document: Any, arrays: Sequence[Array]) -> None:
    """Replace `path` in one step, so that a reader finds the old file or the new one."""
    path = path.resolve()  # writes through a link
    if path.exists() and not path.is_file():
        raise ValueError(f"path must name a file, and {str(path)!r} is something else.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"There is no directory {str(path.parent)!r} to save into.")
    # Not from tempfile, whose files and folders pass on permissions for their owner alone.
    draft = path.with_name(f".skspn-{uuid4().hex}")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            _write_members(file, json.dumps(document, allow_nan=False), arrays)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _write_members(file: BinaryIO, text: str, arrays: Sequence[Array]) -> None:
    with ZipFile(file, "w") as archive:
        # A long document is left as it is, so that whatever is saved is within the limit.
        method = ZIP_DEFLATED if len(text) <= _FREE_BYTES else ZIP_STORED
        # A bare ZipInfo has a fixed date, so that equal models give equal files.
        archive.writestr(ZipInfo(_DOCUMENT), text, method)
        for number, array in enumerate(arrays):
            entry = ZipInfo(f"{number}.npy")
            entry.file_size = array.nbytes  # tells it whether to use 64-bit sizes
            with archive.open(entry, "w") as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read_archive(path: Path) -> tuple[dict[str, Any], list[Array]]:
    """Return the document and the arrays, each checked against its checksum."""
    with path.open("rb") as file:
        if not _ZIP_MAGIC.startswith(file.read(len(_ZIP_MAGIC))):
            raise _not_a_model(path)
        with _reporting_damage(path):
            archive = ZipFile(file)
        _require_room(path, archive)
        names = archive.namelist()
        with _reporting_damage(path):
            document = json.loads(_read(archive, _DOCUMENT)) if _DOCUMENT in names else None
        header = document if isinstance(document, dict) else {}
        if header.get("format") != "skspn" or not isinstance(header.get("version"), int):
            raise _not_a_model(path)
        refuse_newer(header["version"], repr(str(path)))
        with _reporting_damage(path):
            return header, [_array(_read(archive, f"{i}.npy")) for i in range(len(names) - 1)]


def _require_room(path: Path, archive: ZipFile) -> None:
    size = sum(entry.file_size for entry in archive.infolist())
    limit = _FREE_BYTES + _MAX_INFLATION * path.stat().st_size
    if size > limit:
        raise ValueError(
            f"{str(path)!r} would inflate to {size:,} bytes, past the limit of {limit:,} for a "
            "file of its size. It is corrupt, or was packed by another program."
        )


def _read(archive: ZipFile, name: str) -> bytes:
    """Inflate no more than the archive declares. `ZipFile.read` cuts the rest off afterwards."""
    entry = archive.getinfo(name)
    require(entry.compress_type in (ZIP_STORED, ZIP_DEFLATED), f"{name} is packed in another way")
    with archive.open(entry) as member:
        return member.read(entry.file_size)


@contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy have a dozen kinds between them
        raise ValueError(f"{str(path)!r} is truncated or corrupt: {error}") from error


def _not_a_model(path: Path) -> ValueError:
    return ValueError(
        f"{str(path)!r} was not written by skspn.save, or is corrupt. If it is a pickle from a "
        "source that you trust, open it with joblib.load."
    )


def _array(data: bytes) -> Array:
    header = BytesIO(data)
    np.lib.format.read_magic(header)
    shape, _, dtype = np.lib.format.read_array_header_1_0(header)
    # NumPy sets the memory aside before it looks for the data.
    require(math.prod(shape) * dtype.itemsize <= len(data), "an array is shorter than its shape")
    array = np.lib.format.read_array(BytesIO(data), allow_pickle=False)
    return array.astype(array.dtype.newbyteorder("="), copy=False)
