"""Named curves, held parameters, and names that need no start."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import inlier
from inlier.cli import main

DOSE = np.r_[0, np.geomspace(1e-9, 1e-5, 11)].repeat(2)
NOISE = np.random.default_rng(0).normal(0, 2, 24)
ASSAY = pd.DataFrame({"dose": DOSE, "response": 5 + 90 / (1 + DOSE / 1e-7) + NOISE, "well": 1})
TRUTH = {"bottom": 5, "top": 95, "ec50": 1e-7, "hill": -1}


def assert_holds(summary, truth):
    for name, value in truth.items():
        assert abs(summary.loc[name, "median"] - value) < 3.5 * summary.loc[name, "sd"], name


def test_a_named_curve_prints_its_equation_and_takes_a_zero_dose():
    fit = inlier.fit("response ~ logistic4(dose)", ASSAY)
    assert list(fit.draws)[:4] == list(TRUTH)
    assert_holds(fit.summary(), TRUTH)
    assert "response = bottom + (top - bottom)/(1 + (ec50/dose)^hill)" in str(fit)


def test_a_held_parameter_is_the_number_written_in():
    held = inlier.fit("response ~ logistic4(dose)", ASSAY, fixed={"bottom": 5, "hill": -1})
    written = inlier.fit("response ~ 5 + (top - 5)/(1 + dose/ec50)", ASSAY)
    function = inlier.fit_curve(
        lambda x, bottom, top, ec50, hill: bottom + (top - bottom) / (1 + (x / ec50) ** -hill),
        DOSE,
        ASSAY.response,
        fixed={"bottom": 5, "hill": -1},
    )
    assert "5 + (top - 5)/(1 + (ec50/dose)^(-1))" in str(held)
    for fit in held, function:
        assert list(fit.draws)[:3] == ["top", "ec50", "scatter"]
        assert fit.log_evidence == pytest.approx(written.log_evidence, abs=0.1)


def test_a_named_curve_is_a_term_and_may_share_a_name_with_the_response():
    x = np.linspace(0, 10, 48)
    y = 30 * np.exp(-((x - 4) ** 2) / 0.5) + 2 * x + np.tile(NOISE, 2) / 4
    fit = inlier.fit("height ~ gaussian_peak(x) + drift*x", {"x": x, "height": y})
    assert_holds(fit.summary(), {"height": 30, "centre": 4, "width": 0.5, "drift": 2})


def test_groups_and_the_command(tmp_path):
    plate = pd.concat([ASSAY, ASSAY.assign(dose=10 * DOSE, well=2)])
    fits = inlier.fit_groups("response ~ logistic4(dose)", plate, "well", fixed={"hill": -1})
    ec50 = fits.parameters.query("parameter == 'ec50'")["median"]
    assert ec50.tolist() == pytest.approx([1e-7, 1e-6], rel=0.2)
    ASSAY.to_csv(path := tmp_path / "assay.csv", index=False)
    formula = "response ~ lo + (hi - lo)/(1 + dose/ec50)"
    done = CliRunner().invoke(main, ["fit", str(path), formula, "--fixed", "lo=5", "--json"])
    assert list(json.loads(done.stdout)["parameters"])[:2] == ["hi", "ec50"]


@pytest.mark.parametrize("formula", ["y ~ sinusoid(t)", "y ~ a*exp(r*t) + c*sin(t)"])
def test_a_saved_curve_is_rebuilt_with_no_search(formula, tmp_path, monkeypatch):
    t = 2000 + np.arange(24.0)
    y = np.exp(0.05 * (t - 2000)) * ("exp" in formula) + np.sin(t) + NOISE / 20
    fit = inlier.fit(formula, {"t": t, "y": y}, fixed={"c": 1} if "exp" in formula else None)
    fit.save(tmp_path / "fit.inlier")
    monkeypatch.delattr("inlier.model.relations.curves.curve.locate")
    for again in inlier.load(tmp_path / "fit.inlier"), pickle.loads(pickle.dumps(fit)):
        assert (str(again), again.describe()) == (str(fit), fit.describe())
        pd.testing.assert_frame_equal(again.predict({"t": t}), fit.predict({"t": t}))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("response ~ top/(1 + dsoe/ec50)", {}, "Did you mean 'dose'"),
        ("response ~ top/(1 + Dosee/ec50) + k*well", {}, "Did you mean 'dose'"),
        ("response ~ logistic4(dos)", {}, "Did you mean 'dose'"),
        ("response ~ dose + batch", {}, "no column 'batch'"),
        ("response ~ dose*batch", {}, "no column 'batch'"),
        ("response ~ dose + log(batch)", {}, "no column 'batch'"),
        ("response ~ well + log(dose/volume)", {}, "no column 'volume'"),
        ("response ~ logistic4(dose)", {"fixed": {"botom": 0}}, "Did you mean 'bottom'"),
        ("response ~ logistic4(dose)", {"fixed": {"ec50": -1}}, "'ec50' must be positive"),
        ("response ~ logistic4(dose)", {"fixed": {"top": "high"}}, "fixed at a number"),
        ("response ~ logistic4(dose)", {"fixed": TRUTH}, "nothing to fit"),
        ("response ~ logistic4(dose)", {"start": {"slope": 1}}, "start names 'slope'"),
        ("response ~ logistic4(dose)", {"bounds": ([0, 1], 5)}, "one value or 4"),
        ("response ~ logistic4(dose - 1)", {}, "power of a negative number"),
        ("response ~ dose", {"fixed": {"k": 1}}, "are for curves"),
        ("response ~ logistic4(dose) + power_law(dose)", {}, "one named curve"),
        ("logistic4(response) ~ dose", {}, "right side"),
        ("response ~ sinusoid(dose, harmonics=0)", {}, "harmonics=N"),
    ],
)
def test_bad_input_is_named(formula, options, message):
    with pytest.raises(inlier.InputError, match=message):
        inlier.fit(formula, ASSAY, **options)
