"""No table lets a value that the data do not bound pass for a measurement."""

import json

import numpy as np
import pytest

import inlier
from inlier.progress import Progress
from inlier.results.pipeline import choose, explore
from inlier.results.sensitivity import variants
from inlier.views.plots import blank_figure

pytestmark = pytest.mark.filterwarnings("ignore::inlier.errors.FitWarning")
FORMULA, DOSES = "y ~ logistic4(dose)", np.geomspace(1, 3000, 8)
EC50 = {"a": 20, "b": 60, "c": 150, "d": 40, "e": 90, "inert": np.inf}


def plate(compounds):
    dose, names = np.tile(DOSES, len(compounds)), np.repeat(compounds, 8)
    y = 100 / (1 + dose / [EC50[each] for each in names])
    return {"dose": dose, "y": np.random.default_rng(1).normal(y, 3), "compound": names}


@pytest.fixture(scope="module")
def pooled():
    return inlier.fit(FORMULA, plate([*EC50]), pool={"ec50": "compound"})


def test_an_unbounded_value_has_only_its_limit(pooled):
    limit = np.quantile(pooled.draws["ec50[inert]"], 0.025)
    assert limit > DOSES[-1]
    for summary in pooled.summary(), pooled.solutions[0].summary():
        assert summary.index[summary.unbounded].tolist() == ["ec50[inert]"]
        row = summary.loc["ec50[inert]", ["mean", "sd", "median", "lower", "upper"]]
        np.testing.assert_allclose(row.astype(float), [np.nan] * 3 + [limit, np.inf])
    written = json.loads(json.dumps(pooled.to_dict(), allow_nan=False))
    assert written["unbounded"] == ["ec50[inert]"]
    for parameters in written["parameters"], written["solutions"][0]["parameters"]:
        row = parameters["ec50[inert]"]
        assert [row[key] for key in ("mean", "sd", "median", "upper")] == [None] * 4
        assert row["lower"] == pytest.approx(limit)


def test_an_unseen_level_is_in_the_draws_and_in_no_table(pooled):
    assert "new(ec50 | compound)" in pooled.draws
    for table in str(pooled), pooled.summary().to_string(), json.dumps(pooled.to_dict()):
        assert "ec50[a]" in table
        assert "new(" not in table


def test_a_curve_s_levels_are_drawn_with_their_limits(pooled):
    ax = inlier.plots.plot_levels(pooled, figure=blank_figure()).axes[0]
    order = [label.get_text() for label in ax.get_yticklabels()]
    assert order == sorted(EC50, key=EC50.get)
    assert (ax.get_xlabel(), ax.get_xscale()) == ("ec50", "log")
    bars = sorted(ax.collections[0].get_segments(), key=lambda bar: bar[0, 1])
    ends = pooled.levels().droplevel("term").loc[order[:-1], ["lower", "upper"]]
    np.testing.assert_allclose(np.array(bars)[:, :, 0], ends)


def test_a_clean_curve_of_eight_points_has_no_warning():
    assert inlier.fit(FORMULA, plate(["b"])).warnings == []


def test_the_sensitivity_of_many_rows_is_that_of_separate_fits():
    x, noise = np.random.default_rng(0).normal(size=(2, 6000))
    data = {"x": x, "y": x + noise + 8 * (np.arange(6000) % 40 == 0)}
    fit = inlier.fit("y ~ x", data)
    frame = fit.sensitivity()
    for name, options in {
        "hogg model": {"model": "hogg"},
        "wider priors": {"prior_scale": 4},
    }.items():
        other = fit.refit(data, **options).summary().loc["Intercept"]
        # Four standard errors of a median of 1,000 draws.
        assert frame.loc[name, "median(Intercept)"] == pytest.approx(
            other["median"], abs=0.2 * other.sd
        )
        assert frame.loc[name, "sd(Intercept)"] == pytest.approx(other.sd, rel=0.1)
    assert frame.loc["normal model", "shift"] > 10


def test_a_posterior_that_is_not_normal_is_not_approximated():
    def approximation(rows):
        result = inlier.fit_line(
            *np.random.default_rng(0).normal(size=(2, rows)), model="normal"
        )._result
        return explore(choose(result.spec, result.observations), Progress())[0].approximate()

    assert approximation(6) is None
    assert approximation(6000) is not None


def test_priors_are_refitted_on_many_rows_only_where_they_matter():
    rng = np.random.default_rng(0)
    x = rng.normal(size=6000)
    data = {"x": x, "y": x + rng.normal(size=6000)}
    for scale, is_refitted in (1, False), (0.001, True):
        result = inlier.fit("y ~ x", data, model="normal", prior_scale=scale)._result
        (wider,) = (each for each in variants(result) if each.name == "wider priors")
        assert (wider.result is not result) == is_refitted
