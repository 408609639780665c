"""The array types used throughout."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


# NumPy's own settings, whatever the caller's `np.seterr`. It decorates what users call.
usual_errors = np.errstate(divide="warn", over="warn", under="ignore", invalid="warn")

# glibc keeps freed memory only up to the size of the largest block that it has had back. Without
# this one, a small fit would spend a tenth of its time in taking the same pages again and again.
np.empty(2**21)


def finite(values: Floats, otherwise: float = 0.0) -> Floats:
    """With `otherwise` for NaN and infinity. `np.nan_to_num` has five times the overhead."""
    return np.where(np.isfinite(values), values, otherwise)


def upper_root(matrices: Floats) -> Floats:
    """The upper triangular R with R'R = M'M, which QR finds without squaring M's condition."""
    return np.asarray(np.linalg.qr(matrices, mode="r"))


def lower_root(roots: Floats) -> Floats:
    """The lower triangular L with a positive diagonal and LL' = RR', for each of `roots`."""
    lower = upper_root(roots.mT).mT
    return np.ascontiguousarray(lower * np.sign(lower.diagonal(0, -2, -1))[..., None, :])


def evenly(count: int, among: int) -> Ints:
    """`count` positions, evenly spread over `range(among)`."""
    return np.arange(count, dtype=np.int64) * among // count
