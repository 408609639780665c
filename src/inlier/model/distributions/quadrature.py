"""The probability of a window, for a law of which only the log density is known."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from inlier.arrays import Floats

_REACH = 1e4  # in widths; an open end is taken to be so far away
_HALVINGS = 24  # of the way to the edge of a law's support
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(24)


def log_integral(
    log_density: Callable[[Floats], Floats],
    low: Floats,
    high: Floats,
    inside: Floats,
    centre: Floats,
    width: float,
) -> Floats:
    """From `low` to `high`, for a law about `centre` that has some density at `inside`.

    Gauss–Legendre rules go each way from the point nearest to the centre, where the law may have
    a kink. Their nodes spread out as a sinh, which covers both a sharp fall and a heavy tail.
    """
    start = centre.clip(low, high)
    start = np.where(np.isfinite(log_density(start)), start, inside)
    unit = 0.3 * width / (1 + np.abs(start - centre) / width)
    total = np.full(centre.shape, -np.inf)
    for end in low, high:
        far = np.arcsinh(((end - start) / unit).clip(-_REACH, _REACH))
        if not far.any():
            continue
        far = _supported(lambda t: log_density(start + unit * np.sinh(t)), far)
        for node, weight in zip((_NODES + 1) / 2, _WEIGHTS / 2, strict=True):
            step = np.log(weight * unit * np.abs(far) * np.cosh(node * far))
            height = log_density(start + unit * np.sinh(node * far))
            total = np.logaddexp(total, np.where(height < np.inf, height + step, -np.inf))
    return total


def _supported(log_density: Callable[[Floats], Floats], far: Floats) -> Floats:
    """`far`, or where the density ends on the way there from zero."""
    reached = np.where(np.isfinite(log_density(far)), far, 0.0)
    for _ in range(_HALVINGS if (reached != far).any() else 0):
        middle = (reached + far) / 2
        finite = np.isfinite(log_density(middle))
        reached, far = np.where(finite, middle, reached), np.where(finite, far, middle)
    return reached
