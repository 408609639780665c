"""Refusing arithmetic that the columns' units would make wrong. Formulas see only the numbers."""

from __future__ import annotations

from inlier.data.conversion import conversion_factor
from inlier.data.expression import Call, Expression, Name, to_text
from inlier.data.table import Table
from inlier.errors import InputError
from inlier.text import printable

_NOT_RADIANS = ("deg", "degree", "degrees", "arcmin", "arcsec", "mas")


def check_units(expression: Expression, table: Table) -> None:
    if not isinstance(expression, Call) or table.was_fitted:
        return
    names = [each.name for each in expression.arguments if isinstance(each, Name)]
    units = [unit for name in names if name in table.names and (unit := table.unit(name))]
    # A bracket in a name, as in `mag (g)` - `mag (V)`, is in plain sight, and may be no unit.
    units = [
        unit
        for unit in units
        if not any(name[:-1].endswith(unit) and name[-1] in ")]" for name in names)
    ]
    fault = None
    if expression.function in ("+", "-") and len(units) == 2:
        if conversion_factor(units[1], units[0], to_text(expression)) != 1:
            fault = f"mixes {units[0]} with {units[1]}"
    elif expression.function in ("sin", "cos", "tan") and units and units[0] in _NOT_RADIANS:
        fault = f"needs radians, but the column is in {units[0]}"
    if fault:
        raise InputError(printable(f"{to_text(expression)} {fault}. Convert it in the formula."))
    for argument in expression.arguments:
        check_units(argument, table)
