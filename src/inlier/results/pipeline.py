"""The one way from observations to a result, for single fits, groups and sensitivity alike.

It has three steps: `choose` the candidates from the data, `explore` their modes, and `conclude`.
That is to `sample_likely` ones, `weigh` them, and have the result `checked`.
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
from inlier.defaults.noise.weighing import Candidate
from inlier.inference.exploration import Explored, explore
from inlier.inference.record import Record
from inlier.model.constants import SAMPLED_PROBABILITY
from inlier.parallel import serial_blas
from inlier.progress import Progress
from inlier.results.averaging import averaged
from inlier.results.checks import concerns
from inlier.results.noise_kinds import noise_table
from inlier.results.result import Result
from inlier.results.widening import widened
from inlier.sampling.weights import normalised

__all__ = ["checked", "choose", "conclude", "explore", "run", "sample_likely", "weigh"]

_MORE_DRAWS = (1, 2, 4)


def run(spec: Spec, observations: Observations, progress: Progress) -> Result:
    with serial_blas():
        return conclude(explore(choose(spec, observations), progress))


def conclude(explored: Sequence[Explored], *, check: bool = True) -> Result:
    weighed = weigh(sample_likely(explored))
    return checked(weighed) if check else weighed.result


class Sampled(NamedTuple):
    explored: Sequence[Explored]
    records: dict[int, Record]  # of the likely ones, by their position


class Weighed(NamedTuple):
    result: Result
    likeliest: Candidate


def sample_likely(explored: Sequence[Explored], least_ess: float = 0) -> Sampled:
    """Each kind of noise that is probable enough."""
    likely = _worth_sampling(explored, normalised(np.array([each.log_odds for each in explored])))
    return Sampled(explored, {at: _sampled(explored[at], least_ess) for at in likely})


def weigh(found: Sampled) -> Weighed:
    """Widen each kind's draws where its residuals ask for it, and average over the kinds."""
    explored, likely = found.explored, list(found.records)
    log_odds = np.array([each.log_odds for each in explored])
    results = [_widened(explored[at], record) for at, record in found.records.items()]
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
        result = result.with_record(record)
    return Weighed(result, explored[likely[order[0]]].candidate)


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


def _sampled(exploration: Explored, least_ess: float) -> Record:
    """A run whose coefficients fall short of `least_ess` is made again, longer."""
    model = exploration.model
    for more in _MORE_DRAWS:
        record = exploration.sample(more * model.spec.draws)
        ess = record.diagnostics.ess_bulk[: len(model.relation.names)].min()
        if not (record.converged and ess < least_ess):
            break
    return record


def _widened(exploration: Explored, record: Record) -> Result:
    result = Result(exploration.model, record)
    return result.with_record(widened(result, exploration.candidate))
