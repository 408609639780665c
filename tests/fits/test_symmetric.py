"""Orthogonal scatter, Deming's fit, and errors in x that a curve or a pair of bars must carry."""

import numpy as np
import pytest
from click.testing import CliRunner
from fit_warnings import may_warn
from matplotlib.figure import Figure
from monte_carlo import assert_near, assert_same_distribution, enough_draws
from oracles import maximum_likelihood
from scipy import interpolate, stats

import inlier
from inlier import InputError, plots
from inlier.cli import main
from inlier.cli.fit import fit as command
from inlier.cli.options import fit_options
from inlier.data.observations import observe
from inlier.data.spec import Spec
from inlier.data.table import as_table
from inlier.defaults.choose import choose

RNG, N = np.random.default_rng(18), 80
ALONG = RNG.normal(size=N)
CLOUD = {
    "x": 0.6 * ALONG + RNG.normal(0, 0.2, N) + 3 * (np.arange(N) < 3),
    "y": 1 + 0.8 * ALONG + RNG.normal(0, 0.2, N),
    "sx": RNG.uniform(0.05, 0.15, N),
    "sy": RNG.uniform(0.05, 0.2, N),
    "rho": RNG.uniform(-0.6, 0.6, N),
}


def orthogonal(formula="y ~ x", data=CLOUD, **options):
    errors = {"yerr": f"s{formula[0]}", "xerr": f"s{formula[-1]}", "rho": "rho"}
    return inlier.fit(formula, data, scatter="orthogonal", **errors | options)


def test_swapping_the_axes_changes_nothing():
    one = enough_draws(orthogonal, ["x", "scatter"])
    other = enough_draws(lambda **options: orthogonal("x ~ y", **options), ["y", "scatter"], 100)
    assert_same_distribution(one["x"], 1 / other["y"])
    assert_same_distribution(one["scatter"], other["scatter"])
    with pytest.raises(AssertionError):
        assert_same_distribution(one["x"], 1.01 / other["y"])
    fit, swapped = orthogonal(), orthogonal("x ~ y")
    assert fit.outliers() == swapped.outliers() == [0, 1, 2]
    np.testing.assert_allclose(fit.p_outlier, swapped.p_outlier, atol=0.02)


def test_it_finds_the_peak_of_hyperfits_likelihood():
    x, y, sx, sy, rho = (values[3:] for values in CLOUD.values())

    def log_likelihood(intercept, slope, scatter):
        variance = (slope**2 * sx**2 - 2 * slope * rho * sx * sy + sy**2) / (1 + slope**2)
        distance = (y - intercept - slope * x) / np.hypot(1, slope)
        return stats.norm.logpdf(distance, 0, np.sqrt(variance + scatter**2))

    fit = orthogonal(data={name: values[3:] for name, values in CLOUD.items()}, model="normal")
    assert_near(fit, maximum_likelihood(log_likelihood, {"Intercept": 1, "x": 1.3, "scatter": 0.2}))
    draws = fit.draws
    np.testing.assert_allclose(
        draws["vertical_scatter"], draws["scatter"] * np.hypot(1, draws["x"])
    )
    np.testing.assert_allclose(draws["angle"], np.degrees(np.arctan(draws["x"])))


def test_a_vertical_relation(tmp_path):
    data = CLOUD | {"x": 5 + np.random.default_rng(0).normal(0, 0.2, N) + 3 * (np.arange(N) < 3)}
    orthogonal(data=data).save(tmp_path / "fit.inlier")
    fit = inlier.load(tmp_path / "fit.inlier")
    summary = fit.summary()
    for name, truth in {"angle": 90, "x[y]": 0, "x[Intercept]": 5}.items():
        assert abs(summary["median"][name] - truth) < 3 * summary.sd[name] < 0.1 * truth + 0.15
    assert fit.outliers() == [0, 1, 2]
    assert fit.to_dict()["unbounded"] == ["Intercept", "x"]
    line = max(fit.plot(Figure().add_subplot()).lines, key=lambda each: len(each.get_xdata()))
    assert np.ptp(line.get_xdata()) < 0.3 < np.ptp(line.get_ydata())


def test_the_default_widens_the_direction_of_a_wide_cloud():
    """The error of a principal axis is known in closed form (Anderson 1963)."""
    along, across = np.random.default_rng(0).normal(size=(2, 1000)) * [[1.0], [0.7]]
    data = {"x": 0.8 * along - 0.6 * across, "y": 0.6 * along + 0.8 * across}
    small, large = np.linalg.eigvalsh(np.cov(data["x"], data["y"]))
    exact = np.degrees(np.sqrt(small * large / 1000) / (large - small))
    fit = inlier.fit("y ~ x", data, scatter="orthogonal", xerr=1e-3)
    assert fit.draws["angle"].std() == pytest.approx(exact, rel=0.15)
    assert fit.to_dict()["widening"] > 1.25


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ a * x^b", {}, "a curve"),
        ("y ~ 1", {}, "no numeric predictor"),
        ("y ~ x", {"upper_limit": np.arange(N) == 0}, "limits"),
        ("y ~ x", {"priors": {"x": stats.norm()}}, "single out the response"),
        ("y ~ x + I(2 * x)", {}, "no one plane"),
        ("y ~ x + sx", {"decision_levels": 3}, "one predictor"),
        ("y ~ x", {"decision_levels": "high"}, "one or more numbers"),
    ],
)
def test_what_is_refused(formula, options, message):
    with pytest.raises(InputError, match=message):
        inlier.fit(formula, CLOUD, scatter="orthogonal", **options)


def test_only_the_ratio_of_two_methods_errors_matters():
    x, y = CLOUD["x"][3:], CLOUD["y"][3:]
    (xx, xy), (_, yy) = np.cov(x, y)
    deming = (yy - 4 * xx + np.hypot(yy - 4 * xx, 4 * xy)) / (2 * xy)
    small, large = (
        inlier.fit_line(x, y, xerr=k, yerr=2 * k, scatter="rescale") for k in (0.01, 50)
    )
    slopes = small.draws["x"]
    assert abs(np.median(slopes) - deming) < 0.3 * slopes.std() < 0.5 * (deming - xy / xx)
    assert_near(large, {"x": (np.median(slopes), slopes.std())}, shift=0.15)


def test_arsenate_agrees_with_deming(public_data):
    errors = {"xerr": "se_aas", "yerr": "se_aes", "scatter": "rescale"}
    fit = inlier.fit("aes ~ aas", public_data("arsenate"), **errors)
    assert_near(fit, {"aas": (0.973, 0.11)}, widths=(0.7, 1.3))  # between York's and the jackknife


def test_three_failed_assays_do_not_move_ferritin(public_data):
    formula, errors = "new_lot_spoilt ~ old_lot_spoilt", {"xerr": "5%", "yerr": "5%"}
    fit = inlier.fit(formula, public_data("ferritin"), scatter="rescale", **errors)
    assert (fit.flagged_rows() + 1).tolist() == [5, 8, 15]
    assert_near(fit, {"old_lot_spoilt": (1.0, 0.022)})


@pytest.fixture(scope="module")
def lots():
    rng, true = np.random.default_rng(0), np.geomspace(10, 1000, 1500)
    return {"old": true * rng.normal(1, 0.02, 1500), "new": 1.1 * true * rng.normal(1, 0.1, 1500)}


def test_a_share_is_of_the_true_value(lots):
    def error(**errors):
        slope = inlier.fit("new ~ old", lots, scatter="rescale", draws=250, **errors).draws["old"]
        assert slope.std() < 0.006  # error bars that follow the noise are no pattern to widen for
        return (slope.mean() - 1.1) / slope.std()

    assert abs(error(xerr="1%", yerr="5%")) < 3
    assert abs(error(yerr="5%")) < 3
    assert error(xerr=0.01 * lots["old"], yerr=0.05 * lots["new"], family="gaussian") < -3


def test_the_bias_is_given_at_the_levels_asked_for(lots, tmp_path):
    few = {name: values[::30] for name, values in lots.items()}
    options = {"xerr": "2%", "yerr": "10%", "scatter": "rescale", "decision_levels": [20, 500]}
    fit = inlier.fit("new ~ old", few, **options)
    exact = np.quantile(fit.draws["Intercept"] + 500 * (fit.draws["old"] - 1), [0.5, 0.025, 0.975])
    np.testing.assert_allclose(fit.bias().loc[500], np.r_[exact, exact / 5])
    assert fit.bias(100).index.tolist() == [100]
    ax = plots.plot_differences(fit, Figure().add_subplot())
    assert ax.get_ylabel() == "new − old [% of the mean]"
    rows = "\n".join(f"{old},{new}" for old, new in zip(*few.values(), strict=True))
    (path := tmp_path / "lots.csv").write_text(f"old,new\n{rows}\n")
    flags = ["--xerr", "2%", "--yerr", "10%", "--scatter", "rescale", "--decision-levels", "20,500"]
    printed = CliRunner().invoke(main, ["fit", str(path), "new ~ old", *flags]).stdout
    assert next(line for line in str(fit).splitlines() if line.startswith("  500 ")) in printed


def test_a_power_law_is_the_same_as_a_curve_and_as_a_formula():
    rng = np.random.default_rng(0)
    true = 10 ** rng.uniform(0, 1.5, 80)
    x = true * 10 ** rng.normal(0, 0.12, 80)
    data = {"x": x, "y": 2 * true**1.5 * 10 ** rng.normal(0, 0.03, 80)}
    errors = {"xerr": 0.12 * np.log(10) * x, "yerr": "7%", "scatter": False, "model": "normal"}
    with may_warn("too large for that to be accurate"):
        line = inlier.fit("log(y) ~ log(x)", data, **errors).draws
    ideal = {"b": line["log(x)"], "a": np.exp(line["Intercept"])}
    fit = inlier.fit("y ~ a * x^b", data, **errors)
    assert_near(
        fit, {name: (np.median(each), each.std()) for name, each in ideal.items()}, shift=0.3
    )


def test_a_pair_of_error_bars_in_dex_is_symmetric_in_the_logarithm():
    x = np.geomspace(1, 100, 5)
    data = {"x": x, "y": x, "lo": x * (10**-0.1 - 1), "hi": x * (10**0.1 - 1)}
    flags = ["data.csv", "y ~ x", "--xerr-lower", "lo", "--xerr-upper", "hi"]
    given = command.make_context("fit", flags).params
    names = [*inlier.options.OPTIONS, "yerr_lower", "yerr_upper", "xerr_lower", "xerr_upper"]
    options = fit_options({name: given[name] for name in [*names, "no_scatter"] if name in given})
    errors = observe(Spec("y ~ log10(x)").with_options(options), as_table(data)).x_errors
    np.testing.assert_allclose([errors.lower, errors.upper], 0.1)
    falling = observe(Spec("y ~ I(-x)", xerr=(0.1, 0.3)), as_table(data)).x_errors
    np.testing.assert_allclose([falling.lower[0], falling.upper[0]], [[0.3], [0.1]])


def test_a_function_that_refuses_x_beyond_its_table_is_carried_to_first_order():
    x = np.linspace(1, 5, 40)
    table = interpolate.interp1d(np.linspace(0.9, 5.1, 50), np.exp(np.linspace(0.9, 5.1, 50)))
    spec = Spec("y ~ x + 0", lambda x, a: a * table(x), start={"a": 1.0}, xerr=0.3, yerr=1.0)
    observations = observe(spec, as_table({"x": x, "y": 2 * np.exp(x) + np.cos(9 * x)}))
    predictors = choose(spec, observations)[0].choices.predictors
    assert predictors.chords(observations) is None
    assert "first order" in next(predictors.doubts())
