import numpy as np
import pandas as pd
import pytest

import inlier

CELLS = {"au": 0.0, "av": 1.0, "bu": 2.0, "bv": 7.0, "cu": -1.0, "cv": 0.0}


@pytest.fixture(scope="module")
def trial():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": list("abc") * 20, "h": list("uv") * 30, "x": rng.uniform(0, 4, 60)})
    return data.assign(y=(data.g + data.h).map(CELLS) + rng.normal(0, 0.1, 60))


def relations(ax):
    return [line for line in ax.lines if line.get_linestyle() != "None"]


@pytest.mark.parametrize("slope", [0, 2])
def test_two_categories_have_a_line_through_each_level_s_means(trial, slope):
    formula = "y ~ g*h" + " + x" * bool(slope)
    ax = inlier.fit(formula, trial.assign(y=trial.y + slope * trial.x), draws=200).plot()
    held = slope * trial.x.median()
    heights = np.array([line.get_ydata() for line in relations(ax)]) - held
    assert heights == pytest.approx(np.array([[0, 2, -1], [1, 7, 0]]), abs=0.1)
    assert {"h: u", "h: v"} <= {text.get_text() for text in ax.figure.legends[0].get_texts()}
    _, second = (line for line in ax.lines if line.get_markeredgecolor() == "none")
    assert second.get_ydata() - held == pytest.approx(trial.y[trial.h == "v"].to_numpy(), abs=0.1)


def test_a_slope_for_each_level_and_several_fits_together(trial):
    fit = inlier.fit(
        "y ~ x*h", trial.assign(y=trial.x * (1 + (trial.h == "v")) + trial.y / 50), draws=200
    )
    slopes = [np.polyfit(*line.get_data(), 1)[0] for line in relations(fit.plot())]
    assert slopes == pytest.approx([1, 2], abs=0.05)
    assert inlier.plots.plot_relations({"fit": fit}, x="h").get_xlabel() == "h"
