"""inlier as a scikit-learn estimator."""

from __future__ import annotations

import numbers
import warnings
from typing import Any, ClassVar, Self

import numpy as np

from inlier.arrays import Floats, Ints, upper_root
from inlier.data.names import unknown
from inlier.data.spec import Spec
from inlier.data.table import as_table
from inlier.errors import FitWarning, InputError, import_extra
from inlier.fits import result_of, run, warned
from inlier.options import OPTIONS, with_options_listed
from inlier.results.outliers import OUTLIER, checked_threshold
from inlier.results.prediction import new_sizes
from inlier.sklearn.targets import check_describes_target, target_changes

_base = import_extra("sklearn.base", "sklearn", "InlierRegressor")
_validation = import_extra("sklearn.utils.validation", "sklearn", "InlierRegressor")

_SHARED = {name: each for name, each in OPTIONS.items() if each.in_estimator}
_THRESHOLDS = ("truncated_below", "truncated_above")
_DEPENDENT = 1e-10  # the share of a feature's length that must be its own


class InlierRegressor(_base.RegressorMixin, _base.BaseEstimator):  # type: ignore[misc, name-defined]
    """Bayesian robust linear regression, with each sample's probability of being an outlier.

    The features are named `x1` to `xk` wherever an option refers to them. A feature that is
    constant, or is a linear combination of earlier ones, gets a coefficient of zero and a warning.
    The options that are not described here are those of `inlier.fit`.

    Parameters
    ----------
    model : {"mixture", "hogg", "student", "normal"}, default "mixture"
        How outliers are treated, as in `inlier.fit`.
    fit_intercept : bool, default True
        Whether to fit an intercept. Without one, the relation passes through the origin.
    threshold : float, default 0.95
        The probability at or above which `inlier_mask_` marks a sample as an outlier.
    random_state : int, RandomState or None, default 0
        The seed. A `RandomState` or `None` is used to draw a seed.
    n_jobs : int, optional
        The number of threads, which does not change the result. `None` means one, and -1 means all.

    Attributes
    ----------
    coef_ : array of shape (k,)
        The posterior mean of the coefficients, on the scale of the link. If the data support
        several distinct relations, these are of the most probable one.
    intercept_ : float
        The posterior mean of the intercept, in the same way.
    outlier_proba_ : array of shape (n,)
        Each training sample's probability of being an outlier. It is NaN under the "student" and
        "normal" models.
    inlier_mask_ : array of shape (n,)
        False for the training samples whose probability reaches `threshold`.
    fit_ : inlier.Fit
        The full result, with intervals, draws, plots and the report.
    """

    # Error bars and limits describe y, which no step of a pipeline changes. Wrappers may.
    __metadata_request__fit: ClassVar = dict.fromkeys(
        ["yerr", "upper_limit", "lower_limit", "trials", "exposure", *_THRESHOLDS], True
    )
    __metadata_request__predict: ClassVar = {"trials": True, "exposure": True}
    __metadata_request__score: ClassVar = {"trials": True, "exposure": True}

    def __init__(
        self,
        model: str = "mixture",
        *,
        fit_intercept: bool = True,
        threshold: float = OUTLIER,
        random_state: Any = 0,
        n_jobs: int | None = None,
        **options: Any,
    ) -> None:
        self.model, self.fit_intercept, self.threshold = model, fit_intercept, threshold
        self.random_state, self.n_jobs = random_state, n_jobs
        for name in options.keys() - _SHARED.keys():
            raise TypeError(unknown("parameter", name, self._get_param_names()))
        for name, option in _SHARED.items():
            setattr(self, name, options.get(name, option.default))

    # scikit-learn reads the parameters from this signature.
    with_options_listed(__init__, _SHARED)

    def __sklearn_clone__(self) -> Self:
        """A wrapper fits a clone, perhaps in another process, so the clone is told about it."""
        clone: Self = super().__sklearn_clone__()
        if changes := self.__dict__.get("_target_changes", set()) | target_changes():
            clone.__dict__["_target_changes"] = changes
        return clone

    def fit(
        self,
        X: Any,
        y: Any,
        yerr: Any = None,
        xerr: Any = None,
        upper_limit: Any = None,
        lower_limit: Any = None,
        trials: Any = None,
        exposure: Any = None,
        truncated_below: Any = None,
        truncated_above: Any = None,
    ) -> Self:
        """Fit the relation, and find the outliers among the samples.

        Parameters
        ----------
        X : array of shape (n, k)
            The features.
        y : array of shape (n,)
            The response, which must be numeric.
        yerr : float or array of shape (n,) or (n, 2), optional
            The error bars of y, as one standard deviation. Two columns give lower and upper error
            bars.
        xerr : array of shape (n, k) or (n, k, 2), optional
            The error bars of X, with zeros for exact features. A last axis of length two gives
            lower and upper error bars.
        upper_limit, lower_limit : boolean array of shape (n,), optional
            True where y is censored, so that its value is only an upper or a lower limit.
        trials, exposure : float or array of shape (n,), optional
            The number of trials, or the exposure, of each sample.
        truncated_below, truncated_above : float or array of shape (n,), optional
            The thresholds that y had to pass for a sample to be in the data.

        Returns
        -------
        InlierRegressor
            This estimator.
        """
        from joblib import effective_n_jobs

        changes = self.__dict__.pop("_target_changes", set())
        limits = {"upper_limit": upper_limit, "lower_limit": lower_limit}
        thresholds = {"truncated_below": truncated_below, "truncated_above": truncated_above}
        check_describes_target(changes, {"yerr": yerr, **limits, **thresholds})
        X, y = _validation.validate_data(
            self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2, copy=True
        )
        checked_threshold(self.threshold)
        used = self._independent_features(X)
        columns = {f"x{j + 1}": X[:, j] for j in used}
        spec = Spec(
            f"y ~ {' + '.join([*columns, '1' if self.fit_intercept else '0'])}",
            model=self.model,
            yerr=_error_bars(yerr),
            xerr=_feature_errors(xerr, X, used),
            **limits,
            **thresholds,
            trials=trials,
            exposure=exposure,
            seed=self._seed(),
            threads=effective_n_jobs(self.n_jobs),
            progress=False,
            **{name: getattr(self, name) for name in _SHARED},
        )
        self.fit_ = warned(run(spec, as_table(columns | {"y": y.astype(float)})))

        result = result_of(self.fit_)
        values = result.values.relation[:, result.record.solution == 0]
        means = result.model.relation.to_data(values.mean(axis=1, keepdims=True))[:, 0]
        self.intercept_ = float(means[0]) if self.fit_intercept else 0.0
        self.coef_ = np.zeros(X.shape[1])
        self.coef_[used] = means[bool(self.fit_intercept) :]
        self.outlier_proba_ = self.fit_.p_outlier.copy()
        self.inlier_mask_ = ~(self.outlier_proba_ >= self.threshold)
        return self

    def predict(self, X: Any, trials: Any = None, exposure: Any = None) -> Floats:
        """Predict the mean response of each sample. For intervals, use `fit_.predict`.

        Parameters
        ----------
        X : array of shape (n, k)
            The features.
        trials, exposure : float or array of shape (n,), optional
            The number of trials, or the exposure, of each sample. Without them, a binomial fit
            predicts probabilities and a Poisson fit predicts rates.

        Returns
        -------
        array of shape (n,)
        """
        _validation.check_is_fitted(self)
        X = _validation.validate_data(self, X, dtype=np.float64, reset=False)
        result, asked = result_of(self.fit_), {"trials": trials, "exposure": exposure}
        prediction = result.model.link.mean(X @ self.coef_ + self.intercept_)
        if trials is None and exposure is None:
            return prediction
        size = new_sizes(result, as_table({"y": prediction}), asked)
        assert size is not None
        return prediction * size

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, trials: Any = None, exposure: Any = None
    ) -> float:
        """Return the coefficient of determination, R², of the predictions.

        Outliers among the test samples dominate R², so prefer a robust score where there are any.

        Parameters
        ----------
        X : array of shape (n, k)
            The features.
        y : array of shape (n,)
            The measured response.
        sample_weight : array of shape (n,), optional
            The weight of each sample in the score.
        trials, exposure : float or array of shape (n,), optional
            The number of trials, or the exposure, of each sample. They are required if the fit had
            them.

        Returns
        -------
        float
        """
        from sklearn.metrics import r2_score

        prediction = self.predict(X, trials, exposure)
        if (option := result_of(self.fit_).spec.size_option) and trials is exposure is None:
            raise InputError(f"The fit had {option}, so its score needs that of these samples.")
        return float(r2_score(y, prediction, sample_weight=sample_weight))

    def _seed(self) -> int:
        if isinstance(self.random_state, numbers.Integral):
            return int(self.random_state)
        return int(_validation.check_random_state(self.random_state).randint(2**31 - 1))

    def _independent_features(self, X: Floats) -> Ints:
        """One-hot encoders and small folds make features that follow from those before them."""
        centred = X - X[0] if self.fit_intercept else X  # exact, where a feature is constant
        centred = centred / np.abs(centred).max(axis=0).clip(1e-300)
        if self.fit_intercept:
            centred -= centred.mean(axis=0)
        root = upper_root(centred)
        basis, used = np.empty((len(root), 0)), []
        for j, column in enumerate(root.T):
            own = column - basis @ (basis.T @ column)
            own -= basis @ (basis.T @ own)
            if np.linalg.norm(own) > _DEPENDENT * np.linalg.norm(column):
                basis = np.column_stack([basis, own / np.linalg.norm(own)])
                used.append(j)
        if len(used) + self.fit_intercept + bool(self.scatter) > len(X):
            raise InputError(f"Too few samples: {len(X)} cannot fit {X.shape[1]} features.")
        if left_out := sorted(set(range(X.shape[1])) - set(used)):
            message = (
                f"The features at positions {left_out} are constant or follow from earlier ones. "
                "Their coefficients are set to zero."
            )
            warnings.warn(message, FitWarning, stacklevel=3)
        return np.array(used, dtype=np.int64)


def _error_bars(yerr: Any) -> Any:
    """Cross-validation cuts along the first axis, so a pair of ends comes as two columns."""
    if isinstance(yerr, tuple) or np.ndim(yerr) != 2:
        return yerr
    ends = np.asarray(yerr).T
    return tuple(ends) if len(ends) == 2 else ends[0] if len(ends) == 1 else yerr


def _feature_errors(xerr: Any, X: Floats, used: Ints) -> dict[str, Any] | None:
    if xerr is None:
        return None
    if isinstance(xerr, str):
        return {f"x{j + 1}": xerr for j in used}
    errors = np.asarray(xerr, dtype=float)
    if errors.shape == (*X.shape, 2):
        return {f"x{j + 1}": tuple(errors[:, j].T) for j in used if errors[:, j].any()} or None
    errors = errors[:, None] if errors.ndim == 1 else errors
    if errors.shape != X.shape:
        raise InputError(f"xerr must have the shape of X, {X.shape}, not {np.shape(xerr)}.")
    return {f"x{j + 1}": errors[:, j] for j in used if errors[:, j].any()} or None
