"""What the draws themselves give away."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from inlier.model.constants import MAX_OUTLIER_FRACTION
from inlier.model.initial_fits import InitialFits
from inlier.results.result import Result
from inlier.sampling.sampler import shortfall


def concerns_of_draws(result: Result, initial: InitialFits) -> Iterator[str]:
    if not result.converged:
        size, total = len(result.model.relation.names), result.flat_draws.shape[1]
        missed = shortfall(result.record.diagnostics, size, total)
        cause = "its draws were still drifting into a region that it covers poorly"
        if missed:
            cause = f"for '{result.model.names[missed[0]]}', {missed[1]}"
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
    fractions, most = result.model.contamination.fractions, MAX_OUTLIER_FRACTION
    # Heavy tails can fill the fraction, and leave the relation as it is.
    telling = fractions and not result.model.contamination.follows
    if telling and np.mean(result.values.of(fractions[0]) > 0.9 * most) > 0.25:
        yield (
            f"The outlier fraction presses on its bound of {most:.0%}. The data may hold "
            "two populations, the relation may have another form, or the errors may be too small."
        )
    yield from _scatter_at_floor(result, initial)


def _scatter_at_floor(result: Result, initial: InitialFits) -> Iterator[str]:
    floor, margin = initial.scatter_floor, 1.2 if initial.floor_cause == "rounding" else 30
    if not floor or initial.floor_cause == "heaps":
        return
    if initial.floor_cause == "single rows":
        yield (
            "Every level of a pooled group has one row, so the data cannot tell its spread from "
            "the scatter. The priors share the noise between the two; the coefficients stand."
        )
        return
    if not (scales := result.model.choices.scatter.parameters):
        return
    # Uneven scatter has a higher bound, where the response's rounding would hide it.
    least = floor if len(scales) > 1 else scales[0].prior.support[0]
    typical = result.typical_values
    if any(typical.of(each.name) > margin * least for each in scales if each.prior.support[0] > 0):
        return
    floor *= initial.scaling.scale
    if initial.floor_cause == "rounding":
        yield (
            "The response is rounded so coarsely that the scatter cannot be measured. It is held "
            f"at {floor:.2g} or more; give error bars if you know better."
        )
    else:
        yield (
            "The inliers lie on the relation exactly, so the uncertainties show only the limit of "
            "the arithmetic. If the values are rounded or measured, give their error bars."
        )
