"""True x integrated out where an error bar is asymmetric, or a curve bends across it.

A standard Normal is a sum of narrow ones at even steps. Each is carried through the error bar's
own shape and through the curve, across which it is nearly straight, and is then integrated exactly.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from inlier.arrays import Floats
from inlier.model.predictors.convolution import ConvolutionKernel
from inlier.model.terms import Term, common_exponent
from inlier.simd.jit import method
from inlier.simd.lanes import Lanes, absolute, if_less, splat

# The narrow Normals' spacing and sd, in error bars. They add up to the whole to within 0.1% out to
# 3 error bars, and 3% at 4.
_STEP, _WIDTH = 0.8, 0.5
PROBES = _STEP * np.arange(-5, 6)  # the nodes, and one more place each way for their slopes
_NODES = PROBES[1:-1]
_WEIGHTS = np.exp(-0.5 * _NODES**2 / (1 - _WIDTH**2))
_WEIGHTS /= _WEIGHTS.sum()
_BEND = 0.5 * _WIDTH**2 / _STEP**2  # what a second difference adds to a narrow Normal's mean


class LocalSlopes(NamedTuple):
    """A relation's slopes in the population's units, with `own` along `axis`."""

    relation: Any
    stretch: Floats  # (row, axis): of the column against those units
    axis: int
    own: Lanes

    @method
    def slope(self, predictor: int, row: int, at: int) -> Lanes:
        if predictor == self.axis:
            return self.own
        return self.relation.slope(predictor, row, at) * self.stretch[row, predictor]


class NodeKernel(NamedTuple):
    """A row's first place stands for its whole error, and serves outliers. The nodes follow."""

    places: ConvolutionKernel
    stretch: Floats
    offsets: Floats  # (place, axis + 1): of true x along each axis, and of y's error
    axis: int
    levers: Floats  # (row, probe): what turns a chord's slope into its rise
    per_span: Floats  # (row, node): the inverse of the distance between its neighbours
    weights: Floats  # of the nodes; there may be none

    @method
    def density(
        self, relation: Any, distribution: Any, contamination: Any, row: int, at: int
    ) -> Term:
        first, centre = row * (1 + len(self.weights)), relation.centre(row, at)
        slopes = LocalSlopes(relation, self.stretch, -1, centre)
        moments = centre + self.lift_at(slopes, first, row, at), splat(0.0)
        whole = self.places.at_place(slopes, distribution, contamination, moments, first, row, at)
        if len(self.weights) == 0:
            return whole
        exponent, inlier = splat(-1e300), splat(0.0)
        for node in range(len(self.weights)):
            before = self.rise_to(relation, node, row, at)
            rise = self.rise_to(relation, node + 1, row, at)
            after = self.rise_to(relation, node + 2, row, at)
            bend = _BEND * (before + after - 2.0 * rise)
            # True x cannot lie where the curve has no value.
            size, slope = absolute(bend), (after - before) * self.per_span[row, node]
            slopes = LocalSlopes(relation, self.stretch, self.axis, if_less(size, 1e50, slope, 0.0))
            place = first + 1 + node
            moments = (
                centre
                + if_less(size, 1e50, rise + bend, 0.0)
                + self.lift_at(slopes, place, row, at),
                if_less(size, 1e50, 2.0 * bend * bend, 0.0),
            )
            term = self.places.at_place(
                slopes, distribution, contamination, moments, place, row, at
            )
            weight = splat(self.weights[node])
            if self.places.with_response:
                weight = if_less(size, 1e50, weight, 1e-100)
            exponent, old, new = common_exponent(exponent, term[0])
            inlier = old * inlier + new * weight * term[1]
        exponent, own, other = common_exponent(exponent, if_less(0.0, whole[2], whole[0], -1e300))
        return exponent, own * inlier, other * whole[2]

    @method
    def rise_to(self, relation: Any, probe: int, row: int, at: int) -> Lanes:
        return relation.slope(len(self.places.axes) + probe, row, at) * self.levers[row, probe]

    @method
    def lift_at(self, slopes: LocalSlopes, place: int, row: int, at: int) -> Lanes:
        m = len(self.places.axes)
        total = splat(self.offsets[place, m])
        for axis in range(m):
            if axis != slopes.axis:
                total += slopes.slope(axis, row, at) * self.offsets[place, axis]
        return total


class Places(NamedTuple):
    """Gaussian stand-ins for each row's errors. Arrays are (row, place, ...)."""

    offsets: Floats  # of true x from the measured one
    sd: Floats
    correlation: Floats  # (row, place, axis, axis); a node's has a diagonal under one
    y_offsets: Floats  # in y's error bars
    per_span: Floats
    weights: Floats

    @staticmethod
    def of(lower: Floats, upper: Floats, correlation: Floats, axis: int | None) -> Places:
        """With nodes along `axis`. The other axes get their errors' mean and variance."""
        gap = upper - lower
        mean = (math.sqrt(2 / math.pi) * gap)[:, None]
        sd = np.where(gap, np.sqrt((1 - 2 / math.pi) * gap**2 + lower * upper), lower)[:, None]
        of_x, zeros = correlation[:, None, :-1, :-1], np.zeros((len(gap), 1))
        if axis is None:
            return Places(mean, sd, of_x, zeros, np.empty((len(gap), 0)), np.empty(0))
        probes, tied = split_normal_quantiles(lower[:, axis], upper[:, axis]), correlation[:, axis]
        spans = probes[:, 2:] - probes[:, :-2]
        offsets = mean + sd * tied[:, None, :-1] * _NODES[:, None]
        offsets[:, :, axis] = probes[:, 1:-1] + _BEND * np.diff(probes, 2)
        widths = np.repeat(sd, len(_NODES), axis=1)
        widths[:, :, axis] = spans / (2 * _STEP)
        narrowed = of_x - (1 - _WIDTH**2) * (tied[:, :-1, None] * tied[:, None, :-1])[:, None]
        return Places(
            np.hstack([mean, offsets]),
            np.hstack([sd, widths]),
            np.hstack([of_x, np.repeat(narrowed, len(_NODES), axis=1)]),
            np.hstack([zeros, -tied[:, -1:] * _NODES]),
            1 / np.where(spans > 0, spans, np.inf),
            _WEIGHTS,
        )


def split_normal_quantiles(lower: Floats, upper: Floats) -> Floats:
    """(row, probe): how far true x is from the measured one, at the Normal scores `PROBES`."""
    lower, upper, levels = lower[:, None], upper[:, None], ndtr(PROBES)
    with np.errstate(all="ignore"):
        below = lower / (lower + upper)
        down = lower * ndtri(levels / (2 * below))
        up = -upper * ndtri(ndtr(-PROBES) / (2 * (1 - below)))
    return np.where(lower == upper, lower * PROBES, np.where(levels < below, down, up))
