"""Each level's posterior under the working model, as a coordinate system and as a proposal.

With R R' the precision of a level's effects b, and u = R⁻¹ times the pull on them, their *scores*
R' b − u are standard Normal. A lane table `work` holds R, the inverse of its diagonal, and u.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from inlier.arrays import Floats
from inlier.model.dependence import LevelPrior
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
from inlier.simd.special import exp, log


@inline
def _factor_size(width: int) -> int:
    """R, its inverse diagonal, u, and one more row."""
    return width * (width + 2) + 1


def work_table(width: int) -> Floats:
    """With room for four factors, and then a level's pulls and effects."""
    return lane_table(4 * _factor_size(width) + 2 * width, WIDTH)


class WorkingLevels(NamedTuple):
    """One group. Arrays have a row for each level, or for each of its effects."""

    prior: LevelPrior
    precisions: Floats  # (level, term, term)
    pulls: Floats  # (effect, 1 + value)
    relation: Floats  # lane table of the values
    ratios: Floats  # lane table: the factor on precisions and pulls
    heeded: Floats  # one where a level's rows are likely to be good if it is ordinary; else zero
    stray_chances: Floats  # that a proposal is outlying; zero where the level cannot be
    work: Floats

    @method
    def pull(self, level: int, others: Floats, base: int, at: int) -> None:
        """Put the pulls in `work`. `others` is that of the other groups' effects, or empty."""
        k = len(self.prior.axes)
        for j in range(k):
            row = level * k + j
            total = splat(self.pulls[row, 0])
            for value in range(self.pulls.shape[1] - 1):
                total += self.pulls[row, value + 1] * load(self.relation, value, at)
            if len(others):
                total -= load(others, row, at)
            store(self.work, base + j, 0, total)

    @method
    def factor(
        self, level: int, stray: Lanes, heed: float, pulls: int, base: int, at: int
    ) -> Lanes:
        """Fill `work` from `base`, given the `pulls` in it. Gives the determinant of R."""
        k, work, determinant = len(self.prior.axes), self.work, splat(1.0)
        weight = load(self.ratios, 0, at) * if_less(0.5, stray, 1.0, heed)
        for i in range(k):
            solved = weight * load(work, pulls + i, 0)
            for j in range(i + 1):
                wide = self.prior.outlying_precision[i] if i == j else 0.0
                entry = if_less(0.5, stray, wide, load(self.prior.table, i * k + j, at))
                entry += weight * self.precisions[level, i, j]
                whole = entry
                for m in range(j):
                    entry -= load(work, base + i * k + m, 0) * load(work, base + j * k + m, 0)
                if j < i:
                    entry *= load(work, base + k * k + j, 0)
                    solved -= entry * load(work, base + k * k + k + j, 0)
                else:
                    entry = sqrt(at_least(entry, 1e-14 * whole))
                    determinant *= entry
                    store(work, base + k * k + i, 0, 1.0 / entry)
                store(work, base + i * k + j, 0, entry)
            store(work, base + k * k + k + i, 0, solved * load(work, base + k * k + i, 0))
        return determinant

    @method
    def solve(self, base: int, scores: Floats, first: int, place: int, stretch: Lanes) -> None:
        """Leave the effects that have these scores, times `stretch`, at the end of `work`."""
        k, work = len(self.prior.axes), self.work
        end = len(work) - k
        for step in range(k):
            j = k - 1 - step
            total = load(work, base + k * k + k + j, 0) + stretch * load(scores, first + j, place)
            for i in range(j + 1, k):
                total -= load(work, base + i * k + j, 0) * load(work, end + i, 0)
            store(work, end + j, 0, total * load(work, base + k * k + j, 0))

    @method
    def score(self, base: int, j: int, effects: Floats, first: int, place: int) -> Lanes:
        k = len(self.prior.axes)
        total = -load(self.work, base + k * k + k + j, 0)
        for i in range(j, k):
            total += load(self.work, base + i * k + j, 0) * load(effects, first + i, place)
        return total

    @method
    def log_prior(self, level: int, stray: Lanes, effects: Floats, place: int, at: int) -> Lanes:
        first, may_stray = level * len(self.prior.axes), 1.0 * (self.stray_chances[level] > 0)
        ordinary, outlying = self.prior.log_terms(effects, first, place, at, may_stray)
        return if_less(0.5, stray, outlying, ordinary)


@kernel
def transport(
    levels: WorkingLevels,
    scores: Floats,
    strays: Floats,
    first: int,
    effects: Floats,
    to_effects: bool,
    count: int,
    out: Floats,
) -> None:
    """From scores to effects, or back. Adds the log prior density of the scores to `out`.

    Vectors take the columns of `scores` and `strays` in turn, from `first`.
    """
    k, work = len(levels.prior.axes), levels.work
    pulls, end = len(work) - 2 * k, len(work) - k
    for block in range((count + WIDTH - 1) // WIDTH):
        at = block * WIDTH
        own, total = (first + at) % scores.shape[1], load(out, 0, at)
        for level in range(len(levels.heeded)):
            stray = load(strays, level, own)
            levels.pull(level, scores[:0], pulls, at)
            determinant = levels.factor(level, stray, levels.heeded[level], pulls, 0, at)
            if to_effects:
                levels.solve(0, scores, level * k, own, splat(1.0))
            for j in range(k):
                if to_effects:
                    store(effects, level * k + j, at, load(work, end + j, 0))
                else:
                    store(scores, level * k + j, own, levels.score(0, j, effects, level * k, at))
            total += levels.log_prior(level, stray, effects, at, at) - log(determinant)
        store(out, 0, at, total)


@kernel
def stray_odds(prior: LevelPrior, effects: Floats, out: Floats) -> None:
    """Fill (level, chain) with the odds that a level is outlying, given its effects."""
    for at in range(0, out.shape[1], WIDTH):
        for level in range(len(out)):
            ordinary, outlying = prior.log_terms(effects, level * len(prior.axes), at, at, 1.0)
            store(out, level, at, exp(at_most(outlying - ordinary, 300.0)))


@inline
def _distance(levels: WorkingLevels, base: int, effects: Floats, first: int, place: int) -> Lanes:
    total = splat(0.0)
    for j in range(len(levels.prior.axes)):
        score = levels.score(base, j, effects, first, place)
        total += score * score
    return total


@kernel
def propose(
    views: tuple[WorkingLevels, WorkingLevels],
    others: tuple[Floats, Floats],
    second_shares: Floats,
    normals: Floats,
    uniforms: Floats,
    effects: Floats,
    strays: Floats,
    out: Floats,
) -> None:
    """Fill the right half of `effects` and `strays`, whose left half is the chains' state.

    A level is proposed under one of two `views` of its rows. If ordinary, it comes from the
    Gaussian posterior, and if outlying from a Cauchy, for which `normals` ends with a row for each
    level. `out` (level, chain) gets the log of the acceptance ratio, but for the likelihood.
    """
    first_view, chains = views[0], uniforms.shape[1]
    k, work = len(first_view.prior.axes), first_view.work
    pulls, end, size = len(work) - 2 * k, len(work) - k, _factor_size(k)
    cauchy_peak = math.gamma((k + 1) / 2) * math.sqrt(2.0**k / math.pi)  # over a Gaussian's
    for at in range(0, chains, WIDTH):
        for level in range(len(second_shares)):
            first, chance, then = level * k, first_view.stray_chances[level], chains + at
            kinds, left = 2 if chance > 0 else 1, load(uniforms, level, at)
            stretch = 1.0 / load(normals, len(second_shares) * k + level, at)
            for view in range(2):
                levels = views[view]
                levels.pull(level, others[view], pulls, at)
                for stray in range(kinds):
                    base = (2 * view + stray) * size
                    share = second_shares[level] if view else 1 - second_shares[level]
                    share *= chance if stray else 1 - chance
                    height = levels.factor(
                        level, splat(stray), levels.heeded[level], pulls, base, at
                    )
                    store(work, base + size - 1, 0, share * height)
                    levels.solve(base, normals, first, at, stretch if stray else splat(1.0))
                    for j in range(k):
                        earlier = load(effects, first + j, then)
                        store(
                            effects,
                            first + j,
                            then,
                            if_less(left, 0.0, earlier, load(work, end + j, 0)),
                        )
                    store(strays, level, then, if_less(left, 0.0, load(strays, level, then), stray))
                    left -= share
            ratio = splat(0.0)
            for place in (at, then):
                one = _distance(first_view, 0, effects, first, place)
                other = _distance(first_view, 2 * size, effects, first, place)
                lesser, heights = exp(-0.5 * absolute(one - other)), (size - 1, 3 * size - 1)
                density = load(work, heights[0], 0) * if_less(one, other, 1.0, lesser)
                density += load(work, heights[1], 0) * if_less(one, other, lesser, 1.0)
                exponent, stray_now = -0.5 * at_most(one, other), load(strays, level, place)
                if kinds == 2:
                    outlying = splat(0.0)
                    for base in (size, 3 * size):
                        fall = 1.0 / (1.0 + _distance(first_view, base, effects, first, place))
                        term = splat(cauchy_peak) if k % 2 else cauchy_peak * sqrt(fall)
                        for _ in range((k + 1) // 2):
                            term *= fall
                        outlying += term * load(work, base + size - 1, 0)
                    density = if_less(0.5, stray_now, outlying, density)
                    exponent = if_less(0.5, stray_now, 0.0, exponent)
                of_prior = first_view.log_prior(level, stray_now, effects, place, at)
                ratio = of_prior - exponent - log(density) - ratio
            store(out, level, at, ratio)
