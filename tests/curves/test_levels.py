"""Curves whose parameters are free in each level."""

import math

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from fit_warnings import may_warn, warns
from matplotlib import pyplot
from monte_carlo import assert_near
from scipy import integrate, optimize, stats

import inlier
from inlier import InputError
from inlier.cli import main

POTENCIES = {"A": 0.05, "B": 2.0, "C": 40.0}
UNBOUNDED = "do not bound"


def logistic(dose, bottom, top, ec50, hill):
    return bottom + (top - bottom) / (1 + (ec50 / dose) ** hill)


def plate(potencies, seed=0, sd=3.0):
    doses = np.geomspace(1e-3, 1e3, 10).repeat(2)
    table = pd.DataFrame(
        [(name, dose) for name in potencies for dose in doses], columns=["compound", "dose"]
    )
    rng = np.random.default_rng(seed)
    exact = logistic(table.dose, 5, 100, table.compound.map(potencies), 1.2)
    return table.assign(y=exact + rng.normal(0, sd, len(table))).sample(frac=1, random_state=seed)


PLATE = plate(POTENCIES).reset_index(drop=True)
SPOILT = PLATE.assign(y=PLATE.y + 60 * (PLATE.index == 7))
PER = {"ec50": "compound"}
PLAIN_NOISE = {
    "family": "gaussian",
    "even_scatter": True,
    "serial": False,
}  # as least squares has it


@pytest.fixture(scope="module")
def fit():
    return inlier.fit("y ~ logistic4(dose)", SPOILT, per=PER, **PLAIN_NOISE)


def assert_is_least_squares_on_the_good_rows(fit):
    good = PLATE.drop(7)

    def curve(dose, bottom, top, hill, *potencies):
        own = good.compound.map(dict(zip(POTENCIES, potencies, strict=True)))
        return logistic(dose, bottom, top, own, hill)

    best, covariance = optimize.curve_fit(curve, good.dose, good.y, [5, 100, 1, 0.05, 2, 40])
    names = ["bottom", "top", "hill", "ec50[A]", "ec50[B]", "ec50[C]"]
    ideal = zip(best, np.sqrt(covariance.diagonal()), strict=True)
    assert list(fit.draws)[:6] == names
    assert_near(fit, dict(zip(names, ideal, strict=True)), widths=(0.8, 1.25))
    assert fit.outliers() == [7]


def test_a_named_curve_needs_no_start(fit):
    assert_is_least_squares_on_the_good_rows(fit)


def test_an_expression_that_the_interpreter_lacks():
    formula = "y ~ bottom + (top - bottom) * (1 + tanh(hill * log(dose / ec50) / 2)) / 2"
    assert_is_least_squares_on_the_good_rows(inlier.fit(formula, SPOILT, per=PER, **PLAIN_NOISE))


def branching(dose, bottom, top, ec50, hill):
    return logistic(dose, bottom, top, ec50, hill) if ec50 > 0 else np.full_like(dose, np.nan)


def averaging(dose, bottom, top, ec50, hill):
    """Given each row's own parameters at once, it would run and be wrong."""
    return logistic(dose, bottom, top, np.mean(np.atleast_1d(ec50), axis=-1, keepdims=True), hill)


@pytest.mark.parametrize("function", [logistic, branching, averaging])
def test_a_function_takes_an_array_of_levels(function):
    per = {"ec50": SPOILT.compound}
    fit = inlier.fit_curve(
        function, SPOILT.dose, SPOILT.y, [0, 90, 1, 1], per=per, draws=250, **PLAIN_NOISE
    )
    assert_is_least_squares_on_the_good_rows(fit)


def test_a_function_that_integrates_sees_one_series_at_a_time():
    def filling(t, rate, level):
        assert (np.diff(t) > 0).all()
        return integrate.cumulative_trapezoid(level * rate * np.exp(-rate * t), t, initial=0)

    t, rng = np.linspace(0, 8, 30), np.random.default_rng(0)
    y = np.r_[filling(t, 0.4, 10), filling(t, 1.5, 10)] + rng.normal(0, 0.1, 60)
    per = {"rate": np.repeat(["slow", "fast"], 30)}
    fit = inlier.fit_curve(filling, np.r_[t, t], y, per=per, model="normal", draws=100)
    found = fit.summary()["median"][["rate[slow]", "rate[fast]", "level"]]
    np.testing.assert_allclose(found, [0.4, 1.5, 10], rtol=0.05)


def test_crossed_columns_give_the_exact_posterior_of_a_linear_curve():
    rng = np.random.default_rng(0)
    x, batch, site = rng.normal(size=48), np.arange(48) % 3, np.arange(48) // 24
    y = 3.0 * batch + np.array([1.0, -2.0])[site] * x + rng.normal(0, 0.5, 48)
    table, per = {"x": x, "y": y, "batch": batch, "site": site}, {"a": "batch", "b": "site"}
    fit = inlier.fit("y ~ a + b * x", table, per=per, yerr=0.5, scatter=False, model="normal")
    design = np.c_[np.eye(3)[batch], np.eye(2)[site] * x[:, None]] / 0.5
    errors = np.sqrt(np.linalg.inv(design.T @ design).diagonal())
    ideal = zip(np.linalg.lstsq(design, y / 0.5)[0], errors, strict=True)
    names = ["a[0]", "a[1]", "a[2]", "b[0]", "b[1]"]
    assert_near(fit, dict(zip(names, ideal, strict=True)), shift=0.1, widths=(0.94, 1.06))


@pytest.mark.parametrize(
    ("formula", "x", "exact", "own"),
    [
        (
            "y ~ gaussian_peak(x)",
            np.linspace(6500, 6600, 70),
            lambda x, centre: 10 * np.exp(-(((x - centre) / 2) ** 2) / 2),
            {"centre": [6512.0, 6555.0, 6590.0]},
        ),
        (
            "y ~ sinusoid(x)",
            np.sort(np.random.default_rng(1).uniform(0, 40, 30)),
            lambda x, phase: 3 * np.sin(2 * np.pi * x / 3.7 + phase),
            {"phase": [-2.1, 0.0, 2.1]},  # which cancel
        ),
        (
            "y ~ sinusoid(x)",
            np.sort(np.random.default_rng(1).uniform(0, 40, 30)),
            lambda x, period: 3 * np.sin(2 * np.pi * x / period),
            {"period": [2.3, 5.1, 9.7]},
        ),
        (
            "y ~ logistic4(x)",
            np.geomspace(0.01, 100, 16),
            lambda x, hill: logistic(x, 0, 10, 1, hill),
            {"hill": [-1.0, 1.0, 0.6]},
        ),
        (
            "y ~ a * exp(b * x)",
            np.linspace(1990, 2020, 16),
            lambda x, a: a * np.exp(0.05 * x),
            {"a": math.exp(-100) * np.array([4.0, 9.0, -6.0])},
        ),
    ],
)
def test_the_search_finds_levels_that_have_nothing_in_common(formula, x, exact, own):
    ((name, values),) = own.items()
    truth = np.concatenate([exact(x, value) for value in values])
    y = truth + np.random.default_rng(0).normal(0, 0.2, len(truth))
    table = {"x": np.tile(x, 3), "y": y, "g": np.repeat(list("abc"), len(x))}
    fit = inlier.fit(formula, table, per={name: "g"}, draws=250)
    assert np.abs(fit.points().fitted - truth).max() < 0.35


def test_an_inactive_level_is_unbounded_and_the_others_are_not():
    with warns(r"do not bound 'ec50\[inert\]' from above"):
        fit = inlier.fit("y ~ logistic4(dose)", plate(POTENCIES | {"inert": 1e12}), per=PER)
    assert sum(UNBOUNDED in each for each in fit.warnings) == 1
    assert fit.summary().lower["ec50[inert]"] > 1e3


def test_a_flat_level_with_a_plateau_of_its_own_has_no_potency():
    table = plate(POTENCIES | dict.fromkeys("xyz", 1e12), seed=1)
    with may_warn(UNBOUNDED):
        fit = inlier.fit("y ~ logistic4(dose)", table, per=PER | {"top": "compound"})
    told = "do not bound 'ec50' in 3 of the 6 levels of 'compound': 'x', 'y', 'z'"
    assert told in " ".join(fit.warnings)


def test_the_plot_has_a_named_curve_for_each_level(fit):
    ax = fit.plot()
    curves = [line.get_data() for line in ax.lines if len(line.get_xdata()) > 100]
    halfway = [np.interp(52.5, y, x) for x, y in curves]
    np.testing.assert_allclose(halfway, list(POTENCIES.values()), rtol=0.25)
    assert [text.get_text() for text in ax.figure.legends[0].texts][:3] == list(POTENCIES)
    assert (ax.get_xscale(), ax.get_ylabel()) == ("log", "y")
    pyplot.close("all")


def test_priors_bounds_and_held_values_reach_the_levels():
    priors = {"ec50": stats.uniform(0.01, 100), "ec50[B]": stats.norm(2.2, 0.001)}
    options = {"priors": priors, "bounds": {"ec50": (0, 80)}, "fixed": {"bottom": 5}}
    fit = inlier.fit("y ~ logistic4(dose)", PLATE, per=PER, draws=250, **options)
    assert fit.summary()["median"]["ec50[B]"] == pytest.approx(2.2, abs=0.001)
    assert "bottom" not in fit.draws
    assert fit.describe().count("uniform(0.01, 100) on [0.01, 80]") == 2


def test_prediction_saving_and_the_command(fit, tmp_path):
    new = {"dose": [2.0, 2.0, 40.0, 1.0], "compound": ["B", "A", "C", None]}
    draws = {name: values.ravel() for name, values in fit.draws.items()}
    expected = [
        logistic(dose, draws["bottom"], draws["top"], draws[f"ec50[{name}]"], draws["hill"]).mean()
        for dose, name in zip(new["dose"], "BAC", strict=False)
    ]
    np.testing.assert_allclose(fit.predict(new)["mean"], [*expected, np.nan])
    with pytest.raises(InputError, match="'D' is a category that the fit has not seen"):
        fit.predict({"dose": [1.0], "compound": ["D"]})

    SPOILT.to_csv(tmp_path / "plate.csv", index=False)
    arguments = [str(tmp_path / "plate.csv"), "y ~ logistic4(dose)", "--per", "ec50=compound"]
    arguments += ["--family=gaussian", "--even-scatter", "--serial=False"]
    done = CliRunner().invoke(main, ["fit", *arguments, "--save", str(tmp_path / "a.inlier")])
    assert "ec50[C]" in done.output
    loaded = inlier.load(tmp_path / "a.inlier")
    pd.testing.assert_frame_equal(loaded.predict(new), fit.predict(new), rtol=0.02)
    assert loaded.classify(SPOILT).p_outlier.argmax() == 7


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ logistic4(dose)", {"per": {"ec5": "compound"}}, "parameter for per named 'ec5'"),
        ("y ~ logistic4(dose)", {"per": {"compound": "ec50"}}, "for per named 'compound'"),
        ("y ~ logistic4(dose)", {"per": {"ec50": "drug"}}, "'drug'"),
        ("y ~ logistic4(dose)", {"per": "compound"}, "per must be a dict"),
        ("y ~ logistic4(dose)", {"per": {"ec50": 3}}, "takes the name of a column"),
        ("y ~ logistic4(dose)", {"per": {"ec50": "dose"}}, "uses 'dose' as a number"),
        ("y ~ logistic4(dose)", {"per": PER, "pool": PER}, "only one of"),
        ("y ~ logistic4(dose)", {"per": PER, "fixed": {"ec50": 1}}, "only one of"),
        ("y ~ logistic4(dose)", {"per": {"ec50": "site"}}, "only the level 'north'"),
        ("y ~ logistic4(dose)", {"per": {"ec50": "well"}}, "Too few rows"),
        ("y ~ dose", {"per": {"dose": "compound"}}, "take a curve's parameters"),
    ],
)
def test_faults_are_named(formula, options, message):
    with pytest.raises(InputError, match=message):
        inlier.fit(formula, PLATE.assign(site="north", well=PLATE.index), **options)


def test_s_alba_agrees_with_drc(public_data, catalog):
    per = {"ec50": "Herbicide", "hill": "Herbicide"}
    with may_warn(UNBOUNDED):  # a sheer step fits Bentazone nearly as well
        fit = inlier.fit("DryMatter ~ logistic4(Dose)", public_data("s_alba"), per=per)
    drc = catalog["s_alba"]["estimates"][0]["values"]
    ideal = {
        f"ec50[{name}]": (drc["coef"][f"e:{name}"], drc["se"][f"e:{name}"])
        for name in ("Bentazone", "Glyphosate")
    }
    assert_near(fit, ideal, shift=0.3, widths=(0.8, 2.0))  # drc's errors are those of a tangent


def test_biomass_doubts_its_planted_rows(public_data):
    formula = "Biomass_spoilt ~ Wm * (1 - exp(-(DVS / a)^b))"
    with may_warn(UNBOUNDED):
        fit = inlier.fit(formula, public_data("biomass_tillage"), per={"Wm": "Tillage"})
    assert fit.outliers() == [0, 1]
    assert 37 in np.argsort(-fit.p_outlier)[:8]  # a loss of 200, where the scatter is 130
