"""The relation at new x, and verdicts on new measurements."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import softmax

from inlier.arrays import Floats, evenly
from inlier.data.covariates import Covariates
from inlier.data.expression import Name, names_in
from inlier.data.measurements import read_sizes, refuse_first
from inlier.data.names import matches
from inlier.data.observations import Observations
from inlier.data.spec import as_pair, as_share
from inlier.data.table import Table
from inlier.errors import InputError
from inlier.inference.outlier_probabilities import outlier_probabilities
from inlier.inference.posterior import threads_for
from inlier.model.robust import INTERVAL, quantiles
from inlier.parallel import thread_map
from inlier.progress import Progress
from inlier.results.result import BLOCK_FLOATS, Result, points_frame
from inlier.text import printable

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("mean", "lower", "upper", "predictive_lower", "predictive_upper")


def bands(
    result: Result,
    covariates: Covariates,
    sd: Floats | None = None,
    *,
    solution: int | None = None,
    most_draws: int | None = None,
) -> Floats:
    """(column, row) with `COLUMNS`, at rows whose measurements have errors `sd`.

    They are for one trial or one unit of exposure. Rows that state neither have the median row's.
    """
    result = result.joint
    model, size, positions = result.model, len(covariates), np.arange(result.values.size)
    if covariates.size is None and (fitted := result.observations.response.size) is not None:
        covariates = replace(covariates, size=np.full(size, np.sort(fitted)[len(fitted) // 2]))
    if solution is not None:
        positions = result.solutions[solution].positions
    count = min(most_draws or len(positions), len(positions))
    whole = not model.relation.row_by_row
    if whole:  # its rows cannot go in blocks, so fewer draws bound the memory
        count = min(count, max(200, 8 * BLOCK_FLOATS // max(size, 1)))
    values = result.values.take(positions[evenly(count, len(positions))]).in_lanes()
    # One a draw. Shuffled quantiles add less noise than random numbers.
    levels = (np.random.default_rng([result.spec.seed, 2]).permutation(count) + 0.5) / count
    errors = np.zeros(1) if sd is None else (sd / model.scaling.scale) ** 2

    def block(rows: slice) -> Floats:
        these = covariates.take(rows)
        with np.errstate(all="ignore"):
            relation = model.relation_at(values, these.as_measured())
            law = model.law(values, these, relation, errors if sd is None else errors[rows])
            mean, new = law.mean, quantiles(law.sample(levels), INTERVAL)
            if these.levels:
                mean = model.relation_at(values, these) * these.sizes[:, None]
            new = np.rint(new) if model.distribution.discrete else new
            mean = mean / these.sizes[:, None]
            ends = quantiles(mean, INTERVAL), new / these.sizes
            return np.vstack([model.link.average(mean), *ends])

    floats = BLOCK_FLOATS // (1 if result.spec.function else 16)
    step = max(1, size if whole else floats // count)
    blocks = [slice(first, first + step) for first in range(0, size, step)]
    return np.hstack([np.empty((len(COLUMNS), 0)), *thread_map(block, blocks, threads_for(model))])


def predict(result: Result, table: Table, yerr: Any = None, **sizes: Any) -> pd.DataFrame:
    """`sizes` are any `trials` or `exposure` that were asked for."""
    import pandas as pd

    covariates = result.observations.covariates_of(table)
    covariates = replace(covariates, size=new_sizes(result, table, sizes))
    x = covariates.x
    rows = np.flatnonzero(~np.isnan(x).any(axis=1) & (covariates.sizes > 0))
    sd = _new_error_bars(result, table, x, yerr)
    values = np.full((len(table), len(COLUMNS)), np.nan)
    values[rows] = bands(result, covariates.take(rows), None if sd is None else sd[rows]).T
    if covariates.size is not None:
        values *= covariates.size[:, None]
        values[:, 3:] = np.rint(values[:, 3:])
        values[covariates.size == 0] = 0.0
    return pd.DataFrame(values, pd.Index(table.index, tupleize_cols=False), list(COLUMNS))


def new_sizes(result: Result, table: Table, asked: dict[str, Any]) -> Floats | None:
    """Those asked for, else the fit's own where the new table has them."""
    option = result.model.distribution.size_option
    for name in (name for name, given in asked.items() if given is not None and name != option):
        raise InputError(f"This fit's family takes no {name}.")
    if option is None:
        return None
    if (given := asked.get(option)) is None:
        given = getattr(result.spec, option)
        given = option if np.ndim(given) else given
        if given is None or (isinstance(given, str) and not matches(given, table.names)):
            return None
    size = read_sizes(table, given, option)
    if option == "trials":
        refuse_first(size % 1 > 0, table, "trials is {:g}, but it must be a whole number", size)
    return size


def _new_error_bars(result: Result, table: Table, x: Floats, yerr: Any) -> Floats | None:
    """Those asked for, else the fit's own where the new table has them, in the formula's space."""
    response, asked = result.observations.response, yerr is not None
    yerr = yerr if asked else result.spec.yerr
    if yerr is None and matches(
        stored := names_in(result.observations.formula.response)[0], table.names
    ):
        yerr = table.written_errors(stored)
        asked = yerr is not None
    if yerr is None or (not asked and any(np.ndim(end) for end in as_pair(yerr) or [yerr])):
        return None
    expression = result.observations.formula.response
    shares = [as_share(end, table.names) for end in as_pair(yerr) or [yerr]]
    if (share := float(np.array(shares, dtype=float).mean())) >= 0:
        if isinstance(expression, Name):
            with np.errstate(all="ignore"):
                return np.asarray(share * np.abs(result.relation_at(x)))
        if np.ptp(response.sd) < 0.02 * response.sd.max():  # as under a logarithm
            column = result.observations.table.numbers(names_in(expression)[0])
            per_share = np.abs(response.slope * column[result.observations.kept])
            return np.full(len(x), share * float(np.median(per_share)))
    try:
        ends = [table.per_row(end, "yerr", response.unit) for end in as_pair(yerr) or [yerr]]
    except InputError:
        if asked:
            raise
        return None
    sd: Floats = np.nan_to_num(np.abs(ends).mean(axis=0))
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


def classify(result: Result, observations: Observations, threshold: float) -> pd.DataFrame:
    model, values, covariates = result.model, result.joint.sampled_values, observations.covariates
    likelihood = model.likelihood_of(replace(observations, levels=covariates.as_measured().levels))
    p_outlier = outlier_probabilities(model, likelihood, values, Progress())
    new = [codes < 0 for codes, _ in covariates.levels]
    new += [
        covariates.x[:, each.column] == len(each.levels) for each in model.relation.level_blocks
    ]
    unseen = np.flatnonzero(np.any(new, axis=0))
    step = max(1, BLOCK_FLOATS // values.size)
    # The row is all that is known of a new level, so its density weighs the draws of that.
    for rows in (unseen[first : first + step] for first in range(0, len(unseen), step)):
        with np.errstate(all="ignore"):
            log_density, responsibility = likelihood.pointwise(values, rows)
        weighed = (softmax(log_density, axis=1) * responsibility).sum(axis=1)
        p_outlier[rows] = weighed if result.has_outliers else np.nan
    return points_frame(observations, p_outlier, result.fitted_at(covariates), threshold)
