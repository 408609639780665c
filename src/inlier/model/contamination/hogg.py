"""The mixture of Hogg, Bovy & Lang (2010), equation 17, with the flags summed out."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from inlier.arrays import Floats, Mask
from inlier.data.observations import Observations
from inlier.model.contamination.background import (
    BACKGROUND,
    background_guesses,
    background_parameters,
    fraction_guess,
)
from inlier.model.contamination.base import Contamination, Widths
from inlier.model.initial_fits import InitialFits, RoughFit
from inlier.model.layout import Values
from inlier.model.part import Guess, saved_part
from inlier.model.readings import Reading
from inlier.model.robust import median
from inlier.model.terms import Density, Residual, Term, common_exponent
from inlier.simd.jit import method
from inlier.simd.lanes import Lanes, load, sqrt

_FRACTION, _MEAN, _VARIANCE = range(3)


class HoggKernel(NamedTuple):
    table: Floats

    @method
    def mix(
        self,
        reading: Reading,
        inlier: Density,
        centre: Lanes,
        residual: Residual,
        scatter: Lanes,
        row: int,
        at: int,
    ) -> Term:
        inverse_sd = 1.0 / sqrt(reading.variance + (scatter + load(self.table, _VARIANCE, at)))
        z = (reading.y - load(self.table, _MEAN, at)) * inverse_sd
        outlier = reading.normal(z, inverse_sd)
        exponent, first, second = common_exponent(inlier[0], outlier[0])
        fraction = load(self.table, _FRACTION, at)
        good = inlier[1] * first  # 1 − fraction would round alike in every row
        return exponent, good - fraction * good, fraction * outlier[1] * second


@saved_part("hogg mixture")
@dataclass(frozen=True)
class HoggMixture(Contamination):
    summary = "the mixture of inliers and outliers of Hogg, Bovy & Lang (2010)"
    cost = 0.5
    fractions = ("outlier_fraction",)

    def suited_to(self, initial: InitialFits) -> Self:
        return replace(self, parameters=background_parameters(initial, 1.0))

    def guesses(self, initial: InitialFits, rough: RoughFit) -> list[Guess]:
        share, rows = float(np.mean(~rough.inliers)), len(initial.y)
        fraction = fraction_guess(share, rows)
        return background_guesses(self.parameters, initial.outliers(rough), share * rows, fraction)

    def kernel_for(self, observations: Observations) -> Callable[[Values], HoggKernel]:
        def kernel(values: Values) -> HoggKernel:
            background = values.of("outlier_mean"), values.of("outlier_sd") ** 2
            return HoggKernel(values.lanes(values.of("outlier_fraction"), *background))

        return kernel

    def simulate(
        self,
        values: Values,
        observations: Observations,
        centre: Floats,
        widths: Widths,
        rng: np.random.Generator,
    ) -> tuple[Mask, Floats]:
        sd = np.sqrt(widths.error_bar + widths.scatter + values.of("outlier_sd") ** 2)
        flags = rng.random(centre.shape) < values.of("outlier_fraction")
        return flags, values.of("outlier_mean") + sd * rng.standard_normal(centre.shape)

    def formula(self, inlier: str) -> str:
        return f"(1 − f) {inlier} + f Normal(outlier_mean, √(v + outlier_sd²))"

    def unquoted(self, medians: Mapping[str, float]) -> set[str]:
        return set(BACKGROUND)

    def flat_background(self, values: Values) -> tuple[float, float]:
        return float(median(values.of("outlier_mean"))), float(median(values.of("outlier_sd")))
