import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import inlier
from inlier.fits import result_of
from inlier.views.estimates import Estimate
from inlier.views.latex import _row, latex_table

RNG = np.random.default_rng(0)
T = np.sort(RNG.uniform(0, 300, 80))
WAVE = np.sin(2 * np.pi * T / 0.64) + RNG.normal(0, 0.1, 80)
DOSE = np.r_[0, np.geomspace(1e-9, 1e-5, 11)].repeat(2)
RESPONSE = 5 + 90 / (1 + DOSE / 1e-7) + RNG.normal(0, 2, 24)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def wave():
    return inlier.fit("y ~ sinusoid(t)", {"t": T, "y": WAVE})


def drawn_curve(ax):
    return max(
        (line for line in ax.lines if line.get_linestyle() == "-"),
        key=lambda line: len(line.get_xdata()),
    ).get_data()


def test_doses_get_a_logarithmic_axis_with_a_place_for_zero():
    fit = inlier.fit("y ~ logistic4(dose)", {"dose": DOSE, "y": RESPONSE}, draws=100)
    ax = fit.plot()
    assert (ax.get_xscale(), ax.get_yscale()) == ("symlog", "linear")
    assert -1e-9 < ax.get_xlim()[0] < 0
    assert np.sum(drawn_curve(ax)[0] < 1e-8) > 30
    other = fit.plot(xscale="linear", yscale="log")
    assert (other.get_xscale(), other.get_yscale()) == ("linear", "log")
    with pytest.raises(inlier.InputError, match="no one period"):
        fit.plot(fold=True)
    with pytest.raises(inlier.InputError, match="Did you mean 'log'"):
        fit.plot(xscale="logs")


def test_a_spectrum_is_logarithmic_on_both_axes_and_named_by_its_series(tmp_path):
    x = pd.Series(np.geomspace(1, 1e3, 24), name="energy")
    y = pd.Series(x**-2 * RNG.lognormal(0, 0.05, 24), name="flux")

    def power(x, a, index):
        return a * x**index

    inlier.fit_curve(power, x, y, yerr=0.05 * y, draws=100).save(tmp_path / "fit.inlier")
    ax = inlier.load(tmp_path / "fit.inlier", function=power).plot(plt.subplots()[1])
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("energy", "flux")


def test_a_periodic_fit_is_folded(wave):
    ax = wave.plot()
    marks = [line.get_xydata() for line in ax.lines if line.get_linestyle() == "None"]
    phase, y = np.vstack(marks).T
    assert len(y) == 80
    assert np.std(y - np.interp(phase, *drawn_curve(ax))) < 0.12


def test_unfolded_it_shows_every_cycle(wave):
    x, y = drawn_curve(wave.plot(fold=False))
    assert np.sum(np.diff(y > 0)) == pytest.approx(2 * np.ptp(T) / 0.64, abs=2)
    assert np.std(WAVE - np.interp(T, x, y)) < 0.12


@pytest.mark.parametrize(
    ("numbers", "text", "latex"),
    [
        ((1.5, 0.2, 0.22, 1.1, 1.9), "1.50 ± 0.21", r"$1.50 \pm 0.21$"),
        ((1.5, 0.2, 0.6, 1.2, 3.0), "1.50 +0.60 −0.20", "${1.50}^{+0.60}_{-0.20}$"),
        ((2e-7, 5e-8, 2e-7, 1e-7, 9e-7), "(2.00 +2.00 −0.50)e-7", r"_{-0.50} \times 10^{-7}$"),
        ((1e-99, 1e-99, 3e-90, 1e-120, 1e-80), "1e-99 +3e-90 −1e-99", r"^{+3 \times 10^{-90}}"),
    ],
)
def test_a_lopsided_posterior_has_two_errors(numbers, text, latex):
    estimate = Estimate("k", *numbers, "", None, None)
    assert estimate.text == text
    assert latex in _row(estimate)


def test_a_scatter_that_may_be_zero_is_a_limit(wave):
    fit = wave.refit({"t": T, "y": WAVE}, yerr=0.12)
    limit = f"< {np.quantile(fit.draws['scatter'], 0.95):.2g}"
    assert limit in str(fit)
    assert f"${limit}$" in latex_table(result_of(fit))
    assert "<" not in str(wave)
