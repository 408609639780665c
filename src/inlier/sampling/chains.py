"""From weighted proposals to chains of draws, and Markov moves that leave the target invariant."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.sampling.proposal import StudentMixture
from inlier.sampling.target import LogDensity
from inlier.sampling.tuning import LOCAL_ACCEPTANCE
from inlier.sampling.weights import normalised


@dataclass(frozen=True)
class WeightedPoints:
    """Points (d, count), with the log of the target's density over the proposal's at each."""

    points: Floats
    log_weights: Floats

    def __getitem__(self, which: Ints) -> WeightedPoints:
        return WeightedPoints(self.points.take(which, axis=1), self.log_weights[which])

    def joined(self, *others: WeightedPoints) -> WeightedPoints:
        if not others:
            return self
        return WeightedPoints(
            np.concatenate([each.points for each in (self, *others)], axis=1),
            np.concatenate([each.log_weights for each in (self, *others)]),
        )


def weigh(evaluate: LogDensity, proposal: StudentMixture, points: Floats) -> WeightedPoints:
    log_weights = evaluate(points) - proposal.log_density(points)
    return WeightedPoints(points, np.fmax(log_weights, -np.inf))


def held_in_turn(log_weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Which of some independent proposals a chain holds at each of `count` even times.

    It holds each for a time in proportion to its weight, and so has the target as its limit
    (Malefaki & Iliopoulos 2008). A Metropolis chain would waste more of them. Repeats stay side by
    side, where the ESS counts them.
    """
    if log_weights.max() == -np.inf:
        return np.zeros(count, dtype=np.int64)
    ends = normalised(log_weights).cumsum()
    ticks = (ends * (count / ends[-1]) + rng.random()).astype(np.int64)
    ticks[ends == ends[-1]] = count  # whatever the rounding
    return np.bincount(ticks)[:count].cumsum()


def local_moves(
    evaluate: LogDensity,
    proposal: StudentMixture,
    walkers: WeightedPoints,
    sweeps: int,
    rng: np.random.Generator,
) -> WeightedPoints:
    """Move every point on by itself, which reaches where the proposal is too thin to land."""
    points, log_weights = walkers.points.copy(), walkers.log_weights.copy()
    typical_step = 0.5
    for _ in range(sweeps):
        # A spread of step sizes serves both the neck and the mouth of a funnel.
        steps = np.minimum(typical_step * np.exp(0.7 * rng.standard_normal(len(log_weights))), 1.0)
        trial = weigh(evaluate, proposal, proposal.move(rng, points, steps))
        accepted = trial.log_weights + rng.standard_exponential(len(steps)) > log_weights
        np.copyto(points, trial.points, where=accepted)
        np.copyto(log_weights, trial.log_weights, where=accepted)
        typical_step = min(typical_step * np.exp(2 * (accepted.mean() - LOCAL_ACCEPTANCE)), 1.0)
    return WeightedPoints(points, log_weights)
