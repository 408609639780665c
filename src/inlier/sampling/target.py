"""What the sampler asks of a model, and how it spends threads on it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from inlier.arrays import Floats
from inlier.parallel import SHORTEST_TILE_NS, thread_map, tiles
from inlier.progress import Progress

LogDensity = Callable[[Floats], Floats]


class Target(Protocol):
    """A density on all of R^d. Batches of points are arrays (d, count)."""

    @property
    def cost(self) -> float:
        """Rough nanoseconds for one point. An estimate, never a timing: it shapes the run."""

    @property
    def rows(self) -> int:
        """How much data there is, which says how nearly Gaussian to expect the density."""

    @property
    def loose(self) -> int:
        """How many coordinates, at the top, may be far from Gaussian however much data there is."""

    @property
    def threads(self) -> int:
        """How many may evaluate it at once."""

    def log_density(self, points: Floats) -> Floats:
        """Normalised so that its integral is the evidence; −inf, never NaN, where it is zero."""

    def log_volume(self, points: Floats) -> Floats | float:
        """Roughly how the width of the density varies, so that climbing seeks mass, not height."""

    def report(self, points: Floats) -> tuple[Floats, int]:
        """The quantities to diagnose, one a row, and how many at the top are of main interest."""


@dataclass(frozen=True)
class Evaluator:
    """Calls a target in tiles, on threads."""

    target: Target
    progress: Progress

    def __call__(self, points: Floats) -> Floats:
        return self.in_tiles(lambda tile: self.target.log_density(points[:, tile]), points.shape[1])

    def in_tiles(
        self, function: Callable[[slice], Floats], count: int, shortest: float = SHORTEST_TILE_NS
    ) -> Floats:
        """A number for each of `count` points, which costs about as much as the density."""

        def evaluate(tile: slice) -> Floats:
            with np.errstate(all="ignore"):
                values = function(tile)
            self.progress.advance(len(values))
            return values

        pieces = tiles(count, self.target.cost, shortest)
        if len(pieces) == 1:
            return evaluate(pieces[0])
        return np.concatenate(thread_map(evaluate, pieces, self.target.threads))
