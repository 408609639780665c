"""Adapting the proposal, before the chains start."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from inlier.arrays import Floats
from inlier.sampling.chains import WeightedPoints, local_moves, weigh
from inlier.sampling.initial_proposal import InitialProposal
from inlier.sampling.proposal import StudentMixture
from inlier.sampling.refitting import refit
from inlier.sampling.target import CHEAP_NS, Evaluator
from inlier.sampling.weights import effective_size, efficiency_of, flattened, truncated

_GOOD_ENOUGH = (0.72, 0.45, 0.35, 0.25)  # efficiency, after so many pilots
_MAX_PILOTS = 6
_MAX_COMPONENTS = 48
_POOLED_PILOTS = 3
_MAX_SCOUTINGS = 16
_FLATTENING = 0.6


class Adapter:
    """Holds the proposal: a part that is fitted to the target, and safeguards that are wider."""

    def __init__(
        self, evaluate: Evaluator, initial: InitialProposal, rng: np.random.Generator
    ) -> None:
        self._evaluate, self._rng, self._ridges = evaluate, rng, initial.ridges
        self._fitted, self._safeguard = initial.body, initial.safeguard
        self._d = initial.body.centres.shape[1]
        self._cheap = evaluate.target.cost < CHEAP_NS
        self._caution = 0.1 if self._cheap else 0.01
        self.proposal = StudentMixture.join(
            (1 - self._caution, self._fitted), (self._caution, self._safeguard)
        )

    def run_pilots(self, draws: int) -> float:
        """Adapt by importance sampling. Returns the effective share of a batch of proposals."""
        size = 1536 if self._cheap else 128 + 64 * (self._d // 16)
        worth = min(math.sqrt(draws / 3000), 1.0)  # a short run does not repay much adapting
        pool: list[tuple[Floats, Floats]] = []
        for pilot in range(_MAX_PILOTS + 1):
            batch = weigh(self._evaluate, self.proposal, self.proposal.draw(self._rng, size))
            efficiency = efficiency_of(batch.log_weights)
            if efficiency > worth * _GOOD_ENOUGH[min(pilot, 3)] or pilot == _MAX_PILOTS:
                break
            if pilot == 0 and self._ridges and 0 < efficiency < 0.72:
                self._scout(batch)
            if efficiency:
                pool = [*pool[1 - _POOLED_PILOTS :], self._training_points(batch)]
                points, weights = (
                    np.concatenate(part, axis=-1) for part in zip(*pool, strict=True)
                )
                # Moving the first components is often enough.
                grow = efficiency < (0.55 if pilot or not self._cheap else 0.1)
                self._refit(points, weights / weights.sum(), 2 * grow)
            else:  # nothing landed where the density is positive
                self.proposal = replace(self.proposal, roots=self.proposal.roots / 3)
            size = min(max(2 * size * (pilot > 0), 1024), 1024 + 96 * self._d)
        return max(efficiency, 1e-3)

    def _scout(self, batch: WeightedPoints) -> None:
        """Add a safeguard fitted to a flattened target, on which walkers soon reach the far ends
        of ridges. Pilots alone can miss a tail that holds a few percent, with no sign of it."""

        def tempered(points: Floats) -> Floats:
            return _FLATTENING * self._evaluate(points)

        size = max(len(batch.log_weights), min(2048, int(2e7 / self._evaluate.target.cost)))
        chances = flattened(batch.log_weights, len(batch.log_weights) / 4)
        points = batch[self._rng.choice(len(chances), size, p=chances)].points
        scouted, spread = self._fitted, np.zeros(self._d)
        for scouting in range(_MAX_SCOUTINGS):
            guide = StudentMixture.join((0.7, scouted), (0.3, self._envelope(scouted)))
            walkers = weigh(tempered, guide, points)
            points = local_moves(tempered, guide, walkers, 4, self._rng).points
            extra = min(3, size // (8 * self._d) - len(scouted.weights))
            scouted = refit(scouted, points, np.full(size, 1 / size), max(extra, 0), self._rng)
            before, spread = spread, np.ptp(np.quantile(points, [0.01, 0.99], axis=1), axis=0)
            if scouting > 3 and (spread < 1.05 * before).all():
                break
        self._safeguard = StudentMixture.join((0.2, self._safeguard), (0.8, scouted))
        self._caution = 0.3

    def _training_points(self, batch: WeightedPoints) -> tuple[Floats, Floats]:
        """Points to fit to, with weights that add up to how many of them count."""
        size = len(batch.log_weights)
        weights = truncated(batch.log_weights)
        if effective_size(weights) > max(size / 16, 2 * self._d):
            useful = np.flatnonzero(weights > 0.03 / size)
            return batch.points.take(useful, axis=1), weights[useful] * effective_size(weights)
        # Too few count. Walk copies of the best towards the target, and fit to where they arrive.
        weights = flattened(batch.log_weights, size / 16)
        chosen = batch[self._rng.choice(size, size, p=weights)]
        walked = local_moves(self._evaluate, self.proposal, chosen, 6, self._rng)
        return walked.points, np.full(size, 1 / 16)

    def learn(self, draws: WeightedPoints, cycles: int) -> None:
        """Adapt to the draws of a round that failed.

        Spreading them and refitting in turn lets the components creep along a thin, curved ridge.
        """
        count = len(draws.log_weights)
        for _ in range(cycles):
            walked = local_moves(self._evaluate, self.proposal, draws, 1 + cycles // 2, self._rng)
            self._refit(walked.points, np.full(count, 1 / count), 3)
            if cycles > 1:
                draws = weigh(self._evaluate, self.proposal, walked.points)

    def _refit(self, points: Floats, weights: Floats, extra: int) -> None:
        affordable = int(effective_size(weights) / max(5 * self._d, self._d**2 / 4))
        extra = max(0, min(extra, min(affordable, _MAX_COMPONENTS) - len(self._fitted.weights)))
        self._fitted = refit(self._fitted, points, weights, extra, self._rng)
        self.proposal = StudentMixture.join(
            (1 - self._caution, self._fitted),
            (self._caution * 0.7, self._safeguard),
            (0.25 if self._cheap else 0.12, self._envelope(self._fitted)),
        )

    def _envelope(self, fitted: StudentMixture) -> StudentMixture:
        """One component over all that was fitted, and wider along the loose coordinates."""
        loose = self._evaluate.target.loose
        centre = fitted.weights @ fitted.centres
        spreads = np.concatenate([fitted.roots, (fitted.centres - centre)[:, :, None]], axis=2)
        root = np.hstack(list(spreads * np.sqrt(fitted.weights)[:, None, None]))
        envelope = StudentMixture.of(np.ones(1), centre[None], root[None], self._d + 2.0)
        envelope.roots[0, :, :loose] *= 1 + 1.4 / math.sqrt(loose + 1)
        return envelope
