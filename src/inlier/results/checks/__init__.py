"""Plain words for when a fit should not be taken at face value."""

from inlier.defaults.noise.candidate import Candidate
from inlier.results.checks.classic import concerns_of_classic_models
from inlier.results.checks.draws import concerns_of_draws
from inlier.results.checks.flags import concerns_of_flags
from inlier.results.checks.majority import concerns_of_majority
from inlier.results.checks.measurements import concerns_of_measurements
from inlier.results.checks.patterns import concerns_of_residuals
from inlier.results.checks.priors import concerns_of_priors, unbounded
from inlier.results.result import Result

__all__ = ["concerns", "unbounded"]


def concerns(result: Result, candidate: Candidate) -> list[str]:
    return [
        *result.observations.notes,
        *concerns_of_draws(result, candidate.initial),
        *concerns_of_classic_models(result, candidate.initial),
        *concerns_of_measurements(result),
        *concerns_of_priors(result, candidate.initial),
        *concerns_of_flags(result, candidate.initial),
        *concerns_of_majority(result, candidate.initial),
        *concerns_of_residuals(result, candidate),
    ]
