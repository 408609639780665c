"""What the sampler knows of one group's levels, and hands to their kernels."""

from __future__ import annotations

import math
from itertools import pairwise

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.inference.hidden.level_kernels import (
    LevelProposals,
    LevelView,
    WorkingLevels,
    work_table,
)
from inlier.model.dependence import LevelPopulation
from inlier.model.layout import Values
from inlier.model.model import Model
from inlier.model.robust import median
from inlier.model.working_model import PooledDesign, WorkingModel
from inlier.parallel import thread_map

_FAR = 5.0  # standard deviations from its population, beyond which no ordinary level lies
# Among at most so many levels, which of them are outlying decides the spread of the others. Strays
# then follow the coordinates, by chances within these bounds, since the working model may be wrong.
_FEW_LEVELS, _STRAY_BOUNDS = 30, (1e-6, 0.98)
_CAUCHY_SHARES = 0.06, 0.9  # of a level's proposals: the least and the most
# The share that take a second view falls from the second number to the first, as a level has more
# rows for each effect.
_SECOND_SHARES = 0.02, 0.4
# Both kinds are made only in thorough steps. Those are as frequent as gives a second view the first
# number's share of them, and at least the second number's share of all steps.
_THOROUGH_SECOND_SHARE, _LEAST_THOROUGH = 0.25, 0.2
# A score beyond the first number shows a level that the working model misplaces, and that its
# proposals seldom reach. It walks in so many times that share of the steps, up to the last number.
_MISPLACED, _WALKS_FOR_A_MISPLACED, _MOST_WALKS = 3.5, 10.0, 0.5
_STRIDES = 0.5, 3.5  # for one term; the best is 2.4 where the working model's width is right
_UNCOUPLED = np.empty(0, dtype=np.int64), np.empty(0, dtype=np.int64), np.empty(0)


class LevelGroup:
    # These come with each working model.
    scoring: LevelView  # with the other groups at their modes
    proposing: LevelView  # given their effects

    def __init__(
        self, model: Model, design: PooledDesign, position: int, population: LevelPopulation
    ) -> None:
        self.population, self.slots, self._position = population, design.slots[position], position
        self.codes, self._likelihood = design.codes(self.slots), model.likelihood
        counts = np.bincount(self.codes)
        self._order, self._starts = self.codes.argsort(kind="stable"), np.r_[0, counts.cumsum()]
        self.may_stray = population.may_stray(self.codes, two_valued=model.distribution.two_valued)
        self.stray_shares: Floats = np.zeros(population.size)  # of the chains
        self._second_shares = (_SECOND_SHARES[1] * self.slots.width / counts).clip(*_SECOND_SHARES)
        self._walk_shares: Floats = np.zeros(population.size)
        self._usual_log_odds: float | None = None  # of the outlying share
        self._portions: dict[int, list[tuple[Ints, Ints]]] = {}

    @property
    def usual_strays(self) -> Mask:
        return self.stray_shares > 0.5

    def ranks_of(self, values: Floats) -> tuple[Ints, Ints]:
        """Each row's rank among those of its level, and their number."""
        ranks = np.empty_like(self.codes)
        ranks[np.lexsort((values, self.codes))] = np.arange(len(ranks))
        return ranks - self._starts[self.codes], np.diff(self._starts)[self.codes]

    # Adapting

    def learn(self, values: Values, strays: Floats) -> Floats:
        """From some chains and their flags (level, chain). Gives the usual spread of each term."""
        self.stray_shares = strays.mean(axis=1)
        self._second_shares[self.stray_shares > 2 * _CAUCHY_SHARES[0]] = _SECOND_SHARES[1]
        self._usual_log_odds = float(median(self._log_odds(values)))
        return median(np.linalg.norm(self.population.root(values), axis=1).T)

    def learn_scores(self, scores: Floats) -> None:
        """From those of some chains (level, term, chain)."""
        misplaced = (np.abs(scores) > _MISPLACED).any(axis=1).mean(axis=1)
        self._walk_shares = np.minimum(_WALKS_FOR_A_MISPLACED * misplaced, _MOST_WALKS)

    def usual_precisions(self, spreads: Floats) -> Floats:
        """(level, term, term), of Normal priors. Levels that are all alike have one row."""
        width = self.population.outlying_width
        widths = (
            np.where(self.usual_strays[:, None], width, spreads) if len(width) else spreads[None]
        )
        return np.asarray(widths[:, None] ** -2.0 * np.eye(len(spreads)))

    def take_up(self, working: WorkingModel, pulls: Floats, modes: Floats, spreads: Floats) -> None:
        """`pulls` have the other groups at their `modes`. Both are of all the groups' effects."""
        view, count = self.view_of(working), self.population.size
        variances = spreads**2 + 1 / (np.einsum("ljj->lj", view.precisions) + 1e-300)
        # With few levels the spread is in doubt, and the population has a Student's tails.
        edge = count * math.expm1(min(_FAR**2 / count, 50.0))
        far = (self.slots.by_level(modes) ** 2 > edge * variances).any(axis=1) & self.may_stray
        self.proposing = view._replace(heeded=1.0 - far)
        self.scoring = LevelView(view.precisions, pulls[self.slots.effects], 1.0 - far, *_UNCOUPLED)

        fixed = 0.9 * self.stray_shares + 0.1 * self.stray_shares.mean() + 1e-3
        follows = ~far & (count <= _FEW_LEVELS)
        bounds = np.where(follows[:, None], _STRAY_BOUNDS, fixed[:, None].clip(*_STRAY_BOUNDS))
        self._stray_bounds = bounds * self.may_stray[:, None]
        self._thorough = (self._second_shares / _THOROUGH_SECOND_SHARE).clip(_LEAST_THOROUGH, 1.0)
        cauchy = self.stray_shares.clip(_CAUCHY_SHARES[0]) / self._thorough
        self._shares = self._second_shares / self._thorough, cauchy.clip(*_CAUCHY_SHARES)

    def view_of(self, working: WorkingModel) -> LevelView:
        own, precisions, coupling = (
            self.slots.effects,
            working.precisions[self._position],
            _UNCOUPLED,
        )
        if (matrix := working.coupling) is not None:
            starts = matrix.indptr[own.start : own.stop + 1]
            coupling = starts.astype(np.int64), matrix.indices.astype(np.int64), matrix.data
        return LevelView(precisions, working.pulls[own], np.ones(len(precisions)), *coupling)

    # For the kernels

    @property
    def derived_rows(self) -> int:
        return 2 + self.population.prior_rows

    def derived(self, values: Values) -> list[Floats]:
        """The rows of its tilts, and of its prior's table."""
        log_odds, usual = self._log_odds(values), self._usual_log_odds
        tilts = (log_odds if usual is None else usual) - log_odds
        return [tilts, np.exp(tilts), self.population.prior_table(values)]

    def _log_odds(self, values: Values) -> Floats:
        if not self.population.has_outliers:
            return np.zeros(values.size)
        share = values.of(self.population.fraction_name)
        return np.asarray(np.log(share / (1 - share)))

    def working_levels(self, derived: Floats, regressors: Floats, ratios: Floats) -> WorkingLevels:
        prior, work = self.population.prior(derived[2:]), work_table(self.slots.width)
        return WorkingLevels(prior, regressors, ratios, derived, self._stray_bounds, work)

    def proposals(self, rng: np.random.Generator) -> LevelProposals:
        """For one step."""
        kinds, walks = rng.random((2, len(self._thorough)))
        walks = walks < self._walk_shares
        strides = walks * (rng.uniform(*_STRIDES) / math.sqrt(self.slots.width))
        return LevelProposals((kinds < self._thorough) & ~walks, strides, *self._shares)

    def log_likelihoods(self, values: Values, threads: int) -> tuple[Floats, Floats]:
        """(level, vector), and each vector's count of clear outliers."""
        portions = self._portions_of(self._likelihood.portions(values.size))
        found = thread_map(
            lambda own: self._likelihood.totals_by_run(values, *own), portions, threads
        )
        if len(found) == 1:
            return found[0]
        totals, clear = zip(*found, strict=True)
        return np.vstack(totals), np.sum(clear, axis=0)

    def _portions_of(self, count: int) -> list[tuple[Ints, Ints]]:
        """About so many sets of whole levels: their rows, and where each level ends."""
        if count not in self._portions:
            starts = self._starts
            cuts = np.unique(starts.searchsorted(np.linspace(0, starts[-1], count + 1)))
            self._portions[count] = [
                (
                    self._order[starts[first] : starts[last]],
                    starts[first + 1 : last + 1] - starts[first],
                )
                for first, last in pairwise(cuts)
            ]
        return self._portions[count]
