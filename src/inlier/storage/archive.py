"""Nested plain data and arrays as one ZIP file, with no pickle and no compression.

`contents.json` holds the data. What JSON lacks is an object with one key that starts with `$`,
and an array of numbers points to a `.npy` member.
"""

from __future__ import annotations

import datetime as dt
import io
import json
import math
import zipfile
from collections.abc import Callable, Mapping
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from inlier.data.sources import is_a
from inlier.errors import InputError
from inlier.text import quoted

_CONTENTS = "contents.json"
_BINARY_KINDS = "biufmM"


def pack(contents: Any, file: Path | IO[bytes]) -> None:
    """The same contents always give the same bytes."""
    arrays: list[NDArray[Any]] = []
    text = json.dumps(_encoded(contents, arrays), allow_nan=False)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_CONTENTS), text)
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)


def packed(contents: Any) -> bytes:
    pack(contents, stream := io.BytesIO())
    return stream.getvalue()


def unpack(file: IO[bytes], check: Callable[[Any], None] = lambda document: None) -> Any:
    """The contents. `check` sees the bare JSON first. A damaged file may raise anything."""
    size = file.seek(0, io.SEEK_END)
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        stored = all(member.compress_type == zipfile.ZIP_STORED for member in members)
        # With each member read at most once, the contents cannot outgrow the file.
        if not stored or sum(max(m.file_size, m.compress_size) for m in members) > size:
            raise ValueError("its members are compressed or overlap")
        unread = {member.filename: member for member in members}
        document = json.loads(archive.read(unread.pop(_CONTENTS)))
        check(document)
        return _decoded(document, lambda name: _array(archive.read(unread.pop(name))))


def _array(content: bytes) -> NDArray[Any]:
    """Unlike `np.load`, this does not allocate what the header claims."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in _BINARY_KINDS or max(shape, default=0) > len(content):
        raise ValueError("it has an array of the wrong kind")
    flat = np.frombuffer(content, dtype, offset=stream.tell())
    return flat.reshape(shape, order="F" if by_column else "C").astype(dtype.newbyteorder("="))


def _encoded(value: Any, arrays: list[NDArray[Any]]) -> Any:
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = float(value) if isinstance(value, np.floating) else value.item()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else {"$float": repr(value)}
    if isinstance(value, list):
        return [_encoded(each, arrays) for each in value]
    if isinstance(value, Mapping) and all(isinstance(k, str) and k[:1] != "$" for k in value):
        return {key: _encoded(each, arrays) for key, each in value.items()}
    tag, parts = _tagged(value, arrays)
    return {f"${tag}": _encoded(parts, arrays)}


def _tagged(value: Any, arrays: list[NDArray[Any]]) -> tuple[str, Any]:
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in _BINARY_KINDS:
            return "objects" if value.ndim else "object", value.tolist()
        # The reader refuses an empty array's shape, which could be vast.
        arrays.append(value if value.size else value.ravel())
        return "array", f"{len(arrays) - 1}.npy"
    if isinstance(value, Mapping):
        return "mapping", [list(pair) for pair in value.items()]
    if isinstance(value, tuple):
        return "tuple", list(value)
    if isinstance(value, np.generic):
        return "scalar", np.array([value])
    if isinstance(value, dt.date) and not is_a(value, "pandas.api.typing", "NaTType"):
        return "time" if isinstance(value, dt.datetime) else "date", value.isoformat()
    if isinstance(value, dt.timedelta):
        return "duration", [value.days, value.seconds, value.microseconds]
    if isinstance(value, Decimal):
        return "decimal", str(value)
    if hasattr(value, "dist") and hasattr(value, "logpdf"):
        return "scipy", [_scipy_name(value), list(map(float, value.args)), _floats(value.kwds)]
    return "text", str(value)  # a label of some other type


def _decoded(value: Any, read: Callable[[str], NDArray[Any]]) -> Any:
    if isinstance(value, list):
        return [_decoded(each, read) for each in value]
    if not isinstance(value, dict):
        return value
    parts = {key: _decoded(each, read) for key, each in value.items()}
    tag = next(iter(parts), "")
    if tag == "$array":
        return read(parts[tag])
    return _READERS[tag](parts[tag]) if tag.startswith("$") else parts


def _floats(keywords: Mapping[str, Any]) -> dict[str, float]:
    return {name: float(value) for name, value in keywords.items()}


def _scipy_name(frozen: Any) -> str:
    from scipy import stats

    name = str(frozen.dist.name)
    if type(getattr(stats, name, None)) is not type(frozen.dist):
        raise InputError(
            f"The prior {quoted(type(frozen.dist).__name__)} cannot be stored. A file holds no "
            "code, so it takes only distributions that scipy.stats has by name, such as norm(0, 1)."
        )
    return name


def _scipy_distribution(parts: list[Any]) -> Any:
    from scipy import stats

    name, arguments, keywords = parts
    family = vars(stats).get(name)
    if not isinstance(family, stats.rv_continuous):
        raise ValueError(f"scipy.stats has no distribution {quoted(name)}")
    return family(*map(float, arguments), **_floats(keywords))


_READERS: dict[str, Callable[[Any], Any]] = {
    "$float": float,
    "$text": lambda text: text,
    "$objects": lambda items: np.fromiter(items, object, len(items)),
    "$object": lambda item: np.fromiter([item], object).reshape(()),
    "$mapping": dict,
    "$tuple": tuple,
    "$scalar": lambda array: array[0],
    "$date": dt.date.fromisoformat,
    "$time": dt.datetime.fromisoformat,
    "$duration": lambda parts: dt.timedelta(*parts),
    "$decimal": Decimal,
    "$scipy": _scipy_distribution,
}
