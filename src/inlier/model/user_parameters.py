"""The start values and bounds of parameters that the user has named."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from inlier.arrays import Floats
from inlier.data.names import unknown
from inlier.errors import InputError
from inlier.model.parameters import UNBOUNDED
from inlier.text import printable

MAX_PARAMETERS = 50


def checked_start(start: Mapping[str, Any] | None, *, optional: bool = False) -> Floats:
    """With `optional`, None is allowed, and gives NaN."""
    start = start or {}
    if len(start) > MAX_PARAMETERS:
        raise InputError(f"A curve or a family can have at most {MAX_PARAMETERS} parameters.")
    for name, value in start.items():
        if optional and value is None:
            continue
        if not (isinstance(value, numbers.Real) and math.isfinite(value)):
            raise InputError(printable(f"The start of '{name}' must be a number, not {value!r}."))
    return np.array(list(start.values()), dtype=float)


def checked_bounds(
    given: Mapping[str, Any] | None, names: Sequence[str]
) -> dict[str, tuple[float, float]]:
    bounds = dict.fromkeys(names, UNBOUNDED)
    for name, ends in (given or {}).items():
        if name not in names:
            raise InputError(unknown("parameter to bound named", name, names))
        try:
            low, high = (
                wide if end is None else float(end)
                for end, wide in zip(ends, UNBOUNDED, strict=True)
            )
        except (TypeError, ValueError):
            low = high = math.nan
        if not low < high:
            raise InputError(
                printable(f"The bounds of '{name}' must be (low, high), not {ends!r}.")
            )
        bounds[name] = low, high
    return bounds
