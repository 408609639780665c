"""Many short chains side by side, one in each lane, and how hard they work."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.sampling import tuning
from inlier.sampling.adaptation import Adapter
from inlier.sampling.chains import WeightedPoints, local_moves
from inlier.sampling.evidence import bridge_log_evidence
from inlier.sampling.hidden_target import ConditionalTarget, Walkers
from inlier.sampling.initial_proposal import InitialProposal
from inlier.sampling.modes import Modes
from inlier.sampling.target import Evaluator
from inlier.simd import WIDTH


class Run(NamedTuple):
    """Draws, lane after lane. A lane's draws come in stretches, which can each be made again."""

    points: Floats  # (d, lane, step)
    watched: Floats  # (quantity, lane, step): the log density, and then some doubtful flags
    log_guesses: Floats  # (lane, step)
    hidden: Floats  # (kept draw, value)
    kept: Ints  # their positions
    flags: Ints  # the hidden values that are watched
    tallies: dict[int, Floats]  # of each stretch


class ShortChains:
    def __init__(
        self,
        evaluate: Evaluator,
        target: ConditionalTarget,
        modes: Modes,
        start: Walkers,
        draws: int,
        rng: np.random.Generator,
    ) -> None:
        self._evaluate, self._target, self._rng = evaluate, target, rng
        # More lanes share a step's fixed cost, but each needs its own warm-up.
        best = math.sqrt(draws / tuning.LEAST_WARM_UP * tuning.STEP_NS / target.cost)
        most = min(best, draws / tuning.LEAST_LANE_DRAWS, tuning.MAX_LANES)
        copies = max(int(most // WIDTH), 1)
        initial = InitialProposal.about(evaluate, modes)
        self._adapter = Adapter(evaluate, initial, rng, cautious=copies > 1)
        self._walkers = Walkers(*(np.tile(each, copies) for each in start[:3]))
        self._count, self.length = copies * WIDTH, -(-draws // (copies * WIDTH))
        self._tries, self._sweeps = tuning.FIRST_TRIES, 0  # independent and local, in a step
        self._thin, self._steps, self.evaluations = 1, 0, 0

    @property
    def draws_made(self) -> float:
        """By each chain so far, kept or not."""
        return self._steps / self._thin

    def fit_to(self, points: Floats, weights: Floats, extra: int) -> None:
        """Adapt the proposal, with up to `extra` more components."""
        self._adapter.fit_to(points, weights / weights.sum(), extra)

    def warm_up(self) -> None:
        """In stages, after each of which the proposal is fitted to all that was proposed."""
        steps, before = max(tuning.STAGE_DRAWS // self._count, tuning.LEAST_STAGE), 0.0
        for stage in range(tuning.MAX_STAGES):
            self._evaluate.progress.begin("Adapting")
            first = self._walkers.points
            pools = [self._step() for _ in range(steps)]
            points, log_weights = (np.hstack(each) for each in zip(*pools, strict=True))
            chances = np.exp(np.minimum(log_weights[1:] - log_weights[0], 0.0))
            acceptance = max(float(np.nan_to_num(chances).mean()), 1e-3)
            # Given each chain's hidden values, its weighted proposals stand for the posterior.
            weights = np.nan_to_num(np.exp(log_weights - log_weights.max(axis=0)))
            weights = (weights / np.fmax(weights.sum(axis=0), 1.0)).reshape(-1, steps, self._count)
            weights = weights.swapaxes(0, 1).ravel()
            useful, grows = weights > 1e-3, stage and acceptance < tuning.GROWTH_ACCEPTANCE
            self.fit_to(points[:, useful], weights[useful], 2 * grows)
            self._sweeps = tuning.LANE_SWEEPS * (acceptance < tuning.LANE_LOCAL_ACCEPTANCE)
            if stage == 0 or drifting(first, self._walkers.points):
                self.recentre()
            elif self._steps >= tuning.LEAST_WARM_UP and (
                acceptance > tuning.GOOD_ACCEPTANCE or acceptance < 1.15 * before
            ):
                break
            before = acceptance
        most = tuning.FIRST_TRIES if self._sweeps else tuning.MAX_TRIES
        self._tries = min(math.ceil(tuning.ACCEPTED_TRIES / acceptance), most)

    def work_harder(self) -> None:
        """Local moves reach the tails where independent proposals seldom land."""
        if self._sweeps or self._count > WIDTH:
            self._thin *= 2
        self._sweeps = tuning.LANE_SWEEPS
        self._tries = min(self._tries, tuning.FIRST_TRIES)

    def recentre(self) -> None:
        hidden = self._target.recentred(self._walkers)
        self._walkers = self._target.moved(self._walkers.points, hidden, self._rng)

    def empty_run(self, kept: Ints) -> Run:
        """It watches the flags on which the chains now agree least."""
        target, shape = self._target, (self._count, self.length)
        doubts = self._walkers.hidden[target.flags].var(axis=1)
        flags = np.argsort(-doubts)[: tuning.WATCHED_FLAGS]
        flags = flags[doubts[flags] > tuning.LEAST_DOUBT]
        return Run(
            np.empty((len(self._walkers.points), *shape)),
            np.empty((1 + len(flags), *shape)),
            np.empty(shape),
            np.empty((len(kept), target.kept_size)),
            kept,
            flags + (target.flags.start or 0),
            {},
        )

    def fill(self, run: Run, stretches: Sequence[Ints], stage: str) -> None:
        """Make new draws for these stretches of steps."""
        steps = sum(map(len, stretches)) * self._thin
        self._evaluate.progress.begin(stage, self._count * (self._tries + self._sweeps) * steps)
        lane_of, step_of = np.divmod(run.kept, self.length)
        for stretch in stretches:
            run.tallies.pop(first := int(stretch[0]), None)
            for step in stretch:
                for _ in range(self._thin):
                    self._step()
                points, hidden, log_density, tally = self._walkers
                run.points[:, :, step], run.watched[0, :, step] = points, log_density
                run.watched[1:, :, step] = hidden[run.flags]
                run.log_guesses[:, step] = self._target.log_guess(hidden)
                now = step_of == step
                run.hidden[now] = hidden[: run.hidden.shape[1]].T[lane_of[now]]
                if tally is not None:
                    run.tallies[first] = run.tallies.get(first, 0.0) + tally

    def log_evidence(self, run: Run) -> float:
        """NaN where the guess lies too far from the posterior for any bridge between them."""
        target, proposal, proposed = self._target, self._adapter.proposal, []
        sampled = (run.watched[0] - run.log_guesses).ravel()
        sampled -= proposal.log_density(run.points.reshape(len(run.points), -1))
        for _ in range(tuning.BRIDGE_DRAWS // self._count):
            points, hidden = (
                proposal.draw(self._rng, self._count),
                target.guessed(self._count, self._rng),
            )
            density = self._densities(points, hidden) - target.log_guess(hidden)
            proposed.append(np.fmax(density - proposal.log_density(points), -np.inf))
            if not proposed[0].max() > sampled.min() - tuning.WIDEST_BRIDGE:
                return math.nan
        return bridge_log_evidence(np.concatenate(proposed), sampled)

    def _densities(self, points: Floats, hidden: Floats) -> Floats:
        self.evaluations += points.shape[1]
        return self._evaluate.in_tiles(
            lambda tile: self._target.log_density_given(points[:, tile], hidden, tile.start),
            points.shape[1],
            tuning.SHORTEST_HIDDEN_TILE_NS,
        )

    def _step(self) -> tuple[Floats, Floats]:
        """Gives all the candidates, and their log weights (try, chain), the chains' own first."""
        proposal = self._adapter.proposal
        (points, hidden, density, _), count, rng = self._walkers, self._count, self._rng
        fresh, self._steps = proposal.draw(rng, self._tries * count), self._steps + 1
        candidates = np.hstack([points, fresh])
        heights = np.concatenate([density, self._densities(fresh, hidden)])
        log_weights = np.fmax(heights - proposal.log_density(candidates), -np.inf)
        by_try, tries = log_weights.reshape(-1, count), np.zeros(count, dtype=np.int64)
        held, bars = by_try[0], by_try[1:] + rng.standard_exponential((self._tries, count))
        for turn, bar in enumerate(bars, 1):  # Metropolis–Hastings on each try in turn
            taken = bar > held
            tries[taken], held = turn, np.where(taken, by_try[turn], held)
        chosen = WeightedPoints(candidates, log_weights)[tries * count + np.arange(count)]
        if self._sweeps:
            chosen = local_moves(
                lambda trial: self._densities(trial, hidden), proposal, chosen, self._sweeps, rng
            )
        if (switched := self._target.switched(hidden, rng)) is not None:
            keeps = rng.random(count) < tuning.SWITCHED_ALONE
            trial = np.where(keeps, chosen.points, proposal.draw(rng, count))
            gains = (
                self._densities(trial, switched) - proposal.log_density(trial) - chosen.log_weights
            )
            accepted = gains > -rng.standard_exponential(count)
            chosen.points[:, accepted], hidden[:, accepted] = (
                trial[:, accepted],
                switched[:, accepted],
            )
        self._walkers = self._target.moved(chosen.points, hidden, rng)
        return candidates, by_try


def drifting(before: Floats, after: Floats) -> bool:
    """Whether the chains have moved together, which at equilibrium they do not."""
    changes = after - before
    error = changes.std(axis=1, ddof=1) / math.sqrt(changes.shape[1])
    return bool((np.abs(changes.mean(axis=1)) > tuning.DRIFT_ERRORS * error).any())
