"""Evaluating a curve for many parameter vectors."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.data.expression import Expression, calls_in, evaluate
from inlier.model.relations.curves.program import Program, compiled
from inlier.simd import WIDTH
from inlier.simd.lanes import lane_table

_CACHED_FLOATS = 2**15  # NumPy evaluates curves in pieces whose temporaries stay in cache
_FEW_ROWS = 200  # on so few, idle lanes cost less than NumPy's calls
_PERIODIC = {"sin", "cos", "tan"}


class Curve(ABC):
    """`parameters` is (parameter, vector) and `x` is (predictor, row)."""

    cost = 8.0  # rough nanoseconds for a row and a vector
    may_oscillate = True
    program: Program | None = None

    @property
    def batched(self) -> bool:
        return True

    @property
    def row_by_row(self) -> bool:
        """Whether a row's value depends on that row's x alone."""
        return True

    @abstractmethod
    def __call__(self, parameters: Floats, x: Floats) -> Floats:
        """(vector, row)"""

    def tabulate(self, parameters: Floats, x: Floats, table: Floats) -> None:
        """Fill a lane table that has a row for each of `x`'s."""
        for vectors in in_batches(parameters.shape[1], x.shape[1]):
            table[:, vectors] = self(parameters[:, vectors], x).T

    def tabulate_cells(self, parameters: Floats, x: Floats, cells: Ints, table: Floats) -> None:
        """The same where `parameters` is (parameter, cell, vector), and each row is in a cell."""
        for vectors in in_batches(parameters.shape[2], x.shape[1]):
            batch = parameters[:, :, vectors]
            if (curves := self._with_own_parameters(batch, x, cells)) is not None:
                table[:, vectors] = curves.T
                continue
            for rows in rows_by_cell(cells):
                table[rows, vectors] = self(batch[:, cells[rows[0]]], x[:, rows]).T

    def _with_own_parameters(self, parameters: Floats, x: Floats, cells: Ints) -> Floats | None:
        """(vector, row) from one call, in which each row has its cell's parameters, if it can."""
        return None

    def forgiving(self) -> Curve:
        """For a search, which tries values that nobody meant it to take: any fault gives NaN."""
        return self


class WrappedCurve(Curve):
    """One that changes another's arguments, and can be called in the same ways."""

    _curve: Curve

    @property
    def batched(self) -> bool:
        return self._curve.batched

    @property
    def row_by_row(self) -> bool:
        return self._curve.row_by_row


def rows_by_cell(cells: Ints) -> list[Ints]:
    """Of the cells that have any, in the order in which they stand."""
    order = cells.argsort(kind="stable")
    return np.split(order, np.flatnonzero(np.diff(cells[order])) + 1)


def in_batches(count: int, rows: int) -> Iterator[slice]:
    size = max(8 if rows < 50_000 else 1, _CACHED_FLOATS // max(rows, 1))
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


class ExpressionCurve(Curve):
    def __init__(self, curve: Expression, names: Sequence[str], variables: Sequence[str]) -> None:
        self._curve, self._names = curve, [*names, *variables]
        self.program = compiled(curve, tuple(names), tuple(variables))
        self.may_oscillate = any(call.function in _PERIODIC for call in calls_in(curve))
        if self.program:
            self.cost = 0.4 * len(self.program.steps)

    def __call__(self, parameters: Floats, x: Floats) -> Floats:
        if self.program and parameters.shape[1] >= WIDTH // 4:
            table = lane_table(x.shape[1], parameters.shape[1])
            self.program.tabulate(parameters, x, table)
            return table[:, : parameters.shape[1]].T
        values = dict(zip(self._names, [*parameters[:, :, None], *x], strict=True))
        return np.broadcast_to(evaluate(self._curve, values), (parameters.shape[1], x.shape[1]))

    def tabulate(self, parameters: Floats, x: Floats, table: Floats) -> None:
        if self.program and (parameters.shape[1] >= WIDTH // 4 or x.shape[1] < _FEW_ROWS):
            self.program.tabulate(parameters, x, table)
        else:
            super().tabulate(parameters, x, table)

    def tabulate_cells(self, parameters: Floats, x: Floats, cells: Ints, table: Floats) -> None:
        tabulate = self.program.tabulate_cells if self.program else super().tabulate_cells
        tabulate(parameters, x, cells, table)

    def _with_own_parameters(self, parameters: Floats, x: Floats, cells: Ints) -> Floats:
        values = dict(zip(self._names, [*parameters.swapaxes(1, 2)[:, :, cells], *x], strict=True))
        return np.broadcast_to(evaluate(self._curve, values), (parameters.shape[2], x.shape[1]))
