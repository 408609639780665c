"""A posterior with pooled effects.

The hidden values are each effect's score under the working model, and then whether each level is
outlying. At fixed scores the effects follow the coordinates as their posterior does, so the
coordinates move as if the effects had been summed out. Given the coordinates and the other groups,
levels are independent, and each is proposed and accepted on its own.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.defaults.noise.weighing import Candidate
from inlier.inference.hidden.base import (
    Derivatives,
    HiddenPosterior,
    NoiseLevel,
    columns_of,
    difference_step,
)
from inlier.inference.hidden.exchanges import exchanges_in
from inlier.inference.hidden.funnel import Funnel, pooled_funnel
from inlier.inference.hidden.level_kernels import (
    WorkingLevels,
    propose,
    stray_odds,
    transport,
    work_table,
)
from inlier.model.dependence import LevelPopulation
from inlier.model.layout import Values
from inlier.model.model import Model
from inlier.model.robust import median
from inlier.model.working_model import GroupSlots, PooledDesign, WorkingModel
from inlier.parallel import thread_map, tiles
from inlier.sampling.conditional import ConditionalSample
from inlier.sampling.hidden_target import Walkers
from inlier.sampling.modes import Ellipsoids
from inlier.simd.lanes import as_lanes, lane_table

_NS_FOR_AN_EFFECT = 4.0
# Effects are kept for every draw up to the first number of floats, for at least a thousand draws
# up to the second, and never beyond it.
_KEPT_FLOATS, _USUAL_KEPT_DRAWS = (2**20, 2**25), 1000
_STRAY_CHANCES = 0.06, 0.9  # the least and the most
_FAR = 5.0  # standard deviations from its population, beyond which no ordinary level lies
# Those shares fall from the second number to the first as a level has more rows for each effect.
_SECOND_SHARES = 0.02, 0.4
_HALVINGS = 2  # random splits of the rows, which with all and none make the second views
_FEW_LEVELS, _CROWD = 100, 30
_FRACTION_STEPS = 1.5, 0.4  # of a random walk in that share's coordinate
_NOTHING = np.empty((0, 0))


@dataclass(eq=False)
class LevelGroup:
    population: LevelPopulation
    slots: GroupSlots
    codes: Ints
    order: Ints  # of the rows, level by level
    ends: Ints  # of each level in that order
    may_stray: Mask
    stray_chances: Floats
    heeded: Floats
    second_shares: Floats  # of the proposals, that take some of a level's rows as the good ones


class PooledPosterior(HiddenPosterior):
    _crowds: tuple[int, ...] = ()  # the groups of many levels that can be outlying

    def __init__(self, model: Model, candidate: Candidate) -> None:
        super().__init__(model, candidate)
        assert candidate.levels is not None
        self._rough = rough = candidate.levels
        self._design = self._linearised()
        self._arrange(model.dependence.populations, rough.apart)
        self._exchanges = exchanges_in(self._design)
        self._crowds = tuple(
            at for at, each in enumerate(self._groups) if each.may_stray.sum() > _CROWD
        )
        self._step = difference_step(rough.weights)
        fit = model.relation.values_of_fits(rough.fit)
        self._approximate(rough.weights * rough.y, rough.weights, rough.spreads, fit)
        self.hold(np.concatenate([np.zeros(self._size), *rough.apart]))

    def _arrange(self, populations: Sequence[LevelPopulation], strays: list[Mask]) -> None:
        """The groups of `_design`, in which the levels `strays` seem to be outlying."""
        model, self._size, self._groups = self.model, self._design.slots[-1].effects.stop, []
        self._noise, self.flags = NoiseLevel(model, self.initial), slice(self._size, None)
        self.cost += _NS_FOR_AN_EFFECT * self._size
        described = zip(populations, self._design.slots, strays, strict=True)
        for population, slots, apart in described:
            codes = self._design.codes(slots)
            order, ends = codes.argsort(kind="stable"), np.bincount(codes).cumsum()
            may_stray = population.may_stray(codes, two_valued=model.distribution.two_valued)
            chances = may_stray * np.clip(1.0 * apart, *_STRAY_CHANCES)
            heeded, spare = np.ones(population.size), np.bincount(codes) / slots.width
            shares = np.clip(_SECOND_SHARES[1] / spare, *_SECOND_SHARES)
            self._groups.append(
                LevelGroup(
                    population, slots, codes, order, ends, may_stray, chances, heeded, shares
                )
            )

    def _linearised(self) -> PooledDesign:
        return PooledDesign.of(
            self.model.dependence, columns_of(self.model), self.model.observations
        )

    def _approximate(
        self, pulls: Floats, weights: Floats, spreads: list[Floats], fit: Floats
    ) -> None:
        """Take the rows as Gaussian, and find how the other groups follow the relation."""
        self._working = working = self._design.working_model(pulls, weights)
        priors = []
        for group, spread in zip(self._groups, spreads, strict=True):
            apart, width = group.stray_chances[:, None] > 0.5, group.population.outlying_width
            widths = np.where(apart, width, spread) if len(width) else spread[None]
            priors.append(widths[:, None] ** -2.0 * np.eye(len(spread)))
        modes = working.modes(priors)
        self._pulls, effects = working.pulls_beside(modes), modes @ np.r_[1.0, fit]
        for group, spread, precision in zip(self._groups, spreads, working.precisions, strict=True):
            variances = spread**2 + 1 / (np.einsum("ljj->lj", precision) + 1e-300)
            # With few levels the spread is in doubt, and the population has a Student's tails.
            count = len(variances)
            edge = count * math.expm1(min(_FAR**2 / count, 50.0))
            far = (group.slots.by_level(effects) ** 2 > edge * variances).any(axis=1)
            group.heeded = 1.0 - (far & group.may_stray)

    @cached_property
    def _second_views(self) -> list[WorkingModel]:
        """Where a level has few rows, each choice of the good ones can give it another mode."""
        rough, rng = self._rough, np.random.default_rng([self.model.spec.seed, 7])
        halves = rng.random((_HALVINGS, self.rows)) < 0.5
        subsets = [np.ones(self.rows), np.zeros(self.rows), *halves, *~halves]
        weights = (each * rough.precisions for each in subsets)
        return [self._design.working_model(each * rough.y, each) for each in weights]

    def starts(self) -> Ellipsoids:
        """The search took the effects as known, and so was too sure of the relation."""
        found, rows = super().starts(), self.model.layout.relation
        if self.model.layout.is_plain_at(rows):
            found.roots[:, rows, rows] = self.model.relation.values_of_fits(self._rough.root)
        return found

    def funnel(self, centre: Floats, root: Floats) -> Funnel | None:
        if not self._design.x.shape[1]:
            return None
        return pooled_funnel([each.population for each in self._groups], self._working)

    # From scores to effects

    def _levels(self, values: Values) -> list[WorkingLevels]:
        relation, ratios = as_lanes(values.relation), as_lanes(self._noise.ratios(values))
        return [
            WorkingLevels(
                group.population.prior(values),
                precisions,
                self._pulls[group.slots.effects],
                relation,
                ratios,
                group.heeded,
                group.stray_chances,
                work_table(group.slots.width),
            )
            for group, precisions in zip(self._groups, self._working.precisions, strict=True)
        ]

    def _transport(
        self,
        levels: list[WorkingLevels],
        hidden: Floats,
        effects: Floats,
        count: int,
        first: int = 0,
        *,
        to_effects: bool = True,
    ) -> Floats:
        """Gives the log prior density of the hidden values."""
        log_prior, strays = lane_table(1, count), hidden[self._size :]
        for (own, members, _), each in zip(self._design.slots, levels, strict=True):
            tables = hidden[own], strays[members], first, effects[own]
            transport(each, *tables, to_effects, count, log_prior)
        return log_prior[0, :count]

    def _with_effects(
        self, values: Values, hidden: Floats, first: int = 0
    ) -> tuple[Values, Floats]:
        effects = lane_table(self._size, values.size, zeroed=False)
        log_prior = self._transport(self._levels(values), hidden, effects, values.size, first)
        return values._replace(effects=effects), log_prior

    def log_density_given(self, points: Floats, hidden: Floats, first: int) -> Floats:
        values, log_prior = self.values_at(points)
        values, of_effects = self._with_effects(values, hidden, first)
        return self.model.log_density_of(values, log_prior + of_effects, self.threads)

    # Moving

    def moved(self, points: Floats, hidden: Floats, rng: np.random.Generator) -> Walkers:
        (values, log_prior), chains = self.values_at(points), points.shape[1]
        levels = self._levels(values)
        # The chains' state, and beside it what is proposed.
        effects = lane_table(self._size, 2 * chains, zeroed=False)
        strays = lane_table(len(hidden) - self._size, 2 * chains, zeroed=False)
        self._transport(levels, hidden, effects, chains)
        strays[:, :chains] = hidden[self._size :]
        for exchange in self._exchanges:
            priors = [levels[group].prior for group in exchange.groups]
            exchange.move(priors, effects[:, :chains], strays[:, :chains], rng)
        for group, own in zip(self._groups, levels, strict=True):
            log_likelihood = self._move_levels(group, own, values, effects, strays, rng)
        for position in self._crowds:
            group, prior = self._groups[position], levels[position].prior
            odds = np.empty((group.population.size, chains))
            stray_odds(prior, effects[group.slots.effects], odds)
            points = self._move_fraction(group, points, odds, strays[group.slots.levels], rng)
        if self._crowds:
            values, log_prior = self.values_at(points)
            levels = self._levels(values)
        hidden[self._size :] = strays[:, :chains]
        log_prior += self._transport(levels, hidden, effects, chains, to_effects=False)
        return Walkers(points, hidden, log_likelihood + log_prior + self.model.log_jacobian)

    def _move_fraction(
        self,
        group: LevelGroup,
        points: Floats,
        odds: Floats,
        strays: Floats,
        rng: np.random.Generator,
    ) -> Floats:
        """Among many levels, the flags pin the outlying share. So it moves with them summed out,
        and they are drawn anew, from each level's present `odds` of being outlying."""
        name, chains = group.population.fraction_name, points.shape[1]
        odds *= group.may_stray[:, None]

        def at(points: Floats) -> tuple[Floats, Floats]:
            values, log_prior = self.values_at(points)
            share = values.of(name)
            return share / (1 - share), log_prior + group.may_stray.sum() * np.log1p(-share)

        first, height = at(points)
        height, factors = height + np.log1p(odds).sum(axis=0), np.ones(chains)
        for step in _FRACTION_STEPS:
            trial = points.copy()
            trial[self.model.layout.rows[name]] += step * rng.standard_normal(chains)
            prior_odds, reached = at(trial)
            reached += np.log1p(odds * (prior_odds / first)).sum(axis=0)
            taken = reached - height > -rng.standard_exponential(chains)
            points, height = np.where(taken, trial, points), np.where(taken, reached, height)
            factors = np.where(taken, prior_odds / first, factors)
        odds *= factors
        strays[:, :chains] = rng.random(odds.shape) * (1 + odds) < odds
        return points

    def _move_levels(
        self,
        group: LevelGroup,
        levels: WorkingLevels,
        values: Values,
        effects: Floats,
        strays: Floats,
        rng: np.random.Generator,
    ) -> Floats:
        """Gives each chain's log likelihood."""
        chains, own, size = values.size, group.slots.effects, group.population.size
        now, then, position = slice(chains), slice(chains, 2 * chains), self._groups.index(group)
        # All of the rows and none are the likeliest second views, and get two turns each.
        second = self._second_views[
            int(rng.integers(len(self._second_views) + 2)) % len(self._second_views)
        ]
        views = (
            levels._replace(pulls=self._working.pulls[own]),
            levels._replace(
                pulls=second.pulls[own],
                precisions=second.precisions[position],
                heeded=np.ones(size),
            ),
        )
        others = _NOTHING, _NOTHING
        if len(self._groups) > 1:
            effects[:, then] = present = effects[:, now].copy()
            others = (
                self._working.couplings[position] @ present,
                second.couplings[position] @ present,
            )
        log_ratios, strays = np.empty((size, chains)), strays[group.slots.levels]
        random = (
            rng.standard_normal((own.stop - own.start + size, chains)),
            rng.random((size, chains)),
        )
        propose(views, others, group.second_shares, *random, effects[own], strays, log_ratios)

        both = Values(
            values.layout, np.tile(values.table, 2), effects, narrow=self.precision.narrow
        )
        by_level, clear = self._by_level(group, both)
        log_ratios += by_level[:, then] - by_level[:, now]
        accepted = log_ratios > -rng.standard_exponential(log_ratios.shape)
        table, most = group.slots.by_level(effects), self.model.likelihood.max_clear_outliers
        if (clear[now] + clear[then] > most).any():  # the majority rule ties the levels together
            np.copyto(table[:, :, then], table[:, :, now], where=~accepted[:, None])
            accepted &= self.model.likelihood.totals(both.take(then), self.threads)[1] <= most
        np.copyto(table[:, :, now], table[:, :, then], where=accepted[:, None])
        np.copyto(strays[:, now], strays[:, then], where=accepted)
        return np.asarray(np.where(accepted, by_level[:, then], by_level[:, now]).sum(axis=0))

    def _by_level(self, group: LevelGroup, values: Values) -> tuple[Floats, Floats]:
        """(level, vector) of the log likelihood, and each vector's count of clear outliers."""
        likelihood, ends = self.model.likelihood, np.r_[0, group.ends]
        portions = likelihood.portions(values.size)
        cuts = np.unique(ends.searchsorted(np.linspace(0, ends[-1], portions + 1)))

        def of(portion: int) -> tuple[Floats, Floats]:
            own = ends[cuts[portion] : cuts[portion + 1] + 1]
            return likelihood.totals_by_run(values, group.order[own[0] : own[-1]], own[1:] - own[0])

        if len(cuts) == 2:
            return of(0)
        totals, clear = zip(*thread_map(of, range(len(cuts) - 1), self.threads), strict=True)
        return np.vstack(totals), np.sum(clear, axis=0)

    def switched(self, hidden: Floats, rng: np.random.Generator) -> Floats | None:
        """Among few levels, whether one is outlying decides the spread of the others."""
        chances = np.maximum(self._stray_chances - 0.9 * _STRAY_CHANCES[0], 0.0)
        chances *= np.concatenate(
            [each.heeded * (len(each.heeded) <= _FEW_LEVELS) for each in self._groups]
        )
        if not chances.any():
            return None
        chains, switched = np.arange(hidden.shape[1]), hidden.copy()
        levels = self._size + chances.cumsum().searchsorted(chances.sum() * rng.random(len(chains)))
        switched[levels, chains] = 1 - hidden[levels, chains]
        return switched

    # Adapting

    def recentred(self, walkers: Walkers) -> Floats:
        hidden, chains, design = walkers.hidden, walkers.points.shape[1], self._design
        values = self._with_effects(self.values_at(walkers.points)[0], hidden)[0]
        assert values.effects is not None
        effects, strays = np.ascontiguousarray(values.effects[:, :chains]), hidden[self._size :]
        shares = strays.mean(axis=1)
        as_usual = strays == (shares[:, None] > 0.5)

        def states(rows: Ints) -> tuple[Floats, Floats]:
            """A level that may be outlying has two modes, and its rows follow the likelier."""
            usual = [as_usual[each.slots.levels][each.codes[rows]] for each in self._groups]
            centres = (
                design.x[rows] @ values.relation + design.matrix[rows[0] : rows[-1] + 1] @ effects
            )
            return centres, np.logical_and.reduce(usual) + 1e-9

        found, spreads = Derivatives.at(self.model, values, self._step, self.threads, states), []
        for group in self._groups:
            group.stray_chances = group.may_stray * shares[group.slots.levels].clip(*_STRAY_CHANCES)
            group.second_shares[group.stray_chances > 2 * _STRAY_CHANCES[0]] = _SECOND_SHARES[1]
            spreads.append(median(np.linalg.norm(group.population.root(values), axis=1).T))
        self._approximate(found.pulls, found.weights, spreads, values.relation.mean(axis=1))
        self._noise.learn(values, found)
        self._transport(self._levels(values), hidden, values.effects, chains, to_effects=False)
        return hidden

    def guessed(self, chains: int, rng: np.random.Generator) -> Floats:
        chances = self._stray_chances[:, None]
        strays = rng.random((len(chances), chains)) < chances
        return np.vstack([rng.standard_normal((self._size, chains)), strays])

    def log_guess(self, hidden: Floats) -> Floats:
        scores, chances = hidden[: self._size], self._stray_chances
        of_strays = np.log(np.where(chances > 0, chances, 1) / (1 - chances)) @ hidden[self._size :]
        of_scores = np.einsum("ec,ec->c", scores, scores) + self._size * math.log(2 * math.pi)
        return np.asarray(of_strays + np.log1p(-chances).sum() - of_scores / 2)

    @property
    def _stray_chances(self) -> Floats:
        return np.concatenate([group.stray_chances for group in self._groups])

    # Concluding

    def kept_draws(self, draws: int) -> int:
        few, most = (floats // self._size for floats in _KEPT_FLOATS)
        return int(
            np.clip(min(max(few, _USUAL_KEPT_DRAWS), most) // self.model.spec.chains, 1, draws)
        )

    def values_of(self, sample: ConditionalSample, kept: Ints) -> tuple[Values, Values]:
        values = self.values_at(sample.points)[0]
        joint, effects = values.take(kept), sample.hidden[: self._size]
        for tile in tiles(len(kept), 10 * _NS_FOR_AN_EFFECT * self._size):
            some = joint.take(tile)
            found = self._with_effects(some, as_lanes(sample.hidden[:, tile]))[0].effects
            assert found is not None
            effects[:, tile] = found[:, : some.size]
        return values, joint._replace(effects=effects)
