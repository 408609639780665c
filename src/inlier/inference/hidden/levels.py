"""A posterior with pooled effects.

The hidden values are the effects and which levels are strays, and then the same again as scores and
picks under the working model. With those held, the effects follow the coordinates as their
posterior does, so the coordinates move as if the effects had been summed out. Given the coordinates
and the other groups, levels are independent, and each is proposed and accepted on its own.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, reduce

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.defaults.noise.candidate import Candidate
from inlier.inference.hidden.base import HiddenPosterior
from inlier.inference.hidden.derivatives import (
    Derivatives,
    NoiseLevel,
    columns_of,
    difference_step,
    over_rows,
)
from inlier.inference.hidden.exchanges import exchanges_in
from inlier.inference.hidden.funnel import Funnel, pooled_funnel
from inlier.inference.hidden.level_groups import LevelGroup
from inlier.inference.hidden.level_kernels import (
    LevelState,
    LevelView,
    WorkingLevels,
    accept,
    propose,
    transport,
    uniforms_needed,
)
from inlier.inference.hidden.skewed_noise import SkewOffset
from inlier.model.dependence import LevelPopulation
from inlier.model.layout import Values
from inlier.model.model import Model
from inlier.model.working_model import PooledDesign
from inlier.sampling.conditional import ConditionalSample
from inlier.sampling.hidden_target import Walkers
from inlier.sampling.modes import Ellipsoids
from inlier.simd.lanes import in_lanes, lane_table

_NS_FOR_AN_EFFECT = 4.0
# Effects are kept for every draw up to the first number of floats, for at least a thousand draws
# up to the second, and never beyond it.
_KEPT_FLOATS, _USUAL_KEPT_DRAWS = (2**20, 2**25), 1000
# Of a coordinate, in the chains' sd, for its bearing on the rows' pulls. A long one would push the
# quietest rows over the steep side of skewed noise.
_NUDGE = 0.1
_FAR_SCORE = 3.0


class PooledPosterior(HiddenPosterior):
    _offset: SkewOffset | None = None
    # The coordinates of the noise that the rows' pulls follow, and their usual values.
    _followed: tuple[list[int], Floats] | None = None

    def __init__(self, model: Model, candidate: Candidate) -> None:
        super().__init__(model, candidate)
        assert candidate.levels is not None
        self._rough = rough = candidate.levels
        self._design = PooledDesign.of(model.dependence, columns_of(model), model.observations)
        self._arrange(model.dependence.populations, rough.apart)
        self._exchanges = exchanges_in(self._design)
        self._step = difference_step(rough.weights)
        fit = model.relation.values_of_fits(rough.fit)
        self._approximate(rough.weights * rough.y, rough.weights, rough.spreads, fit)
        self.hold(np.tile(np.concatenate([np.zeros(self._size), *rough.apart]), 2))

    def _arrange(self, populations: Sequence[LevelPopulation], strays: list[Mask]) -> None:
        """The groups of `_design`, in which the levels `strays` seem to be outlying."""
        model, last = self.model, self._design.slots[-1]
        self._size, self._noise = int(last.effects.stop), NoiseLevel(model, self.initial)
        self.flags = slice(self._size, self._size + last.levels.stop)
        self._scores = slice(self.flags.stop, self.flags.stop + self._size)
        self._picks = slice(self._scores.stop, None)
        self.cost += _NS_FOR_AN_EFFECT * self._size
        self._groups = [LevelGroup(model, self._design, *each) for each in enumerate(populations)]
        for group, apart in zip(self._groups, strays, strict=True):
            group.stray_shares = np.where(apart & group.may_stray, 1.0, 0.0)

    def _approximate(
        self, pulls: Floats, weights: Floats, spreads: list[Floats], fit: Floats, *trends: Floats
    ) -> None:
        """Take the rows as Gaussian, and find how the other groups follow the regressors."""
        self._working = working = self._design.working_model(pulls, weights, *trends)
        pairs = list(zip(self._groups, spreads, strict=True))
        modes = working.modes([group.usual_precisions(spread) for group, spread in pairs])
        beside, effects = working.pulls_beside(modes), modes[:, : 1 + len(fit)] @ np.r_[1.0, fit]
        for group, spread in pairs:
            group.take_up(working, beside, effects, spread)

    @cached_property
    def _view_pairs(self) -> list[list[tuple[LevelView | None, LevelView]]]:
        """For each group's thorough proposals; None stands for the working model.

        Where a level has few rows, each choice of the good ones can give it another mode.
        """
        rough, finest = self._rough, max(self._groups, key=lambda group: group.population.size)
        fit = self.model.relation.values_of_fits(rough.fit)
        ranks, counts = finest.ranks_of(rough.y - self._design.centres(fit, rough.effects))
        lower, alternate, workings = 2 * ranks < counts, ranks % 2 == 0, []
        for good in True, False, lower, ~lower, alternate, ~alternate:
            weights = good * rough.precisions
            workings.append(self._design.working_model(weights * rough.y, weights))
        pairs: list[list[tuple[LevelView | None, LevelView]]] = []
        for group in self._groups:
            views = [group.view_of(each) for each in workings]
            halves = [(views[2], views[3]), (views[4], views[5])]
            pairs.append([*((None, view) for view in views + views[:2]), *halves, *halves])
        return pairs

    def starts(self) -> Ellipsoids:
        """The search took the effects as known, and so was too sure of the relation."""
        found, rows = super().starts(), self.model.layout.relation
        if self.model.layout.is_plain_at(rows):
            found.roots[:, rows, rows] = self.model.relation.values_of_fits(self._rough.root)
        return found

    def funnel(self, centre: Floats, root: Floats) -> Funnel | None:
        model, working = self.model, self._working
        if not self._design.x.shape[1]:
            return None
        if not model.distribution.symmetric and model.layout.is_plain_at(model.layout.relation):
            usual = self.values_at(centre[:, None])[0]
            self._offset = SkewOffset(model, self._design.x, working.weights, usual)
        funnel = pooled_funnel([each.population for each in self._groups], working)
        return funnel._replace(offsets=self._offset)

    # From scores to effects

    def hold(self, hidden: Floats) -> None:
        """With picks that no coordinates can overturn, so that the density is smooth."""
        super().hold(hidden)
        self._held[self._picks] = 1 - hidden[self.flags]

    def _regressors(self, values: Values) -> Floats:
        """What the columns of the working model's design multiply."""
        return values.relation - self._offset(values) if self._offset else values.relation

    def derived(self, points: Floats, values: Values) -> list[Floats]:
        ratios = self._noise.ratios(values)
        rows = [
            ratios,
            np.sqrt(ratios),
            *(each for group in self._groups for each in group.derived(values)),
        ]
        rows.append(self._regressors(values))
        if self._followed:  # so each moves the effects by some share of their own errors
            followed, usual = self._followed
            rows.append((points[followed] - usual) / np.sqrt(ratios))
        return rows

    def _levels(self, derived: Floats) -> list[WorkingLevels]:
        table, found, first = in_lanes(derived), [], 2
        regressors = table[first + sum(group.derived_rows for group in self._groups) :]
        for group in self._groups:
            own = table[first : (first := first + group.derived_rows)]
            found.append(group.working_levels(own, regressors, table[:2]))
        return found

    def _by_group(self, table: Floats) -> list[LevelState]:
        """Views of a table of effects and then flags, or of scores and then picks."""
        strays = table[self._size :]
        return [LevelState(table[own], strays[members]) for own, members, _ in self._design.slots]

    def _transport(
        self,
        levels: list[WorkingLevels],
        hidden: Floats,
        state: Floats,
        count: int,
        first: int = 0,
        *,
        to_effects: bool = True,
    ) -> Floats:
        """Between `hidden` and a table of effects and flags. Gives the former's log prior."""
        log_prior, scores = lane_table(1, count), self._by_group(hidden[self._scores.start :])
        groups = zip(levels, self._groups, scores, self._by_group(state), strict=True)
        for each, group, own, found in groups:
            transport(each, group.scoring, own, first, found, to_effects, count, log_prior)
        return log_prior[0, :count]

    def _rescore(
        self, levels: list[WorkingLevels], hidden: Floats, rng: np.random.Generator
    ) -> Floats:
        """Bring the rest of `hidden` into line with its effects, and give its log prior."""
        rng.random(out=hidden[self._picks])
        return self._transport(levels, hidden, hidden, hidden.shape[1], to_effects=False)

    def _with_effects(self, values: Values, effects: Floats) -> tuple[Values, Floats | float]:
        """Also what the log prior has beyond that of the working model."""
        return values._replace(effects=effects), 0.0

    def log_density_given(self, prepared: Floats, hidden: Floats, first: int) -> Floats:
        values, log_prior, derived = self.unpacked(prepared)
        state = lane_table(self.flags.stop, values.size, zeroed=False)
        of_scores = self._transport(self._levels(derived), hidden, state, values.size, first)
        values, correction = self._with_effects(values, state[: self._size])
        return self.model.log_density_of(values, log_prior + of_scores + correction, self.threads)

    # Moving

    def moved(
        self, prepared: Floats, hidden: Floats, turn: int, rng: np.random.Generator
    ) -> Walkers:
        values, log_prior, derived = self.unpacked(prepared)
        levels, chains = self._levels(derived), values.size
        # The chains' state, and beside it what is proposed.
        state = lane_table(self.flags.stop, 2 * chains, zeroed=False)
        self._transport(levels, hidden, state, chains)
        for exchange in self._exchanges:
            exchange.move(levels, self._by_group(state), chains, rng)
        effects = state[: self._size]
        if len(self._groups) > 1:
            effects[:, chains : 2 * chains] = effects[:, :chains]
        position = turn % len(levels)  # each group costs two passes over the rows
        log_likelihood = self._move_levels(position, levels[position], values, effects, rng)
        hidden[: self._size] = effects[:, :chains]
        density = log_likelihood + log_prior + self._rescore(levels, hidden, rng)
        return Walkers(prepared[: self.layout.size], hidden, density + self.model.log_jacobian)

    def _move_levels(
        self,
        position: int,
        levels: WorkingLevels,
        values: Values,
        effects: Floats,
        rng: np.random.Generator,
    ) -> Floats:
        """Of one group. Gives each chain's log likelihood."""
        group, chains = self._groups[position], values.size
        pairs = self._view_pairs[position]
        first, second = pairs[int(rng.random() * len(pairs))]
        views = group.proposing, first or group.proposing, second
        kinds, own = group.proposals(rng), group.slots.effects
        uniforms = rng.random((uniforms_needed(group.slots.width, kinds.thorough), chains))
        bars, totals = np.empty((group.population.size, chains)), np.empty((1, chains))
        propose(levels, views, kinds, uniforms, effects, effects[own], bars)

        table = np.concatenate([values.table, values.table], axis=1)
        both = values._replace(table=table, effects=effects)
        by_level, clear = group.log_likelihoods(both, self.threads)
        most = self.model.likelihood.max_clear_outliers
        if (clear[:chains] + clear[chains:] > most).any():  # the majority rule ties the levels
            accept(by_level, bars, (trial := effects.copy())[own], totals)
            clear = self.model.likelihood.totals(values._replace(effects=trial), self.threads)[1]
            bars[:, clear > most] = np.inf
        accept(by_level, bars, effects[own], totals)
        return np.asarray(totals[0])

    # Adapting

    def recentred(self, walkers: Walkers, rng: np.random.Generator) -> Floats:
        points, hidden, design = walkers.points, walkers.hidden, self._design
        effects, strays = hidden[: self._size], hidden[self.flags]
        values = self.values_at(points)[0]._replace(effects=effects)
        spreads = [group.learn(values, strays[group.slots.levels]) for group in self._groups]
        regressors, weights_at = self._regressors(values), self._chain_weights(strays)

        def states(rows: Ints) -> tuple[Floats, Floats]:
            shared = design.matrix[rows[0] : rows[-1] + 1] @ effects
            return design.x[rows] @ regressors + shared, weights_at(rows)

        self._step = self._noise.step_within(self._step, values)
        found = Derivatives.at(self.model, values, self._step, self.threads, states)
        self._noise.learn(values, found)
        trends: Iterable[Floats] = (
            [] if self.model.distribution.symmetric else self._trends(points, values, weights_at)
        )
        self._approximate(found.pulls, found.weights, spreads, regressors.mean(axis=1), *trends)
        self._rescore(self._levels(np.vstack(self.derived(points, values))), hidden, rng)
        for group in self._groups:
            group.learn_scores(group.slots.by_level(hidden[self._scores]))
        return hidden

    def _chain_weights(self, strays: Floats) -> Callable[[Ints], Floats]:
        """From rows to (row, chain), summing to one. A level that may be outlying has two modes,
        and its rows follow the likelier."""
        as_usual = [
            strays[each.slots.levels] == each.usual_strays[:, None] for each in self._groups
        ]

        def at(rows: Ints) -> Floats:
            usual = (
                own[group.codes[rows]] for own, group in zip(as_usual, self._groups, strict=True)
            )
            counts = reduce(np.logical_and, usual) + 1e-9
            return np.asarray(counts / counts.sum(axis=1, keepdims=True))

        return at

    def _trends(
        self, points: Floats, values: Values, weights_at: Callable[[Ints], Floats]
    ) -> Floats:
        """(coordinate, row): how the pulls follow skewed noise, which moves each row's mode."""
        model, regressors, ratios = self.model, self._regressors(values), self._noise.ratios(values)
        names = [
            each.name for part in (model.scatter, model.distribution) for each in part.parameters
        ]
        followed = [int(np.r_[model.layout.rows[name]][0]) for name in names]
        usual, nudged = points[followed].mean(axis=1, keepdims=True), []
        steps = -_NUDGE * np.copysign(
            points[followed].std(axis=1)[:, None] + 1e-9, points[followed] - usual
        )
        for row, step in zip(followed, steps, strict=True):
            moved = points.copy()
            moved[row] += step
            own = self.values_at(moved)[0]._replace(effects=values.effects)
            own.relation[:] += regressors - self._regressors(own)
            nudged.append((own, self._noise.ratios(own)))

        def of(rows: Ints) -> Floats:
            before, *after = (
                model.likelihood.derivatives(own, rows, self._step, 1)[0] / factors
                for own, factors in [(values, ratios), *nudged]
            )
            changes = np.nan_to_num(after - before, posinf=0.0, neginf=0.0)
            return np.asarray(
                np.vecdot(changes * (np.sqrt(ratios) / steps)[:, None], weights_at(rows))
            )

        self._followed = followed, usual
        return np.hstack(over_rows(of, self.rows, self.threads))

    def guessed(self, chains: int, rng: np.random.Generator) -> Floats:
        """Only the scores and the picks, which are all that a density needs."""
        hidden = np.empty((2 * self.flags.stop, chains))
        rng.standard_normal(out=hidden[self._scores])
        rng.random(out=hidden[self._picks])
        return hidden

    def log_guess(self, hidden: Floats) -> Floats:
        squares = np.einsum("ec,ec->c", hidden[self._scores], hidden[self._scores])
        return np.asarray(-(squares + self._size * math.log(2 * math.pi)) / 2)

    def entropy(self, hidden: Floats) -> Floats:
        """A far score counts only by its logarithm. By its square, the kind of noise that the
        working model suits worst would seem the likeliest."""
        sizes = np.maximum(np.abs(hidden[self._scores]) / _FAR_SCORE, 1.0)
        excess = _FAR_SCORE**2 * (sizes**2 - 1) / 2 - np.log(sizes)
        return np.asarray(super().entropy(hidden) - excess.sum(axis=0))

    # Concluding

    @property
    def kept_size(self) -> int:
        return self._size

    def kept_draws(self, draws: int) -> int:
        few, most = (floats // self._size for floats in _KEPT_FLOATS)
        return int(
            np.clip(min(max(few, _USUAL_KEPT_DRAWS), most) // self.model.spec.chains, 1, draws)
        )

    def values_of(self, sample: ConditionalSample, kept: Ints) -> tuple[Values, Values]:
        values = self.values_at(sample.points)[0]
        return values, values.take(kept)._replace(effects=sample.hidden)
