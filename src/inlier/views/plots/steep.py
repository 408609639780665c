"""The bands of a line that may be vertical, which are drawn as x given y."""

from __future__ import annotations

import numpy as np

from inlier.arrays import Floats
from inlier.model.robust import INTERVAL, median, quantiles
from inlier.results.result import Result

_GRID = 100


def is_drawn_sideways(result: Result) -> bool:
    design = result.observations.design
    return result.model.relation.is_steep and len(design.columns) == 1 + design.intercept


def sideways_bands(result: Result, solution: int) -> tuple[Floats, Floats]:
    """Places along y, and at each the rows of `bands`, along x."""
    model, observations = result.model, result.observations
    *intercept, slope = result.relation_draws(solution)
    y = observations.response.y
    grid = np.linspace(y.min(), y.max(), _GRID)
    lines = (grid[:, None] - sum(intercept)) / slope
    scatter = result.draws[model.public_name("scatter")].ravel()[
        result.solutions[solution].positions
    ]
    x_error = float(median(observations.x_errors.sd[:, 0])) if observations.x_errors else 0.0
    variance = (
        scatter**2 * (1 + slope**-2) + x_error**2 + (median(observations.response.sd) / slope) ** 2
    )
    new = lines + np.sqrt(variance) * np.random.default_rng(0).standard_normal(len(slope))
    return grid, np.vstack([quantiles(lines, (0.5, *INTERVAL)), quantiles(new, INTERVAL)])
