"""Each group gets the fit that it would get alone, whatever else is in the table."""

import numpy as np
import pandas as pd
import pytest
from fit_warnings import LEFT_OUT, warns
from groups.surveys import ROWS, assert_same, survey
from oracles import least_squares
from pandas.testing import assert_frame_equal

import inlier
from inlier import FitWarning, InputError
from inlier.data.spec import Spec
from inlier.groups import chunks
from inlier.groups.independence import seed_of
from inlier.groups.tables import fit_table
from inlier.progress import Progress

DATA = survey()


def fit(data=DATA, formula="y ~ x", by="star", **options):
    return inlier.fit_groups(formula, data, by, **{"yerr": "e", "threads": 1} | options)


def of_group(fits, key):
    return fits.parameters[fits.parameters.group == key].reset_index(drop=True)


@pytest.fixture(scope="module")
def fits():
    return fit()


def test_it_finds_each_relation_and_its_outlier(fits):
    slopes = fits.parameters.query("parameter == 'x'")
    assert slopes.group.tolist() == sorted(set(DATA.star))
    good = DATA.drop(DATA.index[::ROWS]).groupby("star")
    ideal, error = np.transpose([least_squares(each.x, each.y, each.e)["x"] for _, each in good])
    assert (abs(slopes["mean"] - ideal) < 0.5 * error).all()
    assert (slopes.sd / error).between(0.9, 1.6).all()  # the fit does not know that scatter is zero
    assert (slopes.ess_bulk >= 400).all()
    assert fits.converged
    assert fits.points.index[fits.points.verdict == "outlier"].tolist() == [*range(0, 120, ROWS)]
    assert fits.points.group.tolist() == DATA.star.tolist()
    assert fits.draws == {}
    assert repr(fits).startswith("Fitted 6 of 6 groups.")


def test_a_group_is_a_single_fit_with_its_own_seed():
    rows = DATA.query("star == 's002'").sort_values("x")
    alone = inlier.fit("y ~ x", rows, yerr="e", draws=200, seed=seed_of(["s002"], 7))
    fits = fit(seed=7, draws=200, keep_draws=True)
    summary = alone.summary()
    assert_frame_equal(of_group(fits, "s002").set_index("parameter")[summary.columns], summary)
    points = fits.points.loc[rows.index].drop(columns="group")
    assert_frame_equal(points, alone.points(), check_names=False)
    assert np.array_equal(fits.draws["s002"]["x"], alone.draws["x"])
    assert fits.groups.log_evidence[2] == alone.log_evidence


def test_a_group_that_falls_short_gets_more_draws():
    job = chunks.Job(Spec("y ~ x", yerr="e", draws=100), keep_draws=False, least_ess=500)
    found = fit_table(job, DATA.head(ROWS), ["star"], None, None, Progress())
    assert (found.parameters.ess_bulk[:2] >= 500).all()


def test_seeds_never_change():
    assert seed_of(["s002"], 7) == 292608169291263188
    assert len({seed_of(["a", "b"], 0), seed_of(["a, b"], 0), seed_of(["a", "b"], 1)}) == 3


def test_order_and_company_do_not_matter(fits):
    shuffled = fit(DATA.sample(frac=1, random_state=0)[["e", "y", "x", "star"]])
    assert_frame_equal(shuffled.parameters, fits.parameters, check_exact=True)
    assert_frame_equal(shuffled.points.sort_index(), fits.points, check_exact=True)
    assert_frame_equal(fit(DATA.tail(ROWS)).parameters, of_group(fits, "s005"), check_exact=True)


def test_a_bad_group_fails_alone(fits):
    data = DATA.astype({"y": object})
    data.loc[25, "y"], data.loc[45, "e"], data.loc[65, "x"] = "1..2", -1.0, np.inf
    with pytest.warns(FitWarning, match="4 of 6 groups could not be fitted"):
        found = fit(data.head(101))
    reasons = found.groups.set_index("group").reason
    assert reasons["s001"].startswith("In row 26 of column 'y', '1..2' is not a number")
    assert reasons["s002"].startswith("In row 46, yerr")
    assert "row 66 of column 'x'" in reasons["s003"]
    assert reasons["s005"].startswith("Too few rows")
    assert of_group(found, "s001")[["converged", "reason"]].to_numpy().tolist() == [
        [False, reasons["s001"]]
    ]
    assert set(found.points.verdict[20:80]) == {"failed"}
    assert_frame_equal(of_group(found, "s004"), of_group(fits, "s004"), check_exact=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": "y ~ z"}, "There is no column 'z'"),
        ({"formula": "y ~~ x"}, "~"),
        ({"by": "planet"}, "There is no column 'planet'"),
        ({"by": []}, "by must be"),
        ({"yerr": "sigma"}, "There is no column 'sigma'"),
        ({"yerr": [1.0, 2.0, 3.0]}, "yerr has 3 values"),
        ({"model": "huber"}, "There is no model"),
        ({"threshold": 2}, "The threshold"),
        ({"executor": "dask"}, "executor must be"),
        ({"yerr": None, "scatter": False}, "^Without scatter"),
        ({"rho": 0.5}, "^rho correlates"),
        ({"priors": {"slope": None}}, "^There is no parameter 'slope'"),
        ({"formula": "y ~ a * x", "start": {"a": 1}, "bounds": {"a": (2, 1)}}, "^The bounds"),
    ],
)
def test_a_common_fault_raises_at_once(options, message, monkeypatch):
    tried, observe = [], chunks.observe
    monkeypatch.setattr(chunks, "observe", lambda *given: tried.append(1) or observe(*given))
    with pytest.raises(InputError, match=message):
        fit(survey(1000), **options)
    assert len(tried) < 100


def test_it_raises_if_nothing_can_be_fitted():
    with pytest.raises(InputError, match=r"No group could be fitted.*Too few rows"):
        fit(by="x")
    with pytest.raises(InputError, match="no groups"):
        fit(DATA.assign(star=None))


def test_missing_keys_and_values_are_dropped():
    data = DATA.head(2 * ROWS).assign(star=pd.array([2**60] * ROWS + [2**60 + 1] * ROWS, "Int64"))
    data.loc[3, "star"], data.loc[27, "y"] = None, np.nan
    with warns("1 row with a missing key", LEFT_OUT):
        fits = fit(data)
    assert fits.groups.group.tolist() == [2**60, 2**60 + 1]
    assert fits.groups.n.tolist() == [19, 19]
    assert "row 28" in fits.groups.warnings[1]
    assert fits.points.index[fits.points.verdict == "dropped"].tolist() == [3, 27]
    assert fits.points.group.equals(data.star)


@warns("1 row with a missing key")
def test_several_key_columns():
    data = DATA.assign(n=np.repeat([10, 10, 10, 9, 9, 9], ROWS), band=np.repeat([*"gri"] * 2, ROWS))
    data.loc[0, "band"] = " "
    fits = fit(data, by=["n", "band"], keep_draws=True)
    assert fits.groups.group.tolist() == ["9, g", "9, i", "9, r", "10, g", "10, i", "10, r"]
    assert fits.groups.n_.tolist() == [9] * 3 + [10] * 3  # `n` is the number of rows
    assert fits.draws[9, "i"]["x"].mean() == pytest.approx(5, abs=0.1)
    assert fits.points.verdict[0] == "dropped"
    as_floats = fit(data.astype({"n": float}), by=["n", "band"])
    assert as_floats.parameters["mean"].equals(fits.parameters["mean"])


def test_a_key_may_be_the_index_and_labels_a_column(fits):
    assert_frame_equal(fit(DATA.set_index("star")).parameters, fits.parameters)
    assert fit(DATA.head(ROWS), label="x").points.index.tolist() == DATA.x.head(ROWS).tolist()


def test_other_kinds_of_table(fits, tmp_path):
    DATA.to_parquet(tmp_path / "survey.parquet")
    assert_same(fits, fit(tmp_path / "survey.parquet"))
    assert_same(fits, fit({name: column.to_numpy() for name, column in DATA.items()}))


def test_arrays_are_cut_with_their_rows():
    data = DATA.head(2 * ROWS).assign(e=np.linspace(0.3, 1, 40), ex=0.01 + DATA.x / 1e3)
    data = data.assign(limit=data.index % 9 == 1).sample(frac=1, random_state=0)
    arrays = fit(data, yerr=data.e.sort_index(), xerr={"x": [*data.ex]}, upper_limit=data.limit)
    assert_same(fit(data, xerr="ex", upper_limit="limit"), arrays)


def test_each_group_has_its_own_categories():
    data = DATA.head(2 * ROWS).assign(band=[*"gr"] * 10 + [*"gi"] * 10)
    found = fit(data, "y ~ x + band").parameters
    bands = found[found.parameter.str.startswith("band")]
    assert bands.parameter.tolist() == ["band[r]", "band[i]"]


def test_curves():
    data = DATA.iloc[ROWS : 3 * ROWS].rename(columns={"x": "t"})
    start = {"b": 1.5, "a": 1.0}
    for found in (
        fit(data, "y ~ 1 + a * t^b", start=start),
        fit(data, "y ~ t", function=lambda t, a, b: 1 + a * t**b, start=start),
    ):
        assert found.parameters.query("parameter == 'a'")["mean"].tolist() == pytest.approx(
            [1, 2], abs=0.3
        )


@warns("1 of 2 groups could not be fitted")
def test_an_error_in_a_function_fails_its_group():
    def picky(x, a):
        assert x.shape == (ROWS,)
        return a * x

    found = fit(DATA.iloc[ROWS:55], function=picky)
    assert found.groups.reason.isna().tolist() == [True, False]
    assert found.groups.reason[1].startswith("AssertionError")
