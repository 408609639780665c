"""Adapting the proposal, before the chains start."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from inlier.arrays import Floats
from inlier.sampling import tuning
from inlier.sampling.chains import WeightedPoints, local_moves, weigh
from inlier.sampling.initial_proposal import InitialProposal
from inlier.sampling.proposal import StudentMixture
from inlier.sampling.refitting import refit
from inlier.sampling.target import Evaluator
from inlier.sampling.weights import effective_size, efficiency_of, flattened, truncated


class PoorProposalError(Exception):
    """Independent proposals suit the target so badly that another sampler would be quicker."""


class Adapter:
    """Holds the proposal: a part that is fitted to the target, and safeguards that are wider."""

    def __init__(
        self,
        evaluate: Evaluator,
        initial: InitialProposal,
        rng: np.random.Generator,
        *,
        cautious: bool = False,
    ) -> None:
        self._evaluate, self._rng, self._ridges = evaluate, rng, initial.ridges
        self._fitted, self._safeguard = initial.body, initial.safeguard
        self._d = initial.body.centres.shape[1]
        self._cheap = evaluate.target.cost < tuning.CHEAP_NS
        lean = not (cautious or self._cheap)
        self._caution = tuning.SAFEGUARD_SHARES[lean]
        self._envelope_share = tuning.ENVELOPE_SHARES[lean]
        self.proposal = StudentMixture.join(
            (1 - self._caution, self._fitted), (self._caution, self._safeguard)
        )

    def run_pilots(self, draws: int, may_give_up: bool = False) -> WeightedPoints:
        """Adapt by importance sampling. Returns a batch from the proposal as it then stands."""
        size = tuning.CHEAP_PILOT if self._cheap else tuning.LEAST_PILOT + 64 * (self._d // 16)
        worth = min(math.sqrt(draws / tuning.FULL_ADAPTATION_DRAWS), 1.0)
        pool: list[tuple[Floats, Floats]] = []
        best = 0.0
        for pilot in range(tuning.MAX_PILOTS + 1):
            batch = weigh(self._evaluate, self.proposal, self.proposal.draw(self._rng, size))
            efficiency = efficiency_of(batch.log_weights)
            if efficiency > worth * tuning.GOOD_ENOUGH[min(pilot, 3)] or pilot == tuning.MAX_PILOTS:
                break
            best = max(best, efficiency)
            if may_give_up and pilot == 1 and best < tuning.PROMISING_EFFICIENCY:
                raise PoorProposalError
            if pilot == 0 and self._ridges and 0 < efficiency < tuning.GOOD_ENOUGH[0]:
                self._scout(batch)
            if efficiency:
                pool = [*pool[1 - tuning.POOLED_PILOTS :], self._training_points(batch)]
                points, weights = (
                    np.concatenate(part, axis=-1) for part in zip(*pool, strict=True)
                )
                first = self._cheap and not pilot
                below = tuning.FIRST_GROWTH_EFFICIENCY if first else tuning.GROWTH_EFFICIENCY
                self.fit_to(points, weights / weights.sum(), 2 if efficiency < below else 0)
            else:  # nothing landed where the density is positive
                self.proposal = replace(self.proposal, roots=self.proposal.roots / 3)
            size = min(
                max(2 * size if pilot else 0, tuning.LATER_PILOT), tuning.LATER_PILOT + 96 * self._d
            )
        return batch

    def _scout(self, batch: WeightedPoints) -> None:
        """Add a safeguard fitted to a flattened target, on which walkers soon reach the far ends
        of ridges. Pilots alone can miss a tail that holds a few percent, with no sign of it."""

        def tempered(points: Floats) -> Floats:
            return tuning.SCOUT_TEMPERING * self._evaluate(points)

        size = max(
            len(batch.log_weights), min(2048, int(tuning.SCOUT_NS / self._evaluate.target.cost))
        )
        chances = flattened(batch.log_weights, len(batch.log_weights) / 4)
        points = batch[self._rng.choice(len(chances), size, p=chances)].points
        scouted, ends = self._fitted, []
        for scouting in range(tuning.MAX_SCOUTINGS):
            guide = StudentMixture.join((0.7, scouted), (0.3, self._envelope(scouted)))
            walkers = weigh(tempered, guide, points)
            walkers = local_moves(tempered, guide, walkers, 4, self._rng)
            # Those that the guide covers worst count most, which draws its components outwards.
            points, weights = walkers.points, truncated(tuning.SCOUT_EMPHASIS * walkers.log_weights)
            extra = min(3, size // (8 * self._d) - len(scouted.weights))
            scouted = refit(scouted, points, weights, max(extra, 0), self._rng)
            ends.append(np.quantile(points, [0.01, 0.99], axis=1))
            if scouting > 3:
                gains = (ends[-1] - ends[-3]) * [[-1], [1]]
                if (gains < tuning.SCOUT_GAIN * np.ptp(ends[-1], axis=0)).all():
                    break
        self._safeguard = StudentMixture.join((0.2, self._safeguard), (0.8, scouted))
        self._caution = tuning.SCOUTED_SAFEGUARD_SHARE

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
            self.fit_to(walked.points, np.full(count, 1 / count), 3)
            if cycles > 1:
                draws = weigh(self._evaluate, self.proposal, walked.points)

    def fit_to(self, points: Floats, weights: Floats, extra: int) -> None:
        """With up to `extra` more components."""
        affordable = int(effective_size(weights) / max(5 * self._d, self._d**2 / 4))
        extra = max(
            0, min(extra, min(affordable, tuning.MAX_COMPONENTS) - len(self._fitted.weights))
        )
        self._fitted = refit(self._fitted, points, weights, extra, self._rng)
        self.proposal = StudentMixture.join(
            (1 - self._caution, self._fitted),
            (self._caution * 0.7, self._safeguard),
            (self._envelope_share, self._envelope(self._fitted)),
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
