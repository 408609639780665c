"""Counts, proportions, yes or no, and positive responses, as users meet them."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from fit_warnings import LEFT_OUT, UNRELIABLE_LOO, may_warn, warns
from monte_carlo import MOST_ERRORS
from scipy import optimize, special, stats

import inlier
from benchmarks import families
from inlier.cli.fit import fit as fit_command
from inlier.sklearn import InlierRegressor

POSSUMS = "Diversity ~ Shrubs + Stumps + Stags + Bark + Habitat + BAcacia + eucalyptus + aspect"
PUBLIC = {
    "possumDiv": (POSSUMS, {"family": "poisson"}),
    "ships": ("incidents ~ type + year + period", {"family": "poisson", "exposure": "service"}),
    "carrots": ("success ~ logdose + block", {"family": "binomial", "trials": "total"}),
    "vaso": ("Y ~ log(Volume) + log(Rate)", {"family": "binomial"}),
    "epilepsy": ("Ysum ~ Age10 + Base4 * Trt", {"family": "poisson"}),
}
X = np.linspace(-2, 2, 40)


def spoilt(kind, seed=0):
    data, _, gross = families.simulated(kind, "5% gross", seed)
    return pd.DataFrame(data), gross


def answers(no="No", yes="Yes"):
    happened = np.random.default_rng(0).random(len(X)) < special.expit(1.5 * X)
    return pd.DataFrame({"x": X, "y": np.where(happened, yes, no)})


@pytest.mark.parametrize("name", ["possumDiv", "ships", "carrots"])
def test_without_outliers_or_scatter_it_is_the_glm(name, public_data, catalog):
    formula, options = PUBLIC[name]
    fit = inlier.fit(formula, public_data(name), model="normal", scatter=False, **options)
    glm = next(e for e in catalog[name]["estimates"] if e.get("call", "").startswith("glm("))
    ours = fit.summary().rename(lambda term: term.replace("[", "").replace("]", ""))
    for term, value in glm["values"]["coef"].items():
        error = glm["values"]["se"][term]
        found = ours.loc["Intercept" if term == "(Intercept)" else term]
        assert abs(found["median"] - value) < 0.2 * error
        assert found["sd"] == pytest.approx(error, rel=0.1)


def test_the_known_outliers_are_the_likeliest(public_data):
    p = {
        name: inlier.fit(formula, public_data(name), **options).p_outlier
        for name, (formula, options) in PUBLIC.items()
        if name != "ships"
    }
    assert p["carrots"].argmax() + 1 == 14
    assert set(np.argsort(p["vaso"])[-2:] + 1) == {4, 18}
    assert p["possumDiv"].max() < 0.95
    assert np.mean(p["epilepsy"] >= 0.95) < 0.1


@pytest.mark.parametrize("kind", families.KINDS)
def test_the_truth_ranks_uniformly_among_the_draws(kind):
    assert families.least_uniformity([families.ranks(kind, seed) for seed in range(40)]) > 1e-4


@pytest.mark.parametrize("kind", ["poisson", "binomial", "gamma"])
def test_gross_errors_are_flagged_and_leave_the_slope(kind):
    data, slope, gross = families.simulated(kind, "20% gross", 0, rows=300)
    fit = inlier.fit("y ~ x", data, **families.KINDS[kind])
    found, flagged = fit.summary().loc["x"], fit.p_outlier >= 0.95
    assert fit.converged
    assert abs(found["median"] - slope) < MOST_ERRORS * found["sd"] < 0.2
    assert flagged[gross].mean() > 0.4
    assert flagged[~gross].mean() < 0.01


def test_one_wild_count_does_not_hide_the_other_outliers():
    data, gross = spoilt("poisson")
    before = inlier.fit("y ~ x", data, **families.KINDS["poisson"])
    data.loc[np.flatnonzero(~gross)[0], "y"] = 1e12
    after = before.refit(data)
    assert set(before.outliers()) < set(after.outliers())
    assert len(before.outliers()) == gross.sum()


@pytest.mark.parametrize("continuum", [0.5, 100])
def test_a_line_on_a_continuum_with_cosmic_rays(continuum):
    data, height, hit = families.spectrum(continuum, 0)
    start = {"continuum": 1, "height": 5, "centre": 58, "width": 5}
    fit = inlier.fit(families.LINE, data, family="poisson", start=start)
    for name, truth in {"continuum": continuum, "height": height}.items():
        assert abs(np.median(fit.draws[name]) - truth) < MOST_ERRORS * fit.draws[name].std()
    assert fit.outliers(0.8) == np.flatnonzero(hit).tolist()


def test_a_dose_response_may_reach_the_ends_of_its_range():
    dose = np.repeat([0, 0.1, 0.3, 1, 3, 10, 30, 1000], 3)
    alive = np.random.default_rng(0).binomial(20, 1 / (1 + (dose / 2) ** 1.5))
    alive[18] = 19

    def survival(dose, ec50, hill):
        return 1 / (1 + (dose / ec50) ** hill)

    fit = inlier.fit_curve(survival, dose, alive, family="binomial", trials=20)
    assert fit.outliers() == [18]
    assert abs(np.median(fit.draws["ec50"]) - 2) < MOST_ERRORS * fit.draws["ec50"].std() < 2


def test_predictions_are_on_the_scale_of_the_response():
    data, _, _ = families.simulated("poisson", "overdispersed", 0, rows=500)
    fit = inlier.fit("y ~ x", data, family="poisson", exposure="size")
    rate, counts = fit.predict({"x": [0.0]}), fit.predict({"x": [0.0], "size": [10.0]})
    assert rate["mean"][0] == pytest.approx(np.exp(2), rel=0.1)
    assert counts["mean"][0] == pytest.approx(10 * rate["mean"][0])
    assert counts.equals(fit.predict({"x": [0.0]}, exposure=10))
    shape = 0.4**-2
    ends = stats.nbinom(shape, shape / (shape + 10 * np.exp(2))).interval(0.95)
    assert counts.iloc[0, 3:].tolist() == pytest.approx(ends, rel=0.2)
    points = fit.points()
    assert points["fitted"].to_numpy() == pytest.approx(fit.predict(data)["mean"])
    assert points["residual"].to_numpy() == pytest.approx(data["y"] - points["fitted"])
    new = fit.classify({"x": [0.0, 0.0], "y": [70, 7000], "size": [10, 10]})
    assert new["verdict"].tolist() == ["inlier", "outlier"]
    with pytest.raises(inlier.InputError, match="takes no trials"):
        fit.predict(data, trials=3)


@pytest.mark.parametrize(
    ("no", "yes"), [("No", "Yes"), ("alive", "dead"), ("none", "any"), ("unwell", "well")]
)
def test_two_words_are_binomial_and_the_printout_names_the_event(no, yes):
    data = answers(no, yes)
    data.loc[3, "y"] = data.loc[3, "y"].upper()
    fit = inlier.fit("y ~ x", data)
    numeric = data.assign(y=1.0 * (data.y.str.lower() == yes.lower()))
    assert np.array_equal(fit.draws["x"], fit.refit(numeric, family="binomial").draws["x"])
    text = " ".join(str(fit).split())
    assert f"The event is '{yes}'" in text
    assert "odds ratio" in text
    assert f"{np.exp(np.median(fit.draws['x'])):.3g}" in text
    assert "A single yes/no row can be judged only" in text
    assert "scatter" not in fit.draws


def test_a_fit_of_words_is_saved_and_classifies_rows_of_one_word(tmp_path):
    data = answers("low", "high")
    data["y"] = pd.Categorical(data.y, ["low", "high"])
    fit = inlier.fit("y ~ x", data)
    fit.save(tmp_path / "fit.inlier")
    for copy in inlier.load(tmp_path / "fit.inlier"), pickle.loads(pickle.dumps(fit)):
        assert str(copy) == str(fit)
        p = copy.classify({"x": [-9.0, 9.0], "y": ["high", "high"]})["p_outlier"]
        assert p[0] > 0.5 > p[1]
    with pytest.raises(inlier.InputError, match=r"row 1 .* 'middle' is an outcome"):
        fit.classify({"x": [0.0], "y": ["middle"]})


@pytest.mark.parametrize("model", ["mixture", "normal"])
def test_separated_data_give_a_one_sided_limit(model):
    with warns("do not bound 'x' from below"), may_warn("do not bound 'Intercept'"):
        fit = inlier.fit("y ~ x", {"x": X, "y": np.where(X > 0.3, "No", "Yes")}, model=model)
    assert fit.converged
    assert f"below {np.quantile(fit.draws['x'], 0.975):.3g}" in str(fit)
    assert not inlier.fit("y ~ x", answers(), model=model).to_dict()["unbounded"]


def test_a_category_of_zeros_leaves_only_its_own_coefficient_open():
    group = np.resize(["a", "b", "c"], len(X))
    y = np.random.default_rng(0).poisson(5, len(X)) * (group != "b")
    with warns("do not bound 'g.b.' from below"):
        fit = inlier.fit("y ~ x + g", {"x": X, "g": group, "y": y}, family="poisson")
    assert fit.converged
    assert fit.to_dict()["unbounded"] == ["g[b]"]


def test_a_written_limit_on_a_count_is_strict_unless_it_says_otherwise(tmp_path):
    y = np.random.default_rng(0).poisson(np.exp(2 + X))
    options = {"family": "poisson", "model": "normal", "draws": 100}
    flagged = inlier.fit("y ~ x", {"x": X, "y": y.clip(4)}, upper_limit=y < 5, **options)
    for written in "<5", "<=4":
        fit = inlier.fit("y ~ x", {"x": X, "y": np.where(y < 5, written, y.astype(str))}, **options)
        fit.save(tmp_path / "fit.inlier")
        assert np.array_equal(fit.draws["x"], flagged.draws["x"])
        assert inlier.load(tmp_path / "fit.inlier").points().equals(flagged.points())


def test_a_row_of_no_exposure_is_left_out():
    data, _ = spoilt("poisson")
    data.loc[2, ["y", "size"]] = 0
    with warns(LEFT_OUT):
        fit = inlier.fit("y ~ x", data, family="poisson", exposure="size")
    assert fit.warnings[0] == "Left out 1 row with a missing value or no exposure: row 3."


@pytest.mark.parametrize(
    ("options", "y", "n", "message"),
    [
        ({"family": "poisson"}, -1, 9, "row 4, 'y' is -1, but a count cannot be negative"),
        ({"family": "poisson"}, 2.5, 9, "row 4, 'y' is 2.5, but a count must be a whole"),
        ({"family": "poisson", "exposure": "n"}, 2, -1, "row 4, exposure is -1"),
        ({"family": "poisson", "exposure": "n"}, 2, 0, "row 4, exposure is 0, and yet"),
        ({"family": "binomial", "trials": "n"}, 10, 9, "row 4, 'y' is 10, which is more succ"),
        ({"family": "binomial", "trials": "n"}, 2, 8.5, "row 4, trials is 8.5"),
        ({"family": "binomial"}, 2, 9, "row 4, 'y' is 2, but without trials"),
        ({"family": "gamma"}, 0, 9, "row 4, 'y' is 0, but the gamma family needs positive"),
        ({"family": "poisson", "trials": "n"}, 2, 9, "trials has a meaning only with"),
        ({"exposure": "n"}, 2, 9, "exposure has a meaning only with family='poisson'"),
        ({"family": "poisson", "link": "logit"}, 2, 9, "logit link has no meaning with the poi"),
        ({"link": "loggit"}, 2, 9, "logit"),
        ({"family": "poisson", "yerr": 1}, 2, 9, "cannot go with yerr"),
        ({"family": "gamma", "xerr": 1}, 2, 9, "gamma family cannot go with xerr"),
        ({"family": "gamma", "scatter": False}, 2, 9, "scatter=False"),
        ({"family": "poisson", "scatter": "relative"}, 2, 9, "scatter='relative'"),
        ({"family": "poisson", "model": "student"}, 2, 9, "student model"),
        ({"family": "binomial", "scatter": "~ x"}, 0, 9, "can have no scatter"),
    ],
)
def test_what_has_no_meaning_is_refused_by_row_or_by_name(options, y, n, message):
    data = pd.DataFrame({"x": X, "y": 1.0, "n": 9.0})
    data.loc[0, "x"], data.loc[3, ["y", "n"]] = np.nan, (y, n)
    with pytest.raises(inlier.InputError, match=message):
        inlier.fit("y ~ x", data, **options)


def test_a_third_word_is_refused_by_its_row():
    data = answers()
    data.loc[6, "y"] = "Yse"
    with pytest.raises(inlier.InputError, match=r"row 7 .* 'Yse'"):
        inlier.fit("y ~ x", data)


def test_a_link_serves_the_gaussian_and_a_family_of_your_own():
    y = np.exp(1 + X) + np.random.default_rng(0).normal(0, 0.7, len(X))
    data, options = {"x": X, "y": y}, {"link": "log", "model": "normal"}
    best, covariance = optimize.curve_fit(lambda x, a, b: np.exp(a + b * x), X, y)
    own = inlier.Family(stats.norm.logpdf, {"scale": 1}, {"scale": (0, None)})
    assert (y < 0).any()
    for family in "gaussian", own:
        slope = inlier.fit("y ~ x", data, family=family, **options).draws["x"]
        assert abs(slope.mean() - best[1]) < 0.15 * slope.std()
        assert slope.std() == pytest.approx(covariance[1, 1] ** 0.5, rel=0.12)


def test_overdispersion_is_noticed_and_wins_a_comparison():
    data, _, _ = families.simulated("poisson", "overdispersed", 0)
    free = inlier.fit("y ~ x", data, model="normal", **families.KINDS["poisson"])
    with warns("Counting noise does not explain"):
        plain = free.refit(data, scatter=False)
    with may_warn(UNRELIABLE_LOO):
        assert inlier.compare({"plain": plain, "free": free}).index[0] == "free"


def test_groups_the_command_and_scikit_learn_give_the_same_fit(tmp_path):
    data, _ = spoilt("binomial")
    fit = inlier.fit("y ~ x", data, family="binomial", trials="size")
    slope = fit.summary().loc["x"]

    data.to_csv(path := tmp_path / "table.csv", index=False)
    arguments = [str(path), "y ~ x", "--family", "binomial", "--trials", "size", "--json"]
    printed = json.loads(CliRunner().invoke(fit_command, arguments).stdout)
    assert printed["parameters"]["x"]["median"] == pytest.approx(slope["median"], abs=0.01)

    estimator = InlierRegressor(family="binomial").fit(data[["x"]], data.y, trials=data["size"])
    assert estimator.coef_[0] == pytest.approx(slope["mean"])
    predicted = estimator.predict(data[["x"]], trials=data["size"])
    # The estimator undoes the link at the mean coefficients, and the fit at each draw.
    assert predicted == pytest.approx(fit.points()["fitted"].to_numpy(), abs=0.2)
    assert estimator.score(data[["x"]], data.y, trials=data["size"]) > 0.5

    both = pd.concat([data.assign(g="a"), data.assign(g="b")], ignore_index=True)
    groups = inlier.fit_groups("y ~ x", both, "g", family="binomial", trials=both["size"])
    medians = groups.parameters.query("parameter == 'x'")["median"]
    assert medians.tolist() == pytest.approx([slope["median"]] * 2, abs=0.3 * slope["sd"])


def test_the_plot_and_the_notebook_show_proportions():
    data, _ = spoilt("binomial")
    fit = inlier.fit("y ~ x", data, family="binomial", trials="size", draws=200)
    ax = fit.plot()
    assert ax.get_ylabel() == "y / size"
    assert -0.1 < min(ax.get_ylim()) < max(ax.get_ylim()) < 1.1
    assert "odds ratio" in fit._repr_html_()
    assert "BetaBinomial" in fit.describe()
