"""A sampler for a few coordinates beside many hidden values, such as effects or flags.

Many short chains run side by side, one in each lane. A step proposes coordinates given the hidden
values, and then the target moves those. The target holds them in a form that says little of the
coordinates, so that one independent proposal serves every chain. Each reported chain is several of
these end to end, as in the nested R-hat of Margossian et al. (2024).
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import count

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.sampling import tuning
from inlier.sampling.chains import weigh
from inlier.sampling.diagnostics import diagnose
from inlier.sampling.hidden_target import ConditionalTarget, Walkers, recentred
from inlier.sampling.initial_proposal import InitialProposal
from inlier.sampling.modes import Ellipsoids, Modes, find_modes
from inlier.sampling.proposal import StudentMixture
from inlier.sampling.sampler import Sample, shortfall
from inlier.sampling.short_chains import ShortChains, drifting
from inlier.sampling.target import Evaluator
from inlier.sampling.weights import efficiency_of
from inlier.simd import WIDTH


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
            prepared = target.prepared(centre + root @ steps)
            hidden = target.moved(prepared, hidden, 1, rng).hidden
            walkers = recentred(target, target.moved(prepared, hidden, 2, rng), rng)
        hidden = walkers.hidden
        target.hold(hidden[:, 0])
        before, modes = modes.masses[0], find_modes(evaluate, modes)
        shift = np.sum(np.linalg.solve(root, modes.centres[0] - centre[:, 0]) ** 2)
        if shift < 2 * d and modes.masses[0] - before < 4 * walkers.log_density.std():
            break
    heights = walkers.log_density + target.entropy(hidden) + (steps**2).sum(axis=0) / 2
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
    modes: Modes,
    start: Walkers,
    shape: tuple[int, int],
    kept: Ints,
    rng: np.random.Generator,
) -> ConditionalSample:
    """Draw `shape` = (chains, draws). The draws at the positions `kept` keep their hidden values.

    A round that fails is used only to adapt again, and as more warm-up. Chains that mix well but
    may remember their start make only their oldest draws again.
    """
    total = shape[0] * shape[1]
    chains = ShortChains(evaluate, target, modes, start, total, rng)
    stretches = np.array_split(np.arange(chains.length), min(tuning.STRETCHES, chains.length))
    with np.errstate(all="ignore"):
        chains.warm_up()
        run, stale, failures = chains.empty_run(kept), len(stretches), 0.0
        for round_number in count(1):
            chains.fill(run, stretches[:stale], f"Sampling, round {round_number}")
            stretches = stretches[stale:] + stretches[:stale]  # the oldest first
            points, watched = (each.reshape(len(each), -1)[:, :total] for each in run[:2])
            reported, main = target.report_given(points, run.hidden.T)
            reported = reported.reshape(-1, *shape)
            diagnostics = diagnose(reported, target.threads)
            history = np.concatenate(run[:2])
            ends = (history[:, :, each].mean(axis=2) for each in (stretches[0], stretches[-1]))
            mixed = not shortfall(diagnostics, main, total)
            of_hidden = diagnose(watched.reshape(-1, *shape)).ess_bulk
            slowest = total / np.nanmin([*diagnostics.ess_bulk, *diagnostics.ess_tail, *of_hidden])
            wanting = _warm_up_for(slowest, chains.length) + chains.length - chains.draws_made
            if drifting(*ends):  # the longer they have done so, the longer they will
                wanting = max(wanting, chains.draws_made / 3)
            converged = bool(mixed and wanting <= 0)
            work = chains.evaluations * (target.cost + tuning.LANE_OVERHEAD_NS)
            spent = round_number > 1 and work > tuning.HOPELESS_NS
            starts_again = not mixed or wanting > tuning.LONGEST_WAIT * chains.length
            failures += 1.0 if starts_again else tuning.WAIT_AS_A_ROUND
            if converged or spent or failures >= tuning.MAX_ROUNDS:
                break
            chains.fit_to(points, np.ones(total), 3)
            stale = math.ceil(min(wanting / chains.length, 1.0) * len(stretches))
            if starts_again:
                chains.recentre()
                chains.work_harder()
                run, stale = chains.empty_run(kept), len(stretches)
        evidence = chains.log_evidence(run)
    tally = np.sum([*run.tallies.values()], axis=0) / run.log_guesses.size if run.tallies else None
    found = points, reported, diagnostics, converged, evidence, chains.evaluations
    return ConditionalSample(*found, run.hidden.T, tally)


def _warm_up_for(autocorrelation_time: float, length: int) -> float:
    """The draws after which a chain's mean has all but forgotten where it began. Short chains
    would share such a memory, however well they agreed."""
    return autocorrelation_time * math.log(autocorrelation_time / length / tuning.MAX_MEMORY)
