"""The arguments of a user's Python curve."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from inlier.errors import InputError


class OnRows:
    """A function that takes its predictors as (n, k), or as a frame with these `columns`."""

    def __init__(self, function: Callable[..., Any], columns: Sequence[Any] = ()) -> None:
        self.function, self.columns = function, list(columns)
        self.__name__ = getattr(function, "__name__", "f")

    def __call__(self, x: Any, *parameters: Any) -> Any:
        if not self.columns:
            return self.function(x.T, *parameters)
        import pandas as pd

        return self.function(pd.DataFrame(x.T, columns=self.columns), *parameters)


def start_values(f: Callable[..., Any], p0: Any) -> dict[str, Any]:
    """Name the start values after the function's arguments; `*p` gives p0, p1 and so on.

    A parameter with no start has None.
    """
    if not callable(f):
        raise InputError("fit_curve takes the function first, then x, y and p0.")
    try:
        arguments = list(inspect.signature(f).parameters.values())
    except ValueError:  # a compiled function may have no signature
        arguments = [inspect.Parameter("p", inspect.Parameter.VAR_POSITIONAL)]
    positional = [each for each in arguments if each.kind <= each.POSITIONAL_OR_KEYWORD][1:]
    names = [each.name for each in positional]
    rest = next((each.name for each in arguments if each.kind == each.VAR_POSITIONAL), None)
    required = sum(each.default is each.empty for each in positional)
    if isinstance(p0, Mapping):
        if rest:
            return dict.fromkeys(names) | dict(p0)
        if not set(p0) <= set(names):
            raise InputError(f"p0 names {list(p0)}, but the function takes {names}.")
        count = max([required, *(names.index(name) + 1 for name in p0)])
        return {name: p0.get(name) for name in names[:count]}
    values = [None] * len(names) if p0 is None else list(p0) if np.iterable(p0) else [p0]
    if not values or len(values) < required or (rest is None and len(values) > len(names)):
        raise InputError(f"p0 has {len(values)} values, but the function takes {names or 'some'}.")
    names += [f"{rest}{j}" for j in range(len(values) - len(names))]
    return dict(zip(names, values, strict=False))


def lows_and_highs(bounds: Any) -> Any:
    return (bounds.lb, bounds.ub) if hasattr(bounds, "lb") else bounds


def bounds_by_name(bounds: Any, names: Sequence[str]) -> Any:
    """From SciPy's `(lows, highs)` or `Bounds`, which follow the order of the parameters."""
    if bounds is None or isinstance(bounds, Mapping):
        return bounds
    try:
        lows, highs = (np.broadcast_to(end, len(names)).tolist() for end in lows_and_highs(bounds))
    except (TypeError, ValueError):
        raise InputError(
            f"bounds must be {{name: (low, high)}}, or (lows, highs) with one value or "
            f"{len(names)} in each."
        ) from None
    return dict(zip(names, zip(lows, highs, strict=True), strict=True))
