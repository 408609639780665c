"""Whether a calibration gives its standards back."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from inlier.data.limits import check_limit
from inlier.results.inversion.calibration import Calibration, sought_variable
from inlier.results.inversion.intervals import OK
from inlier.results.inversion.readings import standards
from inlier.results.inversion.replicates import solve_replicates
from inlier.results.inversion.unknowns import frame_of
from inlier.results.outliers import checked_threshold
from inlier.results.result import Result

if TYPE_CHECKING:
    import pandas as pd


_MOST_STANDARDS = 100_000


def recoveries(result: Result, x: str | None, threshold: float) -> pd.DataFrame:
    import pandas as pd

    calibration = Calibration(result, sought_variable(result, x))
    readings = standards(result, calibration.variable)
    stored = {calibration.variable: calibration.as_stored(calibration.known)}
    keys = pd.DataFrame(readings.others | stored)
    groups = keys.groupby(list(keys.columns))
    labels, of_row = groups.size().index, np.asarray(groups.ngroup(), dtype=np.int64)
    check_limit(len(labels), _MOST_STANDARDS, "The fit", "distinct standards")
    # A standard that has only outliers is read from those, which shows how far off it is.
    good = ~(result.record.p_outlier >= checked_threshold(threshold))
    good |= (np.bincount(of_row, good) == 0)[of_row]
    rows = np.flatnonzero(good)[of_row[good].argsort(kind="stable")]
    found, wild = solve_replicates(calibration, readings.take(rows, of_row[rows]), beyond=True)
    used = np.bincount(of_row[rows]) - wild
    nominal = np.zeros(len(labels))  # a percentage of a date has no meaning
    if not calibration.is_date:
        nominal[of_row] = calibration.known
    recovery = 100 * found.values[:, 0] / np.where(nominal == 0, np.nan, nominal)
    found.values[found.status != OK, 0] = np.nan
    return frame_of(calibration, found.values, labels).assign(
        status=found.status,
        n=used,
        left_out=np.bincount(of_row) - used,
        recovery=recovery,
    )
