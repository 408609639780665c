"""The population of outliers that ignores the relation, shared by `hogg` and `mixture`."""

from __future__ import annotations

import math

import numpy as np

from inlier.arrays import Floats
from inlier.model.constants import COEFFICIENT_SCALE, MAX_OUTLIER_FRACTION
from inlier.model.initial_fits import InitialFits
from inlier.model.parameters import Estimate, Parameter
from inlier.model.part import Guess
from inlier.model.priors import Beta, HalfCauchy, HalfNormal, Normal, Student4
from inlier.model.robust import MAD_TO_SD, median, median_and_spread
from inlier.model.scaling import Scaling

BACKGROUND = frozenset({"outlier_mean", "outlier_sd"})
_RESOLUTION = 1e-9
_TIED = 4  # fewer outliers of one value leave most of the mass with a wide background


def background_parameters(
    initial: InitialFits, shape: float, floor: float = 0.0, far_centre: float = 0.0
) -> tuple[Parameter, ...]:
    """The outlier fraction is Beta(1, `shape`), and the background at least `floor` wide.

    Its mean's prior reaches `far_centre`, the y of any cluster far out in x. Otherwise the relation
    would be the cheaper way to get there, and the background would take the good rows.
    """
    width, gelman = initial.spec.prior_scale, initial.spec.gelman
    reach = max(abs(far_centre), 1.0)
    anchor = far_centre if reach > 1 else _cluster_centre(initial.outliers(initial.best))
    if abs(anchor) > 1 / _RESOLUTION:  # a narrower background would feed on rounding
        floor = max(floor, _RESOLUTION * abs(anchor))
    return (
        Parameter(
            "outlier_fraction",
            Beta(1.0, 1.0 if gelman else shape, MAX_OUTLIER_FRACTION),
            domain=(0.0, 1.0),
            knee=min(MAX_OUTLIER_FRACTION, 2 / len(initial.y)),
        ),
        Parameter(
            "outlier_sd",
            (HalfNormal if gelman else HalfCauchy)(width, floor),
            Scaling(0.0, initial.scaling.scale),
            in_y_units=initial.in_y_units,
        ),
        Parameter(
            "outlier_mean",
            Normal(COEFFICIENT_SCALE * width) if gelman else Student4(width * reach),
            initial.scaling,
            in_y_units=initial.in_y_units,
            spreads_with="outlier_sd",
            anchor=anchor,
            prior_spreads=not gelman and reach == 1,
        ),
    )


def background_guesses(
    parameters: tuple[Parameter, ...], outliers: Floats, count: float, fraction: Estimate
) -> list[Guess]:
    """The background may cover all of the outliers, most of them, one tied value, or none.

    `outliers` are a sample of about `count`.
    """
    shapes = [(0.0, 0.7)]
    if len(outliers):
        mean = float(outliers.sum()) / len(outliers)
        sd = math.sqrt((outliers - mean) @ (outliers - mean) / len(outliers))
        shapes.insert(0, (mean, sd if len(outliers) > 2 else max(sd, abs(mean), 0.3)))
    if len(outliers) > 2:
        shapes.insert(1, median_and_spread(outliers))
    if (tied := _tied_value(outliers, 2)) is not None:
        shapes.insert(0, (tied, 0.0))
    floor = next(each.prior.support[0] for each in parameters if each.name == "outlier_sd")
    shapes = [(mean, max(sd, 1.2 * floor)) for mean, sd in shapes]
    return [
        {
            "outlier_fraction": fraction,
            "outlier_sd": (sd + 1e-3, (sd + 1e-3) / math.sqrt(1 + 1.5 * (count + 1))),
            "outlier_mean": (mean, (sd + 1e-3) / math.sqrt(count + 1)),
        }
        for mean, sd in shapes
    ]


def fraction_guess(share: float, rows: int, high: float = MAX_OUTLIER_FRACTION) -> Estimate:
    margin = high / (rows + 4)
    fraction = min(max(share, margin), high - 2 * margin)
    binomial = math.sqrt(fraction * (1 - fraction) / (rows + 2))
    return fraction, min(binomial, fraction * (1 - fraction / high))


def _tied_value(outliers: Floats, least: int) -> float | None:
    """A stand-in such as −999, if at least so many outliers share one."""
    if len(set(outliers.tolist())) > len(outliers) + 1 - least:
        return None
    values, counts = np.unique(outliers, return_counts=True)
    return float(values[counts.argmax()]) if counts.max() >= least else None


def _cluster_centre(outliers: Floats) -> float:
    """Where the outliers lie, if they lie together and away from the rest; else the centre."""
    if len(outliers) < 3:
        return 0.0
    if (tied := _tied_value(outliers, _TIED)) is not None:
        return tied
    centre = float(median(outliers))
    distances = np.abs(outliers - centre)
    together = np.count_nonzero(distances < abs(centre) / 2) >= 3
    return centre if together and abs(centre) > 2 * MAD_TO_SD * median(distances) else 0.0
