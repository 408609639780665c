"""A curve that the user gives as a Python function."""

from __future__ import annotations

import copy
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.errors import InputError
from inlier.model.relations.curves.function import Curve


class FunctionCurve(Curve):
    """A function `f(x, a, b, ...)` as SciPy's `curve_fit` takes it.

    It is called with columns of parameter values for as long as that gives what single calls give.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        names: Sequence[str],
        start: Floats,
        x: Floats,
        held: Mapping[int, float],
        *,
        one_predictor: bool,
    ) -> None:
        """`held` has the values of the arguments that are not fitted, by their position."""
        self._held, self._forgives = sorted(held.items()), False
        self._function, self._names, self._one_predictor = function, names, one_predictor
        self._start, self._x = start, x
        self._varied = start[:, None] * (
            1 + 0.01 * np.random.default_rng(0).random((len(start), 3))
        )

    def forgiving(self) -> Curve:
        _ = self.batched, self.row_by_row  # a fault at the start is the user's to see
        other = copy.copy(self)
        other._forgives = True
        return other

    @cached_property
    def batched(self) -> bool:
        self._single(self._start, self._x)
        orders = (np.roll(self._varied, k, axis=1) for k in (0, 1))
        return all(self._batch(parameters, self._x) is not None for parameters in orders)

    @cached_property
    def row_by_row(self) -> bool:
        x, size = self._x, len(self._start)
        rows = np.arange(1, x.shape[1], 7)[::-1]
        # At a start that is far off, the curve may be flat or not finite, which shows nothing.
        span = float(np.ptp(x)) or 1.0
        others = [*np.outer([0.5, span, 1 / span, x.mean()], np.linspace(1, 0.9, size))]
        for usual in span / 4, 4 / span:
            others += [*np.where(np.eye(size, dtype=bool), x.mean(), usual)]
        for number, vector in enumerate([self._varied[:, 0], *others]):
            try:
                part, whole = self._single(vector, x[:, rows]), self._single(vector, x)
            except Exception:  # it may close over an array of the whole length
                if number:
                    continue
                return False
            if np.isfinite(whole).all() and np.ptp(whole) > 1e-6 * np.abs(whole).max():
                return bool(np.allclose(part, whole[rows], rtol=1e-10, atol=0))
        return False

    def __call__(self, parameters: Floats, x: Floats) -> Floats:
        several = self.batched and parameters.shape[1] > 1
        if several and (curves := self._batch(parameters, x)) is not None:
            return curves
        # quad complains of every NaN. A batched function runs on threads, where this is unsafe.
        quiet = nullcontext() if self.batched else warnings.catch_warnings(action="ignore")
        curves = np.empty((parameters.shape[1], x.shape[1]))
        with quiet, np.errstate(all="ignore"):
            for number, vector in enumerate(parameters.T):
                curves[number] = self._evaluated(vector, x)
        return curves

    def _call(self, x: Floats, parameters: Any) -> Floats:
        arguments = list(parameters)
        for position, value in self._held:
            arguments.insert(position, value)
        result = np.asarray(self._function((x[0] if self._one_predictor else x).copy(), *arguments))
        if result.dtype.kind == "c":
            result = np.where(result.imag == 0, result.real, np.nan)
        return result.astype(float, copy=False)

    def _batch(self, parameters: Floats, x: Floats) -> Floats | None:
        """All vectors in one call, if the function broadcasts and agrees with a single call."""
        return self._checked(parameters[:, :, None].copy(), x, [slice(None)])

    def _with_own_parameters(self, parameters: Floats, x: Floats, cells: Ints) -> Floats | None:
        if not (self.batched and self.row_by_row):
            return None
        ends = [np.flatnonzero(cells == cell) for cell in (cells.min(), cells.max())]
        return self._checked(parameters.swapaxes(1, 2)[:, :, cells], x, ends)

    def _checked(
        self, parameters: Floats, x: Floats, tested: Sequence[Ints | slice]
    ) -> Floats | None:
        """`parameters` is (parameter, vector, row or 1), and is the same within each `tested`."""
        singles = [parameters[:, -1, rows][:, 0].copy() for rows in tested]
        try:
            with np.errstate(all="ignore"):
                curves = self._call(x, parameters)
            curves = np.broadcast_to(curves, (parameters.shape[1], x.shape[1]))
        except Exception:  # single calls will show whether this is a fault of the function's own
            return None
        for rows, vector in zip(tested, singles, strict=True):
            found, last = curves[-1, rows], self._single(vector, x[:, rows])
            tolerance = 1e-11 * np.abs(last[np.isfinite(last)]).max(initial=0.0)
            with np.errstate(all="ignore"):
                if ((np.abs(found - last) > tolerance) | (np.isnan(found) != np.isnan(last))).any():
                    return None
        return curves

    def _single(self, vector: Floats, x: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.broadcast_to(self._evaluated(vector, x), x.shape[1])

    def _evaluated(self, vector: Floats, x: Floats) -> Floats | float:
        """A value for each row, or one for all."""
        try:
            curve = self._call(x, vector)
        except Exception as error:
            if self._forgives or _means_not_finite(error):
                return np.nan
            self._say_where(error, vector)
            raise
        if curve.size in (1, x.shape[1]):
            return curve.ravel()
        if self._forgives:
            return np.nan
        raise InputError(f"The function gave {curve.size} values for {x.shape[1]} rows.")

    def _say_where(self, error: Exception, vector: Floats) -> None:
        pairs = zip(self._names, vector.tolist(), strict=True)
        where = f"in the function, at {', '.join(f'{name}={value!r}' for name, value in pairs)}"
        if len(error.args) == 1 and isinstance(error.args[0], str):
            error.args = (f"{error.args[0]} ({where})",)
        else:
            error.add_note(f"Raised {where}.")
        error.add_note("If the function cannot take such values, exclude them with `bounds`.")


def _means_not_finite(error: Exception) -> bool:
    """Whether it is how plain Python says what NumPy says with NaN or infinity."""
    is_domain_error = isinstance(error, ValueError) and _wording(error) in _domain_wordings()
    return is_domain_error or isinstance(error, OverflowError | ZeroDivisionError)


@cache
def _domain_wordings() -> frozenset[str]:
    """Releases of Python word these anew, so they are learnt from the one that is running."""
    unary = math.acos, math.acosh, math.atanh, math.gamma, math.log, math.log1p, math.sin, math.sqrt
    calls = [partial(each, x) for each in unary for x in (-2.0, 0.0, 0, math.inf, -math.inf)]
    calls.append(partial(math.pow, -1.0, 0.5))
    wordings = set()
    for call in calls:
        try:
            call()
        except ValueError as error:
            wordings.add(_wording(error))
    return frozenset(wordings)


def _wording(error: Exception) -> str:
    return str(error).partition(", got ")[0]
