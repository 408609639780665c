"""Each level's posterior under the working model, as a coordinate system and as a proposal.

A level is taken as ordinary or as a stray, and either way its effects b are roughly Gaussian, with
a mean m and a precision L D L'. Their *scores* √D L' (b − m) are then standard Normal. Its *pick*
is uniform between 0 and 1, and it is a stray where that is less than the working model's chance.

Scores beyond a few are stretched so that they do not shrink with the scatter. Such a level lies in
another mode than the working model's, and has to stay where its own rows put it.

Being a stray only chooses the coordinates. Given b, its odds are those of an outlying level at one
fixed outlying share. So the real share moves with the outlying levels summed out, and moves no b.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.model.dependence import LevelPrior
from inlier.model.terms import Term, common_exponent
from inlier.simd import WIDTH
from inlier.simd.jit import inline, kernel, method
from inlier.simd.lanes import (
    Lanes,
    absolute,
    at_least,
    at_most,
    if_less,
    lane_table,
    load,
    splat,
    sqrt,
    store,
)
from inlier.simd.special import exp, log, on_circle

_USUAL_EXCESS = 2.0  # of the length of a level's scores, over the root of their number


@inline
def _factor_size(width: int) -> int:
    """Rows of a work table: L below its diagonal and D on it, then 1 / D, m, and one to spare."""
    return width * (width + 2) + 1


def work_table(width: int) -> Floats:
    """With room for four factors, and then a level's pulls, its effects and their scores."""
    return lane_table(4 * _factor_size(width) + 3 * width + 2, WIDTH, zeroed=False)


@inline
def _spare_row(width: int, number: int) -> int:
    return 4 * _factor_size(width) + number * width


@inline
def _tail_stretch(width: int, squares: Lanes, factor: Lanes) -> Lanes:
    """For scores of this squared length, whose excess over a usual one grows by `factor`."""
    usual = math.sqrt(width) + _USUAL_EXCESS
    return 1.0 + (factor - 1.0) * (1.0 - usual / at_least(sqrt(squares), usual))


@inline
def _tail_volume(width: int, stretch: Lanes, factor: Lanes) -> Lanes:
    """The Jacobian of that map."""
    volume = if_less(0.0, absolute(stretch - 1.0), factor, 1.0)
    for _ in range(width - 1):
        volume *= stretch
    return volume


class LevelView(NamedTuple):
    """What the rows say of each level of a group, if some of them are taken as the good ones."""

    precisions: Floats  # (level, term, term)
    pulls: Floats  # (effect, 1 + value)
    heeded: Floats  # one where a level's rows are likely to be good if it is ordinary; else zero
    # How the other groups' effects lessen the pulls, in compressed sparse rows; or empty.
    starts: Ints
    others: Ints
    couplings: Floats


class WorkingLevels(NamedTuple):
    """One group, under some parameter vectors."""

    prior: LevelPrior
    regressors: Floats  # lane table of the values that the pulls follow
    ratios: Floats  # lane table: the factor on precisions and pulls, and that on far scores
    tilts: Floats  # lane table: the log odds ratio of the fixed share to the real, and that ratio
    stray_bounds: (
        Floats  # (level, 2): on its chance of being a stray; zero if it cannot be outlying
    )
    work: Floats

    @method
    def pull(self, view: LevelView, level: int, every_effect: Floats, at: int) -> None:
        k = len(self.prior.axes)
        for j in range(k):
            row = level * k + j
            total = splat(view.pulls[row, 0])
            for value in range(view.pulls.shape[1] - 1):
                total += view.pulls[row, value + 1] * load(self.regressors, value, at)
            if len(view.starts):
                for entry in range(view.starts[row], view.starts[row + 1]):
                    total -= view.couplings[entry] * load(every_effect, view.others[entry], at)
            store(self.work, _spare_row(k, 0) + j, 0, total)

    @method
    def factor(self, view: LevelView, level: int, stray: Lanes, base: int, at: int) -> None:
        """Fill `work` from `base`, after `pull`."""
        k, work = len(self.prior.axes), self.work
        inverses, means = base + k * k, base + k * k + k
        weight = load(self.ratios, 0, at) * if_less(0.5, stray, 1.0, view.heeded[level])
        for i in range(k):
            solved = weight * load(work, _spare_row(k, 0) + i, 0)
            for j in range(i + 1):
                wide = self.prior.outlying_precision[i] if i == j else 0.0
                whole = if_less(0.5, stray, wide, load(self.prior.table, i * k + j, at))
                entry = whole = whole + weight * view.precisions[level, i, j]
                for m in range(j):
                    left = load(work, base + i * k + m, 0) * load(work, base + m * k + m, 0)
                    entry -= left * load(work, base + j * k + m, 0)
                if j < i:
                    entry *= load(work, inverses + j, 0)
                    solved -= entry * load(work, means + j, 0)
                else:
                    entry = at_least(entry, 1e-14 * whole)
                    store(work, inverses + i, 0, 1.0 / entry)
                store(work, base + i * k + j, 0, entry)
            store(work, means + i, 0, solved)
        for step in range(k):
            j = k - 1 - step
            mean = load(work, means + j, 0) * load(work, inverses + j, 0)
            for i in range(j + 1, k):
                mean -= load(work, base + i * k + j, 0) * load(work, means + i, 0)
            store(work, means + j, 0, mean)

    @method
    def place(self, base: int, scores: Floats, first: int, column: int, stretch: Lanes) -> Lanes:
        """Put in `work` the effects that have these scores, times `stretch`. Gives 1 / √det D."""
        k, work, volume = len(self.prior.axes), self.work, splat(1.0)
        found = _spare_row(k, 1)
        for step in range(k):
            j = k - 1 - step
            sd = sqrt(load(work, base + k * k + j, 0))
            offset, volume = stretch * sd * load(scores, first + j, column), volume * sd
            for i in range(j + 1, k):
                offset -= load(work, base + i * k + j, 0) * load(work, found + i, 0)
            store(work, found + j, 0, offset)
        for j in range(k):
            store(work, found + j, 0, load(work, found + j, 0) + self.mean(base, j))
        return volume

    @method
    def mean(self, base: int, j: int) -> Lanes:
        k = len(self.prior.axes)
        return load(self.work, base + k * k + k + j, 0)

    @method
    def departure(self, base: int, j: int, effects: Floats, first: int, column: int) -> Lanes:
        """One entry of L' (b − m)."""
        k = len(self.prior.axes)
        total = load(effects, first + j, column) - self.mean(base, j)
        for i in range(j + 1, k):
            offset = load(effects, first + i, column) - self.mean(base, i)
            total += load(self.work, base + i * k + j, 0) * offset
        return total

    @method
    def distance(self, base: int, effects: Floats, first: int, column: int) -> Lanes:
        """The sum of the squared scores."""
        k, total = len(self.prior.axes), splat(0.0)
        for j in range(k):
            departure = self.departure(base, j, effects, first, column)
            total += departure * departure * load(self.work, base + j * k + j, 0)
        return total

    @method
    def stray_chance(self, view: LevelView, level: int, at: int) -> Lanes:
        """By Laplace's approximation, after `pull`; or fixed, if it has no room to vary."""
        least, most = self.stray_bounds[level, 0], self.stray_bounds[level, 1]
        if least == most:
            return splat(least)
        k, work, table = len(self.prior.axes), self.work, self.prior.table
        wide, gain, far, ratio = _factor_size(k), splat(0.0), splat(1.0), splat(1.0)
        self.factor(view, level, splat(0.0), 0, at)
        self.factor(view, level, splat(1.0), wide, at)
        for i in range(k):
            mean = self.mean(wide, i)
            pull = self.prior.outlying_precision[i] * mean
            far += pull * mean
            gain += pull * (mean - self.mean(0, i))
            for j in range(k):
                gain += mean * load(table, i * k + j, at) * self.mean(0, j)
            ratio *= load(work, i * k + i, 0) * load(work, wide + k * k + i, 0)
        steepness = far
        for _ in range(k):
            steepness *= far
        peaks = load(table, k * k + 2, at) - load(table, k * k + 1, at) - load(table, k * k, at)
        odds = exp(at_most(peaks + load(self.tilts, 0, at) + 0.5 * gain, 200.0)) * sqrt(
            ratio / steepness
        )
        return at_most(at_least(odds / (1.0 + odds), least), most)

    @method
    def prior_terms(self, level: int, effects: Floats, column: int, at: int) -> Term:
        first, may_stray = level * len(self.prior.axes), self.stray_bounds[level, 1] > 0
        ordinary, outlying = self.prior.log_terms(effects, first, column, at, 1.0 * may_stray)
        if not may_stray:
            return ordinary, splat(1.0), splat(0.0)
        return common_exponent(ordinary, outlying)

    @method
    def stray_share(self, terms: Term, at: int) -> tuple[Lanes, Lanes]:
        """The chances that a level is and is not a stray, given its effects' `prior_terms`."""
        tilted = terms[2] * load(self.tilts, 1, at)
        whole = 1.0 / (terms[1] + tilted)
        return tilted * whole, terms[1] * whole


class LevelState(NamedTuple):
    """Lane tables of one group: its effects and flags, or else its scores and picks."""

    effects: Floats
    strays: Floats


@kernel
def transport(
    levels: WorkingLevels,
    view: LevelView,
    scores: LevelState,
    first: int,
    state: LevelState,
    to_effects: bool,
    count: int,
    out: Floats,
) -> None:
    """From scores and picks to effects and flags, or back. Adds the former's log prior to `out`.

    Vectors take the columns of `scores` in turn, from `first`. On the way back, the picks must
    hold fresh uniform numbers, and the flags are drawn anew.
    """
    k, work, (effects, strays) = len(levels.prior.axes), levels.work, state
    for block in range((count + WIDTH - 1) // WIDTH):
        at = block * WIDTH
        own, total = (first + at) % scores.effects.shape[1], load(out, 0, at)
        far = load(levels.ratios, 1, at)
        for level in range(len(view.heeded)):
            levels.pull(view, level, effects, at)
            pick, chance = load(scores.strays, level, own), levels.stray_chance(view, level, at)
            stray, volume, squares = if_less(pick, chance, 1.0, 0.0), splat(1.0), splat(0.0)
            if to_effects:
                levels.factor(view, level, stray, 0, at)
                for j in range(level * k, level * k + k):
                    squares += load(scores.effects, j, own) * load(scores.effects, j, own)
                stretch = _tail_stretch(k, squares, far)
                volume = levels.place(0, scores.effects, level * k, own, stretch)
                volume *= _tail_volume(k, stretch, far)
                for j in range(k):
                    store(effects, level * k + j, at, load(work, _spare_row(k, 1) + j, 0))
            terms = levels.prior_terms(level, effects, at, at)
            yes, no = levels.stray_share(terms, at)
            if not to_effects:
                stray = if_less(pick, yes, 1.0, 0.0)
                levels.factor(view, level, stray, 0, at)
                shrink = _tail_stretch(k, levels.distance(0, effects, level * k, at), 1.0 / far)
                volume = 1.0 / _tail_volume(k, shrink, 1.0 / far)
                for j in range(k):
                    sd = sqrt(load(work, k * k + j, 0))
                    score = shrink * levels.departure(0, j, effects, level * k, at) / sd
                    store(scores.effects, level * k + j, own, score)
                    volume *= sd
                pick = if_less(0.5, stray, pick, 1.0 - pick) / if_less(0.5, stray, yes, no)
                pick = if_less(0.5, stray, pick * chance, 1.0 - pick * (1.0 - chance))
                store(scores.strays, level, own, pick)
            store(strays, level, at, stray)
            volume *= (terms[1] + terms[2]) / if_less(0.5, stray, chance, 1.0 - chance)
            total += terms[0] + log(volume * if_less(0.5, stray, yes, no))
        store(out, 0, at, total)


class LevelProposals(NamedTuple):
    """For each level. A quick proposal is Gaussian, under the first of three views. A thorough one
    is under either of the others, and may be a Cauchy. A walk is a quick one, moved to be about the
    level's present effects."""

    thorough: Mask
    strides: Floats  # of a walk, in that Gaussian's standard deviations; zero for the other kinds
    second_shares: Floats  # of the thorough ones
    cauchy_shares: Floats


def uniforms_needed(width: int, thorough: Mask) -> int:
    """By `propose`, for each chain."""
    return (width + width % 2 + 1) * len(thorough) + 3 * int(np.count_nonzero(thorough))


@inline
def _normal_pair(uniforms: Floats, row: int, at: int) -> tuple[Lanes, Lanes]:
    radius = sqrt(at_least(-2.0 * log(1.0 - load(uniforms, row, at)), 0.0))
    cosine, sine = on_circle(2.0 * load(uniforms, row + 1, at) - 1.0)
    return radius * cosine, radius * sine


@inline
def _log_mixture(levels: WorkingLevels, effects: Floats, first: int, column: int) -> Lanes:
    """Of a thorough proposal's density, up to a constant."""
    k, total = len(levels.prior.axes), splat(0.0)
    size = _factor_size(k)
    cauchy_peak = math.gamma((k + 1) / 2) * math.sqrt(2.0**k / math.pi)  # over a Gaussian's
    for part in range(4):
        distance = levels.distance(part * size, effects, first, column)
        if part % 2:
            fall = 1.0 / (1.0 + distance)
            term = splat(cauchy_peak) if k % 2 else cauchy_peak * sqrt(fall)
            for _ in range((k + 1) // 2):
                term *= fall
        else:
            term = exp(-0.5 * distance)
        total += term * load(levels.work, part * size + size - 1, 0)
    return log(total)


@kernel
def propose(
    levels: WorkingLevels,
    views: tuple[LevelView, LevelView, LevelView],
    kinds: LevelProposals,
    uniforms: Floats,
    every_effect: Floats,
    effects: Floats,
    out: Floats,
) -> None:
    """Fill the right half of a group's `effects`, whose left half is that of the chains.

    `out` (level, chain) gets the gain in log likelihood beyond which a proposal is accepted.
    """
    k, work = len(levels.prior.axes), levels.work
    size, normals, chains = _factor_size(k), _spare_row(k, 2), uniforms.shape[1]
    for at in range(0, chains, WIDTH):
        used, then = 0, chains + at
        for level in range(len(out)):
            first, thorough, stride = level * k, kinds.thorough[level], kinds.strides[level]
            for j in range(0, k, 2):
                one, other = _normal_pair(uniforms, used + j, at)
                store(work, normals + j, 0, one)
                store(work, normals + j + 1, 0, other)
            used += k + k % 2 + 1
            bar = log(1.0 - load(uniforms, used - 1, at))
            left = stretch = splat(1.0)
            if thorough:
                left, stretch = (
                    load(uniforms, used, at),
                    1.0 / _normal_pair(uniforms, used + 1, at)[0],
                )
                used += 3
            for part in range(4 if thorough else 1):
                view, wide = views[thorough + part // 2], part % 2 == 1
                if not wide:
                    levels.pull(view, level, every_effect, at)
                levels.factor(view, level, splat(1.0 * wide), part * size, at)
                volume = levels.place(
                    part * size, work, normals, 0, stretch if wide else splat(1.0)
                )
                for j in range(k):
                    fresh = load(work, _spare_row(k, 1) + j, 0)
                    if stride:
                        fresh = load(effects, first + j, at) + stride * (fresh - levels.mean(0, j))
                    store(
                        effects,
                        first + j,
                        then,
                        if_less(left, 0.0, load(effects, first + j, then), fresh),
                    )
                second, cauchy = kinds.second_shares[level], kinds.cauchy_shares[level]
                share = (second if part > 1 else 1 - second) * (cauchy if wide else 1 - cauchy)
                store(work, part * size + size - 1, 0, share / volume)
                left -= share
            for column in (at, then):
                exponent, ordinary, outlying = levels.prior_terms(level, effects, column, at)
                weight = exponent + log(ordinary + outlying)
                if thorough:
                    weight -= _log_mixture(levels, effects, first, column)
                elif not stride:
                    weight += 0.5 * levels.distance(0, effects, first, column)
                bar += weight if column == at else -weight
            store(out, level, at, bar)


@kernel
def accept(log_likelihoods: Floats, bars: Floats, effects: Floats, out: Floats) -> None:
    """Leave each level's winner in both halves of `effects`, and the log likelihood in `out`."""
    k, chains = len(effects) // len(bars), bars.shape[1]
    for at in range(0, chains, WIDTH):
        then, total = chains + at, splat(0.0)
        for level in range(len(bars)):
            before, after = load(log_likelihoods, level, at), load(log_likelihoods, level, then)
            bar, gain = load(bars, level, at), after - before
            total += if_less(bar, gain, after, before)
            for row in range(level * k, level * k + k):
                winner = if_less(bar, gain, load(effects, row, then), load(effects, row, at))
                store(effects, row, at, winner)
                store(effects, row, then, winner)
        store(out, 0, at, total)
