"""The compiled parts of the search, against NumPy and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

from inlier.data.curve_formula import parse_curve
from inlier.data.expression import evaluate
from inlier.model.relations.curves.function import ExpressionCurve
from inlier.model.relations.curves.projection import Projection
from inlier.model.scaling import Scaling


def parsed(text):
    return parse_curve(f"y ~ {text}", ("x", "y"), (), is_curve=True)[1]


@pytest.mark.parametrize(
    "text",
    [
        "exp(a*x) - b",
        "log(a*x) + log10(x*b) + log2(x/a)",
        "(x/a)^b",
        "(x - a)^3 + (x*b)^-2 + 10^(a - x)",
        "sin(a*x) - cos(x + b)",
        "sqrt(abs(x - a))/(b + x)",
        "minimum(log(a*x), b) + maximum(b, sqrt(x - a))",
        "-(a*x) + tanh(x)*erf(b)",
    ],
)
def test_the_interpreter_gives_what_numpy_gives(text):
    rng = np.random.default_rng(0)
    a, b = rng.normal(0, 3, (2, 70))
    x = np.r_[0, 1, -1, 1e-300, 900, rng.normal(0, 5, 30)]
    curve = ExpressionCurve(parsed(text), ["a", "b"], ["x"])
    assert curve.program
    wanted = evaluate(parsed(text), {"a": a[:, None], "b": b[:, None], "x": x})
    assert_allclose(curve(np.array([a, b]), x[None]), wanted, rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize("least", [-np.inf, 0.0])
def test_linear_parameters_are_solved_for(least):
    rng = np.random.default_rng(0)
    x, rates, weights = (
        np.linspace(0, 3, 20),
        rng.uniform(0.2, 5, 40),
        rng.uniform(0.5, 2, (20, 40)),
    )
    y = 4 * np.exp(-x) - 0.3 + x / 7 + rng.normal(0, 0.05, 20)
    curve = ExpressionCurve(parsed("a*exp(-k*x) + c + x/7"), ["a", "k", "c"], ["x"])
    limits = np.array([[-np.inf, -np.inf, least], [np.inf] * 3])
    projection = Projection(curve, x[None], y, Scaling(1, 2), np.ones(20), np.array([0, 2]), limits)
    found = projection(np.array([rates, rates, rates]), weights)
    for rate, root, values in zip(rates, np.sqrt(weights.T), found.values.T, strict=True):
        columns = np.column_stack([np.exp(-rate * x), np.ones(20)]) * root[:, None]
        wanted = optimize.lsq_linear(columns, (y - x / 7) * root, limits[:, [0, 2]], "bvls").x
        assert_allclose(values[[0, 2]], wanted, atol=1e-9)
