"""Whether fits of dependent rows are as sure as they should be.

python -m benchmarks.dependent_calibration [ranks] [coverage] [--sets N]

`ranks` is simulation-based calibration: parameters are drawn from the priors, and the truth must
rank evenly among the draws. `coverage` fits the default to tables with outliers.
"""

import argparse
import warnings

import numpy as np
from joblib import Parallel, delayed
from scipy import stats

import inlier
from benchmarks import dependent_tables as tables
from benchmarks.tables import print_table

X, GROUPS = np.sin(np.arange(24) * 2.4), np.arange(24) // 4
KNOWN = 0.2 * np.exp(-((X[:, None] - X) ** 2)) + 0.1 * np.eye(24)
LINE = {"Intercept": stats.norm(0, 2), "x": stats.norm(0, 2), "scatter": stats.uniform(0.2, 0.8)}
SPREAD = stats.halfnorm(0, 1)


def _of_levels(truth):
    first, second = truth["sd(Intercept | g)"], truth["sd(x | g)"]
    shared = truth["cor(Intercept, x | g)"] * first * second * (X[:, None] + X)
    return (first**2 + shared + second**2 * X[:, None] * X) * (GROUPS[:, None] == GROUPS)


def _of_series(truth):
    return truth["serial_sd"] ** 2 * np.exp(-np.abs(X[:, None] - X) / truth["serial_length"])


# The formula, the options, the further priors, and the covariance that they add to the scatter.
KINDS = {
    "pooled": (
        "y ~ x + (x | g)",
        {},
        {
            "sd(Intercept | g)": SPREAD,
            "sd(x | g)": SPREAD,
            "cor(Intercept, x | g)": stats.uniform(-0.9, 1.8),
        },
        _of_levels,
    ),
    "serial": (
        "y ~ x",
        {"serial": "x"},
        {"serial_sd": SPREAD, "serial_length": stats.uniform(0.1, 2)},
        _of_series,
    ),
    "covariance": ("y ~ x", {"ycov": KNOWN}, {}, lambda truth: KNOWN),
}


def ranks_of_truth(kind, seed):
    formula, options, priors, shared = KINDS[kind]
    rng, priors = np.random.default_rng([14, seed]), LINE | priors
    truth = {name: prior.rvs(random_state=rng) for name, prior in priors.items()}
    covariance = shared(truth) + truth["scatter"] ** 2 * np.eye(len(X))
    y = rng.multivariate_normal(truth["Intercept"] + truth["x"] * X, covariance, method="cholesky")
    rows, options = {"y": y, "x": X, "g": GROUPS}, options | {"draws": 250, "threads": 1}
    fit = inlier.fit(formula, rows, model="normal", priors=priors, seed=seed, **options)
    return {name: (np.sum(fit.draws[name] < value) + 0.5) / 1001 for name, value in truth.items()}


def _covariance_case(rng):
    rows, covariance = tables.with_covariance(rng, 60, outliers=0.1)
    return "y ~ x", rows, {"ycov": covariance}


SLOPES = "y ~ x + (x | g)"
CASES = {
    "18 × 10, outlying rows": lambda rng: (SLOPES, tables.pooled(rng, 18, 10), {}),
    "30 × 6, outlying rows and levels": lambda rng: (
        SLOPES,
        tables.pooled(rng, 30, 6, outliers=0.05, outlying_levels=0.1),
        {},
    ),
    "20 × 5, no spread": lambda rng: (SLOPES, tables.pooled(rng, 20, 5, spreads=(0, 0)), {}),
    "crossed, 300 rows": lambda rng: (
        "y ~ x + (1 | a) + (1 | b)",
        tables.crossed(rng, 300, 25, 12),
        {},
    ),
    "red noise with spikes, 200 rows": lambda rng: (
        "y ~ x",
        tables.red_noise(rng, 200, length=5),
        {"serial": "t"},
    ),
    "covariance, 60 rows": _covariance_case,
    "50 predictors, 120 rows": lambda rng: (*tables.many_predictors(rng, 120, 50), {}),
}


def outcome(case, seed):
    """Whether it covers the intercept and the slope and converges, and its shares of flags."""
    formula, rows, options = CASES[case](np.random.default_rng([14, seed]))
    fit = inlier.fit(formula, rows, seed=seed, threads=1, **options)
    covers = [
        0.025 < np.mean(fit.draws[name] < truth) < 0.975
        for name, truth in (("Intercept", tables.INTERCEPT), ("x", tables.SLOPE))
    ]
    found = np.nan
    if np.any(rows.get("outlying")):
        chances = fit.levels().p_outlier.xs("Intercept", level="term")
        found = np.mean(chances[np.unique(rows["g"][rows["outlying"]])] > 0.95)
    return *covers, fit.converged, np.mean(fit.p_outlier[~rows["wrong"]] > 0.95), found


def _quietly(function, *arguments):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", inlier.FitWarning)
        return function(*arguments)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["ranks", "coverage"])
    parser.add_argument("--sets", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=-1)
    given = parser.parse_args()

    def repeated(function, case):
        return Parallel(given.jobs)(
            delayed(_quietly)(function, case, seed) for seed in range(given.sets)
        )

    def rank_row(kind):
        ranks = np.array([list(each.values()) for each in repeated(ranks_of_truth, kind)]).T
        least = min(stats.kstest(each, "uniform").pvalue for each in ranks)
        return kind, len(ranks), f"{least:.3f}", f"{np.mean(np.abs(ranks - 0.5) < 0.475):.1%}"

    def coverage_row(case):
        shares = np.ma.masked_invalid(repeated(outcome, case)).mean(axis=0).tolist()
        return case, *("" if each is None else f"{each:.1%}" for each in shares)

    if "ranks" in given.parts:
        print_table(
            ["Kind", "Parameters", "Least p of even ranks", "Covered"], map(rank_row, KINDS)
        )
    if "coverage" in given.parts:
        header = (
            "Table",
            "Intercept",
            "Slope",
            "Converged",
            "Good rows flagged",
            "Outlying levels flagged",
        )
        print_table(header, map(coverage_row, CASES))


if __name__ == "__main__":
    main()
