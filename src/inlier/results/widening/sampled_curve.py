"""Least squares for a curve. Its errors are seldom Normal, so the fit is sampled."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from inlier.arrays import Floats
from inlier.data.measurements import Response
from inlier.defaults.noise.candidate import Candidate, OpenQuestions
from inlier.inference.exploration import explore
from inlier.inference.starts import NoStartError
from inlier.model.choices import Choices
from inlier.model.contamination import contamination_for
from inlier.model.distributions import distribution_for
from inlier.model.initial_fits import InitialFits
from inlier.model.scatter import NoScatter
from inlier.progress import Progress
from inlier.results.result import Result
from inlier.results.widening.good_rows import GoodRows

_LEFT_OUT = 1e4  # a row's error bar, in its residual and the usual error bar


class Refit(NamedTuple):
    result: Result
    initial: InitialFits


def refit(result: Result, candidate: Candidate, good: GoodRows) -> Refit | None:
    """The good rows with Normal noise of their weights, under the same priors. None if it fails."""
    misses, spare = good.y - result.fitted, len(good.rows) - len(result.model.relation.names)
    # With 2 rows fewer, a Normal has the variance of Student's t.
    scale = math.sqrt(np.sum((misses / good.sd)[good.rows] ** 2) / max(spare - 2, 1))
    if not 0 < scale < math.inf:
        return None
    sd = _LEFT_OUT * (np.abs(misses) + scale * good.sd[good.rows].max())
    sd[good.rows] = scale * good.sd[good.rows]
    try:
        [explored] = explore([_with_normal_noise(candidate, good, sd)], Progress())
    except NoStartError:
        return None
    record = explored.sample(result.record.draws.shape[2])
    found = Result(explored.model, record.thinned(result.values.size))
    return Refit(found, explored.candidate.initial) if record.converged else None


def _with_normal_noise(candidate: Candidate, good: GoodRows, sd: Floats) -> Candidate:
    initial, stated = candidate.initial, candidate.initial.observations.response
    response = Response(stated.name, stated.unit, good.y, sd, sd, 0 * sd, np.ones(len(sd)))
    observations = replace(initial.observations, response=response)
    spec = replace(initial.spec, model="normal", scatter=False)
    standard = sd / initial.scaling.scale
    initial = replace(
        initial,
        spec=spec,
        observations=observations,
        y=initial.scaling.from_data(good.y),
        sd=standard,
        precisions=standard[initial.rows] ** -2,
    )
    law, outliers = distribution_for(spec, observations), contamination_for(spec, two_valued=False)
    choices = Choices(candidate.choices.relation, law, NoScatter(), outliers)
    return Candidate(choices, initial, OpenQuestions())
