"""`InlierRegressor` keeps scikit-learn's protocol, and gives what `inlier.fit` gives."""

import importlib
import sys

import numpy as np
import pytest

import inlier
from inlier.fits import result_of

sklearn = pytest.importorskip("sklearn")

from sklearn.compose import TransformedTargetRegressor  # noqa: E402
from sklearn.ensemble import VotingRegressor  # noqa: E402
from sklearn.model_selection import cross_validate  # noqa: E402
from sklearn.multioutput import MultiOutputRegressor, RegressorChain  # noqa: E402
from sklearn.pipeline import make_pipeline  # noqa: E402
from sklearn.preprocessing import OneHotEncoder, StandardScaler  # noqa: E402
from sklearn.utils.estimator_checks import check_estimator  # noqa: E402

from inlier.sklearn import InlierRegressor  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::inlier.FitWarning")

HOGG = inlier.datasets.hogg2010()
X, Y, YERR = HOGG[["x"]], HOGG.y, HOGG.sigma_y


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_it_passes_every_estimator_check():
    check_estimator(InlierRegressor(draws=100))


def test_it_agrees_with_fit():
    model = InlierRegressor().fit(X, Y, yerr=YERR)
    fit = inlier.fit("y ~ x", HOGG, yerr="sigma_y")
    assert np.array_equal(model.outlier_proba_, fit.p_outlier)
    assert HOGG.index[~model.inlier_mask_].tolist() == ["p2", "p3", "p4"]
    assert model.coef_ == pytest.approx([2.24], abs=0.1)
    assert model.predict(X) == pytest.approx(fit.points().fitted.to_numpy())


def test_error_bars_reach_each_fold_of_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), InlierRegressor(draws=200))
    with sklearn.config_context(enable_metadata_routing=True):
        found = cross_validate(
            pipeline, X, Y, cv=2, params={"yerr": YERR}, return_estimator=True, return_indices=True
        )
    for fitted, rows in zip(found["estimator"], found["indices"]["train"], strict=True):
        assert np.array_equal(result_of(fitted[-1].fit_).observations.response.sd, YERR.iloc[rows])


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


QUICK = InlierRegressor(draws=100)
LOG = {"func": np.log, "inverse_func": np.exp}


@pytest.mark.parametrize("change", [LOG, {"transformer": StandardScaler()}])
@pytest.mark.parametrize(
    "inner",
    [
        QUICK,
        make_pipeline(StandardScaler(), QUICK),
        VotingRegressor([("a", QUICK), ("b", QUICK)], n_jobs=2),
    ],
)
def test_error_bars_of_an_untransformed_y_are_refused(routing, inner, change):
    with pytest.raises(inlier.InputError, match="changes y but not yerr"):
        TransformedTargetRegressor(inner, **change).fit(X, Y, yerr=YERR)


def test_they_are_refused_without_routing_too():
    with pytest.raises(inlier.InputError, match="changes y but not yerr"):
        TransformedTargetRegressor(QUICK, **LOG).fit(X, Y, yerr=YERR)


def test_a_transform_may_keep_error_bars_or_limits_true(routing):
    centred = TransformedTargetRegressor(QUICK, transformer=StandardScaler(with_std=False))
    assert centred.fit(X, Y, yerr=YERR).regressor_.coef_ == pytest.approx([2.24], abs=0.1)
    limits = np.arange(20) == 0
    logged = TransformedTargetRegressor(QUICK, **LOG).fit(X, Y, upper_limit=limits).regressor_
    assert np.array_equal(result_of(logged.fit_).observations.response.side != 0, limits)
    assert logged.fit(X, Y, yerr=YERR).coef_ == pytest.approx([2.24], abs=0.1)
    negated = TransformedTargetRegressor(QUICK, func=np.negative, inverse_func=np.negative)
    with pytest.raises(inlier.InputError, match="not upper_limit"):
        negated.fit(X, Y, upper_limit=limits)


@pytest.mark.parametrize(
    "wrapper",
    [MultiOutputRegressor(QUICK), MultiOutputRegressor(QUICK, n_jobs=2), RegressorChain(QUICK)],
)
def test_two_outputs_error_bars_are_not_taken_for_two_ends(routing, wrapper):
    with pytest.raises(inlier.InputError, match="every column of yerr"):
        wrapper.fit(X, np.c_[Y, 100 * Y], yerr=np.c_[YERR, 100 * YERR])


def test_outputs_may_share_their_error_bars(routing):
    fitted = MultiOutputRegressor(QUICK).fit(X, np.c_[Y, -Y], yerr=YERR)
    assert [each.coef_[0] for each in fitted.estimators_] == pytest.approx([2.24, -2.24], abs=0.1)


def test_asymmetric_errors_are_two_columns():
    model = InlierRegressor(draws=100).fit(X, Y, yerr=np.column_stack([YERR, 2 * YERR]))
    assert np.array_equal(result_of(model.fit_).observations.response.upper, 2 * YERR)


def test_features_may_have_errors():
    both, xerr = HOGG[["rho_xy", "x"]], np.column_stack([np.zeros(20), HOGG.sigma_x])
    model = InlierRegressor(draws=100).fit(both, Y, yerr=YERR, xerr=xerr)
    assert np.array_equal(result_of(model.fit_).observations.x_errors.sd, xerr[:, 1:])
    with pytest.raises(ValueError, match="shape of X"):
        model.fit(both, Y, xerr=HOGG.sigma_x)


def test_a_dependent_feature_is_set_aside():
    kinds = np.arange(60)[:, None] % 3
    y = 5.0 * kinds[:, 0] + np.random.default_rng(0).normal(0, 0.1, 60)
    pipeline = make_pipeline(OneHotEncoder(sparse_output=False), InlierRegressor(draws=200))
    with pytest.warns(inlier.FitWarning, match=r"positions \[2\]"):
        pipeline.fit(kinds, y)
    assert pipeline.predict([[0], [1], [2]]) == pytest.approx([0, 5, 10], abs=0.1)


def test_without_an_intercept_or_outliers():
    model = InlierRegressor("normal", fit_intercept=False, draws=500).fit(X, Y)
    assert model.intercept_ == 0
    assert model.coef_ == pytest.approx(np.linalg.lstsq(X, Y)[0], abs=0.03)
    assert model.inlier_mask_.all()
    assert np.isnan(model.outlier_proba_).all()


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    monkeypatch.delitem(sys.modules, "inlier.sklearn")
    with pytest.raises(ImportError, match=r"pip install .*\[sklearn\]"):
        importlib.import_module("inlier.sklearn")
