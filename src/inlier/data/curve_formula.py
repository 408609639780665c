"""A formula whose right side is arithmetic in columns and parameters."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache

from inlier.data.expression import Call, Expression, Name, Number, calls_in, names_in, substituted
from inlier.data.formula import (
    START_ADVICE,
    arithmetic,
    check_response,
    refuse_named_curves,
    renamed,
    summands,
)
from inlier.data.named_curves import NAMED_CURVES, NamedCurve
from inlier.data.names import fold, matches, resolve
from inlier.data.syntax import BARS, GROUP, parse_sides
from inlier.errors import InputError
from inlier.text import listing, quoted

_TERM_OPERATORS = ("+", "-", "*", ":", "neg", GROUP, "C")
_NEAR_MISS = 0.8  # difflib's ratio, which one wrong letter in five reaches


@lru_cache(maxsize=128)
def parse_curve(
    text: str, columns: tuple[str, ...], declared: tuple[str, ...], *, is_curve: bool
) -> tuple[Expression, Expression, tuple[str, ...]] | None:
    """The response, the curve and its columns; None for a linear formula.

    `declared` are the names that options give as parameters. `is_curve` says that it must be one.
    """
    left, right = parse_sides(text, (*columns, *declared))
    refuse_named_curves(left)
    named = named_curve_in(right)
    own = named.parameters if named else ()
    for name in declared:
        if name in columns and name not in own:
            raise InputError(
                f"{quoted(name)} is both a column and a parameter in start. Rename the parameter."
            )
    written = (*names_in(left), *names_in(right))
    others = [name for name in names_in(right) if name not in declared]
    unknown = [name for name in others if not _is_column(name, columns, written)]
    for name in unknown:
        if _is_mistyped(name, [each for each in columns if each not in names_in(left)]):
            resolve(name, columns, START_ADVICE)
    if not (named or is_curve or _reads_as_curve(right, [*declared, *unknown])):
        return None
    if unknown and len(unknown) == len(others):
        resolve(unknown[-1], columns, " A curve needs a column on its right side.")
    parameters = {*declared, *unknown}
    curve = arithmetic(
        renamed(right, lambda name: name if name in parameters else resolve(name, columns))
    )
    if misplaced := [name for name in names_in(left) if name in declared and name not in columns]:
        raise InputError(f"The response cannot use {listing(misplaced)}, which start names.")
    response = arithmetic(renamed(left, lambda name: resolve(name, columns)))
    for call in _named_calls(curve):
        if stray := [name for name in names_in(call) if name in unknown]:
            resolve(stray[0], columns, START_ADVICE)
    variables = tuple(name for name in names_in(curve) if name not in parameters)
    if clash := [name for name in variables if name in own]:
        raise InputError(
            f"The column {quoted(clash[0])} has the name of a parameter of this curve. Rename it."
        )
    check_response(response, [curve], variables)
    return response, curve, variables


def named_curve_in(tree: Expression) -> NamedCurve | None:
    calls = list(_named_calls(tree))
    if len(calls) > 1:
        raise InputError(
            "A formula can use one named curve, since two would share their parameters' names. "
            "Write the other as arithmetic."
        )
    return _curve_of(calls[0]) if calls else None


def written_out(tree: Expression, fixed: Mapping[str, float]) -> Expression:
    """With any named curve replaced by its arithmetic, and held parameters by their values."""
    numbers: dict[str, Expression] = {name: Number(float(value)) for name, value in fixed.items()}
    return substituted(_expanded(tree), numbers)


def _expanded(tree: Expression) -> Expression:
    if not isinstance(tree, Call):
        return tree
    if tree.function in NAMED_CURVES:
        return substituted(_definition(_curve_of(tree).text), {"x": tree.arguments[0]})
    return Call(tree.function, tuple(map(_expanded, tree.arguments)))


@lru_cache(maxsize=32)
def _definition(text: str) -> Expression:
    return arithmetic(parse_sides(f"y ~ {text}", ())[1])


def _curve_of(call: Call) -> NamedCurve:
    match call.arguments:
        case (_, Number(harmonics)):
            return NAMED_CURVES[call.function].with_harmonics(int(harmonics))
    return NAMED_CURVES[call.function]


def _named_calls(tree: Expression) -> Iterator[Call]:
    return (call for call in calls_in(tree) if call.function in NAMED_CURVES)


def _is_column(name: str, columns: Sequence[str], written: Collection[str]) -> bool:
    """Case is forgiven, unless the formula has both spellings, as with a time t and a period T."""
    found = matches(name, columns)
    return name in found or any(each not in written for each in found)


def _is_mistyped(name: str, columns: Sequence[str]) -> bool:
    """Whether it is nearly a column's name. `dose50` and `time_0` are parameters."""
    wanted, folded = fold(name), [fold(each) for each in columns]
    if len(wanted) < 3 or (wanted.rstrip("0123456789_") in folded):
        return False
    with_unit = any(each.startswith((f"{wanted} ", f"{wanted}(")) for each in folded)
    shuffled = len(wanted) > 3 and any(sorted(each) == sorted(wanted) for each in folded)
    return with_unit or shuffled or bool(difflib.get_close_matches(wanted, folded, 1, _NEAR_MISS))


def _reads_as_curve(right: Expression, parameters: Collection[str]) -> bool:
    """Whether names that are not columns stand where parameters do, and not where terms do."""

    def has(tree: Expression, *, parameter: bool) -> bool:
        return any((name in parameters) == parameter for name in names_in(tree))

    with_columns = [part for _, part in summands(right) if has(part, parameter=False)]
    bent = any(
        call.function not in _TERM_OPERATORS
        and has(call, parameter=True)
        and has(call, parameter=False)
        for call in calls_in(right)
    )
    if any(call.function in (":", "C", "I", *BARS) for call in calls_in(right)):
        return False
    weighted = bool(with_columns) and all(has(part, parameter=True) for part in with_columns)
    alone = any(isinstance(part, Name) for part in with_columns)
    return (weighted and (bent or len(parameters) > 1)) or (
        bent and len(parameters) > 1 and not alone
    )
