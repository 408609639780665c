"""A posterior in which the hidden values are the levels of a curve.

It is that of pooled effects, with the curve's slopes as the working model's columns. A level's own
posterior may be far from that model's Gaussian, so it is also proposed from `LevelMixtures`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy  # which imports its parts when they are first used

from inlier.arrays import Floats, Ints
from inlier.defaults.noise.candidate import Candidate
from inlier.inference.hidden.base import HiddenPosterior
from inlier.inference.hidden.derivatives import Derivatives, difference_step
from inlier.inference.hidden.level_groups import LevelGroup
from inlier.inference.hidden.level_kernels import LevelState, WorkingLevels, transport
from inlier.inference.hidden.level_mixtures import LevelMixtures
from inlier.inference.hidden.levels import PooledPosterior
from inlier.inference.starts import noise_guesses, starts
from inlier.model.dependence.base import shuffled_scores
from inlier.model.initial_fits import InitialFits, RoughFit
from inlier.model.layout import Layout, Values
from inlier.model.model import Model
from inlier.model.parameters import Parameter
from inlier.model.priors import Normal
from inlier.model.robust import median
from inlier.model.working_model import PooledDesign
from inlier.parallel import tiles
from inlier.sampling.conditional import ConditionalSample
from inlier.sampling.hidden_target import Walkers
from inlier.sampling.modes import Ellipsoids
from inlier.simd import WIDTH
from inlier.simd.lanes import as_lanes, lane_table

_MIXTURE_TRIES = 2  # in a move
_NUDGE = 1e-6  # of an effect or a shared coordinate, for a slope
_TAIL_WIDTHS = 1.0, 4.0, 16.0  # of a mixture's wide components, in those of the prior
_STEEPEST = 3.0  # that a chain's slope counts as, in upper quartiles of the chains'
_NS_FOR_A_LEVEL_VALUE = 25.0
_IDLE = Parameter("idle", Normal(1.0), start=(0.0, 1.0))  # the sampler needs some coordinate


class _State(NamedTuple):
    """One column's levels in each chain."""

    effects: Floats
    heights: Floats  # (level, chain): the log density, whether the level is outlying or not


# From effects to others, and the log of the proposal's ratio for each level.
_Move = Callable[[Floats], tuple[Floats, Floats | float]]


class CurveLevelPosterior(PooledPosterior):
    """Its points are the coordinates of the noise, the populations and the shared parameters."""

    straightens = False

    def __init__(self, model: Model, candidate: Candidate) -> None:
        HiddenPosterior.__init__(self, model, candidate)
        levels = model.relation.hidden_levels
        assert levels is not None
        assert levels.starts is not None
        self._curve, self._hints = levels, levels.starts
        named = [each for part in model.noise_parts for each in part.parameters]
        self._idle = not (named or levels.head)
        self.layout = Layout(
            [_IDLE] if self._idle else named, model.relation.parameters[: levels.head]
        )
        self.loose = self.layout.size

        values = self._rough_values()
        assert values.effects is not None
        self._origin = levels.head_scales.coordinates(levels.rough[: levels.head, None])
        self._step = difference_step(np.array([self._hints.row_sd**-2]))
        self._design = self._blank_design()
        self._arrange([column.population for column in levels.columns], self._hints.apart)
        self._exchanges = []
        self.cost += _NS_FOR_A_LEVEL_VALUE * self._size
        hidden = np.zeros((2 * self.flags.stop, WIDTH))
        hidden[: self._size] = values.effects
        hidden[self.flags] = np.concatenate(self._hints.apart)[:, None]
        self._mixtures: list[LevelMixtures] = []
        self._first: list[LevelMixtures] = []
        with np.errstate(all="ignore"):
            self.hold(self._adapted(values, hidden, np.random.default_rng(0))[:, 0])
        self._first = [each.take(slice(1)) for each in self._mixtures]

    def _blank_design(self) -> PooledDesign:
        x, curve, places = self.model.observations.x, self._curve, []
        for column, slots in zip(curve.columns, curve.slots, strict=True):
            codes = x[:, [column.column.column]].astype(np.int64)
            places.append(slots.effects.start + slots.width * codes + np.arange(slots.width))
        every = np.hstack(places)
        return PooledDesign(
            np.zeros((len(x), curve.head)), every, np.zeros(every.shape), curve.slots
        )

    def _rough_values(self) -> Values:
        """The search's, in each of one block of lanes."""
        model, curve = self.model, self._curve
        values = Values(model.layout, np.empty((model.layout.size, WIDTH)))
        values.relation[:] = curve.rough[:, None]
        guess = noise_guesses(model, self.initial, self.initial.best)[0]
        for name in model.layout.rows:
            values.of(name)[:] = np.asarray(guess[name][0])[..., None]
        return values._replace(effects=as_lanes(curve.effects(values.relation)))

    def starts(self) -> Ellipsoids:
        if self._idle:
            return Ellipsoids(np.zeros((1, 1)), np.ones((1, 1, 1)))
        return starts(self, self.initial)

    def relation_start(self, initial: InitialFits, rough: RoughFit) -> tuple[Floats, Floats]:
        head = slice(self._curve.head)
        return self._curve.rough[head], np.diag(self._hints.errors[head])

    # From scores to values

    def whole(self, values: Values) -> Values:
        """Without the levels' values, and in double precision."""
        if self._idle:
            return Values(self.model.layout, np.zeros((self.model.layout.size, values.size)))
        return super().whole(values)._replace(narrow=False)

    def _regressors(self, values: Values) -> Floats:
        """What the working model takes in place of a linear relation's values."""
        curve = self._curve
        return curve.head_scales.coordinates(values.relation[: curve.head]) - self._origin

    def _filled(self, points: Floats, effects: Floats) -> Values:
        values = self.whole(self.values_at(points)[0])._replace(effects=effects)
        for tile in tiles(values.size, 10 * _NS_FOR_A_LEVEL_VALUE * self._size):
            self._curve.filled(values.take(tile))
        return values

    def _with_effects(self, values: Values, effects: Floats) -> tuple[Values, Floats | float]:
        values = self._curve.filled(values._replace(effects=effects))
        return values, self._log_correction(values)

    def _log_correction(self, values: Values) -> Floats:
        assert values.effects is not None
        effects, total = values.effects[:, : values.size], np.zeros(values.size)
        for column, group in zip(self._curve.columns, self._groups, strict=True):
            own = effects[group.slots.effects]
            total += column.log_correction(values, own, group.may_stray).sum(axis=0)
        return total

    # Moving

    def _move_levels(
        self,
        position: int,
        levels: WorkingLevels,
        values: Values,
        effects: Floats,
        rng: np.random.Generator,
    ) -> Floats:
        """Gives each chain's log likelihood, with what the priors have beyond the working ones."""
        group, chains = self._groups[position], values.size
        column, own = self._curve.columns[position], group.slots.effects
        values = self._curve.filled(values._replace(effects=effects))
        clear = np.zeros(chains)

        def state_at(effects: Floats) -> tuple[_State, Floats]:
            column.fill(values.relation, effects)
            rows, outliers = group.log_likelihoods(values, self.threads)
            clear[:] += np.nan_to_num(outliers)
            heights = rows + column.log_prior(values, effects, group.may_stray)
            return _State(effects, np.where(heights < np.inf, heights, -np.inf)), rows

        def merged(taken: Floats, new: _State, old: _State) -> _State:
            masks = taken.repeat(column.width, axis=0), taken
            return _State(*map(np.where, masks, new, old))

        first, first_rows = held, rows = state_at(effects[own, :chains].copy())
        moves = self._moves(position, levels, values, rng)
        # In a random order they are reversible together, so one check serves the majority rule.
        for number in rng.permutation(len(moves)):
            proposed, log_ratio = moves[number](held.effects)
            new, new_rows = state_at(proposed)
            taken = new.heights - held.heights + log_ratio > -rng.standard_exponential(rows.shape)
            held, rows = merged(taken, new, held), np.where(taken, new_rows, rows)
        column.fill(values.relation, held.effects)
        if (clear > (most := self.model.likelihood.max_clear_outliers)).any():
            taken = np.broadcast_to(self.model.likelihood.totals(values)[1] <= most, rows.shape)
            held, rows = merged(taken, held, first), np.where(taken, rows, first_rows)
            column.fill(values.relation, held.effects)
        effects[own, :chains] = held.effects
        return np.asarray(rows.sum(axis=0) + self._log_correction(values))

    def _moves(
        self, position: int, levels: WorkingLevels, values: Values, rng: np.random.Generator
    ) -> list[_Move]:
        mixtures, chains, group = self._mixtures[position], values.size, self._groups[position]
        shift = self._shifts[group.slots.effects] @ self._regressors(values)
        usual = as_lanes(np.outer(group.usual_strays, np.ones(chains)))

        levels = levels._replace(
            ratios=np.vstack([levels.ratios[0], np.ones_like(levels.ratios[1])])
        )

        def by_working_model(effects: Floats) -> tuple[Floats, Floats]:
            view, unused = group.scoring, lane_table(1, chains)
            now = LevelState(lane_table(len(effects), chains), 1 - usual)
            fresh = LevelState(as_lanes(rng.standard_normal(effects.shape)), 1 - usual)
            table = LevelState(as_lanes(effects), np.empty_like(usual))
            transport(levels, view, now, 0, table, False, chains, unused)
            transport(levels, view, fresh, 0, table, True, chains, unused)
            gains = (fresh.effects[:, :chains] ** 2 - now.effects[:, :chains] ** 2) / 2
            return table.effects[:, :chains], gains.reshape(len(usual), -1, chains).sum(axis=1)

        def by_mixtures(effects: Floats) -> tuple[Floats, Floats]:
            fresh = np.add(*mixtures.draw(rng, chains))
            densities = mixtures.log_density(np.hstack([effects - shift, fresh]))
            return fresh + shift, densities[:, :chains] - densities[:, chains:]

        def by_a_step(effects: Floats) -> tuple[Floats, float]:
            return effects + mixtures.draw(rng, chains)[1], 0.0

        def along_one_term(effects: Floats) -> tuple[Floats, float]:
            """Where a level's curve is flat, some term is free as far as its prior reaches."""
            widths, shape = self._widths[position], (len(usual), 1, chains)
            chosen = rng.integers(len(widths), size=shape) == np.arange(len(widths))[:, None]
            steps = chosen * widths[:, None] * rng.standard_cauchy(shape)
            return effects + steps.reshape(effects.shape), 0.0

        return [by_working_model, along_one_term, *[by_mixtures] * _MIXTURE_TRIES, by_a_step]

    # Adapting

    def recentred(self, walkers: Walkers, rng: np.random.Generator) -> Floats:
        values = self._filled(walkers.points, walkers.hidden[: self._size])
        return self._adapted(values, walkers.hidden, rng)

    def _adapted(self, values: Values, hidden: Floats, rng: np.random.Generator) -> Floats:
        """To the first block of chains. Gives the hidden values of all, in their new form."""
        some = values.take(slice(WIDTH))
        assert some.effects is not None
        model, strays = self.model, hidden[self.flags]
        found = model.likelihood.derivatives(some, model.likelihood.all_rows, self._step, 2)
        pulls, curvatures = np.nan_to_num(found, posinf=0.0, neginf=0.0)
        of_head, *of_levels = self._slopes(some)

        spreads = [each.learn(some, strays[each.slots.levels, :WIDTH]) for each in self._groups]
        counts = self._chain_weights(strays[:, :WIDTH])(model.likelihood.all_rows)

        def mean(array: Floats) -> Floats:
            return np.asarray(np.vecdot(array, counts))

        regressors, weights = self._regressors(some), mean(-curvatures).clip(0)
        x, z = mean(_tamed(of_head)).T, np.vstack([mean(_tamed(each)) for each in of_levels]).T
        self._design = design = replace(self._design, x=x, z=z)
        centres = x @ regressors + np.einsum("nt,ntc->nc", z, some.effects[design.places])
        pull = mean(pulls) + weights * mean(centres)
        self._approximate(pull, weights, spreads, regressors.mean(axis=1))
        self._noise.learn(some, Derivatives(pull, weights, -curvatures.sum(axis=0)))
        self._fit_mixtures(some, strays[:, :WIDTH], spreads, of_levels, (-curvatures).clip(0))
        self._rescore(self._levels(np.vstack(self.derived(np.empty(0), values))), hidden, rng)
        return hidden

    def _slopes(self, values: Values) -> Iterator[Floats]:
        """(term, row, chain) of the standardised curve: along the regressors, and then along each
        column's effects."""
        relation, curve, x = self.model.relation, self._curve, self.model.observations.x
        assert values.effects is not None
        here, regressors = relation.predict(values.relation, x), self._regressors(values)

        def slope(regressors: Floats, effects: Floats) -> Floats:
            moved = Values(values.layout, values.table.copy(), effects)
            moved.relation[: curve.head] = curve.head_scales.values(regressors + self._origin)
            change = relation.predict(curve.filled(moved).relation, x) - here
            slopes = change / (_NUDGE * relation.scaling.scale)
            return np.where(np.abs(slopes) < 1e30, slopes, 0.0)

        steps = _NUDGE * np.eye(curve.head)[:, :, None]
        found = [slope(regressors + step, values.effects) for step in steps]
        yield np.reshape(found, (curve.head, *here.shape))
        for slots in curve.slots:
            steps = np.zeros((slots.width, self._size, 1))
            for term, step in enumerate(steps):
                slots.by_level(step)[:, term] = _NUDGE
            yield np.array([slope(regressors, values.effects + step) for step in steps])

    def _fit_mixtures(
        self,
        values: Values,
        strays: Floats,
        spreads: list[Floats],
        slopes: list[Floats],
        weights: Floats,
    ) -> None:
        """A component at each chain's state, some of the last ones, wide ones for the tails, and
        one at the search's fit, to keep that mode in reach."""
        assert values.effects is not None
        priors, before, self._mixtures = [], self._mixtures, []
        for group, spread in zip(self._groups, spreads, strict=True):
            widths = np.where(strays[group.slots.levels, :, None], _widest(group, spread), spread)
            priors.append(widths[..., None] ** -2.0 * np.eye(len(spread)))
        self._shifts = self._working.modes([median(each.swapaxes(0, 1)) for each in priors])[:, 1:]
        self._widths = list(map(_widest, self._groups, spreads))
        effects = values.effects - self._shifts @ self._regressors(values)
        for position, (group, own) in enumerate(zip(self._groups, slopes, strict=True)):
            members = scipy.sparse.csr_array(
                (np.ones(self.rows), (group.codes, np.arange(self.rows)))
            )
            precisions, centres = priors[position], group.slots.by_level(effects).swapaxes(1, 2)
            for i, j in np.ndindex(len(own), len(own)):
                precisions[:, :, i, j] += np.asarray(members @ (weights * own[i] * own[j]))
            middle = median(centres.swapaxes(0, 1))
            parts = [
                LevelMixtures.of(centres, precisions),
                LevelMixtures.about(0 * middle, spreads[position][None]),
                LevelMixtures.about(middle, np.outer(_TAIL_WIDTHS, self._widths[position])),
            ]
            if before:
                parts += [before[position].take(slice(WIDTH // 2)), self._first[position]]
            self._mixtures.append(LevelMixtures.joined(parts))

    # Concluding

    def kept_draws(self, draws: int) -> int:
        return draws

    def _reported(self, points: Floats, effects: Floats) -> Values:
        values = self._filled(points, effects)._replace(effects=None)
        pooled = [len(column.column.pooled) for column in self._curve.columns]
        scores = np.split(shuffled_scores(sum(pooled), values.size), np.cumsum(pooled)[:-1])
        for column, own in zip(self._curve.columns, scores, strict=True):
            column.fill_new(values, own)
        return values

    def report_given(self, points: Floats, hidden: Floats) -> tuple[Floats, int]:
        return self.model.draws_of(self._reported(points, hidden)), self._curve.head

    def values_of(self, sample: ConditionalSample, kept: Ints) -> tuple[Values, Values]:
        values = self._reported(sample.points, sample.hidden)
        return values, values


def _tamed(slopes: Floats) -> Floats:
    """A chain far out in a tail can have slopes that would swamp those of all the others."""
    most = _STEEPEST * np.sort(np.abs(slopes))[..., [-WIDTH // 4]]
    return slopes.clip(-most, most)


def _widest(group: LevelGroup, spreads: Floats) -> Floats:
    """The scale of each term's prior, for an outlying level if there can be one."""
    return group.population.outlying_width if group.population.has_outliers else spreads
