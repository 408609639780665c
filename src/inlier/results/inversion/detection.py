"""How little a calibration can detect and quantify."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from inlier.arrays import Floats
from inlier.data.limits import check_limit
from inlier.errors import InputError
from inlier.model.robust import ONE_SIGMA
from inlier.results.inversion.calibration import Calibration, sought_variable
from inlier.results.inversion.intervals import OK, solve
from inlier.results.inversion.readings import Readings, other_variables, standards, usual_errors_at
from inlier.results.result import Result
from inlier.text import quoted

if TYPE_CHECKING:
    import pandas as pd

_ERROR_RATE = 0.05  # of false detections and of false negatives (Currie 1995)
_PROFILE_STEPS = 48
_BLANKS = 16  # for each draw
_MOST_CURVES = 100


def detection_limits(result: Result, x: str | None, cv: float, replicates: int) -> pd.DataFrame:
    import pandas as pd

    if not (isinstance(cv, int | float) and 0 < cv < 1):
        raise InputError(f"cv is a share between 0 and 1, such as 0.2, not {cv!r}.")
    if not (isinstance(replicates, int | np.integer) and 1 <= replicates <= 100):
        raise InputError(f"replicates must be a whole number from 1 to 100, not {replicates!r}.")
    calibration = Calibration(result, sought_variable(result, x))
    name = calibration.variable
    if calibration.low < 0 or calibration.is_date:
        raise InputError(f"Limits of detection are for amounts, which {quoted(name)} is not.")
    what = "one reading" if replicates == 1 else f"the mean of {replicates} readings"
    precise = f"{name} in the standards' range that {what} gives to within {cv:.0%} (one sd)"
    definitions = {
        "lod": f"the least {name} at which {what} is told from a blank 95% of the time, where 5% "
        "of blanks pass",
        "loq": f"the least {precise}",
        "upper_loq": f"the greatest {precise}",
    }
    rows = []
    for levels, typical in _curves(calibration, replicates):
        lod = _detection(calibration, typical)
        loq, upper = _quantification(calibration, typical, cv)
        values = lod, max(loq, lod), upper  # what cannot be detected is not quantified
        rows += [
            {"limit": limit, **levels, "value": value, "definition": text}
            for (limit, text), value in zip(definitions.items(), values, strict=True)
        ]
    return pd.DataFrame(rows).set_index("limit")


def _curves(calibration: Calibration, replicates: int) -> list[tuple[dict[str, Any], Readings]]:
    """A typical unknown for each combination of levels, with other numbers at their medians."""
    import pandas as pd

    observations = calibration.result.observations
    every = standards(calibration.result, calibration.variable)
    needed, _ = other_variables(observations, calibration.variable)
    levelled = [name for name in needed if name in observations.categories]
    keys = pd.DataFrame({name: every.others[name] for name in levelled})
    combinations = keys.drop_duplicates().to_dict("records") if levelled else [{}]
    check_limit(len(combinations), _MOST_CURVES, "The fit", "curves")
    size = (
        None if every.size is None else np.full(replicates, np.sort(every.size)[len(every.y) // 2])
    )
    zeros, found = np.zeros(replicates), []
    for combination in combinations:
        levels = {str(name): level for name, level in combination.items()}
        values = {n: levels[n] if n in levels else np.median(every.others[n]) for n in needed}
        others = {name: np.full(replicates, value) for name, value in values.items()}
        found.append((levels, Readings(zeros.astype(int), zeros, zeros, zeros, size, others)))
    return found


def _reading(calibration: Calibration, typical: Readings, y: Floats) -> Readings:
    """An unknown for each of `y`, which is for one trial or unit of exposure."""
    these = typical.of(np.zeros(len(y), dtype=np.int64))
    y = y[these.unknown] * these.sizes
    if calibration.result.model.distribution.discrete:  # whole counts with about that mean
        count = typical.counts[0]
        y = np.floor(y + (np.arange(len(y)) % count + 0.5) / count)
    return replace(these, y=y, sd=usual_errors_at(calibration.result, y))


def _detection(calibration: Calibration, typical: Readings) -> float:
    """NaN if the relation has no value at zero, or no standard can be told from a blank."""
    result = calibration.result
    from_blank = Calibration(result, calibration.variable, (0.0, None))
    ends = from_blank.mean(typical.of(np.zeros(2, np.int64)), np.array([0.0, calibration.high]))
    if not np.isfinite(ends).all():
        return np.nan
    blanks = _reading(from_blank, typical, np.full(_BLANKS, ends[0]))
    levels = np.random.default_rng([result.spec.seed, 6]).random(
        (len(blanks.y), from_blank.values.size)
    )
    with np.errstate(all="ignore"):
        drawn = from_blank.law(blanks, np.zeros(_BLANKS), from_blank.values).sample(levels)
    rising = ends[1] > ends[0]
    critical = np.nanquantile(
        blanks.means(drawn / blanks.sizes[:, None]), 1 - _ERROR_RATE if rising else _ERROR_RATE
    )
    found = solve(
        from_blank, _reading(from_blank, typical, np.array([critical])), 1 - 2 * _ERROR_RATE
    )
    limit = float(found.values[0, 2])
    return limit if limit <= calibration.high else np.nan


def _quantification(calibration: Calibration, typical: Readings, cv: float) -> tuple[float, float]:
    """The ends of the longest stretch of the precision profile that is within `cv`."""
    low, high = calibration.low, calibration.high
    least = low or 1e-3 * calibration.known[calibration.known > 0].min()

    def precision(x: Floats) -> Floats:
        y = calibration.mean(typical.of(np.zeros(len(x), dtype=np.int64)), x)
        level = ONE_SIGMA[1] - ONE_SIGMA[0]
        found = solve(calibration, _reading(calibration, typical, y), level, beyond=True)
        return np.where(found.status == OK, np.ptp(found.values[:, 1:], axis=1) / 2 / x, np.inf)

    x = np.geomspace(least, high, _PROFILE_STEPS)
    edges = np.flatnonzero(np.diff(np.r_[False, precision(x) <= cv, False])).reshape(-1, 2)
    if not len(edges):
        return np.nan, np.nan
    first, after = edges[np.ptp(edges, axis=1).argmax()]

    def crossing(good: int, bad: int) -> float:
        if not 0 <= bad < len(x):
            return float(x[good])
        finer = np.geomspace(x[good], x[bad], _PROFILE_STEPS // 2)
        return float(finer[max(int(np.r_[precision(finer) <= cv, False].argmin()) - 1, 0)])

    return crossing(first, first - 1), crossing(after - 1, after)
