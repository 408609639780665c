"""Noise that is correlated between rows: along a series, or by a covariance that is known.

The good rows are jointly Gaussian. Outliers are independent of them and of each other, and have the
law that they would have beside independent rows of the same variance.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from inlier.arrays import Floats
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.errors import InputError
from inlier.model.constants import SERIAL_LENGTH_POWER, SERIAL_LENGTHS
from inlier.model.dependence.base import Dependence
from inlier.model.initial_fits import InitialFits, RoughFit
from inlier.model.layout import Values
from inlier.model.parameters import Parameter
from inlier.model.part import Guess, Naming, saved_part
from inlier.model.priors import HalfCauchy, HalfNormal, PowerLaw
from inlier.model.scaling import Scaling
from inlier.text import quoted

_SD, _LENGTH = "serial_sd", "serial_length"


def check_correlated(spec: Spec, observations: Observations) -> None:
    """Refuse what would make the good rows anything but jointly Gaussian."""
    response, known = observations.response, observations.covariance is not None
    unusable = {
        "ycov": known and observations.series,
        "pooled terms": observations.groupings,
        "the student model": spec.model == "student",
        "another family than the Gaussian": spec.family not in (None, "gaussian")
        or response.outcomes,
        f"the {spec.link} link": spec.link not in (None, "identity"),
        "xerr": observations.x_errors,
        "limits": response.side.any(),
        "truncation": response.window,
        "asymmetric error bars": (response.lower != response.upper).any(),
        f"scatter={spec.scatter!r}": spec.scatter == "orthogonal"
        or (known and spec.scatter not in (True, False, "rescale")),
    }
    for what in (what for what, given in unusable.items() if given):
        option = "serial" if observations.series else "ycov"
        raise InputError(
            f"{option} makes the good rows jointly Gaussian, and cannot go with {what}."
        )


@saved_part("serial noise")
@dataclass(frozen=True)
class SerialNoise(Dependence):
    """An Ornstein–Uhlenbeck process, which at even spacing is autoregressive of order one."""

    summary = "noise whose correlation decays exponentially along the series"
    correlates_noise = True

    @property
    def spreads(self) -> tuple[str, ...]:
        return (_SD,)

    def suited_to(self, initial: InitialFits) -> Self:
        series, spec = initial.observations.series, initial.spec
        assert series is not None
        white = math.hypot(initial.best.scatter, initial.typical_error)
        shortest, longest = SERIAL_LENGTHS
        parameters = (
            Parameter(
                _SD,
                (HalfNormal if spec.gelman else HalfCauchy)(spec.prior_scale),
                Scaling(0.0, initial.scaling.scale),
                in_y_units=True,
                knee=white * len(initial.y) ** -0.25 / 4,
            ),
            Parameter(
                _LENGTH,
                PowerLaw(SERIAL_LENGTH_POWER, shortest * series.spacing, longest * series.span),
                domain=(0.0, math.inf),
                knee=series.spacing,
            ),
        )
        return replace(self, parameters=parameters)

    def guesses(self, initial: InitialFits, rough: RoughFit) -> list[Guess]:
        series = initial.observations.series
        assert series is not None
        sd = 0.7 * math.hypot(rough.scatter, initial.typical_error / 2)
        lengths = series.spacing, math.sqrt(series.spacing * series.span)
        return [{_SD: (sd, sd / 4), _LENGTH: (each, each / 3)} for each in lengths]

    def shared_variance(self, values: Values) -> Floats:
        return values.of(_SD) ** 2

    def decay_rate(self, values: Values) -> Floats:
        return 1 / values.of(_LENGTH)

    def variance_terms(self, name: Naming) -> list[str]:
        return [f"{name(_SD)}²"]

    def units(self, observations: Observations, of_relation: dict[str, str]) -> dict[str, str]:
        return {_LENGTH: observations.series.unit if observations.series else ""}

    def sentences(self, observations: Observations, name: Naming) -> Iterator[str]:
        series = observations.series
        assert series is not None
        within = f", in one level of {quoted(series.group_name)}," if series.group_name else ""
        yield (
            f"Good rows that are d apart in {quoted(series.name)}{within} have the covariance "
            f"{name(_SD)}² exp(−d / {name(_LENGTH)})."
        )


@saved_part("known covariance")
@dataclass(frozen=True)
class KnownCovariance(Dependence):
    summary = "errors with the stated covariance"
    correlates_noise = True

    def sentences(self, observations: Observations, name: Naming) -> Iterator[str]:
        yield "The good rows' errors have the covariance ycov, whose diagonal is yerr²."
