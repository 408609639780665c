"""Formulas, from text to a design matrix."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_equal

from inlier.data.design import Design
from inlier.data.expression import evaluate, names_in, to_text
from inlier.data.formula import parse_formula
from inlier.data.relation import parse_relation
from inlier.data.spec import Spec
from inlier.data.table import as_table
from inlier.errors import InputError

NUMERIC = ["y", "x", "a", "b", "mass (kg)", "Sepal.Length", "lambda", "3.6mag", "a-b", "Intercept"]
RNG = np.random.default_rng(0)
TABLE = as_table(
    {name: RNG.uniform(1, 2, 24) for name in NUMERIC}
    | {"g": list("BAC") * 8, "h": list("uv") * 12, "n": [10, 2] * 12}
)


def learn(text, table=TABLE):
    return Design.learn(parse_formula(text, table), table, np.ones(len(table), bool))


@pytest.mark.parametrize(
    ("right", "names"),
    [
        ("1", "Intercept"),
        ("X - 1", "x"),
        ("-1 + x + x", "x"),
        ("0 + x + x**2 + x³", "x|x^2|x^3"),
        ("0 + (x - 5)^2 + (a - b) + 1/x + I(2*a)", "(x - 5)^2|a - b|1/x|2*a"),
        ("0 + a*b - a", "b|a:b"),
        ("0 + (a + b):np.log10(x)", "a:log10(x)|b:log10(x)"),
        ("0 + I(a + b):x", "(a + b):x"),
        ("0 + mass (kg) + log(`mass (kg)`)", "mass (kg)|log(`mass (kg)`)"),
        ("0 + Sepal.Length + lambda + 3.6mag + `a-b`", "Sepal.Length|lambda|3.6mag|a-b"),
        ("Intercept", "Intercept_|Intercept"),
        ("x*g", "Intercept|x|g[B]|g[C]|x:g[B]|x:g[C]"),
        ("x:g", "Intercept|x:g[A]|x:g[B]|x:g[C]"),
        ("0 + g + h", "g[A]|g[B]|g[C]|h[v]"),
        ("0 + g:h", "g[A]:h[u]|g[A]:h[v]|g[B]:h[u]|g[B]:h[v]|g[C]:h[u]|g[C]:h[v]"),
        ("g:h", "Intercept|h[v]|g[B]:h[u]|g[B]:h[v]|g[C]:h[u]|g[C]:h[v]"),
        ("C(n)", "Intercept|n[10]"),
    ],
)
def test_columns_are_named_and_independent(right, names):
    design = learn(f"y ~ {right}")
    assert "|".join(design.names) == names
    assert np.linalg.matrix_rank(design.matrix(TABLE)) == len(design.names)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y = x", "has no '~'"),
        ("y ~ x +", "it ends where"),
        ("y ~ (x", r"needs '\)'"),
        ("y ~ 2x", r"product with '\*'"),
        ("y ~ 2*x", r"I\(2\*x\)"),
        ("y ~ x - a", "removes a term"),
        ("y ~ (x - 1)", r"I\(x - 1\)"),
        ("y ~ (a + b)^2", "ambiguous"),
        ("y ~ x*x", "x\\^2"),
        ("y ~ a-b", "both a column and an expression"),
        ("log(y) ~ y", "both sides"),
        ("y ~ 0", "nothing to fit"),
        ("y ~ lamda", "Did you mean 'lambda'"),
        ("y ~ log(g)", "'B' is not a number"),
        ("y ~ log(a:b)", "cannot be part of arithmetic"),
        ("y ~ log(x, 2)", "one argument"),
        ("y ~ open(x)", "no function 'open'"),
        ("y ~ x[0]", "does not parse"),
        ("y ~ " + "(" * 99 + "x" + ")" * 99, "nesting"),
        ("y ~ " + "x+" * 2000 + "x", "chain"),
        ("y ~ x" + " " * 10_000, "characters"),
        ("y ~ " + "*".join(f"sin({k}*x)" for k in range(40)), "the limit is 200"),
    ],
    ids=range(22),
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        learn(text).matrix(TABLE)


def test_a_response_of_several_columns_may_share_them():
    formula = parse_formula("a - b ~ (a + b)/2", TABLE)
    assert (to_text(formula.response), formula.variables) == ("a - b", ("a", "b"))


def test_matrix_with_missing_rows_and_on_new_data():
    frame = pd.DataFrame({"y": 0, "x": [1, 2, np.nan, 4], "g": ["lo", "hi", "hi", None]})
    frame["g"] = pd.Categorical(frame["g"], ["none", "lo", "hi"])
    design = learn("y ~ x^2 + x:g", as_table(frame))
    assert design.categories == {"g": ("lo", "hi")}
    assert_equal(design.matrix(as_table(frame)), [[1, 1, 1, 0], [1, 4, 0, 2], *[[np.nan] * 4] * 2])
    assert_equal(design.matrix(as_table({"X": [3], "g": ["hi"]})), [[1, 9, 0, 3]])
    with pytest.raises(InputError, match="row 2 of column 'g', 'mid'"):
        design.matrix(as_table({"x": [3, 3], "g": ["hi", "mid"]}))


def test_transform_outside_its_domain():
    table = as_table({"y": [1, 2, 3], "x": [1, np.nan, 0]})
    with pytest.raises(InputError, match=r"'log\(x\)' is not finite in row 3, where x is 0"):
        learn("y ~ log(x)", table).matrix(table)


def test_too_many_levels():
    with pytest.raises(InputError, match="500 levels"):
        learn("y ~ id", as_table({"y": range(500), "id": [f"p{i}" for i in range(500)]}))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-k^2", -4),
        ("(-k)^2", 4),
        ("k^-1", 0.5),
        ("k^3^2", 512),
        ("(k^3)^2", 64),
        ("8/k/2 - (1 - k)", 3),
        ("8/(k*2)*-k", -4),
        ("maximum(k, 3) + sin(pi/k) + erf(0) + ln(1e0)", 4),
        ("k/0", np.inf),
        ("(-k)^0.5", np.nan),
    ],
)
def test_arithmetic_and_its_text(text, value):
    curve = curve_of(f"y ~ {text}", ["k"])
    assert_allclose(evaluate(curve, {"k": 2}), value)
    assert curve_of(f"y ~ {to_text(curve)}", ["k"]) == curve


def curve_of(formula, parameters=()):
    return parse_relation(Spec(formula, start=dict.fromkeys(parameters, 1)), TABLE)[1]


def test_curve_names():
    assert names_in(curve_of("y ~ A*exp(-X/tau)", ["tau", "A"])) == ("A", "x", "tau")
    for parameters, message in [([], "start"), (["k", "j"], "start names 'j'"), (["x"], "both")]:
        with pytest.raises(InputError, match=message):
            curve_of("y ~ k*x", parameters)
