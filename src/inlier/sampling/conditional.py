"""A sampler for a few coordinates beside many hidden values, such as effects or flags.

Many short chains run side by side, one in each lane. A step proposes coordinates given the hidden
values, and then the target moves those. The target holds them in a form that says little of the
coordinates, so that one independent proposal serves every chain. Each reported chain is several of
these end to end, as in the nested R-hat of Margossian et al. (2024).
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.sampling import tuning
from inlier.sampling.adaptation import Adapter
from inlier.sampling.chains import WeightedPoints, local_moves, weigh
from inlier.sampling.diagnostics import diagnose
from inlier.sampling.evidence import bridge_log_evidence
from inlier.sampling.initial_proposal import InitialProposal
from inlier.sampling.modes import Ellipsoids, Modes, find_modes
from inlier.sampling.proposal import StudentMixture
from inlier.sampling.sampler import Sample, shortfall
from inlier.sampling.target import Evaluator, Target
from inlier.sampling.weights import efficiency_of
from inlier.simd import WIDTH


class Walkers(NamedTuple):
    """The state of each chain. Their number is a multiple of `WIDTH`."""

    points: Floats  # (d, chain)
    hidden: Floats  # (value, chain)
    log_density: Floats
    tally: Floats | None = None  # what the last move added up over the chains, to be averaged


class ConditionalTarget(Target, Protocol):
    """As a plain `Target`, it is the density given the hidden values that it holds."""

    @property
    def kept_size(self) -> int:
        """How many of the hidden values, from the first, a draw keeps."""

    def hold(self, hidden: Floats) -> None:
        """One chain's."""

    def held(self, chains: int) -> Floats:
        """The hidden values that it holds, for each of so many chains."""

    def log_density_given(self, points: Floats, hidden: Floats, first: int) -> Floats:
        """The joint density. Points belong to the chains in turn, from `first`, round and round."""

    def moved(self, points: Floats, hidden: Floats, rng: np.random.Generator) -> Walkers:
        """After a Markov move of the hidden values alone. It may change `hidden` in place."""

    def switched(self, hidden: Floats, rng: np.random.Generator) -> Floats | None:
        """Hidden values with some choice reversed in each chain, by a symmetric proposal, if any
        choices are worth trying together with new coordinates."""

    def recentred(self, walkers: Walkers) -> Floats:
        """Adapt to these chains, and give their hidden values in its new form."""

    def guessed(self, chains: int, rng: np.random.Generator) -> Floats:
        """Hidden values from a simple law that is near their posterior."""

    def log_guess(self, hidden: Floats) -> Floats:
        """That law's density."""

    def report_given(self, points: Floats, hidden: Floats) -> tuple[Floats, int]:
        """`report`, with the hidden values of the draws that keep them."""


@dataclass(frozen=True)
class ConditionalSample(Sample):
    hidden: Floats  # (value, kept draw)
    tally: Floats | None  # its mean


@dataclass(frozen=True)
class Settled:
    """Chains near equilibrium, and the modes given the hidden values of one."""

    modes: Modes
    walkers: Walkers
    log_mass: float  # roughly the evidence


def settle(
    evaluate: Evaluator, target: ConditionalTarget, modes: Modes, rng: np.random.Generator
) -> Settled:
    """Stochastic EM: move the hidden values and climb in turn, until the mode only jitters."""
    hidden, d = target.held(WIDTH), modes.centres.shape[1]
    for _ in range(tuning.MAX_SETTLINGS):
        centre, root = modes.centres[0][:, None], modes.roots[0]
        steps = tuning.SETTLING_JITTER * rng.standard_normal((d, WIDTH))
        steps[:, 0] = 0.0
        with np.errstate(all="ignore"):
            steps *= np.isfinite(target.log_density(centre + root @ steps))
            walkers = target.moved(centre + root @ steps, hidden, rng)
            walkers = target.moved(walkers.points, walkers.hidden, rng)
            walkers = target.moved(walkers.points, target.recentred(walkers), rng)
        hidden = walkers.hidden
        target.hold(hidden[:, 0])
        before, modes = modes.masses[0], find_modes(evaluate, modes)
        shift = np.sum(np.linalg.solve(root, modes.centres[0] - centre[:, 0]) ** 2)
        if shift < 2 * d and modes.masses[0] - before < 4 * walkers.log_density.std():
            break
    heights = walkers.log_density - target.log_guess(hidden) + (steps**2).sum(axis=0) / 2
    volume = np.linalg.slogdet(root)[1] + d / 2 * math.log(2 * math.pi)
    return Settled(modes, walkers, float(np.median(heights) + volume))


def with_missed_modes(evaluate: Evaluator, modes: Modes, rng: np.random.Generator) -> Modes:
    """Climb from any proposals that far outweigh the rest. Short chains would find them late."""
    for _ in range(tuning.MODE_HUNTS):
        initial = InitialProposal.about(evaluate, modes)
        proposal = StudentMixture.join((0.6, initial.body), (0.4, initial.safeguard))
        batch = weigh(evaluate, proposal, proposal.draw(rng, tuning.HUNTING_DRAWS))
        if not 0 < efficiency_of(batch.log_weights) < tuning.HUNTING_EFFICIENCY:
            break
        best = batch.points[:, batch.log_weights.argsort()[-3:]].T
        starts = Ellipsoids(best, modes.roots[[0] * len(best)] / 2)
        modes = modes.joined(find_modes(evaluate, starts, tuning.CLIMB_TOLERANCES[-1]))
    return modes


def sample_conditional(
    evaluate: Evaluator,
    target: ConditionalTarget,
    initial: InitialProposal,
    start: Walkers,
    shape: tuple[int, int],
    kept: Ints,
    rng: np.random.Generator,
) -> ConditionalSample:
    """Draw `shape` = (chains, draws). The draws at the positions `kept` keep their hidden values.

    A round that fails is used only to adapt again, and as more warm-up.
    """
    total = shape[0] * shape[1]
    most = min(tuning.LANES_NS / target.cost, total / tuning.LEAST_LANE_DRAWS) // WIDTH
    copies = int(np.clip(most, 1, tuning.MAX_LANES // WIDTH))
    lanes = _Lanes(evaluate, target, Walkers(*(np.tile(each, copies) for each in start[:3])), rng)
    adapter = Adapter(evaluate, initial, rng)
    with np.errstate(all="ignore"):
        lanes.warm_up(adapter)
        for round_number in range(1, tuning.MAX_ROUNDS + 1):
            warm_up = lanes.draws_made
            run = lanes.run(adapter.proposal, total, kept, f"Sampling, round {round_number}")
            reported, main = target.report_given(run.points, run.hidden)
            reported = reported.reshape(-1, *shape)
            diagnostics = diagnose(reported, target.threads)
            mixed = not (shortfall(diagnostics, main, total) or run.drifting)
            # Short chains that agree may still share a memory of where they began.
            slowest = total / np.nanmin([diagnostics.ess_bulk, diagnostics.ess_tail])
            memory = slowest * np.exp(-warm_up / slowest) / (lanes.draws_made - warm_up)
            converged = bool(mixed and memory <= tuning.MAX_MEMORY)
            work = lanes.evaluations * (target.cost + tuning.LANE_OVERHEAD_NS)
            if converged or (round_number > 1 and work > tuning.HOPELESS_NS):
                break
            adapter.fit_to(run.points, np.full(total, 1 / total), 3)
            if not mixed:
                lanes.recentre()
                lanes.work_harder()
        evidence = lanes.log_evidence(adapter.proposal, run.log_weights)
    found = run.points, reported, diagnostics, converged, evidence, lanes.evaluations
    return ConditionalSample(*found, run.hidden, run.tally)


class _Run(NamedTuple):
    points: Floats  # (d, draw), lane after lane
    log_weights: Floats  # against the proposal and the guess
    hidden: Floats
    tally: Floats | None
    drifting: bool


class _Lanes:
    """The chains, and how hard they work."""

    def __init__(
        self,
        evaluate: Evaluator,
        target: ConditionalTarget,
        walkers: Walkers,
        rng: np.random.Generator,
    ) -> None:
        self._evaluate, self._target, self._walkers, self._rng = evaluate, target, walkers, rng
        self._count = len(walkers.log_density)
        self._tries, self._sweeps = tuning.FIRST_TRIES, 0  # independent and local, in a step
        self._thin, self._steps, self.evaluations = 1, 0, 0

    @property
    def draws_made(self) -> float:
        """By each chain so far, kept or not."""
        return self._steps / self._thin

    def warm_up(self, adapter: Adapter) -> None:
        """In stages, after each of which the proposal is fitted to all that was proposed."""
        steps, before = max(tuning.STAGE_DRAWS // self._count, tuning.LEAST_STAGE), 0.0
        for stage in range(tuning.MAX_STAGES):
            self._evaluate.progress.begin("Adapting")
            first = self._walkers.points
            pools = [self._step(adapter.proposal) for _ in range(steps)]
            points, weights, accepted = (np.hstack(each) for each in zip(*pools, strict=True))
            acceptance = max(float(accepted.mean()), 1e-3)
            # Given each chain's hidden values, its weighted proposals stand for the posterior.
            useful = weights > 1e-3
            adapter.fit_to(
                points[:, useful], weights[useful] / weights[useful].sum(), 2 * bool(stage)
            )
            self._sweeps = tuning.LANE_SWEEPS * (acceptance < tuning.LANE_LOCAL_ACCEPTANCE)
            drifting = _drifting(first, self._walkers.points)
            if stage == 0 or drifting:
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

    def run(self, proposal: StudentMixture, total: int, kept: Ints, stage: str) -> _Run:
        length, (d, count) = -(-total // self._count), self._walkers.points.shape
        work = count * (self._tries + self._sweeps) * self._thin * length
        self._evaluate.progress.begin(stage, work)
        history, log_weights = np.empty((d + 1, count, length)), np.empty((count, length))
        hidden = np.empty((len(kept), size := self._target.kept_size))
        lane_of, step_of = np.divmod(kept, length)
        tally = None
        for step in range(length):
            for _ in range(self._thin):
                self._step(proposal)
            walkers = self._walkers
            history[:d, :, step], history[d, :, step] = walkers.points, walkers.log_density
            log_weights[:, step] = walkers.log_density - self._target.log_guess(walkers.hidden)
            hidden[step_of == step] = walkers.hidden[:size].T[lane_of[step_of == step]]
            if walkers.tally is not None:
                tally = walkers.tally / (count * length) + (0.0 if tally is None else tally)
        third = max(length // 3, 1)
        drifting = _drifting(
            history[:, :, :third].mean(axis=2), history[:, :, -third:].mean(axis=2)
        )
        points = history[:d].reshape(d, -1)[:, :total]
        weights = log_weights.ravel()[:total] - proposal.log_density(points)
        return _Run(points, weights, hidden.T, tally, drifting)

    def log_evidence(self, proposal: StudentMixture, sampled: Floats) -> float:
        """NaN where the guess lies too far from the posterior for any bridge between them."""
        target, proposed = self._target, []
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
        )

    def _step(self, proposal: StudentMixture) -> tuple[Floats, Floats, Floats]:
        """Gives all the candidates, each one's share of its chain, and each try's chance."""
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
        shares = np.nan_to_num(np.exp(by_try - by_try.max(axis=0)))
        chances = np.nan_to_num(np.exp(np.minimum(by_try[1:] - by_try[0], 0.0)))
        shares /= np.fmax(shares.sum(axis=0), 1.0)
        return candidates, shares.ravel(), chances.ravel()


def _drifting(before: Floats, after: Floats) -> bool:
    """Whether the chains have moved together, which at equilibrium they do not."""
    changes = after - before
    error = changes.std(axis=1, ddof=1) / math.sqrt(changes.shape[1])
    return bool((np.abs(changes.mean(axis=1)) > tuning.DRIFT_ERRORS * error).any())
