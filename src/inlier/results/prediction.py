"""The relation at new x, and verdicts on new measurements."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtri, stdtrit

from inlier.arrays import Floats, evenly
from inlier.data.expression import Name, names_in
from inlier.data.observations import Observations
from inlier.data.spec import as_pair
from inlier.data.table import Table
from inlier.errors import InputError
from inlier.models.row_kinds import Kind
from inlier.parallel import thread_map
from inlier.progress import Progress
from inlier.results.outliers import outlier_probabilities
from inlier.results.result import BLOCK_FLOATS, Result
from inlier.results.summary import INTERVAL, quantiles
from inlier.text import printable

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("mean", "lower", "upper", "predictive_lower", "predictive_upper")


def bands(
    result: Result,
    x: Floats,
    sd: Floats | None = None,
    *,
    solution: int | None = None,
    most_draws: int | None = None,
) -> Floats:
    """(column, row) with `COLUMNS`, at rows of the design whose measurements have errors `sd`."""
    positions = np.arange(result.flat_draws.shape[1])
    if solution is not None:
        positions = result.solutions[solution].positions
    count = min(most_draws or len(positions), len(positions))
    whole = not result.posterior.mean.row_by_row
    if whole:  # its rows cannot go in blocks, so fewer draws bound the memory
        count = min(count, max(200, 8 * BLOCK_FLOATS // max(len(x), 1)))
    positions = positions[evenly(count, len(positions))]
    draws, unit = result.relation_draws()[:, positions], result.posterior.y_unit
    scatters = result.scatters[:, positions]
    noise = unit.scale * _unit_noise(result, positions)

    def block(rows: slice) -> Floats:
        with np.errstate(all="ignore"):
            relation = result.posterior.mean.predict(draws, x[rows])
            width = scatters
            if result.posterior.uneven:
                width = result.posterior.scatter_weights(x[rows]) @ scatters
            if sd is not None:
                width = np.sqrt(width**2 + (sd[rows, None] / unit.scale) ** 2)
            new = relation + width * noise
            return np.vstack(
                [relation.mean(axis=1), quantiles(relation, INTERVAL), quantiles(new, INTERVAL)]
            )

    floats = BLOCK_FLOATS // (1 if result.spec.function else 16)
    step = max(1, len(x) if whole else floats // count)
    blocks = [slice(first, first + step) for first in range(0, len(x), step)]
    return np.hstack(
        [np.empty((len(COLUMNS), 0)), *thread_map(block, blocks, result.posterior.threads)]
    )


def _unit_noise(result: Result, positions: np.ndarray) -> Floats:
    """One value a draw, from shuffled quantiles, which add less noise than random numbers."""
    levels = np.random.default_rng([result.spec.seed, 2]).permutation(len(positions)) + 0.5
    levels /= len(positions)
    dof = result.posterior.family.tail_dof(result.posterior.split(result.values).noise)
    return np.asarray(ndtri(levels) if dof is None else stdtrit(dof[positions], levels), float)


def predict(result: Result, table: Table, yerr: Any = None) -> pd.DataFrame:
    import pandas as pd

    design = result.observations.design
    table = table.in_units_of(result.observations.table, design.variables)
    x = design.matrix(table)
    rows = np.flatnonzero(~np.isnan(x).any(axis=1))
    sd = _new_error_bars(result, table, x, yerr)
    values = np.full((len(table), len(COLUMNS)), np.nan)
    values[rows] = bands(result, x[rows], None if sd is None else sd[rows]).T
    return pd.DataFrame(values, pd.Index(table.index, tupleize_cols=False), list(COLUMNS))


def _new_error_bars(result: Result, table: Table, x: Floats, yerr: Any) -> Floats | None:
    """Those asked for, else the fit's own where the new table has them, in the formula's space."""
    response, asked = result.observations.response, yerr is not None
    yerr = yerr if asked else result.spec.yerr
    if yerr is None or (not asked and any(np.ndim(end) for end in as_pair(yerr) or [yerr])):
        return None
    try:
        ends = [table.per_row(end, "yerr", response.unit) for end in as_pair(yerr) or [yerr]]
    except InputError:
        if asked:
            raise
        return None
    sd: Floats = np.nan_to_num(np.abs(ends).mean(axis=0))
    expression = result.observations.formula.response
    if isinstance(expression, Name):
        return sd
    if response.flux and len(names_in(expression)) == 1:
        first = int(np.argmax(response.sd > 0))
        stored_sd = response.sd[first] / abs(response.slope[first])
        with np.errstate(all="ignore"):
            logged = response.flux.gain * result.relation_at(x) + response.flux.offset[first]
            carried: Floats = (
                sd / np.hypot(stored_sd * np.exp(logged), 2 * sd) / abs(response.flux.gain)
            )
            return carried
    slopes = np.abs(response.slope[response.sd > 0])
    if len(slopes) and np.ptp(slopes) < 1e-6 * slopes.max():
        return sd * float(slopes[0])
    if asked:
        raise InputError(printable(f"yerr cannot be carried to {response.name} at a new x."))
    return None


def outlier_probabilities_of(result: Result, observations: Observations) -> Floats:
    posterior = result.posterior
    far = posterior.cloud.is_far(observations.x) & posterior.family.guarded
    likelihood = posterior.likelihood_of(observations, np.where(far, Kind.FAR, Kind.ORDINARY))
    return outlier_probabilities(posterior, likelihood, result.values, Progress())
