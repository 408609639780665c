"""The sampler: adapt a proposal to the modes, and run chains until they can be trusted."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from inlier.arrays import Floats
from inlier.sampling.adaptation import Adapter
from inlier.sampling.chains import WARM_UP, independence_chains, local_moves
from inlier.sampling.diagnostics import Diagnostics, diagnose
from inlier.sampling.evidence import bridge_log_evidence
from inlier.sampling.initial_proposal import InitialProposal
from inlier.sampling.target import CHEAP_NS, Evaluator
from inlier.sampling.weights import efficiency_of

MAX_RHAT = 1.01
# Or a quarter of the draws, where that is fewer; 40% of it for the other parameters.
MAIN_ESS = 1000
MAX_ROUNDS = 7
MAX_EVALUATIONS = 2_000_000  # no round starts after so many


@dataclass(frozen=True)
class Sample:
    points: Floats  # (d, chain × draw)
    reported: Floats  # (quantity, chain, draw), from `Target.report`
    diagnostics: Diagnostics
    converged: bool
    log_evidence: float
    evaluations: int  # of the density, in the chains


def sample(
    evaluate: Evaluator, initial: InitialProposal, shape: tuple[int, int], rng: np.random.Generator
) -> Sample:
    """Draw `shape` = (chains, draws) from the target.

    Adaptation ends before the chains start, and a round that fails is used only to adapt again.
    """
    adapter = Adapter(evaluate, initial, rng)
    evaluate.progress.begin("Adapting")
    size, evaluations = shape[0] * (shape[1] + WARM_UP), 0
    thin, sweeps = _effort(adapter.run_pilots(size), evaluate.target.cost, size, initial.ridges)

    for round_number in range(1, MAX_ROUNDS + 1):
        evaluations += size * (thin + sweeps)
        evaluate.progress.begin(f"Sampling, round {round_number}", size * (thin + sweeps))
        proposal = adapter.proposal
        draws, proposed = independence_chains(evaluate, proposal, shape, thin, rng)
        before = draws.log_weights
        if sweeps:
            draws = local_moves(evaluate, proposal, draws, sweeps, rng)
        reported, main = evaluate.target.report(draws.points)
        reported = reported.reshape(-1, *shape)
        diagnostics = diagnose(reported, evaluate.target.threads)
        missed = shortfall(diagnostics, main, shape[0] * shape[1])
        converged = not missed and _at_rest(before, draws.log_weights)
        if converged or evaluations > MAX_EVALUATIONS:
            break
        adapter.learn(draws, 1 if round_number == 1 else 2 * round_number)
        hopeless = efficiency_of(proposed) < 0.02  # then only local moves can help
        thin = min(2 * thin, 16 if hopeless else 64)
        sweeps = max(2, (3 if hopeless else 2) * sweeps)
    evidence = bridge_log_evidence(proposed, draws.log_weights)
    return Sample(draws.points, reported, diagnostics, converged, evidence, evaluations)


def _effort(efficiency: float, cost: float, size: int, ridges: bool) -> tuple[int, int]:
    """Independent proposals and local moves for each of `size` draws."""
    # Short chains must be all but independent to show an R-hat of 1.01.
    wanted = max(2.2 if cost < CHEAP_NS else 0.72, 2.3 * (size < 2000))
    thin = min(math.ceil(wanted / efficiency), 16)
    sweeps = 0 if efficiency > 0.2 else min(math.ceil(0.5 / efficiency), 16)
    return thin, max(sweeps, 4 * (ridges and efficiency < 0.72))


def _at_rest(before: Floats, after: Floats) -> bool:
    """Whether local moves left the log weights where they were, as they do at equilibrium.

    If they rose, the draws are flowing into a region that the proposal all but misses.
    """
    if not np.isfinite(before).all():
        return False
    rises = (after - before)[: len(after) // 20 * 20].reshape(20, -1).mean(axis=1)
    return bool(rises.mean() <= max(3 * rises.std() / math.sqrt(19), 0.02))


def shortfall(diagnostics: Diagnostics, main: int, total: int) -> tuple[int, str] | None:
    """The quantity that misses a target by most, and how; None if all meet them."""
    needed, is_main = min(MAIN_ESS, total / 4), np.arange(len(diagnostics.rhat)) < main
    ess = np.where(is_main, needed, 0.4 * needed)
    # R-hat is noisy in chains shorter than the default.
    rhat = 1 + (MAX_RHAT - 1) * np.where(is_main, 1.0, MAIN_ESS / needed)
    if not (diagnostics.ess_bulk >= ess).all():
        j = int((diagnostics.ess_bulk / ess).argmin())
        return j, f"the bulk ESS is {diagnostics.ess_bulk[j]:.0f} and should be {ess[j]:.0f}"
    if not (diagnostics.rhat <= rhat).all():
        j = int((diagnostics.rhat - rhat).argmax())
        return j, f"R-hat is {diagnostics.rhat[j]:.3f} and should be at most {rhat[j]:.3g}"
    return None
