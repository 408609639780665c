"""The one way from observations to a result, for single fits, groups and sensitivity alike.

Its steps are to `choose` the candidates from the data, `explore` their modes, `sample_likely` ones,
`weigh` those, and have the result `checked`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from inlier.arrays import Floats
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.defaults.choose import choose
from inlier.defaults.noise.candidate import Candidate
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

__all__ = ["checked", "choose", "explore", "run", "sample_likely", "weigh"]

_MORE_DRAWS = (1, 2, 4)


class Sampled(NamedTuple):
    candidates: list[Candidate]
    log_odds: Floats  # by Laplace's approximation
    results: dict[int, Result]  # of the likely candidates, by their position


class Weighed(NamedTuple):
    result: Result
    likeliest: Candidate


def run(spec: Spec, observations: Observations, progress: Progress) -> Result:
    with serial_blas():
        return checked(weigh(sample_likely(explore(choose(spec, observations), progress))))


def sample_likely(explored: Sequence[Explored], least_ess: float = 0) -> Sampled:
    """Each kind of noise that is probable enough."""
    log_odds = np.array([each.log_odds for each in explored])
    likely = _worth_sampling(explored, normalised(log_odds))
    results = {position: _sampled(explored[position], least_ess) for position in likely}
    return Sampled([each.candidate for each in explored], log_odds, results)


def weigh(found: Sampled) -> Weighed:
    """Widen each kind's draws where its residuals ask for it, and average over the kinds."""
    candidates, log_odds, likely = found.candidates, found.log_odds.copy(), list(found.results)
    results = [
        each.with_record(widened(each, candidates[at])) for at, each in found.results.items()
    ]
    # Sampling gives a better evidence than Laplace's approximation.
    sampled = [
        result.record.joint_log_evidence + candidates[position].log_prior
        for position, result in zip(likely, results, strict=True)
    ]
    if has_evidence := not np.isnan(sampled).any():
        log_odds += sampled[0] - log_odds[0]
        log_odds[likely] = sampled
    order = np.argsort(-log_odds[likely], kind="stable")
    result = averaged([results[j] for j in order], normalised(log_odds[likely][order]))
    if len(candidates) > 1 or candidates[0].questions.of_good_rows:
        correlations = {at: each.record.noise for at, each in zip(likely, results, strict=True)}
        priors = np.logaddexp.reduce([each.log_prior for each in candidates])
        evidence = np.logaddexp.reduce(log_odds) - priors if has_evidence else np.nan
        record = replace(
            result.record,
            joint_log_evidence=float(evidence),
            noise=noise_table(candidates, log_odds, correlations),
        )
        result = result.with_record(record)
    return Weighed(result, candidates[likely[order[0]]])


def checked(weighed: Weighed) -> Result:
    weighed.result.warnings = concerns(*weighed)
    return weighed.result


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
    return Result(model, record)
