"""The Markov moves. Both leave the target exactly invariant, whatever the proposal."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.sampling.proposal import StudentMixture
from inlier.sampling.target import LogDensity
from inlier.sampling.tuning import LOCAL_ACCEPTANCE, WARM_UP
from inlier.simd.jit import kernel

_BATCH_FLOATS = 2**21  # proposals are made this many numbers at a time, to bound memory


@dataclass(frozen=True)
class WeightedPoints:
    """Points (d, count), with the log of the target's density over the proposal's at each."""

    points: Floats
    log_weights: Floats

    def __getitem__(self, which: Ints) -> WeightedPoints:
        return WeightedPoints(self.points.take(which, axis=1), self.log_weights[which])


def weigh(evaluate: LogDensity, proposal: StudentMixture, points: Floats) -> WeightedPoints:
    log_weights = evaluate(points) - proposal.log_density(points)
    return WeightedPoints(points, np.fmax(log_weights, -np.inf))


def independence_chains(
    evaluate: LogDensity,
    proposal: StudentMixture,
    shape: tuple[int, int],
    thin: int,
    rng: np.random.Generator,
) -> tuple[WeightedPoints, Floats]:
    """Metropolis–Hastings on independent proposals, keeping every `thin`-th state.

    Returns the draws, chain after chain, and the log weights of all that was proposed.
    """
    chains, draws = shape
    d, length = proposal.centres.shape[1], draws + WARM_UP
    batch = max(1, _BATCH_FLOATS // (d * chains * thin))
    points, log_weights = np.empty((d, chains, length)), np.empty((chains, length))
    current = WeightedPoints(np.zeros((d, chains)), np.full(chains, -np.inf))
    proposed = []
    for start in range(0, length, batch):
        steps = min(batch, length - start)
        pool = weigh(evaluate, proposal, proposal.draw(rng, chains * steps * thin))
        proposed.append(pool.log_weights)
        slack = rng.standard_exponential((chains, steps, thin))
        states = np.empty((chains, steps), dtype=np.int64)
        accept_in_turn(pool.log_weights, slack, current.log_weights, states)
        kept = slice(start, start + steps)
        points[:, :, kept] = pool.points.take(states, axis=1)
        log_weights[:, kept] = pool.log_weights[states]
        chain, step = np.nonzero(states < 0)
        points[:, chain, start + step] = current.points[:, chain]
        log_weights[chain, start + step] = current.log_weights[chain]
        current = WeightedPoints(points[:, :, kept.stop - 1], log_weights[:, kept.stop - 1].copy())
    sampled = WeightedPoints(
        points[:, :, WARM_UP:].reshape(d, -1), log_weights[:, WARM_UP:].ravel()
    )
    return sampled, np.concatenate(proposed)


@kernel
def accept_in_turn(log_weights: Floats, slack: Floats, initial: Floats, states: Ints) -> None:
    """Fill `states` with positions in `log_weights`; −1 is the state that the chain came with."""
    chains, steps, thin = slack.shape
    for chain in range(chains):
        state, height = -1, initial[chain]
        for step in range(steps):
            for turn in range(thin):
                candidate = (chain * steps + step) * thin + turn
                if log_weights[candidate] + slack[chain, step, turn] >= height:
                    state, height = candidate, log_weights[candidate]
            states[chain, step] = state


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
