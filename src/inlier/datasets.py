"""Example data."""

from __future__ import annotations

import pandas as pd

# fmt: off
_HOGG = {
    "x": [201, 244, 47, 287, 203, 58, 210, 202, 198, 158,
          165, 201, 157, 131, 166, 160, 186, 125, 218, 146],
    "y": [592, 401, 583, 402, 495, 173, 479, 504, 510, 416,
          393, 442, 317, 311, 400, 337, 423, 334, 533, 344],
    "sigma_y": [61, 25, 38, 15, 21, 15, 27, 14, 30, 16, 14, 25, 52, 16, 34, 31, 42, 26, 16, 22],
    "sigma_x": [9, 4, 11, 7, 5, 9, 4, 4, 11, 7, 5, 5, 5, 6, 6, 5, 9, 8, 6, 5],
    "rho_xy": [-0.84, 0.31, 0.64, -0.27, -0.33, 0.67, -0.02, -0.05, -0.84, -0.69,
               0.30, -0.46, -0.03, 0.50, 0.73, -0.52, 0.90, 0.40, -0.78, -0.56],
}
# fmt: on


def hogg2010() -> pd.DataFrame:
    """Return the 20 example points of Hogg, Bovy & Lang (2010).

    They are table 1 of "Data analysis recipes: Fitting a model to data", arXiv:1008.4686.

    Returns
    -------
    pandas.DataFrame
        The rows are labelled p1 to p20. The columns are `x`, `y`, their error bars `sigma_x` and
        `sigma_y`, and the correlation `rho_xy` of the two errors.
    """
    return pd.DataFrame(_HOGG, pd.Index([f"p{i}" for i in range(1, 21)], name="id"), dtype=float)
