"""The global search for a curve. It works in rounds, and goes on while its best fit is in doubt."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.data.expression import Name
from inlier.model.relations.curves.constants import OTHER_SIGN_CHI2, POLE_CHI2
from inlier.model.relations.curves.form import CurveForm
from inlier.model.relations.curves.function import ExpressionCurve
from inlier.model.relations.curves.least_squares import descend
from inlier.model.relations.curves.parametrisation import Parametrisation
from inlier.model.relations.curves.periods import Frequency, periodogram
from inlier.model.relations.curves.poles import has_pole
from inlier.model.relations.curves.projection import Projected, Projection
from inlier.model.relations.curves.samples import order_along, running_median, sample_of_rows
from inlier.model.relations.curves.trials import LENGTH, LOCATION
from inlier.model.robust import MAD_TO_SD, median, median_filter

MOST_KEPT = 8
_ROWS = 96, 256, 256, 1000  # that each round looks at; later rounds are like the last
_PASSES = 3  # of reweighting, for a trial that is only to be scored
_TRIALS_FOR_A_CYCLE = 4
_MOST_SINGLE_CALLS = 1500  # in a scan
_AGREEING = 3  # starts that must end on the best fit
_SAME_CHI2 = 1.0
_OUTLYING = 3.5  # in standard deviations
_FURTHEST = 6.0  # beyond this, a row counts the same against any fit


class CurveSearch:
    """`allowed` says which vectors of values may be the answer."""

    def __init__(
        self, projection: Projection, form: CurveForm, allowed: Callable[[Floats], Mask]
    ) -> None:
        self._whole, self._form, self._allowed = projection, form, allowed
        self._trials, self._rng = form.trials, form.trials.rng
        # A function with many parameters is costly, and each start costs a call for each of them.
        costly = projection.curve.cost > 5 and len(projection.nonlinear) > 5
        self._starts = (12 if costly else 32) if projection.curve.batched else 6
        self._start_is_best = False  # whether the user's own start led to the best fit
        self._profiles: dict[int, tuple[Floats, Floats]] = {}
        self.agreeing = 0  # how many starts have ended on the best fit

    def run(self) -> Projected:
        """Distinct fits to all rows, the best first; none if the curve is nowhere finite."""
        form, size, batched = self._form, len(self._whole.nonlinear), self._whole.curve.batched
        least = 2 if batched and (size > 3 or len(form.frequencies) > 1) else 1  # rounds
        most = 1 if not size else min(3 + 2 * size, 10) if batched else 3
        best, idle, kept = math.inf, 0, None
        for number in range(most):
            rows = self._rows(_ROWS[min(number, len(_ROWS) - 1)])
            found = self._round(number, rows, kept)
            scores = self._scores(found)
            if kept is not None:
                found = Projected.joined(kept, found)
                scores = np.append(self._scores(kept), scores)
            idle += 1
            if scores.min() < best - _SAME_CHI2:
                idle = self.agreeing = 0
            fresh = scores[0 if kept is None else len(kept.loss) :]
            self.agreeing += self._agreeing(fresh, scores.min())
            best, kept = scores.min(), _distinct(found, scores)
            if not len(kept.loss):
                kept = None
                continue
            confirmed = self.agreeing >= (_AGREEING if batched and not form.frequencies else 1)
            settled = (number + 1 >= least and confirmed) or (not number and self._start_is_best)
            if settled and (idle >= 3 or (self.explains(kept) and not self.leaves_pattern(kept))):
                break
        return found.take(slice(0)) if kept is None else kept

    def _agreeing(self, scores: Floats, best: float) -> int:
        return int(np.sum(scores < best + _SAME_CHI2 + 0.002 * len(self._whole)))

    # Judging

    def _scores(self, fits: Projected) -> Floats:
        """Like χ², but a wild row costs no more than a plain outlier does."""
        rows, tail, trials = len(self._whole), self._whole.tail, self._trials
        scores = rows * fits.loss + POLE_CHI2 * has_pole(self._whole, fits)
        if tail:
            least = 1 / (1 + tail * _FURTHEST**2)
            scores += (1 + 1 / tail) * np.log(np.minimum(fits.weights / least, 1.0)).sum(axis=0)
        for j, role in trials.roles.items():
            if role == LENGTH:
                scores += OTHER_SIGN_CHI2 * ((fits.values[j] < 0) != (trials.start[j] < 0))
        return np.where(self._allowed(fits.values), np.fmin(scores, np.inf), np.inf)

    def explains(self, fits: Projected) -> bool:
        """Whether the best of them beats a constant by more than its parameters could by chance."""
        whole, weights = self._whole, self._first_weights
        flat = replace(
            whole, x=whole.x[:0], curve=_CONSTANT, linear=np.zeros(1, np.int64), limits=_NO_LIMITS
        )
        gain = len(whole) * (flat(np.zeros((1, 1)), weights, 6).loss[0] - fits.loss[0])
        scanned = sum(2 * math.log(max(high, 1)) for _, high in self._form.frequencies.values())
        return bool(gain > len(fits.values) * math.log(len(whole)) + scanned)

    def leaves_pattern(self, fits: Projected) -> bool:
        """Whether neighbouring rows miss the best fit together."""
        if len(self._whole.x) != 1:
            return False
        z = self._standardised(fits)[self._order]
        clipped = z.clip(-2, 2)
        correlation = clipped[1:] @ clipped[:-1] / (clipped @ clipped + 1e-300)
        return bool(correlation * math.sqrt(len(z)) > 3 or len(self.missed_run(fits)))

    def missed_run(self, fits: Projected) -> Ints:
        """Neighbours that are outliers on one side, if more than chance would put together."""
        z = self._standardised(fits)[self._order]
        for side in z > _OUTLYING, z < -_OUTLYING:
            edges = np.flatnonzero(np.diff(side, prepend=False, append=False)).reshape(-1, 2)
            first, end = max(edges.tolist(), key=np.ptp, default=(0, 0))
            run = end - first
            if run > 2 and len(z) * ((side.sum() - run + 1) / len(z)) ** run < 0.01:
                return self._order[first:end]
        return self._order[:0]

    def _standardised(self, fits: Projected) -> Floats:
        residuals = fits.residuals[:, 0]
        noise = MAD_TO_SD * float(median(np.abs(residuals)))
        rows, size = len(residuals), len(fits.values)
        standardised: Floats = residuals / max(noise * rows / max(rows - size, 1), 1e-8)
        return standardised

    # Rows

    @cached_property
    def _order(self) -> Ints:
        return order_along(self._whole.x)

    @cached_property
    def _smooth(self) -> Floats:
        return running_median(self._whole.scaling.from_data(self._whole.y), self._order)

    @cached_property
    def _first_weights(self) -> Floats:
        """(row, 1). A row far from its neighbours must not capture the first solution."""
        if not self._whole.tail:
            return np.ones((len(self._whole), 1))
        misses = self._whole.scaling.from_data(self._whole.y) - self._smooth
        usual = 3 * np.quantile(np.abs(misses), 0.75) + 1e-3
        weights: Floats = 1 / (1 + (misses / usual) ** 2)[:, None] ** 2
        return weights

    def _rows(self, most: int) -> Ints:
        most = max(most * (1 + bool(self._form.frequencies)), 8 * len(self._trials.start))
        if not self._whole.curve.row_by_row:
            return np.arange(len(self._whole))
        return sample_of_rows(self._order, self._smooth, most)

    # Searching

    def _round(self, number: int, rows: Ints, kept: Projected | None) -> Projected:
        whole, sampled = self._whole, len(rows) < len(self._whole)
        part, weights = whole.on_rows(rows) if sampled else whole, self._first_weights[rows]
        # To a robust loss a tall feature is so many outliers, so every other round goes without.
        first = replace(part, tail=0.0) if number % 2 else part
        if kept is None or (number == 1 and not part.curve.batched):
            starts = self._first_starts(number, first, weights)
        else:
            starts = self._later_starts(first, weights, kept)
        if first.tail != part.tail:
            starts = descend(first, first(starts, weights), 12, drop_laggards=True).values
        fits = descend(part, part(starts, weights, _PASSES), 12 + 4 * number, drop_laggards=True)
        for each in self._form.frequencies if number < 4 or number % 2 else ():
            if np.isfinite(fits.loss).any():
                known = Projected.joined(fits, part(kept.values, weights, 5)) if kept else fits
                context = known.values[:, known.loss.argmin()]
                sinusoidal = each.exact and number < 2
                peaks = self._scan(each, part, weights, context, sinusoidal=sinusoidal)
                climbed = descend(part, part(peaks, weights, _PASSES), 12, drop_laggards=True)
                fits = Projected.joined(fits, climbed)
        losses = len(rows) * fits.loss + POLE_CHI2 * has_pole(part, fits)
        if not number and not np.isnan(self._trials.start[part.nonlinear]).any():
            self._start_is_best = losses[0] - losses.min() < _SAME_CHI2
        order = losses.argsort()
        # Aliases may fit equally well, and differ only in their cycles.
        cycles = [each.cycles(fits.values[each.index, order]) for each in self._form.frequencies]
        cells = np.round([losses[order] / 0.3, 3 * sum(cycles, np.zeros(len(order)))])
        _, firsts, counts = np.unique(cells, axis=1, return_index=True, return_counts=True)
        most = MOST_KEPT * (1 + bool(cycles))
        behind = losses[order[firsts]] - losses.min()
        most = max(min(most, int(np.sum(behind < 30 + len(rows) / 4))), 1)
        chosen = fits.take(order[firsts[:most]])
        if sampled:
            chosen = whole(chosen.values, self._first_weights, _PASSES + 1)
        # Each stands for the starts that ended with it.
        polished = descend(whole, chosen, 60 if whole.curve.batched else 25, drop_laggards=True)
        return polished.take(np.arange(len(polished.loss)).repeat(counts[:most].clip(1, _AGREEING)))

    def _first_starts(self, number: int, part: Projection, weights: Floats) -> Floats:
        trials, size = self._trials, len(part.nonlinear)
        given = Parametrisation(self._form.shears).values(trials.near_start(self._starts // 2))
        started = not np.isnan(trials.start[part.nonlinear]).all()
        if not size or (started and not part.curve.batched and not number):
            return given[:, : self._starts if size else 1]
        count = self._starts * min(4 * 2**size, 64) * 4**number
        drawn = trials.draw(min(count, 8192), self._interest(self._smooth - median(self._smooth)))
        own = self._starts // 6 if started else 1
        # A start may be right for some parameters only.
        taken = (self._rng.random(drawn.shape) < 0.15) & ~np.isnan(trials.start)[:, None]
        drawn = np.where(taken, given[:, :1], drawn)
        drawn = np.hstack([drawn, given[:, own:]])
        return np.hstack([given[:, :own], self._best_of(drawn, part, weights, self._starts - own)])

    def _later_starts(self, part: Projection, weights: Floats, kept: Projected) -> Floats:
        """Fresh draws, and the best fits with one or two of their parameters drawn anew."""
        rng, nonlinear, groups = self._rng, part.nonlinear, 2 * self._starts // 3
        tries, interest = 2 * self._starts, self._interest(kept.residuals[:, 0].clip(-1e3, 1e3))
        parents = kept.values[:, np.minimum(rng.geometric(0.6, groups), len(kept.loss)) - 1]
        if part.curve.batched:
            self._profile_parameters(part, weights, parents[:, :2])
        fresh = self._draw(groups * tries, interest)
        drawn = self._draw(groups * tries, interest).reshape(-1, groups, tries)
        # A second peak or decay is often of about the size of the first.
        donor = nonlinear[rng.integers(len(nonlinear), size=drawn.shape)]
        copied = parents[donor, np.arange(groups)[:, None]] * np.exp(
            rng.normal(0, 0.7, drawn.shape)
        )
        drawn = np.where(rng.random(drawn.shape) < 0.1, copied, drawn)
        changed = np.zeros((len(drawn), groups), dtype=bool)
        first = rng.integers(len(nonlinear), size=groups)
        for offset, chance in (0, 1.0), (1, 0.7), (rng.integers(len(nonlinear), size=groups), 0.3):
            # Neighbours in the list often belong to one part of the curve.
            which = nonlinear[(first + offset) % len(nonlinear)]
            changed[which, np.arange(groups)] |= rng.random(groups) < chance
        mutants = np.where(changed[:, :, None], drawn, parents[:, :, None]).reshape(len(drawn), -1)
        mutants = self._trials.inside(mutants)
        losses = self._losses(mutants, part, weights).reshape(groups, tries)
        winners = mutants[:, losses.argmin(axis=1) + tries * np.arange(groups)]
        return np.hstack([winners, self._best_of(fresh, part, weights, self._starts - groups)])

    def _profile_parameters(self, part: Projection, weights: Floats, contexts: Floats) -> None:
        """Learn where each parameter matters, whatever constants the curve holds."""
        trials = self._trials
        for j in part.nonlinear.tolist():
            if j in trials.even or j in trials.logarithmic or trials.roles.get(j) == LOCATION:
                continue
            grid, chances = self._profiles.get(j) or (trials.grid(j, contexts[j, 0]), 0.0)
            points = contexts[:, :, None].repeat(len(grid), axis=2)
            points[j] = grid
            losses = part.scored(points.reshape(len(points), -1), weights, 2).loss.reshape(
                -1, len(grid)
            )
            changes = np.sqrt(np.nan_to_num(np.abs(np.diff(losses)), posinf=0.0))
            changes[changes < 0.01] = 0.0
            shares = (changes / (changes.sum(axis=1, keepdims=True) + 1e-300)).sum(axis=0)
            self._profiles[j] = grid, chances + shares

    def _draw(self, count: int, interest: Floats) -> Floats:
        drawn = self._trials.draw(count, interest)
        for j, (grid, chances) in self._profiles.items():
            if chances.any():
                learnt = self._trials.between_grid_points(grid, chances, count)
                drawn[j] = np.where(self._rng.random(count) < 0.6, learnt, drawn[j])
        return drawn

    def _interest(self, misses: Floats) -> Floats:
        """Half of the places tried are where the data stand out."""
        sizes = np.empty(len(misses))
        sizes[self._order] = median_filter(misses[self._order], 3, "reflect") ** 2 + 1e-300
        interest: Floats = 0.5 * sizes / sizes.sum() + 0.5 / len(sizes)
        return interest

    def _losses(self, values: Floats, part: Projection, weights: Floats) -> Floats:
        projected = part.scored(values, weights, _PASSES if part.tail else 1)
        return np.where(self._allowed(projected.values), projected.loss, np.inf)

    def _best_of(self, values: Floats, part: Projection, weights: Floats, count: int) -> Floats:
        """Many draws give one and the same limiting curve, which must not crowd out the rest."""
        losses = self._losses(values, part, weights)
        return values[:, np.unique(np.round(losses / 2e-3), return_index=True)[1][:count]]

    def _scan(
        self,
        each: Frequency,
        part: Projection,
        weights: Floats,
        context: Floats,
        *,
        sinusoidal: bool,
    ) -> Floats:
        """Starts on the highest peaks of a periodogram: a sine's, or else the curve's own."""
        fewest, most = self._form.frequencies[each]
        count = max(math.ceil(_TRIALS_FOR_A_CYCLE * (most - fewest)), 16)
        count = count if part.curve.batched or sinusoidal else min(count, _MOST_SINGLE_CALLS)
        cycles = fewest + (most - fewest) * (np.arange(count) + 0.5) / count
        own = [
            angle
            for angle in self._form.angles
            if angle.of == each or (angle.of is None and self._follows(angle.index, each))
        ]
        points = context[:, None].repeat(1 if sinusoidal else count, axis=1)
        if sinusoidal:  # at a wrong frequency, what this part should fit is left in the residuals
            points[each.index] = each.value(fewest + 0.618034 * (most - fewest))
            left = part(points, weights, _PASSES)
            frequencies = cycles / self._trials.spans[0]
            losses = -periodogram(
                part.x[0],
                left.residuals[:, 0] / part.inverse_sd,
                left.weights[:, 0] * part.inverse_sd**2,
                frequencies,
            )
            losses = np.fmin(losses, 0.0)
        else:
            points[each.index] = each.value(cycles)
            losses = self._losses(points, part, weights)
            for angle in own[:1]:  # a quarter turn on, a sine is a cosine
                points[angle.index] += angle.turn(points) / 4
                losses = np.minimum(losses, self._losses(points, part, weights))
        around = np.pad(losses, 1, "edge")
        peaks = np.flatnonzero(losses <= np.minimum(around[:-2], around[2:]))
        peaks = peaks[losses[peaks].argsort()[: 3 * self._starts]]
        # Each peak gets more tries, in the frequency and in whatever else shapes a cycle.
        tries = 8 if len(part.nonlinear) == len(self._form.frequencies) else self._starts
        near = cycles[peaks].repeat(tries)
        near = near + (most - fewest) / count * self._rng.uniform(-0.6, 0.6, len(near))
        points, drawn = context[:, None].repeat(len(near), axis=1), self._trials.draw(len(near))
        redrawn = self._rng.random(points.shape) < 0.25
        redrawn[[other.index for other in self._form.frequencies]] = False
        redrawn[self._form.phases] = len(self._form.frequencies) == 1
        redrawn[[angle.index for angle in own]] = True
        points = np.where(redrawn, drawn, points)
        points[each.index] = each.value(near.clip(fewest, most))
        losses = self._losses(points, part, weights).reshape(len(peaks), tries)
        winners = losses.argmin(axis=1) + tries * np.arange(len(peaks))
        return points[:, winners[losses.min(axis=1).argsort()[: self._starts]]]

    def _follows(self, phase: int, each: Frequency) -> bool:
        """Whether a phase may belong to a frequency."""
        sources = {shear.source for shear in self._form.shears if shear.target == phase}
        return each.index in sources or not sources


def _distinct(fits: Projected, scores: Floats) -> Projected:
    """The best few, without those that repeat a better one's score and curve."""
    chosen: list[int] = []
    for each in scores.argsort(kind="stable").tolist():
        hopeless = not scores[each] < scores.min() + 30 + len(fits.residuals) / 4
        if hopeless or len(chosen) == 2 * MOST_KEPT:
            break
        if not (np.abs(fits.values[:, chosen].T - fits.values[:, each]) == 0).all(axis=1).any():
            chosen.append(each)
    return fits.take(np.array(chosen, dtype=np.int64))


_CONSTANT = ExpressionCurve(Name("level"), ["level"], [])
_NO_LIMITS = np.array([[-np.inf], [np.inf]])
