"""From the fit of one curve to a fit for every level."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.model.relations.curves.constants import LENGTH_LOG_SD
from inlier.model.relations.curves.default_priors import span_if_location
from inlier.model.relations.curves.function import in_batches, rows_by_cell
from inlier.model.relations.curves.least_squares import slopes_at
from inlier.model.relations.curves.levels.descent import (
    PULL_AT_CENTRE,
    LevelDescent,
    standing_apart,
)
from inlier.model.relations.curves.levels.expansion import SHARED, Expansion
from inlier.model.relations.curves.location import CurveOptima
from inlier.model.relations.curves.parametrisation import Parametrisation, Shear, in_values, turned
from inlier.model.relations.curves.projection import Projection
from inlier.model.relations.curves.trials import LENGTH, LOCATION

_ROUNDS = 5
_TRIALS, _SINGLE_TRIALS = 64, 12  # for each level and each parameter that is not linear
_KEPT = 3  # of a level's trials, to descend from
_LEVEL_STEPS, _JOINT_STEPS = 5, 40
_NUDGE = 1e-6
_LEAST_SPARE_ROWS, _NOISE_SHARE = 3, 0.05  # the share is of what one curve leaves


@dataclass(frozen=True)
class PilotFit:
    """What a search for one curve found, on all rows or on one level's."""

    location: CurveOptima
    projection: Projection  # of that curve in its own parameters, on those rows

    def parameters(self, fit: int = 0) -> Floats:
        return self.location.parametrisation.parameters(self.location.fits[:, [fit]])

    def values(self, shears: tuple[Shear, ...], fit: int = 0) -> Floats:
        return Parametrisation(shears).values(self.parameters(fit))

    def one_curve(self, shears: tuple[Shear, ...]) -> Projection:
        """In those values."""
        form, curve = self.location.form, in_values(self.projection.curve, Parametrisation(shears))
        return replace(self.projection, curve=curve, linear=form.linear, limits=form.trials.limits)


@dataclass(frozen=True)
class LevelFits:
    pilot: PilotFit
    shears: tuple[Shear, ...]  # those of the pilot that the values keep
    limits: Floats  # of the values
    values: Floats  # (position, 1)
    errors: Floats  # from the rows alone
    doubts: Floats  # of the levels, with the pull of the others
    widths: Floats  # a large change in each value
    leverages: Floats  # of the rows
    row_sd: float  # standardised
    score: float  # like χ²


class LevelSearch:
    """It scans each level's values with the shared ones held, and then refits all together."""

    def __init__(self, projection: Projection, expansion: Expansion, pilot: PilotFit) -> None:
        """`projection` is of the levelled curve in its own parameters."""
        self._pilot, self._expansion, self._form = pilot, expansion, pilot.location.form
        self._least_variance = 0.0
        self._rng = np.random.default_rng(0)
        self._shears = tuple(_kept_shears(pilot.location.parametrisation.shears, expansion))
        self._own = Parametrisation(self._shears)
        self._projection = replace(
            projection,
            curve=in_values(projection.curve, Parametrisation(expansion.shears(self._shears))),
            linear=expansion.form(self._form).linear,
            limits=self._limits(projection.limits),
        )

    def _limits(self, bounds: Floats) -> Floats:
        """The pilot's labelling holds, but not its turn of an angle."""
        form, varies = self._form, np.array(self._expansion.category_of) != SHARED
        limits = self._pilot.location.limits.copy()
        if not varies[form.phases].any():  # only a level's own phase could undo a change of sign
            signed = form.linear[varies[form.linear]]
            limits[:, signed] = form.trials.limits[:, signed]
        limits = limits[:, self._expansion.index_at].clip(*bounds)
        free = np.isin(self._expansion.index_at, [each.index for each in form.angles])
        return np.where(
            free, [[-np.inf], [np.inf]], np.where(limits[0] < limits[1], limits, bounds)
        )

    def run(self, fit: int, known: Mapping[tuple[int, ...], Floats]) -> LevelFits:
        """From one of the pilot's fits. `known` has parameters that suit some cells, by codes."""
        expansion, start = self._expansion, self._pilot.values(self._shears, fit)
        descent = self._descent(start[:, 0])
        point = descent.points(start[expansion.index_at])
        hints = start[expansion.index_at]
        for codes, parameters in known.items():
            hints[expansion.positions_at(np.array(codes)[:, None])[:, 0]] = self._own.values(
                parameters
            )
        descent = replace(descent, centres=point[:, 0], variance=descent.variance_at(point, 0.0))
        # Pooled levels may have enough values to pass through every row, and leave no noise.
        spare = len(self._projection) - sum(map(len, expansion.positions))
        if expansion.pooled and spare < _LEAST_SPARE_ROWS:
            self._least_variance = _NOISE_SHARE * descent.variance
        score = math.inf
        for number in range(_ROUNDS):
            for category in range(len(expansion.categories)):
                point = self._scanned(descent, point, category, descent.points(hints))
                point = self._in_one_turn(descent, point)
                descent = self._renewed(descent, point)
            for _ in range(_JOINT_STEPS):
                before, point = point, descent.jointly_stepped(point)
                gain = np.diff(descent.total_losses(np.hstack([point, before])))[0]
                descent = self._renewed(descent, point)
                if not gain > 0.05 + len(point) / 1000:
                    break
            last, score = score, float(descent.row_losses(descent.residuals(point)).sum())
            score += len(self._projection) * math.log(descent.variance)
            if number and not score < last - 1 - len(point) / 20:
                break
        for j in expansion.pooled:
            point[[expansion.centre(j), expansion.new(j)]] = np.median(
                point[expansion.positions[j]]
            )
        widths, (doubts, _, leverages) = (
            descent.value_widths(point),
            descent.level_doubts(point, pulled=True),
        )
        return LevelFits(
            self._pilot,
            self._shears,
            self._projection.limits,
            descent.values(point),
            descent.errors(point) * widths,
            doubts * widths,
            widths,
            leverages,
            math.sqrt(descent.variance),
            score,
        )

    def _in_one_turn(self, descent: LevelDescent, point: Floats) -> Floats:
        """Each level's angle is the one nearest to the levels' mean direction."""
        point, positions = point.copy(), self._expansion.positions
        for angle in self._form.angles:
            typical = np.array([np.median(descent.values(point)[own]) for own in positions])
            turn, own = float(angle.turn(typical)), positions[angle.index]
            if not angle.of or len(positions[angle.of.index]) == 1:
                offsets = (point[own, 0] - typical[angle.index]) * (2j * np.pi / turn)
                mean = typical[angle.index] + np.angle(np.exp(offsets).sum()) * turn / (2 * np.pi)
                point[own] = turned(point[own], mean - turn / 2, turn)
        return point

    def _descent(self, values: Floats) -> LevelDescent:
        form, pilot, at = self._form, self._pilot.projection, self._expansion.index_at
        units = 1 / np.abs(slopes_at(self._pilot.one_curve(self._shears), values)).max(
            axis=0
        )  # that move the curve by y's scale
        widths = 2 * np.maximum(np.abs(values), np.minimum(units, 10 * np.abs(values)))
        whole = np.fmin(units, 1e3 * (np.abs(values) + pilot.scaling.scale))
        whole *= np.ptp(self._projection.y) / pilot.scaling.scale
        widths[form.linear] = np.maximum(widths, whole)[form.linear]
        logged = np.zeros(len(values), dtype=bool)
        for j in np.setdiff1d(np.arange(len(values)), form.linear).tolist():
            positive = self._projection.limits[0, at == j].min() >= 0
            if span := span_if_location(j, float(values[j]), form):
                widths[j] = max(span, np.ptp(self._projection.x[0]))
            elif j in form.phases:
                widths[j] = max(widths[j], 10 * np.nan_to_num(units[j], posinf=1.0))
            elif values[j] > 0 and (positive or form.trials.roles.get(j) == LENGTH):
                logged[j], widths[j], units[j] = True, LENGTH_LOG_SD, units[j] / values[j]
        widths[widths == 0] = 1.0
        nudges = np.maximum(_NUDGE * np.minimum(widths, units), 1e-13 * np.abs(values) * ~logged)
        nudges[logged] = nudges[logged].clip(1e-12)
        nudges[form.linear] = 1e-3 * widths[form.linear]
        ascending = np.array(self._expansion.ascending(self._pilot.location.ascending), np.int64)
        return LevelDescent(
            self._projection,
            self._expansion,
            ascending.reshape(-1, 2),
            logged[at],
            np.zeros(len(at)),
            widths[at],
            nudges[at],
            np.ones(len(at)),
        )

    def _renewed(self, descent: LevelDescent, point: Floats) -> LevelDescent:
        """With the noise that the fit leaves, and the levels pulled towards their median.

        The pull on pooled levels has their own spread, by the fixed point of MacKay (1992).
        """
        centres, firmness = descent.centres.copy(), descent.firmness.copy()
        for positions in self._expansion.positions:
            if len(positions) > 1:
                centres[positions] = np.median(point[positions])
        doubts, shares, leverages = descent.level_doubts(point, pulled=True)
        for own in (self._expansion.positions[j] for j in self._expansion.pooled):
            effects = (point[own, 0] - centres[own]) / descent.widths[own]
            noise = float(np.median(doubts[own] / np.sqrt(shares[own])))
            near = ~(standing_apart(effects, noise) & bool(self._projection.tail))
            variance = (
                effects[near] @ effects[near] / (shares[own][near].sum() * (1 - 1 / len(own)))
            )
            variance = max(variance, noise**2 / math.sqrt(len(own)), 1e-18)
            firmness[own] = max(1 / math.sqrt(PULL_AT_CENTRE * variance), 1.0)
        variance = descent.variance_at(point, leverages.sum() + len(self._expansion.head))
        return replace(
            descent,
            centres=centres,
            firmness=firmness,
            variance=max(variance, self._least_variance),
        )

    def _scanned(self, descent: LevelDescent, point: Floats, category: int, hint: Floats) -> Floats:
        indices = self._expansion.indices(category)
        own, linear = self._expansion.block(indices), np.intersect1d(indices, self._form.linear)
        trials = self._trials(descent, point, category)
        trials[own, 1:2] = hint[own]
        losses = np.empty((own.shape[1], trials.shape[1]))
        for batch in in_batches(trials.shape[1], len(self._projection) * (1 + len(linear)) // 16):
            for _ in range(2 * bool(len(linear))):
                steps = descent.level_steps(trials[:, batch], category, linear)
                trials[:, batch] = descent.moved(
                    trials[:, batch], self._expansion.block(linear), steps
                )
            losses[:, batch] = descent.level_losses(trials[:, batch], category)
        best = losses.argsort(axis=1, kind="stable")[:, :_KEPT]
        starts = point.repeat(best.shape[1] + 1, axis=1)
        starts[own, 1:] = np.take_along_axis(trials[own], best[None], axis=2)
        for _ in range(_LEVEL_STEPS):
            starts = descent.levels_stepped(starts, category)
        # Among equals, a level stays where it is.
        losses = descent.level_losses(starts, category) + 0.1 * (np.arange(starts.shape[1]) > 0)
        found = point.copy()
        found[own] = np.take_along_axis(starts[own], losses.argmin(axis=1)[None, :, None], axis=2)
        return found

    def _trials(self, descent: LevelDescent, point: Floats, category: int) -> Floats:
        """The point, and then others with fresh values, other levels' values, or a jitter."""
        rng, expansion, trials = self._rng, self._expansion, self._form.trials
        curved = np.setdiff1d(expansion.indices(category), self._form.linear)
        each = _TRIALS if self._projection.curve.batched else _SINGLE_TRIALS
        count, x = 2 + each * min(len(curved), 4), expansion.split(self._projection.x)[0]
        points = point.repeat(count, axis=1)
        if not len(curved):
            return points
        drawn = replace(trials, x=x, y=self._projection.y, rng=rng).draw(count)[expansion.index_at]
        own = expansion.block(curved)
        for j, positions in zip(curved.tolist(), own, strict=True):
            if trials.roles.get(j) == LOCATION:
                drawn[positions] = x[0, self._rows_of_levels(descent.codes[category], count)]
        shape = own.shape[1], count
        copied = point[own, 0][:, rng.integers(shape[0], size=shape)]
        noise = rng.standard_normal((len(own), *shape)) * rng.random(shape)
        jittered = point[own] + descent.widths[own][..., None] * noise
        kind = rng.choice(3, count, p=(0.5, 0.2, 0.3))
        changed = rng.random((len(own), 1, count)) < (0.7 if len(own) > 1 else 1.0)
        changed[:, :, 0] = False
        fresh = np.choose(kind, [descent.points(drawn)[own], copied, jittered])
        return descent.moved(points, own, np.where(changed, fresh - points[own], 0.0))

    def _rows_of_levels(self, codes: Ints, count: int) -> Ints:
        """(level, count), more often where y stands out."""
        chosen = []
        for rows in rows_by_cell(codes):
            sizes = (self._projection.y[rows] - np.median(self._projection.y[rows])) ** 2
            sizes += sizes.mean() + 1e-300
            chosen.append(self._rng.choice(rows, count, p=sizes / sizes.sum()))
        return np.array(chosen)


def _kept_shears(shears: Sequence[Shear], expansion: Expansion) -> Iterator[Shear]:
    """What levels share is the parameter itself. One level's open ridge says nothing of others'."""
    for shear in shears:
        target, source = (expansion.category_of[j] for j in (shear.target, shear.source))
        has_centre = shear.source in expansion.head or shear.target not in expansion.pooled
        if source in (SHARED, target) and has_centre and (shear.power or target == SHARED):
            yield shear
