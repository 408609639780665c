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
from inlier.simd.lanes import Lanes, at_least, if_less, lane_table, load, splat, sqrt, store
from inlier.simd.special import exp, log

_FROM_PRIOR = 0.04  # the share of ordinary proposals that ignore the level's rows


def work_table(width: int) -> Floats:
    """With room for three factors, and a level's effects after them."""
    return lane_table(4 * width * (width + 2), WIDTH)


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


@inline
def _distance(levels: WorkingLevels, base: int, effects: Floats, first: int, place: int) -> Lanes:
    total = splat(0.0)
    for j in range(len(levels.prior.axes)):
        score = levels.score(base, j, effects, first, place)
        total += score * score
    return total


@kernel
def propose(
    levels: WorkingLevels,
    others: Floats,
    normals: Floats,
    uniforms: Floats,
    effects: Floats,
    strays: Floats,
    out: Floats,
) -> None:
    """Fill the right half of `effects` and `strays`, whose left half is the chains' state.

    An ordinary level comes from the working posterior or the prior, and an outlying one from a
    Student-t on two degrees of freedom about its own rows. `out` (level, chain) gets the log of
    the Metropolis–Hastings ratio, but for the likelihood.
    """
    k, work, chains = len(levels.prior.axes), levels.work, uniforms.shape[1]
    pulls, end, size = len(work) - 2 * k, len(work) - k, k * (k + 2)
    near, blind, far = 0, size, 2 * size
    log_student_peak = math.lgamma(k / 2 + 1)
    for at in range(0, chains, WIDTH):
        for level in range(len(levels.heeded)):
            first, chance = level * k, levels.stray_chances[level]
            levels.pull(level, others, pulls, at)
            if level == 0:
                of_blind = _FROM_PRIOR * levels.factor(level, splat(0.0), 0.0, pulls, blind, at)
            of_near = levels.factor(level, splat(0.0), levels.heeded[level], pulls, near, at)
            choice = load(uniforms, level, at)
            levels.solve(near, normals, first, at, splat(1.0))
            for j in range(k):
                store(effects, first + j, chains + at, load(work, end + j, 0))
            levels.solve(blind, normals, first, at, splat(1.0))
            for j in range(k):
                kept, edge = load(effects, first + j, chains + at), 1 - _FROM_PRIOR * (1 - chance)
                store(
                    effects,
                    first + j,
                    chains + at,
                    if_less(choice, edge, kept, load(work, end + j, 0)),
                )
            store(strays, level, chains + at, if_less(choice, chance, 1.0, 0.0))
            of_far = splat(1.0)
            if chance > 0:
                of_far = chance * levels.factor(level, splat(1.0), 1.0, pulls, far, at)
                stretch = 1.0 / sqrt(at_least(-log(choice * (1 / chance)), 1e-12))
                levels.solve(far, normals, first, at, stretch)
                for j in range(k):
                    kept = load(effects, first + j, chains + at)
                    store(
                        effects,
                        first + j,
                        chains + at,
                        if_less(choice, chance, load(work, end + j, 0), kept),
                    )
            ratio = splat(0.0)
            for place in (at, chains + at):
                stray = load(strays, level, place)
                of_rows = _distance(levels, near, effects, first, place)
                of_prior = _distance(levels, blind, effects, first, place)
                least = if_less(of_rows, of_prior, of_rows, of_prior)
                density = (1 - _FROM_PRIOR) * of_near * exp(0.5 * (least - of_rows))
                density += of_blind * exp(0.5 * (least - of_prior))
                log_proposal = log((1 - chance) * density) - 0.5 * least
                if chance > 0:
                    fall = log(1.0 + 0.5 * _distance(levels, far, effects, first, place))
                    outlying = log(of_far) + (log_student_peak - (k / 2 + 1) * fall)
                    log_proposal = if_less(0.5, stray, outlying, log_proposal)
                ratio = levels.log_prior(level, stray, effects, place, at) - log_proposal - ratio
            store(out, level, at, ratio)
