"""A band of chains with hidden values, which step together on one thread."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from inlier.arrays import Floats
from inlier.sampling import tuning
from inlier.sampling.chains import WeightedPoints, local_moves
from inlier.sampling.half_turn import half_turn
from inlier.sampling.hidden_target import ConditionalTarget, Walkers
from inlier.sampling.proposal import StudentMixture
from inlier.sampling.target import Evaluator

_PROPOSALS_AT_ONCE = 4096  # whose tables stay in cache


class Effort(NamedTuple):
    """What each chain does to its coordinates in a step."""

    tries: int  # independent proposals
    sweeps: int  # local moves


class Tried(NamedTuple):
    """The candidates of a step. Each chain's own point stands first."""

    points: Floats  # (d, try, chain)
    log_weights: Floats  # (try, chain)


class ChainBand:
    def __init__(
        self,
        evaluate: Evaluator,
        target: ConditionalTarget,
        walkers: Walkers,
        rng: np.random.Generator,
    ) -> None:
        self._evaluate, self._target, self._rng = evaluate, target, rng
        self.walkers, self.evaluations, self.steps_made = walkers, 0, 0

    def steps(self, count: int, proposal: StudentMixture, effort: Effort) -> Iterator[Tried]:
        """Each proposes coordinates given the hidden values, and then moves those."""
        target, rng, (d, chains) = self._target, self._rng, self.walkers.points.shape
        own, each = self._prepared(proposal, self.walkers.points), np.arange(chains)
        for fresh in self.proposals(proposal, count, effort.tries * chains):
            hidden, candidates = self.walkers.hidden, np.concatenate([own, fresh], axis=1)
            heights = np.concatenate([self.walkers.log_density, self.densities(fresh[:-1], hidden)])
            log_weights = np.fmax(heights - candidates[-1], -np.inf).reshape(-1, chains)
            chosen = half_turn(log_weights, rng) * chains + each
            own, held = candidates.take(chosen, axis=1), log_weights.take(chosen)
            switched = target.switched(hidden, rng)
            if effort.sweeps or switched is not None:
                found = WeightedPoints(own[:d], held)
                found = self._moved_locally(proposal, found, effort.sweeps)
                if switched is not None:
                    self._switch(proposal, found, switched)
                own = self._prepared(proposal, found.points)
            self.steps_made += 1
            self.walkers = target.moved(own[:-1], hidden, self.steps_made, rng)
            yield Tried(candidates[:d].reshape(d, -1, chains), log_weights)

    def proposals(self, proposal: StudentMixture, steps: int, size: int) -> Iterator[Floats]:
        """`size` prepared points for each step, with the proposal's log density in a last row.

        They do not depend on the chains, so many are made at once.
        """
        together = max(_PROPOSALS_AT_ONCE // size, 1)
        for first in range(0, steps, together):
            count = min(together, steps - first)
            table = self._prepared(proposal, proposal.draw(self._rng, count * size))
            yield from table.reshape(len(table), count, size).swapaxes(0, 1).copy()

    def densities(self, prepared: Floats, hidden: Floats) -> Floats:
        self.evaluations += prepared.shape[1]
        return self._evaluate.in_tiles(
            lambda tile: self._target.log_density_given(prepared[:, tile], hidden, tile.start),
            prepared.shape[1],
            tuning.SHORTEST_HIDDEN_TILE_NS,
        )

    def _prepared(self, proposal: StudentMixture, points: Floats) -> Floats:
        """With the proposal's log density in one more row."""
        return np.vstack([self._target.prepared(points), proposal.log_density(points)])

    def _moved_locally(
        self, proposal: StudentMixture, found: WeightedPoints, sweeps: int
    ) -> WeightedPoints:
        def log_density(points: Floats) -> Floats:
            return self.densities(self._target.prepared(points), self.walkers.hidden)

        return local_moves(log_density, proposal, found, sweeps, self._rng)

    def _switch(self, proposal: StudentMixture, found: WeightedPoints, switched: Floats) -> None:
        """Try those hidden values, mostly with new coordinates. Both change in place."""
        rng, chains = self._rng, switched.shape[1]
        keeps = rng.random(chains) < tuning.SWITCHED_ALONE
        points = np.where(keeps, found.points, proposal.draw(rng, chains))
        trial = self._prepared(proposal, points)
        gains = self.densities(trial[:-1], switched) - trial[-1] - found.log_weights
        accepted = gains > -rng.standard_exponential(chains)
        np.copyto(found.points, points, where=accepted)
        np.copyto(self.walkers.hidden, switched, where=accepted)
