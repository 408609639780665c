"""What is worked out for many rows at once is what each would get among a few."""

import numpy as np
import pandas as pd
import pytest

import inlier
from inlier.results import normal_bands

pytestmark = pytest.mark.filterwarnings("ignore::inlier.errors.FitWarning")
ENDS = ["lower", "upper", "predictive_lower", "predictive_upper"]


def table(rows):
    rng = np.random.default_rng(rows)
    x, z, sd = rng.uniform(0, 4, rows), rng.normal(size=rows), rng.uniform(0.1, 0.5, rows)
    mean = np.exp(2 + 0.4 * z)
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "sd": sd,
            "site": np.arange(rows) % 13,
            "shifted": x + np.sin(np.arange(rows) % 13) + rng.normal(0, 0.5, rows),
            "y": 1 + 2 * x - z + rng.normal(0, np.hypot(sd, 0.3)),
            "decay": 5 * np.exp(-x) + rng.normal(0, 0.1, rows),
            "count": rng.negative_binomial(8, 8 / (8 + mean)),
            "size": rng.gamma(4, mean / 4),
        }
    )


def misses(fit, new):
    """Of each end, over its distance from the mean, at rows that are also predicted among a few."""
    many, few = fit.predict(new).iloc[::10], fit.predict(new.iloc[::10])
    reach = few[ENDS].sub(few["mean"], axis=0).abs()
    assert (many["mean"] - few["mean"]).abs().le(0.02 * reach["upper"]).all()
    return (many[ENDS] - few[ENDS]) / reach


@pytest.fixture
def rows_from_draws(monkeypatch):
    counts, bands = [], normal_bands.bands
    monkeypatch.setattr(
        normal_bands,
        "bands",
        lambda fit, at, sd: counts.append(len(at)) or bands(fit, at, sd),
    )
    return counts


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + z", {"yerr": "sd"}),
        ("y ~ x + z", {"model": "student"}),
        ("shifted ~ x + (1 | site)", {}),
        ("decay ~ exponential(x)", {}),
        ("count ~ z", {"family": "poisson"}),
        ("size ~ z", {"family": "gamma"}),
    ],
)
def test_predictions_agree_with_the_draws(formula, options, rows_from_draws):
    found = misses(inlier.fit(formula, table(2000), **options), table(1500))
    assert sum(rows_from_draws) < 150 + 500
    # An end from 4,000 draws has a standard error of about 0.02 in these units.
    assert (found.abs().median() < 0.06).all()
    assert (found[ENDS[:2]].abs() < 0.12).all(axis=None)
    assert (found[ENDS[2:]].mean().abs() < 0.03).all()


def test_a_posterior_that_is_not_normal_is_left_to_its_draws(monkeypatch):
    fit, new = inlier.fit("y ~ x", table(6), model="student"), table(1000)
    assert misses(fit, new)[ENDS[:2]].abs().max(axis=None) < 0.12
    monkeypatch.setattr(normal_bands, "_disagree", lambda *given: np.zeros(len(given[-1]), bool))
    assert misses(fit, new).abs().max(axis=None) > 0.12


@pytest.mark.parametrize("standards", [24, 2000])
def test_many_unknowns_are_read_as_each_is_alone(standards):
    fit = inlier.fit("decay ~ exponential(x)", table(standards))
    y = np.r_[np.random.default_rng(1).uniform(-0.5, 6, 3000), -40, 90]
    picked = np.r_[0:50, -2, -1]
    many, few = fit.invert(y).iloc[picked], fit.invert(y[picked])
    assert {*few.status} == {"ok", "below", "above"}
    assert many.status.tolist() == few.status.tolist()
    ends = ["median", "lower", "upper"]
    np.testing.assert_allclose(many[ends], few[ends], rtol=0.01, atol=0.002)
