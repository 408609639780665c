"""The sampler: adapt a proposal to the modes, and run chains until they can be trusted."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from inlier.arrays import Floats
from inlier.sampling import tuning
from inlier.sampling.adaptation import Adapter, PoorProposalError
from inlier.sampling.chains import WeightedPoints, held_in_turn, local_moves, weigh
from inlier.sampling.diagnostics import Diagnostics, diagnose
from inlier.sampling.evidence import bridge_log_evidence
from inlier.sampling.initial_proposal import InitialProposal
from inlier.sampling.modes import Ellipsoids, Modes
from inlier.sampling.proposal import StudentMixture
from inlier.sampling.target import Evaluator
from inlier.sampling.weights import efficiency_of
from inlier.simd import WIDTH

_BATCH_FLOATS = 2**21  # proposals are made this many numbers at a time, to bound memory


@dataclass(frozen=True)
class Sample:
    points: Floats  # (d, chain × draw)
    reported: Floats  # (quantity, chain, draw), from `Target.report`
    diagnostics: Diagnostics
    converged: bool
    log_evidence: float
    evaluations: int  # of the density, in the chains


def sample(
    evaluate: Evaluator,
    modes: Modes,
    shape: tuple[int, int],
    rng: np.random.Generator,
    *,
    plateaus: Ellipsoids | None = None,
    ridges: bool = False,
    may_give_up: bool = False,
) -> Sample:
    """Draw `shape` = (chains, draws) from the target. `InitialProposal` explains the options.

    Adaptation ends before the chains start, and a round that fails is used only to adapt again.
    If it `may_give_up`, it raises `PoorProposalError` as soon as the work looks long.
    """
    evaluate.progress.begin("Adapting")
    target, size, evaluations = evaluate.target, shape[0] * shape[1], 0
    initial = InitialProposal.about(evaluate, modes, plateaus, ridges=ridges)
    adapter = Adapter(evaluate, initial, rng)
    pilots = [adapter.run_pilots(size, may_give_up)]
    efficiency = max(efficiency_of(pilots[0].log_weights), 1e-3)
    wanted, sweeps = _effort(efficiency, target.cost, size, ridges)
    thin = min(wanted / efficiency, tuning.MAX_FIRST_THINNING)

    for round_number in range(1, tuning.MAX_ROUNDS + 1):
        evaluate.progress.begin(f"Sampling, round {round_number}", int(size * (thin + sweeps)))
        proposal = adapter.proposal
        draws, proposed = _independent_draws(evaluate, proposal, size, thin, wanted, pilots, rng)
        evaluations += len(proposed) + size * sweeps
        # Many moves can make up for the proposal, so the later half shows whether they have.
        early = sweeps // 2 if sweeps >= tuning.MANY_SWEEPS else 0
        for count in early, sweeps - early:
            before = draws.log_weights
            draws = local_moves(evaluate, proposal, draws, count, rng) if count else draws
        reported, main = target.report(draws.points)
        reported = reported.reshape(-1, *shape)
        diagnostics = diagnose(reported, target.threads)
        converged = not shortfall(diagnostics, main, size) and _at_rest(before, draws.log_weights)
        if converged or evaluations > tuning.MAX_EVALUATIONS:
            break
        if may_give_up and round_number == tuning.PATIENT_ROUNDS:
            raise PoorProposalError
        hopeless = efficiency_of(proposed) < tuning.HOPELESS_EFFICIENCY
        if hopeless and round_number > 1 and evaluations * target.cost > tuning.HOPELESS_NS:
            break
        adapter.learn(draws, 1 if round_number == 1 else 2 * round_number)
        thin = min(2 * thin, tuning.MAX_FIRST_THINNING if hopeless else tuning.MAX_THINNING)
        sweeps = max(2, (3 if hopeless else 2) * sweeps)
    evidence = bridge_log_evidence(proposed, draws.log_weights)
    return Sample(draws.points, reported, diagnostics, converged, evidence, evaluations)


def _effort(efficiency: float, cost: float, size: int, ridges: bool) -> tuple[float, int]:
    """Effective proposals and local moves for each of `size` draws."""
    wanted = tuning.CHEAP_THINNING if cost < tuning.CHEAP_NS else tuning.DEAR_THINNING
    if size < tuning.SHORT_RUN:
        wanted = tuning.SHORT_RUN_THINNING
    sweeps = 0
    if efficiency <= tuning.LOCAL_MOVE_EFFICIENCY:
        sweeps = min(math.ceil(0.5 / efficiency), tuning.MAX_FIRST_SWEEPS)
    if ridges and efficiency < tuning.GOOD_ENOUGH[0]:
        sweeps = max(sweeps, tuning.RIDGE_SWEEPS)
    return wanted, sweeps


def _independent_draws(
    evaluate: Evaluator,
    proposal: StudentMixture,
    size: int,
    thin: float,
    wanted: float,
    pilots: list[WeightedPoints],
    rng: np.random.Generator,
) -> tuple[WeightedPoints, Floats]:
    """The chains, end to end, and the log weights of all that was proposed.

    Each draw takes `thin` proposals, or twice that if they are worth much less than `wanted`. They
    begin with any batch in `pilots`, which is used up.
    """

    def fresh(count: float) -> WeightedPoints:
        return weigh(evaluate, proposal, proposal.draw(rng, math.ceil(count / WIDTH) * WIDTH))

    thin, chains, proposed = max(thin, 1.0), [], []
    step = max(int(_BATCH_FLOATS / (proposal.centres.shape[1] * thin)), 1)
    for count in (min(step, size - first) for first in range(0, size, step)):
        batch = pilots.pop() if pilots else fresh(count * thin)
        if (missing := count * thin - len(batch.log_weights)) > 0:
            batch = batch.joined(fresh(missing))
        made = len(batch.log_weights)
        effective = made * efficiency_of(batch.log_weights)
        if thin < tuning.MAX_FIRST_THINNING and effective < tuning.SHORTFALL * wanted * count:
            batch = batch.joined(fresh(made * min(wanted * count / (effective + 1) - 1, 1.0)))
        chains.append(batch[held_in_turn(batch.log_weights, count, rng)])
        proposed.append(batch.log_weights)
    return WeightedPoints.joined(*chains), np.concatenate(proposed)


def _at_rest(before: Floats, after: Floats) -> bool:
    """Whether local moves left the log weights where they were, as they do at equilibrium.

    If they rose, the draws are flowing into a region that the proposal all but misses.
    """
    if not np.isfinite(before).all():
        return False
    if before is after:  # there were none
        return True
    rises = (after - before)[: len(after) // 20 * 20].reshape(20, -1).mean(axis=1)
    return bool(rises.mean() <= max(3 * rises.std() / math.sqrt(19), 0.02))


def shortfall(diagnostics: Diagnostics, main: int, total: int) -> tuple[int, str] | None:
    """The quantity that misses a target by most, and how; None if all meet them."""
    needed, is_main = (
        min(tuning.MAIN_ESS, tuning.MAIN_ESS_SHARE * total),
        np.arange(len(diagnostics.rhat)) < main,
    )
    ess = np.where(is_main, needed, tuning.OTHER_ESS_SHARE * needed)
    # R-hat is noisy in chains shorter than the default.
    rhat = 1 + (tuning.MAX_RHAT - 1) * np.where(is_main, 1.0, tuning.MAIN_ESS / needed)
    if not (diagnostics.ess_bulk >= ess).all():
        j = int((diagnostics.ess_bulk / ess).argmin())
        return j, f"the bulk ESS is {diagnostics.ess_bulk[j]:.0f} and should be {ess[j]:.0f}"
    if not (diagnostics.rhat <= rhat).all():
        j = int((diagnostics.rhat - rhat).argmax())
        return j, f"R-hat is {diagnostics.rhat[j]:.3f} and should be at most {rhat[j]:.3g}"
    return None
