"""Whether a specification asks for a linear formula or a curve, and in what columns."""

from __future__ import annotations

from inlier.data.expression import Expression, Name, names_in
from inlier.data.formula import Formula, parse_curve, parse_formula
from inlier.data.spec import Spec
from inlier.data.table import Table
from inlier.errors import InputError
from inlier.text import printable


def parse_relation(spec: Spec, table: Table) -> tuple[Formula, Expression | None]:
    if spec.function or not spec.start:
        return parse_formula(spec.formula, table), None
    response, curve = parse_curve(spec.formula, table, list(spec.start))
    variables = [name for name in names_in(curve) if name not in spec.start]
    for name in variables:
        if table.column(name).kind == "category":
            raise InputError(printable(f"A curve needs numbers, but '{name}' holds text."))
    return Formula(spec.formula, response, tuple((Name(name),) for name in variables), False), curve
