"""Solving for a curve's linear parameters, given the others (Golub & Pereyra 1973)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.model.relations.curves.function import Curve
from inlier.model.scaling import Scaling
from inlier.simd import WIDTH
from inlier.simd.jit import kernel
from inlier.simd.lanes import absolute, at_least, at_most, if_less, lane_table, load, splat, store
from inlier.simd.special import log

_TABLE_FLOATS = 2**18  # batches are cut to about this size


class Projected(NamedTuple):
    """Arrays have a column for each vector."""

    values: Floats  # with the linear parameters solved for
    loss: Floats  # twice the negative log likelihood of a row, up to a constant
    squares: Floats  # of the residuals, under the weights that were given
    residuals: Floats  # (row, vector), in units of each row's rough noise
    weights: Floats  # (row, vector), for a next step

    def take(self, vectors: Ints | Mask | slice) -> Projected:
        return Projected(*(each[..., vectors] for each in self))

    @staticmethod
    def joined(*parts: Projected) -> Projected:
        return Projected(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))


@dataclass(frozen=True)
class Projection:
    """A curve and some rows. Arrays of values are (parameter, vector)."""

    curve: Curve
    x: Floats  # (predictor, row)
    y: Floats  # in the data's units
    scaling: Scaling
    inverse_sd: Floats  # of each row, relative to a typical one
    linear: Ints
    limits: Floats  # (2, parameter)
    tail: float = 0.0  # one over the degrees of freedom of Student's t; zero for least squares

    def __len__(self) -> int:
        return len(self.y)

    def on_rows(self, rows: Ints) -> Projection:
        x = np.ascontiguousarray(self.x[:, rows])
        return replace(self, x=x, y=self.y[rows], inverse_sd=self.inverse_sd[rows])

    @cached_property
    def nonlinear(self) -> Ints:
        return np.delete(np.arange(self.limits.shape[1]), self.linear)

    @cached_property
    def _probes(self) -> tuple[Floats, Floats, Floats, bool]:
        """The linear parameters' origins, the steps from there, and their limits in steps."""
        low, high = self.limits[:, self.linear]
        origin, size = np.clip(0.0, low, high), abs(self.scaling.centre) + self.scaling.scale
        step = np.where(
            high - origin >= origin - low,
            np.minimum(size, high - origin),
            -np.minimum(size, origin - low),
        )
        ends = np.sort((self.limits[:, self.linear] - origin) / step, axis=0)
        return origin[:, None], step[:, None], np.ascontiguousarray(ends), np.isfinite(ends).any()

    @cached_property
    def _whitening(self) -> Floats:
        return self.inverse_sd / self.scaling.scale

    def __call__(self, values: Floats, weights: Floats, passes: int = 1) -> Projected:
        """`weights` is (row, vector) or (row, 1). Each further pass renews them from the last."""
        return self._in_batches(values, weights, passes, rows_wanted=True)

    def scored(self, values: Floats, weights: Floats, passes: int) -> Projected:
        """Without the residuals and weights, which many vectors would have no room for."""
        return self._in_batches(values, weights, passes, rows_wanted=False)

    def _in_batches(
        self, values: Floats, weights: Floats, passes: int, *, rows_wanted: bool
    ) -> Projected:
        size = max(_TABLE_FLOATS // (len(self) * (len(self.linear) + 1) * WIDTH), 1) * WIDTH
        parts = []
        for at in range(0, values.shape[1], size):
            own = weights if weights.shape[1] == 1 else weights[:, at : at + size]
            part = self._solve(values[:, at : at + size], own, passes)[0]
            none = np.empty((0, len(part.loss)))
            parts.append(part if rows_wanted else part._replace(residuals=none, weights=none))
        return parts[0] if len(parts) == 1 else Projected.joined(*parts)

    def factors(
        self, values: Floats, weights: Floats, anchors: Floats, ridge: Floats
    ) -> tuple[Floats, Floats]:
        """The linear parameters' least-squares values, and the upper root of their information.

        The root is (row, column, vector). `ridge` is that of a weak pull towards `anchors`.
        """
        step, size, count = self._probes[1], len(self.linear), values.shape[1]
        projected, found = self._solve(values, weights, 1, (ridge * step[:, 0], ridge * anchors))
        root = found[: size * size, :count].reshape(size, size, count).copy()
        lengths, scales = np.split(found[size * (size + 1) : size * (size + 3), :count], 2)
        root[np.arange(size), np.arange(size)] = 1.0
        return projected.values[self.linear], np.sqrt(lengths)[:, None] * root / (scales * step)

    def _solve(
        self,
        values: Floats,
        weights: Floats,
        passes: int,
        ridge: tuple[Floats, Floats] | None = None,
    ) -> tuple[Projected, Floats]:
        origin, step, ends, bounded = self._probes
        size, count, rows = len(self.linear), values.shape[1], len(self)
        probes = values[:, None].repeat(size + 1, axis=1)
        probes[self.linear] = (origin + step * np.eye(size, size + 1, 1))[:, :, None]
        y, whitening, extra = self.y, self._whitening, 0 if ridge is None else size
        table = lane_table(rows + extra, (size + 1) * count + WIDTH)
        self.curve.tabulate(probes.reshape(len(values), -1), self.x, table[:rows])
        state = lane_table(2 * (rows + extra) + 2, count)
        state[:rows, :count] = weights
        if ridge is not None:
            table[rows:, count : (size + 1) * count] = np.diag(ridge[0]).repeat(count, axis=1)
            state[rows : rows + size] = 1.0
            y, whitening = np.append(y, ridge[1]), np.append(whitening, np.ones(size))
        found = lane_table(size * (size + 5), count)
        work = lane_table((size + 1) * len(y), WIDTH)
        sweeps = passes + 2 * int(bounded)
        _project(table, y, whitening, ends, self.tail, passes, sweeps, count, work, found, state)
        solved = values.copy()
        solved[self.linear] = origin + step * found[size * (size + 4) :, :count]
        loss, squares = np.fmin(state[-2:, :count], np.inf)
        loss[~np.isfinite(solved).all(axis=0)] = np.inf
        residuals = state[len(y) : len(y) + rows, :count]
        return Projected(solved, loss, squares, residuals, state[:rows, :count]), found


@kernel
def _project(
    table: Floats,
    y: Floats,
    whitening: Floats,
    ends: Floats,
    tail: float,
    passes: int,
    sweeps: int,
    count: int,
    work: Floats,
    found: Floats,
    state: Floats,
) -> None:
    """Reweighted least squares by modified Gram–Schmidt, in which one vector can fail alone.

    `table` has the curve at the origin of the linear parameters, and `count` columns further on
    for each, one step along it. `state` holds weights, then residuals, the loss and the squares.
    `found` gets a unit triangle, its right side, and for each parameter its squared length, its
    scale, whether it is still free of its bounds, and its value in steps.
    """
    rows, size = len(y), ends.shape[1]
    sides, lengths = size * size, size * (size + 1)
    scales, free, solved = lengths + size, lengths + 2 * size, lengths + 3 * size
    for block in range((count + WIDTH - 1) // WIDTH):
        at = block * WIDTH
        for j in range(size):
            peak = splat(1e-300)
            for row in range(rows):
                column = load(table, row, at + (j + 1) * count) - load(table, row, at)
                peak = at_least(absolute(column * whitening[row]), peak)
            store(found, scales + j, at, 1.0 / peak)
            store(found, free + j, at, splat(1.0))
        for sweep in range(sweeps):
            for row in range(rows):
                target = (y[row] - load(table, row, at)) * whitening[row]
                store(work, size * rows + row, 0, target)
            for j in range(size):
                is_free = load(found, free + j, at)
                scale, held = is_free * load(found, scales + j, at), load(found, solved + j, at)
                held = if_less(is_free, 0.5, held, 0.0)
                for row in range(rows):
                    column = load(table, row, at + (j + 1) * count) - load(table, row, at)
                    column = column * whitening[row]
                    store(work, j * rows + row, 0, column * scale)
                    last = size * rows + row
                    store(work, last, 0, load(work, last, 0) - held * column)
            total = splat(0.0)
            for row in range(rows):
                total += load(state, row, at)
            for j in range(size):
                inverse = splat(0.0)
                for k in range(j, size + 1):
                    product = splat(0.0)
                    for row in range(rows):
                        weighted = load(state, row, at) * load(work, j * rows + row, 0)
                        product += weighted * load(work, k * rows + row, 0)
                    if k == j:  # a column that only repeats the others, to rounding, is left out
                        inverse = if_less(1e-24 * total, product, 1.0 / product, 0.0)
                        store(found, lengths + j, at, product)
                        continue
                    share = product * inverse
                    store(found, j * size + k if k < size else sides + j, at, share)
                    for row in range(rows):
                        rest = load(work, k * rows + row, 0) - share * load(work, j * rows + row, 0)
                        store(work, k * rows + row, 0, rest)
            for row in range(rows):
                store(state, rows + row, at, (y[row] - load(table, row, at)) * whitening[row])
            for j in range(size - 1, -1, -1):
                wanted, is_free = load(found, sides + j, at), load(found, free + j, at)
                for k in range(j + 1, size):
                    later = load(found, solved + k, at) / load(found, scales + k, at)
                    wanted = wanted - load(found, j * size + k, at) * later
                wanted = wanted * load(found, scales + j, at)
                wanted = if_less(is_free, 0.5, load(found, solved + j, at), wanted)
                value = at_most(at_least(wanted, ends[0, j]), ends[1, j])
                store(found, solved + j, at, value)
                if sweep >= passes - 1:
                    store(found, free + j, at, if_less(0.0, absolute(value - wanted), 0.0, is_free))
                for row in range(rows):
                    column = load(table, row, at + (j + 1) * count) - load(table, row, at)
                    rest = load(state, rows + row, at) - value * column * whitening[row]
                    store(state, rows + row, at, rest)
            squares = splat(0.0)
            for row in range(rows):
                residual = load(state, rows + row, at)
                squares += load(state, row, at) * residual * residual
            variance = squares / total + 1e-28
            loss = log(variance)
            if tail > 0 and (sweep < passes - 1 or sweep == sweeps - 1):
                per_variance, product = tail / variance, splat(1.0)
                for row in range(rows):
                    residual = load(state, rows + row, at)
                    excess = 1.0 + residual * residual * per_variance
                    store(state, row, at, 1.0 / excess)
                    product *= excess
                    if row % 4 == 3 or row == rows - 1:
                        loss += log(product) * ((1.0 + 1.0 / tail) / rows)
                        product = splat(1.0)
            store(state, 2 * rows, at, loss)
            store(state, 2 * rows + 1, at, squares)
