"""A screen of compounds, of which half do nothing."""

import html
import io
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from fit_warnings import any_warning
from groups.surveys import survey
from matplotlib.figure import Figure
from pandas.testing import assert_frame_equal

import inlier
from inlier.cli import main
from inlier.groups import workers
from inlier.groups.wide import order_of
from inlier.views.numbers import value_text
from inlier.views.plots import blank_figure
from inlier.views.screen import Screen

EC50 = {"a": 1.0, "b": np.inf, "<i>c": 0.03, "d": np.inf, "e": 0.2, "f": np.inf}


@pytest.fixture(scope="module")
def fits():
    rng, dose = np.random.default_rng(0), np.geomspace(1e-3, 30, 10)
    data = pd.concat(
        pd.DataFrame({"name": name, "dose": dose, "y": rng.normal(100 / (1 + dose / ec50), 3)})
        for name, ec50 in EC50.items()
    )
    data = pd.concat([data, data[:2].assign(name="short")], ignore_index=True)
    with any_warning():
        return inlier.fit_groups(
            "y ~ logistic4(dose)", data, "name", threads=1, derive={"pec50": "-log10(ec50)"}
        )


def test_no_inactive_compound_ranks_as_a_hit(fits):
    for name in "ec50", "pec50":
        rows = fits.parameters[fits.parameters.parameter == name].set_index("group")
        assert rows.unbounded.dtype == bool
        assert rows.index[rows.unbounded].tolist() == ["b", "d", "f"]
        assert rows[["mean", "sd", "median"]].isna().all(axis=1).tolist() == rows.unbounded.tolist()
    wide = fits.wide().sort_values("ec50")
    assert wide.group.tolist()[:3] == fits.wide("-pec50").group.tolist()[:3] == ["<i>c", "e", "a"]
    assert wide.ec50[:3].tolist() == pytest.approx([0.03, 0.2, 1], rel=0.5)
    assert wide.unbounded.str.contains("ec50").tolist() == [False] * 3 + [True] * 3 + [False]
    assert "scatter" not in wide
    assert fits.wide(parameters=["scatter"]).scatter_upper.notna().sum() == 6


def test_limits_sort_after_measurements_and_before_the_rest():
    nan, inf = np.nan, np.inf
    values = [[nan] * 3, [nan, -inf, inf], [nan, 30, inf], [9, 8, 10], [nan, -inf, 0.1], [2, 1, 3]]
    screen = Screen(pd.DataFrame(index=range(6)), ["k"], np.array(values)[:, None])
    assert order_of(screen, "k").tolist() == [5, 3, 4, 2, 1, 0]
    assert order_of(screen, "-k").tolist() == [3, 5, 2, 4, 1, 0]


def test_warnings_are_summed_up_by_kind(fits):
    text = " ".join(fits.warnings)
    assert "1 of 7 groups could not be fitted" in text
    assert "'ec50' (3 groups)" in text
    assert text.count("No curve fits clearly") == 1
    assert "With only" not in text


def test_the_table_fits_the_terminal(fits, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = fits.table("ec50").splitlines()
    assert max(map(len, lines)) <= 80
    assert [line.split()[0] for line in lines[2:6]] == ["group", "<i>c", "e", "a"]
    assert "not fitted" in repr(fits)


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ((1.234, 1.1, 1.4), "1.23 (1.10 to 1.40)"),
        ((2.3e-7, 1e-8, 4e-6), "2.3e-7 (1.0e-8 to 4.0e-6)"),
        ((np.nan, 30.0, np.inf), "> 30"),
        ((np.nan, -np.inf, 0.1), "< 0.1"),
        ((np.nan, -np.inf, np.inf), "unbounded"),
    ],
)
def test_a_value_as_text(values, text):
    assert value_text(*values) == text


def test_a_group_is_fitted_again_exactly(fits):
    own = fits.parameters.query("group == 'e'").set_index("parameter")
    summary = fits.fit("e").summary()
    assert summary["median"].tolist() == own.loc[summary.index, "median"].tolist()
    assert sorted(fits.fit("e").points().index) == list(range(40, 50))
    with pytest.raises(inlier.InputError, match=r"could not be fitted\. Too few rows"):
        fits.fit("short")
    with pytest.raises(inlier.InputError, match=r"no group 'shirt'\. Did you mean 'short'"):
        fits.fit("shirt")


def test_the_grid_shows_inactive_compounds_as_flat(fits):
    figure = fits.plot(["b", "short", "a"], sort="ec50", figure=Figure())
    figure.savefig(io.BytesIO(), dpi=30)
    active, inactive, failed = figure.axes
    assert re.match(r"a\nec50 [01]\.", active.get_title())
    assert inactive.get_title() == "b\nec50 unbounded"
    assert inactive.get_ylim()[0] < 5
    assert active.get_xscale() == "log"
    assert failed.texts[0].get_text() == "not fitted"


def test_the_report_is_sorted_and_has_each_fit(fits, tmp_path):
    fits.report(tmp_path / "screen.html", sort="ec50")
    page = (tmp_path / "screen.html").read_text(encoding="utf-8")
    titles = [html.unescape(each) for each in re.findall('<th scope="row">(.*?)</th>', page)]
    assert titles == ["<i>c", "e", "a", "b", "d", "f", "short"]
    assert (page.count('<img src="data:image'), "<i>" in page) == (6, False)
    assert not re.search(r'data-number="[^"]*">unbounded', page)


def test_derived_values_and_contrasts_of_each_group():
    data = survey(3).assign(arm=lambda d: np.resize(["p", "q", "r", "p"], len(d)))
    data["y"] += 3 * (data.arm == "r")
    data = data.query("star != 's001' or arm != 'q'")
    wanted = {"derive": {"x": "2*x"}, "contrasts": "arm"}
    with any_warning():
        fits = inlier.fit_groups("y ~ x + arm", data, "star", yerr="e", threads=1, **wanted)
    wide = fits.wide()
    assert wide["r - p"].tolist() == pytest.approx([3] * 3, abs=0.6)
    assert wide["q - p"].isna().tolist() == [False, True, False]
    assert wide["x_"].tolist() == pytest.approx(2 * wide["x"])
    later = fits.contrasts("arm")
    assert_frame_equal(
        later, fits.parameters.query("parameter.str.contains(' - ')").reset_index(drop=True)
    )
    with pytest.warns(inlier.FitWarning, match="1 of 3 groups.*no parameter 'arm.q.'"):
        assert fits.derive(k="arm[q]").group.tolist() == ["s000", "s002"]
    with pytest.raises(inlier.InputError, match="no parameter 'slope'"):
        fits.derive(k="slope")


@pytest.mark.parametrize("options", [{}, {"function": lambda x, a, b: a + b * x}])
def test_workers_refit_the_groups_of_a_grid_alike(options, monkeypatch):
    data = pd.concat([survey(11), survey(12)[-1:]], ignore_index=True)

    def lines(threads):
        with pytest.warns(inlier.FitWarning, match="1 of 12 groups could not be fitted"):
            fits = inlier.fit_groups("y ~ x", data, "star", yerr="e", threads=threads, **options)
        monkeypatch.setattr(workers, "WORTH_WORKERS", 0)
        axes = fits.plot(sort="-b" if options else "-x", figure=blank_figure()).axes
        return [(ax.get_title(), [line.get_ydata().tolist() for line in ax.lines]) for ax in axes]

    assert lines(1) == lines(2)


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")  # so that the values fit in one table
    survey(2).to_csv("in.csv", index=False)
    command = ["fit", "in.csv", "y ~ x", "--yerr=e", "--by=star", "--threads=1", "--derive=k=2*x"]
    outputs = "--wide=w.csv", "--plot=p.png", "--report=r.html", "--table", "--sort=-k"
    result = CliRunner().invoke(main, [*command, *outputs], catch_exceptions=False)
    assert [line.split()[0] for line in result.stdout.splitlines()[2:]] == ["group", "s001", "s000"]
    assert pd.read_csv("w.csv").k.tolist() == pytest.approx([2, 0], abs=0.2)
    assert {path.name for path in tmp_path.iterdir()} == {"in.csv", "w.csv", "p.png", "r.html"}
