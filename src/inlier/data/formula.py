"""What a formula means: its response and its terms."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from inlier.data.expression import Call, Expression, Name, Number, calls_in, names_in, to_text
from inlier.data.limits import MAX_COEFFICIENTS, check_limit
from inlier.data.named_curves import NAMED_CURVES
from inlier.data.names import resolve
from inlier.data.syntax import BARS, GROUP, parse_sides
from inlier.data.table import Table
from inlier.errors import InputError
from inlier.text import printable, quoted


@dataclass(frozen=True)
class Category:
    """``C(name)``: a column taken as categories, whatever its cells are."""

    name: str


@dataclass(frozen=True)
class LevelCode(Category):
    """A category as one column, which holds each row's position among the levels."""

    takes_new: bool = False  # whether an unseen level gets the position after the last


Factor = Expression | Category
Term = tuple[Factor, ...]

START_ADVICE = " If it is a parameter of a curve, give it a value in start (--start)."


@dataclass(frozen=True)
class Formula:
    """A linear formula. Each term is a product of factors, and names are the table's own."""

    text: str
    response: Expression
    terms: tuple[Term, ...]
    intercept: bool
    references: tuple[tuple[str, str], ...] = ()  # (category, level), where one was chosen
    pooled: tuple[PooledTerm, ...] = ()

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The stored columns that the right side uses, outside its pooled terms."""
        factors = [factor for term in self.terms for factor in term]
        used = [(f.name,) if isinstance(f, Category) else names_in(f) for f in factors]
        return tuple({name: None for names in used for name in names})

    @cached_property
    def pooled_variables(self) -> tuple[str, ...]:
        used = (name for term in self.pooled for name in (*term.effects.variables, *term.columns))
        return tuple(dict.fromkeys(used))


@dataclass(frozen=True)
class PooledTerm:
    """``(effects | columns)``: terms that differ between the levels of a group."""

    effects: Formula
    columns: tuple[str, ...]  # a level is a combination of their values
    correlated: bool


def parse_formula(text: str, table: Table) -> Formula:
    """Read a linear formula such as ``log(y) ~ x + x^2 + group``."""
    return _parse_formula(_checked_text(text), table.names)


def parse_scatter(terms: str | None, formula: Formula, table: Table) -> Formula:
    """The terms that the scatter of a formula's response follows, which may be none."""
    if terms is None:
        return Formula("", formula.response, (), False)
    parsed = _parse_formula(f"{to_text(formula.response)} ~{terms}", table.names, "")
    if parsed.pooled:
        raise InputError("The scatter's terms cannot be pooled. Write the group as a plain term.")
    return replace(parsed, intercept=True, references=parsed.references + formula.references)


def _checked_text(text: object) -> str:
    if not isinstance(text, str):
        raise InputError(f"The formula must be text such as 'y ~ x', not {type(text).__name__}.")
    return text


@lru_cache(maxsize=128)
def _parse_formula(text: str, names: tuple[str, ...], advice: str = START_ADVICE) -> Formula:
    left, right = parse_sides(text, names)
    refuse_named_curves(left, right)
    response = arithmetic(renamed(left, lambda name: resolve(name, names)))
    right = renamed(right, lambda name: resolve(name, names, advice))
    formula = _linear(text, response, right)
    if not formula.terms and not formula.intercept:
        raise InputError(f"The formula {quoted(text)} has nothing to fit. For a mean, use '~ 1'.")
    factors = [factor for term in formula.terms for factor in term]
    check_response(response, factors, formula.variables + formula.pooled_variables)
    return formula


def _linear(text: str, response: Expression, right: Expression) -> Formula:
    intercept, parts, pooled = True, [], []
    for added, part in summands(right):
        if part in (Number(0), Number(1)):
            intercept = added == (part == Number(1))
        elif added and isinstance(part, Call) and part.function in BARS:
            effects = _linear(text, response, part.arguments[0])
            if effects.pooled or not (effects.terms or effects.intercept):
                raise InputError("Before its bar, a pooled term needs 1 or plain terms: (x | g).")
            pooled += [
                PooledTerm(effects, columns, part.function == "|")
                for columns in _groupings(part.arguments[1])
            ]
        else:
            parts.append((added, part))
    terms = sorted(_sum(parts), key=len)
    check_limit(len(terms) + intercept, MAX_COEFFICIENTS, "The formula", "terms")
    return Formula(text, response, tuple(terms), intercept, _references(right), tuple(pooled))


def _groupings(tree: Expression) -> list[tuple[str, ...]]:
    """What follows a bar. ``a/b`` stands for ``a`` and ``a:b``."""
    match tree:
        case Name(name) | Call("C", (Name(name),)):
            return [(name,)]
        case Call("", (inner,)):
            return _groupings(inner)
        case Call(":" | "/" as operator, (left, right)):
            outer, inner_groups = _groupings(left), _groupings(right)
            joined = [tuple(dict.fromkeys(outer[-1] + each)) for each in inner_groups]
            return joined if operator == ":" else outer + joined
    raise InputError(
        "After its bar, a pooled term needs a column, as in (1 | g), (1 | a:b) or (1 | a/b). "
        "For crossed groups, write (1 | a) + (1 | b)."
    )


def _references(tree: Expression) -> tuple[tuple[str, str], ...]:
    chosen: dict[str, str] = {}
    for call in calls_in(tree):
        for name in names_in(call) if call.reference is not None else ():
            if chosen.setdefault(name, str(call.reference)) != call.reference:
                raise InputError(f"The formula gives {quoted(name)} two reference levels.")
    return tuple(chosen.items())


def refuse_named_curves(*trees: Expression) -> None:
    for call in (call for tree in trees for call in calls_in(tree)):
        if call.function in NAMED_CURVES:
            raise InputError(f"{call.function}() belongs on the right side of the fit's formula.")


def check_response(response: Expression, factors: list[Factor], used: tuple[str, ...]) -> None:
    names = names_in(response)
    if not names:
        raise InputError(f"The response {quoted(to_text(response))} uses no column.")
    # A response of several columns may share some, as a difference against a mean does.
    if response in factors or (len(names) == 1 and names[0] in used):
        raise InputError(f"The response {quoted(to_text(response))} is on both sides of '~'.")


def renamed(tree: Expression, find: Callable[[str], str]) -> Expression:
    if isinstance(tree, Call):
        return replace(tree, arguments=tuple([renamed(part, find) for part in tree.arguments]))
    return Name(find(tree.name)) if isinstance(tree, Name) else tree


def arithmetic(tree: Expression) -> Expression:
    """The tree as pure arithmetic."""
    if not isinstance(tree, Call):
        return tree
    if tree.function in (GROUP, "I"):
        return arithmetic(tree.arguments[0])
    if tree.function in BARS:
        raise InputError(
            "A pooled term such as (1 | group) is added to a linear formula, and is no part of "
            "arithmetic. For a curve, give pool={parameter: column}."
        )
    if tree.function in (":", "C"):
        raise InputError(
            f"{quoted(to_text(tree))} cannot be part of arithmetic. ':' and C() only make terms "
            "of a linear formula; write a product with '*'."
        )
    return Call(tree.function, tuple([arithmetic(part) for part in tree.arguments]))


def summands(tree: Expression) -> list[tuple[bool, Expression]]:
    """The parts of a sum, each with whether it is added."""
    match tree:
        case Call("+" | "-" as sign, (left, right)):
            rest = [(added == (sign == "+"), part) for added, part in summands(right)]
            return summands(left) + rest
        case Call("neg", (part,)):
            return [(False, part)]
    return [(True, tree)]


def _sum(parts: Iterable[tuple[bool, Expression]]) -> list[Term]:
    terms: dict[frozenset[Factor], Term] = {}
    for added, part in parts:
        for term in _terms(part):
            if added:
                terms.setdefault(frozenset(term), term)
            elif terms.pop(frozenset(term), None) is None:
                text = printable(to_text(part))
                raise InputError(
                    f"'- {text}' removes a term that the formula does not have. To fit it, write "
                    f"'+ {text}'; to subtract it from another, write I(... - {text})."
                )
        check_limit(len(terms), 2 * MAX_COEFFICIENTS, "The formula", "terms")
    return list(terms.values())


def _terms(tree: Expression) -> list[Term]:
    """The terms that one part of a sum stands for."""
    if isinstance(tree, Call) and tree.function in BARS:
        raise InputError("A pooled term such as (1 | group) can only be added, as a whole.")
    if not names_in(tree):
        raise InputError(
            f"The number {quoted(to_text(tree))} is not a term: a formula fits its own "
            "coefficients. Put arithmetic inside I(), as in I(2*x) or I(x - 5), "
            "and backticks around a column whose name is a number."
        )
    match tree:
        case Call("*" | ":" as operator, (left, right)):
            return _crossed(tree, _terms(left), _terms(right), with_parts=operator == "*")
        case Call("C", (Name(name),)):
            return [(Category(name),)]
        case Call("C", _):
            raise InputError(f"C() takes a column's name, unlike {quoted(to_text(tree))}.")
        case Call("", (inner,)):
            return _grouped(inner)
        case Call("^", (Call("", (base,)), Number())) if _is_sum_of_terms(base):
            raise InputError(
                f"{quoted(to_text(tree))} is ambiguous. For the power of the sum, write "
                f"I({printable(to_text(tree))}); for interactions, join the terms with '*'."
            )
    return [(arithmetic(tree),)]


def _is_sum_of_terms(tree: Expression) -> bool:
    parts = summands(tree)
    return len(parts) > 1 and all(added and names_in(part) for added, part in parts)


def _grouped(inner: Expression) -> list[Term]:
    """Parentheses gather terms, as in (a + b):c, or shift one, as in (x - 5) and (b - v)."""
    parts = summands(inner)
    if all(added and names_in(part) for added, part in parts):
        return _sum(parts)
    # R reads (x - 1) as no intercept, and (a*b - a) as a removal.
    if len(parts) > 2 or any(
        part in (Number(0), Number(1)) or (names_in(part) and len(_terms(part)) > 1)
        for _, part in parts
    ):
        text = printable(to_text(inner))
        raise InputError(
            f"'({text})' is ambiguous. For arithmetic, write I({text}); "
            "to add or remove terms, leave out the parentheses."
        )
    return [(arithmetic(inner),)]


def _crossed(tree: Expression, left: list[Term], right: list[Term], with_parts: bool) -> list[Term]:
    check_limit(len(left) * len(right), MAX_COEFFICIENTS, "The formula", "interactions")
    products = [first + second for first in left for second in right]
    if any(len(set(term)) < len(term) for term in products):
        raise InputError(
            f"{quoted(to_text(tree))} crosses a term with itself. Write a square as x^2."
        )
    return left + right + products if with_parts else products
