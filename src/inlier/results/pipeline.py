"""The one way from observations to a result, for single fits, groups and sensitivity alike.

It has three steps: `choose` the candidates from the data, `explore` their modes, and `conclude`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from inlier.arrays import Floats
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.defaults.choose import choose
from inlier.inference.exploration import Explored, explore
from inlier.model.constants import SAMPLED_PROBABILITY
from inlier.parallel import serial_blas
from inlier.progress import Progress
from inlier.results.averaging import averaged
from inlier.results.checks import concerns
from inlier.results.noise_kinds import noise_table
from inlier.results.result import Result
from inlier.results.widening import widened
from inlier.sampling.weights import normalised

__all__ = ["choose", "conclude", "explore", "run"]

_MORE_DRAWS = (1, 2, 4)


def run(spec: Spec, observations: Observations, progress: Progress) -> Result:
    with serial_blas():
        return conclude(explore(choose(spec, observations), progress))


def conclude(explored: Sequence[Explored], least_ess: float = 0, *, check: bool = True) -> Result:
    """Sample each kind of noise that is probable enough, average over them, and check."""
    log_odds = np.array([each.log_odds for each in explored])
    likely = _worth_sampling(explored, normalised(log_odds))
    results = [_sampled(explored[position], least_ess) for position in likely]
    # Sampling gives a better evidence than Laplace's approximation.
    sampled = [
        result.record.joint_log_evidence + explored[position].candidate.log_prior
        for position, result in zip(likely, results, strict=True)
    ]
    if has_evidence := not np.isnan(sampled).any():
        log_odds += sampled[0] - log_odds[0]
        log_odds[likely] = sampled
    order = np.argsort(-log_odds[likely], kind="stable")
    result = averaged([results[j] for j in order], normalised(log_odds[likely][order]))
    if any(explored[0].candidate.questions):
        correlations = {at: each.record.noise for at, each in zip(likely, results, strict=True)}
        candidates = [each.candidate for each in explored]
        priors = np.logaddexp.reduce([each.log_prior for each in candidates])
        evidence = np.logaddexp.reduce(log_odds) - priors if has_evidence else np.nan
        record = replace(
            result.record,
            joint_log_evidence=float(evidence),
            noise=noise_table(candidates, log_odds, correlations),
        )
        result = Result(result.model, record)
    if check:
        result.warnings = concerns(result, explored[likely[order[0]]].candidate)
    return result


def _worth_sampling(explored: Sequence[Explored], probabilities: Floats) -> list[int]:
    """The likeliest, and the others that are likely enough and that one model can hold with it."""
    likely, sides = [0], {explored[0].candidate.skew} - {0}
    for position in range(1, len(explored)):
        skews = sides | {explored[position].candidate.skew} - {0}
        if probabilities[position] >= SAMPLED_PROBABILITY and len(skews) < 2:
            likely, sides = [*likely, position], skews
    return likely


def _sampled(exploration: Explored, least_ess: float) -> Result:
    """A run whose coefficients fall short of `least_ess` is made again, longer."""
    model = exploration.model
    for more in _MORE_DRAWS:
        record = exploration.sample(more * model.spec.draws)
        ess = record.diagnostics.ess_bulk[: len(model.relation.names)].min()
        if not (record.converged and ess < least_ess):
            break
    return Result(model, widened(Result(model, record), exploration.candidate))
