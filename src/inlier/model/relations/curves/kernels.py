"""How a curve reaches the compiled loop over the rows."""

from __future__ import annotations

from typing import NamedTuple

from inlier.arrays import Floats
from inlier.model.relations.curves.program import Interpreter
from inlier.simd.jit import method
from inlier.simd.lanes import Lanes, load


class TabulatedKernel(NamedTuple):
    """A curve that was evaluated outside the kernel."""

    table: Floats  # lane table: the curve at each row, then each slope at each row
    rows: int
    y_centre: float
    per_y_scale: float

    @method
    def centre(self, row: int, at: int) -> Lanes:
        return (load(self.table, row, at) - self.y_centre) * self.per_y_scale

    @method
    def slope(self, predictor: int, row: int, at: int) -> Lanes:
        return load(self.table, (predictor + 1) * self.rows + row, at) * self.per_y_scale


class InterpretedKernel(NamedTuple):
    """An expression that the kernel evaluates as it goes."""

    interpreter: Interpreter
    y_centre: float
    per_y_scale: float

    @method
    def centre(self, row: int, at: int) -> Lanes:
        return (self.interpreter.value(row, at) - self.y_centre) * self.per_y_scale
