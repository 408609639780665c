"""For each level of a curve, a mixture of Student-t distributions that follows its posterior.

There is a component at each of some chains' states, with the curvature there. So the mixture
bends with a ridge, and is wide where the rows leave a level free.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inlier.arrays import Floats
from inlier.simd import WIDTH
from inlier.simd.jit import kernel
from inlier.simd.lanes import in_lanes, lane_table, load, splat, store

_NARROWING = 1.3  # of each component, since their centres are spread out too
_LEAST_FREEDOM = 4
_RIDGE = 1e-10


@dataclass(frozen=True)
class LevelMixtures:
    """Batches of effects are (level × term, chain)."""

    centres: Floats  # (level, component, term)
    factors: Floats  # (level, component, term, term): upper roots of the precisions

    @staticmethod
    def of(centres: Floats, precisions: Floats) -> LevelMixtures:
        steadied = precisions * (1 + _RIDGE * np.eye(centres.shape[2]))
        return LevelMixtures(centres, _NARROWING * np.linalg.cholesky(steadied, upper=True))

    @staticmethod
    def about(centres: Floats, widths: Floats) -> LevelMixtures:
        """About one centre in each level, with the same `widths` (component, term) in all."""
        factors = np.eye(widths.shape[1]) / widths[:, :, None]
        return LevelMixtures(
            centres[:, None].repeat(len(widths), axis=1), factors[None].repeat(len(centres), axis=0)
        )

    @staticmethod
    def joined(parts: list[LevelMixtures]) -> LevelMixtures:
        centres = np.concatenate([each.centres for each in parts], axis=1)
        factors = np.concatenate([each.factors for each in parts], axis=1)
        return LevelMixtures(np.ascontiguousarray(centres), np.ascontiguousarray(factors))

    def take(self, components: slice) -> LevelMixtures:
        return LevelMixtures(self.centres[:, components], self.factors[:, components])

    @property
    def _power(self) -> int:
        """Of the density's denominator. A whole one needs no logarithm."""
        return math.ceil((_LEAST_FREEDOM + int(self.centres.shape[2])) / 2)

    @property
    def _freedom(self) -> int:
        return 2 * self._power - int(self.centres.shape[2])

    @cached_property
    def _roots(self) -> Floats:
        """(term, term, level × component)"""
        size = self.centres.shape[2]
        roots = np.linalg.inv(self.factors).reshape(-1, size, size)
        return np.ascontiguousarray(roots.transpose(1, 2, 0), dtype=float)

    @cached_property
    def _heights(self) -> Floats:
        heights = np.einsum("lcjj->lcj", self.factors).prod(axis=2)
        return np.asarray(heights / heights.max(axis=1, keepdims=True))

    def draw(self, rng: np.random.Generator, chains: int) -> tuple[Floats, Floats]:
        """A component's centre and an offset from it, which is as likely as its opposite."""
        levels, components, size = self.centres.shape
        chosen = rng.integers(components, size=(levels, chains))
        chosen += components * np.arange(levels)[:, None]
        normal = rng.standard_normal((size, levels, chains))
        normal *= np.sqrt(self._freedom / rng.chisquare(self._freedom, (levels, chains)))
        offsets = np.zeros((levels, size, chains))
        for i, j in zip(*np.triu_indices(size), strict=True):
            offsets[:, i] += self._roots[i, j].take(chosen) * normal[j]
        centres = self.centres.reshape(-1, size).take(chosen, axis=0).swapaxes(1, 2)
        return centres.reshape(-1, chains), offsets.reshape(-1, chains)

    def log_density(self, effects: Floats) -> Floats:
        """(level, chain), up to a constant for each level."""
        count, densities = effects.shape[1], lane_table(len(self.centres), effects.shape[1])
        tables = self.centres, self.factors, self._heights, in_lanes(effects)
        _densities(*tables, 1 / self._freedom, self._power, count, densities)
        return np.log(densities[:, :count])


@kernel
def _densities(
    centres: Floats,
    factors: Floats,
    heights: Floats,
    effects: Floats,
    per_freedom: float,
    power: int,
    count: int,
    out: Floats,
) -> None:
    levels, components, size = centres.shape
    for at in range(0, count, WIDTH):
        for level in range(levels):
            total = splat(0.0)
            for each in range(components):
                distance = splat(0.0)
                for i in range(size):
                    score = splat(0.0)
                    for j in range(i, size):
                        offset = load(effects, level * size + j, at) - centres[level, each, j]
                        score += factors[level, each, i, j] * offset
                    distance += score * score
                fall, density = 1.0 / (1.0 + distance * per_freedom), splat(heights[level, each])
                for _ in range(power):
                    density *= fall
                total += density
            store(out, level, at, total)
