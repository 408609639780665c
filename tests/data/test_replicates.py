"""Replicates side by side"""

import numpy as np
import pandas as pd
import pytest
from fit_warnings import LEFT_OUT, warns

import inlier
from inlier.data.observations import observe
from inlier.data.replicates import stacked
from inlier.data.spec import Spec
from inlier.data.table import as_table

DOSE = np.arange(1.0, 9)
READINGS = 5 + 2 * DOSE[:, None] + np.random.default_rng(0).normal(0, 0.1, (8, 3))
READINGS[2, 1] = 30
WIDE = pd.DataFrame(READINGS, columns=["rep1", "rep2", "rep3"]).assign(dose=DOSE, rep_mean=1.0)


def observed(formula, data=WIDE, **options):
    return observe(*stacked(Spec(formula).with_options(options), as_table(data)))


@pytest.mark.parametrize(
    ("left", "transform"),
    [
        ("rep1, rep2, rep3", np.array),
        ("(REP1,`rep2` , rep3)", np.array),
        ("rep*", np.array),
        ("log(rep*)", np.log),
        ("rep* - rep_mean", lambda y: y - 1),
        ("log10(rep1, rep2, rep3)/2", lambda y: np.log10(y) / 2),
        ("maximum((rep1, rep2, rep3), 9)", lambda y: np.maximum(y, 9)),
    ],
)
def test_spellings(left, transform):
    found = observed(f"{left} ~ dose", scatter="~ replicate")
    assert found.response.y == pytest.approx(transform(READINGS.ravel()))
    assert found.x[:, 1].tolist() == DOSE.repeat(3).tolist()


@pytest.mark.parametrize("left", ["rep1*rep2", "hypot(rep1, rep2)", "rep1*-1", "`a, b`", "a, b"])
def test_other_responses_keep_their_meaning(left):
    assert len(observed(f"{left} ~ dose", WIDE.assign(**{"a, b": DOSE**2}))) == 8


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("rep1, rep4 ~ dose", "no column 'rep4'"),
        ("rep1, rep1 ~ dose", "name a column twice"),
        ("rep ~ dose", r"are replicates, write 'rep\*'"),
        ("well* ~ dose", "stands for numbered columns"),
        ("rep1, bad ~ dose", r"In row 4 \(3:bad\) of column 'rep1, bad', '1..2'"),
    ],
)
def test_faults(formula, message):
    with pytest.raises(inlier.InputError, match=message):
        observed(formula, WIDE.assign(bad=["1", "2", "3", "1..2", "5", "6", "7", "8"]))


def test_options_and_limits_follow_their_rows():
    data = WIDE.assign(rep3=["<7.5", *READINGS[1:, 2]], well=list("ABCDEFGH"))
    found = observed("rep* ~ dose", data, yerr=DOSE / 10, label="well")
    assert found.response.sd == pytest.approx(DOSE.repeat(3) / 10)
    assert (found.response.side.nonzero()[0].tolist(), found.labels[5]) == ([2], "B:rep3")


def test_it_is_the_fit_of_the_long_table_and_goes_on_taking_wide_ones(tmp_path):
    fit = inlier.fit("rep1, rep2, rep3 ~ dose", WIDE, draws=200)
    long = inlier.fit("y ~ dose", {"dose": DOSE.repeat(3), "y": READINGS.ravel()}, draws=200)
    assert fit.summary().equals(long.summary())
    fit.save(tmp_path / "fit.inlier")
    loaded = inlier.load(tmp_path / "fit.inlier")
    assert loaded.outliers() == loaded.refit(WIDE).outliers() == ["2:rep2"]
    assert loaded.classify(WIDE).verdict["2:rep2"] == "outlier"
    assert loaded.invert(WIDE)["median"].tolist()[1:-1] == pytest.approx(DOSE[1:-1], abs=0.1)
    assert loaded.invert(WIDE[["rep1", "rep3"]]).n.tolist() == [2] * 8


def test_groups_and_an_empty_well():
    data = pd.concat([WIDE.assign(g="a"), WIDE.assign(g="b", dose=2 * DOSE)], ignore_index=True)
    data.loc[15, "rep3"] = np.nan
    with warns(LEFT_OUT):
        fits = inlier.fit_groups("rep* ~ dose", data, "g", threads=1)
    assert fits.wide().dose.tolist() == pytest.approx([2, 1], abs=0.05)
    assert fits.points.query("verdict == 'outlier'").index.tolist() == ["2:rep2", "10:rep2"]
