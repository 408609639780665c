"""Whether a posterior's kernels work in single precision, which is twice as fast."""

from __future__ import annotations

import numpy as np

from inlier.arrays import Floats, evenly
from inlier.sampling.modes import Ellipsoids
from inlier.sampling.target import LogDensity
from inlier.simd import WIDTH

_WORTH_NARROWING_NS = 400  # for a point; with fewer rows, a second kernel is not worth compiling
# Single precision may change the log density by this much between two draws, and all draws alike
# by the second number, which only the evidence feels.
_SPREAD, _OFFSET = 0.06, 0.4
_MARGIN, _REACH = 2.0, 1.5  # a first trial must pass by this factor, so many sd from the starts


class KernelPrecision:
    """Its methods take a log density that follows `narrow`, in any coordinates."""

    def __init__(self, cost: float) -> None:
        self._worth_narrowing = cost >= _WORTH_NARROWING_NS
        self.narrow = False
        self.blur = 0.0  # the range of the log density's error

    def choose(self, log_density: LogDensity, about: Ellipsoids) -> None:
        """Use single precision if it gives the same density there."""
        if not self._worth_narrowing:
            return
        each, d = np.arange(WIDTH) % len(about.centres), about.centres.shape[1]
        steps = _REACH * np.random.default_rng(0).standard_normal((WIDTH, d, 1))
        points = about.centres[each] + (about.roots[each] @ steps)[:, :, 0]
        self._narrow_if_same(log_density, points.T, _MARGIN)

    def held(self, log_density: LogDensity, draws: Floats) -> bool:
        """Whether it was enough where the chains went. If not, it is double from now on."""
        if not self.narrow:
            return True
        return self._narrow_if_same(log_density, draws[:, evenly(WIDTH, draws.shape[1])], 1.0)

    def _narrow_if_same(self, log_density: LogDensity, points: Floats, margin: float) -> bool:
        found = []
        for self.narrow in False, True:
            found.append(np.fmax(log_density(points), -1e300))
        errors = np.subtract(*found)[np.maximum(*found) > -1e300]
        spread, offset = (np.ptp(errors), abs(errors[0])) if len(errors) else (np.inf, np.inf)
        self.narrow = bool(margin * spread < _SPREAD and margin * offset < _OFFSET)
        self.blur = float(spread) if self.narrow else 0.0
        return self.narrow
