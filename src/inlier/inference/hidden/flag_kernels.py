"""The joint density of correlated good rows, and Gibbs sweeps over the rows' outlier flags."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.model.flag_terms import FlagTerms
from inlier.simd import WIDTH
from inlier.simd.jit import inline, kernel, method
from inlier.simd.lanes import (
    Lanes,
    absolute,
    at_least,
    binary_exponent,
    if_less,
    lane_sum,
    load,
    mantissa,
    splat,
    sqrt,
    store,
)
from inlier.simd.special import EXACT, LOG_2, exp, log

_LOG_2PI = math.log(2 * math.pi)


class FlagJudge(NamedTuple):
    """Draws a row's flag, given where the other rows would put it. Tables are (row, chain)."""

    terms: FlagTerms
    flags: Floats
    uniforms: Floats
    counted: Floats  # one for each row that the majority rule counts
    room: Floats  # one row: how many more of those may be flagged
    sums: Floats  # for each row, of its probability over the chains
    pointwise: Floats  # each row's log density, then its probability; or empty

    @method
    def flag(self, row: int, at: int, miss: Lanes, variance: Lanes) -> Lanes:
        good = load(self.terms.log_good, row, at)
        good -= 0.5 * (miss * miss / variance + log(variance) + _LOG_2PI)
        room = load(self.room, 0, at) + self.counted[row] * load(self.flags, row, at)
        outlier = if_less(room, self.counted[row], -np.inf, load(self.terms.log_outlier, row, at))
        lesser = exp(-absolute(good - outlier))
        chance = if_less(good, outlier, 1.0, lesser) / (1.0 + lesser)
        flag = if_less(load(self.uniforms, row, at), chance, 1.0, 0.0)
        store(self.flags, row, at, flag)
        store(self.room, 0, at, room - self.counted[row] * flag)
        self.sums[row] += lane_sum(chance)
        if len(self.pointwise):
            store(self.pointwise, row, at, at_least(good, outlier) + log(1.0 + lesser))
            store(self.pointwise, len(self.sums) + row, at, chance)
        return flag


class SerialRows(NamedTuple):
    y: Floats
    order: Ints
    gaps: Floats
    table: Floats  # lane table: the variance of the process, and the rate at which it forgets

    @method
    def decay(self, position: int, at: int) -> Lanes:
        return exp(-self.gaps[position] * load(self.table, 1, at), EXACT)


@inline
def _predicted(mean: Lanes, variance: Lanes, decay: Lanes, whole: Lanes) -> tuple[Lanes, Lanes]:
    return decay * mean, decay * decay * variance + (1.0 - decay * decay) * whole


@inline
def _updated(
    mean: Lanes, variance: Lanes, residual: Lanes, white: Lanes, flag: Lanes
) -> tuple[Lanes, Lanes]:
    gain = variance / (variance + white)
    return (
        if_less(0.5, flag, mean, mean + gain * (residual - mean)),
        if_less(0.5, flag, variance, gain * white),
    )


@kernel
def filter_series(
    rows: SerialRows, terms: FlagTerms, flags: Floats, first: int, count: int, out: Floats
) -> None:
    """The log likelihood given the flags, by a Kalman filter that skips the outliers.

    Vectors take the columns of `flags` in turn, from `first`.
    """
    for block in range((count + WIDTH - 1) // WIDTH):
        at = block * WIDTH
        own, whole = (first + at) % flags.shape[1], load(rows.table, 0, at)
        mean = variance = decay = total = twos = splat(0.0)
        product = splat(1.0)
        for position in range(len(rows.order)):
            row = rows.order[position]
            if position == 0 or rows.gaps[position] != rows.gaps[position - 1]:
                decay = rows.decay(position, at)
            mean, variance = _predicted(mean, variance, decay, whole)
            flag, white = load(flags, row, own), load(terms.white, row, at)
            residual = rows.y[row] - load(terms.centres, row, at)
            distance = (residual - mean) * (residual - mean) / (variance + white)
            good = load(terms.log_good, row, at) - 0.5 * (distance + _LOG_2PI)
            total += if_less(0.5, flag, load(terms.log_outlier, row, at), good)
            product *= if_less(0.5, flag, 1.0, variance + white)
            twos += binary_exponent(product)
            product = mantissa(product)
            mean, variance = _updated(mean, variance, residual, white, flag)
        store(out, 0, at, total - 0.5 * (twos * LOG_2 + log(product)))


@kernel
def sweep_series(rows: SerialRows, judge: FlagJudge, work: Floats) -> None:
    """Each flag in turn with the process summed out (Gerlach, Carter & Kohn 2000).

    A backward pass leaves in `work` the decay to each row, and what the later rows say of the
    process there, as a precision and a pull. A forward filter then meets it.
    """
    size, terms = len(rows.order), judge.terms
    for at in range(0, judge.flags.shape[1], WIDTH):
        whole = load(rows.table, 0, at)
        precision = pull = decay = splat(0.0)
        for step in range(size):
            position = size - 1 - step
            row = rows.order[position]
            if step == 0 or rows.gaps[position] != rows.gaps[position + 1]:
                decay = rows.decay(position, at)
            store(work, 3 * position, 0, decay)
            store(work, 3 * position + 1, 0, precision)
            store(work, 3 * position + 2, 0, pull)
            weight = (1.0 - load(judge.flags, row, at)) / load(terms.white, row, at)
            precision += weight
            pull += weight * (rows.y[row] - load(terms.centres, row, at))
            kept = decay / (1.0 + (1.0 - decay * decay) * whole * precision)
            precision, pull = kept * decay * precision, kept * pull
        mean = variance = splat(0.0)
        for position in range(size):
            row = rows.order[position]
            mean, variance = _predicted(mean, variance, load(work, 3 * position, 0), whole)
            share = 1.0 / (1.0 + variance * load(work, 3 * position + 1, 0))
            expected = share * (mean + variance * load(work, 3 * position + 2, 0))
            residual, white = rows.y[row] - load(terms.centres, row, at), load(terms.white, row, at)
            flag = judge.flag(row, at, residual - expected, share * variance + white)
            mean, variance = _updated(mean, variance, residual, white, flag)


@kernel
def sweep_covariance(
    axes: Floats,
    precisions: Floats,
    diagonal: Floats,
    pulls: Floats,
    y: Floats,
    completed: Floats,
    normals: Floats,
    judge: FlagJudge,
) -> None:
    """Each flag in turn, with the value that the row would have if it were good.

    `completed` holds those values. The precision matrix is axes × `precisions` × axes', and has
    this `diagonal`. `pulls` are the completed residuals along the axes, times `precisions`.
    """
    for at in range(0, judge.flags.shape[1], WIDTH):
        for row in range(len(y)):
            pull = splat(0.0)
            for axis in range(len(y)):
                pull += axes[row, axis] * load(pulls, axis, at)
            variance, before = 1.0 / load(diagonal, row, at), load(completed, row, at)
            expected = before - pull * variance
            flag = judge.flag(row, at, y[row] - expected, variance)
            after = if_less(0.5, flag, expected + sqrt(variance) * load(normals, row, at), y[row])
            store(completed, row, at, after)
            if lane_sum(absolute(after - before)) > 0:
                for axis in range(len(y)):
                    change = (after - before) * axes[row, axis] * load(precisions, axis, at)
                    store(pulls, axis, at, load(pulls, axis, at) + change)
