import numpy as np
import pytest
from fit_warnings import any_warning
from monte_carlo import assert_mean, assert_near

import inlier
from benchmarks import dependent_tables as tables
from inlier.inference.hidden import coefficients
from inlier.sampling import tuning


def test_fifty_predictors_on_few_rows_find_their_outliers():
    formula, rows = tables.many_predictors(np.random.default_rng(0), 120, 50, outliers=0)
    rows["y"][[5, 60, 99]] += 30
    fit = inlier.fit(formula, rows)
    assert fit.converged
    assert fit.outliers() == [5, 60, 99]
    assert np.median(fit.draws["x"]) == pytest.approx(tables.SLOPE, abs=0.4)


def test_either_row_of_a_pair_may_be_the_outlier():
    rng, level = np.random.default_rng(0), np.repeat(np.arange(70), 2)
    y = rng.normal(0, 3, 70)[level] + rng.normal(0, 0.3, 140)
    y[[11, 20]] += -5, 30
    with any_warning():
        fit = inlier.fit("y ~ C(level)", {"y": y, "level": level})
    assert fit.converged
    np.testing.assert_allclose(fit.p_outlier[[10, 11, 20, 21]], 0.53, atol=0.1)


def test_gradients_take_over_from_poor_proposals_with_the_same_answer(monkeypatch):
    formula, rows = tables.many_predictors(np.random.default_rng(0), 3000, 12)
    usual = inlier.fit(formula, rows, serial=False)
    monkeypatch.setattr(tuning, "GOOD_ENOUGH", (2.0,) * 4)
    monkeypatch.setattr(tuning, "PROMISING_EFFICIENCY", 2.0)
    other = inlier.fit(formula, rows, serial=False)
    assert not np.array_equal(other.draws["x"], usual.draws["x"])
    summary = usual.summary()
    ideal = {name: tuple(summary.loc[name, ["median", "sd"]]) for name in ("x", "scatter")}
    assert_near(other, ideal, shift=0.2, widths=(0.88, 1.12))
    assert other.log_evidence == pytest.approx(usual.log_evidence, abs=0.3)


@pytest.mark.parametrize("kicks", [0, 2])
def test_each_move_of_the_coefficients_agrees_with_independent_proposals(kicks, monkeypatch):
    formula, rows = tables.many_predictors(np.random.default_rng(0), 30, 3, outliers=0.1)

    def slopes():
        options = {"model": "student", "threads": 1}
        with any_warning():
            return np.array(
                [inlier.fit(formula, rows, seed=s, **options).draws["x"] for s in range(8)]
            )

    usual = slopes()
    monkeypatch.setattr(tuning, "MANY_COEFFICIENTS", 1)
    monkeypatch.setattr(coefficients, "_KICKS", (kicks, kicks))
    hidden = slopes()
    assert not np.array_equal(hidden, usual)
    for edge in np.quantile(usual, [0.025, 0.2, 0.5, 0.8, 0.975]):
        differences = (hidden < edge).mean(axis=(1, 2)) - (usual < edge).mean(axis=(1, 2))
        assert_mean(differences, 0.0, detects=0.03)
