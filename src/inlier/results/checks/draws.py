"""What the draws themselves give away."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from inlier.models.families.background import MAX_FRACTION
from inlier.results.result import Result
from inlier.sampling.sampler import shortfall


def concerns_of_draws(result: Result) -> Iterator[str]:
    if not result.converged:
        size, total = len(result.posterior.mean.names), result.flat_draws.shape[1]
        missed = shortfall(result.record.diagnostics, size, total)
        cause = "its draws were still drifting into a region that it covers poorly"
        if missed:
            cause = f"for '{result.posterior.names[missed[0]]}', {missed[1]}"
        yield (
            f"The sampler did not converge: {cause}. Do not publish these numbers. More draws, "
            "fewer terms or tighter priors may help."
        )
    if result.record.solution.any():
        shares = ", ".join(f"{solution.probability:.0%}" for solution in result.solutions)
        yield (
            f"The data support {len(result.solutions)} distinct relations ({shares}). The overall "
            "summary mixes them; read each in `solutions`."
        )
    fraction = result.noise_draws("outlier_fraction")
    if fraction is not None and np.mean(fraction > 0.9 * MAX_FRACTION) > 0.25:
        yield (
            f"The outlier fraction presses on its bound of {MAX_FRACTION:.0%}. The data may hold "
            "two populations, the relation may have another form, or the errors may be too small."
        )
    yield from _scatter_at_floor(result)


def _scatter_at_floor(result: Result) -> Iterator[str]:
    survey, scatter = result.posterior.survey, result.scatters.max(axis=0)
    at_floor = scatter < (1.2 if survey.rounded else 30) * survey.scatter_floor
    if not result.spec.scatter or 2 * at_floor.sum() < len(scatter):
        return
    floor = survey.scatter_floor * result.posterior.y_unit.scale
    if survey.rounded:
        yield (
            "The response is rounded so coarsely that the scatter cannot be measured. It is held "
            f"at {floor:.2g} or more; give error bars if you know better."
        )
    else:
        yield (
            "The inliers lie on the relation exactly, so the uncertainties show only the limit of "
            "the arithmetic. If the values are rounded or measured, give their error bars."
        )
