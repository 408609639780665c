"""Pooled groups, as users meet them."""

import json

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from fit_warnings import LEFT_OUT, UNRELIABLE_LOO, any_warning, may_warn, warns
from monte_carlo import assert_near

import inlier
from benchmarks import dependent_tables as tables
from inlier.cli import main
from inlier.data.observations import observe
from inlier.data.spec import Spec
from inlier.data.table import as_table
from inlier.inference.hidden import levels as sampler
from inlier.plots import plot_levels

SLOPES = "y ~ x + (x | g)"
mpl.use("agg")


@pytest.fixture(scope="module")
def rows():
    table = pd.DataFrame(tables.pooled(np.random.default_rng(3), 20, 8, outliers=0))
    table.loc[table.g == 7, "y"] += 12
    table.loc[100, "y"] -= 9
    return table


@pytest.fixture(scope="module")
def fit(rows):
    return inlier.fit(SLOPES, rows)


def groups_of(formula):
    table = {"y": range(8), "x": range(8), "a": list("ppppqqqq"), "b": [1, 1, 10, 2] * 2}
    found = observe(Spec(formula), as_table(table)).groupings
    return [(each.name, each.terms, each.blocks, each.levels) for each in found]


def test_the_forms_of_a_pooled_term():
    both, cells = ("Intercept", "x"), ("p:1", "p:2", "p:10", "q:1", "q:2", "q:10")
    assert groups_of("y ~ (x | b)") == [("b", both, (0, 0), ("1", "2", "10"))]
    assert groups_of("y ~ (x || a)") == [("a", both, (0, 1), ("p", "q"))]
    assert groups_of("y ~ (1 | a) + (0 + x | a)") == groups_of("y ~ (x || a)")
    assert groups_of("y ~ (1 | a:b)") == [("a:b", ("Intercept",), (0,), cells)]
    assert groups_of("y ~ (1 | a/b)") == groups_of("y ~ (1 | a) + (1 | a:b)")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x | a", "goes in parentheses"),
        ("y ~ (1 | a + b)", "crossed groups"),
        ("y ~ (0 | a)", "needs 1 or plain terms"),
        ("y ~ x * (1 | a)", "can only be added"),
        ("y ~ (1 | a) + (x | a)", "'Intercept' twice"),
        ("y ~ (1 | c)", "'c'"),
        ("y ~ (1 | y)", "both sides"),
        ("y ~ logistic4(x) + (1 | a)", "give pool="),
    ],
)
def test_a_faulty_pooled_term_is_refused(formula, message):
    with pytest.raises(inlier.InputError, match=message):
        groups_of(formula)


def test_an_outlying_level_takes_the_blame_and_leaves_the_spread(rows, fit):
    levels = fit.levels("g")
    assert list(levels.columns) == ["median", "lower", "upper", "p_outlier"]
    assert levels.index[:3].tolist() == [(0, "Intercept"), (0, "x"), (1, "Intercept")]
    assert levels.p_outlier[levels.p_outlier > 0.5].index.unique("level").tolist() == [7]
    assert fit.outliers() == [100]
    without = inlier.fit(SLOPES, rows[rows.g != 7]).summary()
    ideal = {name: tuple(without.loc[name, ["median", "sd"]]) for name in without.index[:2]}
    assert_near(fit, ideal)
    spread = "sd(Intercept | g)"
    assert np.median(fit.draws[spread]) == pytest.approx(without["median"][spread], rel=0.05)
    assert "20 levels of g (p ≥ 0.95): 7 (" in str(fit)


def test_known_new_and_unnamed_levels_are_predicted(fit):
    known, new = fit.predict({"x": [1.0, 1.0], "g": [7, 99]}).to_dict("records")
    (typical,) = fit.predict({"x": [1.0]}).to_dict("records")
    assert known["mean"] - typical["mean"] == pytest.approx(
        fit.levels().loc[7, "median"].sum(), abs=0.1
    )
    assert typical["mean"] == pytest.approx(np.mean(fit.draws["Intercept"] + fit.draws["x"]))
    assert new["mean"] == pytest.approx(typical["mean"], abs=0.05)
    assert new["predictive_upper"] == pytest.approx(typical["predictive_upper"], rel=1e-12)
    first, second, cor = (fit.draws[name] for name in fit.draws if " | g" in name)
    variance = np.mean(first**2 + second**2 + 2 * cor * first * second)
    variance += np.var(fit.draws["Intercept"] + fit.draws["x"])
    assert new["upper"] - new["lower"] == pytest.approx(3.92 * variance**0.5, rel=0.08)

    verdicts = fit.classify({"x": [1.0] * 4, "g": [7, 7, 99, 99], "y": [known["mean"], 3, 4.5, 30]})
    assert verdicts.verdict.tolist() == ["inlier", "outlier", "inlier", "outlier"]


def test_a_saved_fit_keeps_its_levels(rows, fit, tmp_path):
    fit.save(tmp_path / "fit.inlier")
    loaded = inlier.load(tmp_path / "fit.inlier")
    assert str(loaded) == str(fit)
    pd.testing.assert_frame_equal(loaded.levels(), fit.levels())
    pd.testing.assert_frame_equal(loaded.predict(rows[:9]), fit.predict(rows[:9]))


def test_comparison_and_arviz(rows, fit):
    with any_warning():
        plain = inlier.fit("y ~ x", rows)
    with may_warn(UNRELIABLE_LOO):
        ranked = inlier.compare({"plain": plain, "pooled": fit})
    assert ranked.index[0] == "pooled"
    assert ranked.log_evidence["pooled"] > ranked.log_evidence["plain"] + 20
    slopes = fit.to_arviz().posterior["x | g"].sel(g=7)
    assert float(slopes.median()) == pytest.approx(fit.levels().loc[(7, "x"), "median"])


def test_where_effects_are_many_some_draws_keep_them(rows, fit, monkeypatch):
    monkeypatch.setattr(sampler, "_KEPT_FLOATS", (1, 40 * 400))
    thinned = inlier.fit(SLOPES, rows)
    assert thinned.draws["x"].shape == (4, 1000)
    assert thinned.flags().shape == (4, 100, 160)
    # Effects from other draws than the intercept's would double this interval.
    widths = [
        np.diff(each.predict(rows[:40])[["lower", "upper"]]).mean() for each in (fit, thinned)
    ]
    assert widths[1] == pytest.approx(widths[0], rel=0.1)


def test_threads_do_not_change_the_draws():
    table = tables.pooled(np.random.default_rng(0), 400, 10)
    with any_warning():
        one, two = (inlier.fit(SLOPES, table, draws=200, threads=n) for n in (1, 2))
    np.testing.assert_array_equal(one.draws["x"], two.draws["x"])


def test_the_pictures_show_each_level(fit):
    lines = [each for each in fit.plot().collections if len(each.get_paths()) == 20]
    assert max(path.vertices[:, 1].mean() for path in lines[0].get_paths()) > 9
    first, second, _ = plot_levels(fit).axes
    assert first.get_yticklabels()[-1].get_text() == "7"
    assert second.get_xlabel() == "effect on x"
    mpl.pyplot.close("all")


def test_the_command_writes_levels_and_a_report(rows, tmp_path):
    rows.assign(g="<b>" + rows.g.astype(str)).to_csv(tmp_path / "rows.csv", index=False)
    outputs = "--levels", str(tmp_path / "levels.csv"), "--report", str(tmp_path / "report.html")
    done = CliRunner().invoke(main, ["fit", str(tmp_path / "rows.csv"), SLOPES, "--json", *outputs])
    assert done.exit_code == 0, done.output
    levels = pd.read_csv(tmp_path / "levels.csv")
    assert list(levels) == ["group", "level", "term", "median", "lower", "upper", "p_outlier"]
    assert levels.level[levels.p_outlier.idxmax()] == "<b>7"
    assert len(json.loads(done.stdout)["levels"]["g"]) == 20
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "The levels of g" in page
    assert "&lt;b&gt;7 (" in page


def test_few_levels_single_rows_and_no_spread_are_honest():
    rng, formula = np.random.default_rng(1), "y ~ x + (1 | g)"
    two = inlier.fit(formula, tables.pooled(rng, 2, 30, outliers=0, spreads=(1, 0)))
    assert np.diff(two.summary().loc["Intercept", ["lower", "upper"]]) > 3
    none = inlier.fit(formula, tables.pooled(rng, 30, 8, spreads=(0, 0)))
    assert none.summary()["upper"]["sd(Intercept | g)"] < 0.3
    table = tables.pooled(rng, 120, 1, spreads=(1, 0))
    with warns("cannot tell its spread from the scatter"):
        single = inlier.fit(formula, table)
    np.testing.assert_array_equal(single.levels().p_outlier, single.p_outlier)
    assert_near(
        single, {"x": tuple(inlier.fit("y ~ x", table).summary().loc["x", ["median", "sd"]])}
    )


def test_sleepstudy_agrees_with_rlmer(public_data):
    fit = inlier.fit("Reaction ~ Days + (Days | Subject)", public_data("sleepstudy"))
    assert_near(fit, {"Intercept": (251.2, 7.27), "Days": (10.65, 1.63)}, widths=(0.85, 1.3))
    assert {56, 59} <= set(fit.outliers())


def test_the_spoilt_plate_of_penicillin(public_data):
    fit = inlier.fit("diameter_spoilt ~ 1 + (1 | plate) + (1 | sample)", public_data("penicillin"))
    assert fit.levels("plate").p_outlier.idxmax() == ("g", "Intercept")
    assert_near(fit, {"Intercept": (23.0, 0.91)}, widths=(0.85, 1.3))


def test_three_laboratories_are_off_in_arsenic(public_data):
    with warns(LEFT_OUT):
        fit = inlier.fit("Arsenic ~ 1 + (1 | Lab)", public_data("interlab_metals"))
    assert set(fit.levels().p_outlier.nlargest(3).index.unique("level")) == {
        "Lab9",
        "Lab28",
        "Lab29",
    }
    assert_near(fit, {"Intercept": (10.125, 0.083)}, widths=(0.8, 1.2))


def test_a_meta_analysis_singles_out_one_study(public_data):
    fit = inlier.fit("yi ~ 1", public_data("meta_cdp"), yerr="sei")
    assert fit.outliers(0.9) == [2]
    assert np.median(fit.draws["Intercept"]) == pytest.approx(0.19, abs=0.03)
