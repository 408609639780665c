"""Error bars along several axes, carried to a row's residual by the relation's slopes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from inlier.arrays import Floats
from inlier.model.initial_fits import InitialFits
from inlier.model.predictors.base import carried_variance, errors_of
from inlier.simd.jit import method
from inlier.simd.lanes import Lanes, if_less, splat
from inlier.text import quoted

BEND_TOLERANCE = 0.25  # in a parameter's σ: what carrying errors to first order may cost


class CarriedErrors(NamedTuple):
    axes: tuple[int, ...]  # 0..m−1, as a tuple so that loops over it unroll
    lower: Floats  # (row, axis)
    upper: Floats
    tilt: Floats  # (row, axis): the y error that goes with one error bar along the axis
    correlation: Floats  # (row, axis, axis)
    is_split: bool

    @staticmethod
    def of(lower: Floats, upper: Floats, tilt: Floats, correlation: Floats) -> CarriedErrors:
        arrays = map(np.ascontiguousarray, (lower, upper, tilt, correlation))
        lower, upper, tilt, correlation = arrays
        axes, is_split = tuple(range(lower.shape[1])), not np.array_equal(lower, upper)
        return CarriedErrors(axes, lower, upper, tilt, correlation, is_split)

    @method
    def residual_variance(self, relation: Any, excess: Lanes, row: int, at: int) -> Lanes:
        """`excess` has the residual's sign. The error bars that point at the relation count."""
        total = splat(0.0)
        for i in range(len(self.axes)):
            own = self.carried_along(relation, i, excess, row, at)
            total += own * own
            for j in range(i):
                other = self.carried_along(relation, j, excess, row, at)
                total += 2.0 * self.correlation[row, i, j] * own * other
        return total

    @method
    def carried_along(self, relation: Any, axis: int, excess: Lanes, row: int, at: int) -> Lanes:
        slope, sd = relation.slope(axis, row, at), splat(self.lower[row, axis])
        if self.is_split:
            sd = if_less(0.0, slope * excess, self.upper[row, axis], sd)
        return slope * sd - self.tilt[row, axis]


def bends(initial: InitialFits, moved: Callable[[int, float], Floats], factor: float = 1) -> Floats:
    """For each predictor with errors, the most that a first-order fit may be off, in its σ.

    `moved(axis, count)` is the design with that predictor moved by so many error bars, which are
    `factor` times too small.
    """
    observations, best = initial.observations, initial.best

    def relation_at(x: Floats) -> Floats:
        return initial.fitter.relation_at(best.fit, x)

    sd, found = observations.response.sd / initial.scaling.scale, []
    with np.errstate(all="ignore"):
        variance = factor**2 * carried_variance(observations, sd, relation_at)
        variance = np.fmax(variance, initial.scatter_at(np.arange(len(sd))) ** 2)
        for axis in range(len(errors_of(observations).columns)):
            ends = relation_at(moved(axis, factor)) + relation_at(moved(axis, -factor))
            squares = (ends / 2 - initial.fitted) ** 2 / variance
            found.append(np.sqrt(np.fmin(squares, 1.0).sum()))
    return np.array(found)


def bent_names(initial: InitialFits, shifts: Floats) -> tuple[str, ...]:
    """Of the predictors whose `bends` are large enough to tell of."""
    columns = errors_of(initial.observations).columns[shifts > 4 * BEND_TOLERANCE]
    return tuple(initial.observations.design.names[column] for column in columns)


def first_order_warning(name: str, advice: str) -> str:
    return (
        f"The curve bends across the error bars of {quoted(name)}, which this fit carries only to "
        f"first order. Its parameters may be biased by more than their errors. {advice}"
    )
