"""From a formula's text to a tree.

The tree is an `Expression` that may also hold what only formulas have: ``:``, ``I``, ``C``, named
curves, `BARS` for pooled terms, and `GROUP` for parentheses, which tell ``x - 1`` from ``(x - 1)``.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn

from inlier.data import limits
from inlier.data.expression import FUNCTIONS, IDENTIFIER, Call, Expression, Name, Number, arity
from inlier.data.limits import check_limit
from inlier.data.named_curves import MAX_HARMONICS, NAMED_CURVES
from inlier.data.names import fold, matches
from inlier.errors import InputError
from inlier.text import quoted

GROUP = ""
BARS = ("|", "||")

_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_TOKEN = re.compile(
    rf"(?P<number>{_NUMBER})|(?P<word>{IDENTIFIER.pattern})|`(?P<name>[^`]+)`"
    r"""|(?P<text>"[^"]*"|'[^']*')"""
    r"|(?P<symbol>\*\*|\|\|?|[-+*/^:~(),=−×·])"
)
_SPELLINGS = {"**": "^", "−": "-", "×": "*", "·": "*"}
_WITH_LEVEL = re.compile(rf"\b{IDENTIFIER.pattern}\[[^][]*\]")
_MODULE = re.compile(r"^(?:np|numpy|math)\.")
_POWERS = {"²": 2.0, "³": 3.0}


class _Token(NamedTuple):
    kind: str  # "number", "word", "name" (no function), "text", "end", or the symbol itself
    text: str
    start: int


def parse_sides(text: str, names: Sequence[str]) -> tuple[Expression, Expression]:
    """The two sides of ``response ~ predictors``. `names` may be written without backticks."""
    check_limit(len(text), limits.MAX_FORMULA_LENGTH, "The formula", "characters")
    if "~" not in text:
        raise InputError(
            f"The formula {quoted(text)} has no '~'. Write the response, then '~', "
            "then the predictors, as in 'y ~ x'."
        )
    parser = _Parser(text, names)
    response = parser.sum()
    parser.expect("~")
    right = parser.sum()
    parser.expect("end")
    chain = max(_height(response), _height(right))
    check_limit(chain, limits.MAX_FORMULA_CHAIN, "The formula", "operations in a chain")
    return response, right


def parse_arithmetic(text: str, names: Sequence[str]) -> Expression:
    """An expression on its own. `names` may be written without backticks."""
    check_limit(len(text), limits.MAX_FORMULA_LENGTH, "The formula", "characters")
    # A mistyped level is then an unknown name, and not a stray bracket.
    parser = _Parser(text, [*names, *_WITH_LEVEL.findall(text)])
    tree = parser.sum()
    parser.expect("end")
    check_limit(_height(tree), limits.MAX_FORMULA_CHAIN, "The formula", "operations in a chain")
    return tree


def _height(tree: Expression) -> int:
    height, layer = 0, [tree]
    while layer := [part for node in layer if isinstance(node, Call) for part in node.arguments]:
        height += 1
    return height


def _unquoted_names(text: str, names: Sequence[str]) -> list[re.Pattern[str]]:
    """Patterns for the names such as ``mass (kg)`` that occur in the text, longest first."""
    folded = fold(text)
    awkward = [
        name
        for name in names
        if fold(name) in folded
        and re.search(r"\w", name)
        and not IDENTIFIER.fullmatch(name.strip())
        and not re.fullmatch(rf"[-+]?{_NUMBER}", name.strip())
    ]
    return [
        re.compile(r"\s+".join(map(re.escape, name.split())) + r"(?![\w.])", re.IGNORECASE)
        for name in sorted(awkward, key=len, reverse=True)
    ]


def _reads_as_arithmetic(text: str, names: Sequence[str]) -> bool:
    """Whether a name such as ``B-V`` is also an expression in other names."""
    try:
        parser = _Parser(text, ())
        tree = parser.sum()
        parser.expect("end")
    except InputError:
        return False
    return isinstance(tree, Call) and all(matches(name, names) for name in parser.names_seen)


class _Parser:
    """Recursive descent, with a method for each level of precedence."""

    def __init__(self, text: str, names: Sequence[str]) -> None:
        self.text, self.names = text, names
        self.names_seen: list[str] = []
        self.depth = 0
        self.tokens = self._tokenize()[::-1]

    def _tokenize(self) -> list[_Token]:
        text, tokens, start = self.text, [], 0
        unquoted = _unquoted_names(text, self.names)
        while (start := len(text) - len(text[start:].lstrip())) < len(text):
            match = next((m for pattern in unquoted if (m := pattern.match(text, start))), None)
            if match:
                if _reads_as_arithmetic(match[0], self.names):
                    raise InputError(
                        f"{quoted(match[0])} is both a column and an expression in other columns. "
                        "Put backticks around the whole name, or around each name within it."
                    )
                tokens.append(_Token("name", match[0], start))
            elif match := _TOKEN.match(text, start):
                kind = str(match.lastgroup)
                symbol = _SPELLINGS.get(match[0], match[0])
                tokens.append(_Token(symbol if kind == "symbol" else kind, match[kind], start))
            else:
                self._fail(_Token("", text[start], start), "a name, a number or an operator")
            start = match.end()
        return [*tokens, _Token("end", "", len(text))]

    def _fail(self, token: _Token, wanted: str) -> NoReturn:
        found = (
            "it ends"
            if token.kind == "end"
            else f"it has {quoted(token.text)} at character {token.start + 1}"
        )
        advice = (
            " Write a product with '*', and put backticks around a name with spaces or symbols."
            if token.kind in ("word", "number", "(", "")
            else ""
        )
        if token.kind in BARS:
            advice = " A pooled term goes in parentheses, as in (1 | group)."
        raise InputError(
            f"The formula {quoted(self.text, 120)} does not parse: "
            f"{found} where it needs {wanted}.{advice}"
        )

    def _accept(self, *kinds: str) -> str | None:
        return self.tokens.pop().kind if self.tokens[-1].kind in kinds else None

    def expect(self, kind: str) -> None:
        if not self._accept(kind):
            self._fail(self.tokens[-1], "an operator" if kind == "end" else f"'{kind}'")

    def _chain(self, operand: Callable[[], Expression], *operators: str) -> Expression:
        tree = operand()
        while operator := self._accept(*operators):
            tree = Call(operator, (tree, operand()))
        return tree

    def _nested(self, part: Callable[[], Expression]) -> Expression:
        self.depth += 1
        check_limit(self.depth, limits.MAX_FORMULA_NESTING, "The formula", "levels of nesting")
        tree = part()
        self.depth -= 1
        return tree

    def sum(self) -> Expression:
        return self._chain(self._product, "+", "-")

    def _product(self) -> Expression:
        return self._chain(lambda: self._signed(self._interaction), "*", "/")

    def _signed(self, operand: Callable[[], Expression]) -> Expression:
        if sign := self._accept("-", "+"):
            tree = self._nested(lambda: self._signed(operand))
            return Call("neg", (tree,)) if sign == "-" else tree
        return operand()

    def _interaction(self) -> Expression:
        return self._chain(self._power, ":")

    def _power(self) -> Expression:
        base = self._atom()
        if self._accept("^"):
            return Call("^", (base, self._nested(lambda: self._signed(self._power))))
        return base

    def _atom(self) -> Expression:
        token = self.tokens.pop()
        if token.kind == "number":
            if math.isinf(float(token.text)):
                self._fail(token, "a finite number")
            return Number(float(token.text))
        if token.kind == "(":
            inner = self._nested(self.sum)
            if bar := self._accept(*BARS):
                pooled = Call(bar, (inner, self._nested(self.sum)))
                self.expect(")")
                return pooled
            self.expect(")")
            return Call(GROUP, (inner,))
        if token.kind == "word" and self._accept("("):
            return self._call(_MODULE.sub("", token.text))
        if token.kind not in ("word", "name"):
            self._fail(token, "a name or a number")
        name = token.text
        self.names_seen.append(name)
        if token.kind == "word" and name not in self.names:
            if _MODULE.sub("", name) in ("pi", "π"):
                return Number(math.pi)
            if name[-1] in _POWERS and name[:-1]:
                return Call("^", (Name(name[:-1]), Number(_POWERS[name[-1]])))
        return Name(name)

    def _named_curve(self, name: str) -> Call:
        arguments = [self._nested(self.sum)]
        if name == "sinusoid" and self._accept(","):
            if self.tokens[-1].text == "harmonics":
                self.tokens.pop()
                self.expect("=")
            count = self.tokens.pop()
            if not (count.text.isdecimal() and 1 <= int(count.text) <= MAX_HARMONICS):
                self._fail(count, f"harmonics=N, with N from 1 to {MAX_HARMONICS}")
            arguments.append(Number(float(count.text)))
        self.expect(")")
        return Call(name, tuple(arguments))

    def _category(self) -> Call:
        column, level = self._nested(self.sum), None
        if self._accept(","):
            if self.tokens[-1].text in ("reference", "ref") and self.tokens[-2].kind == "=":
                del self.tokens[-2:]
            sign, token = self._accept("-") or "", self.tokens.pop()
            if token.kind not in ("text", "word", "name", "number"):
                self._fail(token, 'a level, as in C(g, reference="B")')
            level = sign + (token.text[1:-1] if token.kind == "text" else token.text)
        self.expect(")")
        return Call("C", (column,), level)

    def _call(self, function: str) -> Call:
        if function == "C":
            return self._category()
        if function in NAMED_CURVES:
            return self._named_curve(function)
        if function not in FUNCTIONS and function != "I":
            raise InputError(
                f"A formula has no function {quoted(function)}. Its functions are "
                f"{', '.join(sorted(FUNCTIONS))}, I and C, and its curves are "
                f"{', '.join(NAMED_CURVES)}. Write a power as x^2, "
                "and put backticks around a column's name that has parentheses."
            )
        arguments = [self._nested(self.sum)]
        while self._accept(","):
            arguments.append(self._nested(self.sum))
        self.expect(")")
        wanted = arity(function) if function in FUNCTIONS else 1
        if len(arguments) != wanted:
            count = "one argument" if wanted == 1 else "two arguments"
            raise InputError(f"{function}() takes {count}, but the formula gives {len(arguments)}.")
        return Call(function, tuple(arguments))
