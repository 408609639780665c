"""Are the intervals and probabilities right, and is the slope better than other estimators'?

python -m benchmarks.calibration [--sets N]
"""

import argparse
import warnings
from itertools import pairwise

import numpy as np
from joblib import Parallel, delayed
from scipy import stats

import inlier
from benchmarks import simulations
from benchmarks.simulations import SCATTER, SLOPE
from benchmarks.tables import print_table

LINE = {"Intercept": stats.norm(0, 2), "x": stats.norm(1, 2), "scatter": stats.halfnorm(scale=0.5)}
FIXED_PRIORS = {
    "normal": LINE,
    "student": LINE | {"nu": stats.lognorm(0.7, scale=4)},
    "hogg": LINE
    | {
        "outlier_fraction": stats.uniform(0, 0.5),
        "outlier_sd": stats.halfnorm(scale=5),
        "outlier_mean": stats.norm(0, 5),
    },
}
RANK_BINS = 10


def quiet_fit(data, **options):
    with warnings.catch_warnings(action="ignore", category=inlier.FitWarning):
        return inlier.fit_line(data.x, data.y, threads=1, **data.options, **options)


def has_warning(fit):
    """Simulations plant outliers by the dozen, so being told of that excuses nothing."""
    return any(not each.startswith("Many rows are flagged") for each in fit.warnings)


def ranks(model, seed, error_factor=1.0):
    """Simulation-based calibration (Talts et al. 2018): where the truth falls among the draws."""
    rng, priors = np.random.default_rng([1, seed]), FIXED_PRIORS[model]
    truth = {name: prior.rvs(random_state=rng) for name, prior in priors.items()}
    x, sd = rng.normal(size=20), rng.uniform(0.2, 0.8, 20)
    centre, width = truth["Intercept"] + truth["x"] * x, np.hypot(sd, truth["scatter"])
    if model == "hogg":
        bad = rng.random(20) < truth["outlier_fraction"]
        centre[bad], width[bad] = truth["outlier_mean"], np.hypot(width[bad], truth["outlier_sd"])
    y = centre + width * (
        rng.standard_t(truth["nu"], 20) if model == "student" else rng.normal(size=20)
    )
    data = simulations.Simulated(x, y, None, {"yerr": error_factor * sd})
    fit = quiet_fit(data, model=model, priors=priors, seed=seed)
    return [np.mean(fit.draws[name] < truth[name]) for name in priors]


def uniformity(all_ranks):
    """The p-value of a χ² test for each parameter."""
    counts = [np.histogram(each, RANK_BINS, (0, 1))[0] for each in np.transpose(all_ranks)]
    return stats.chisquare(counts, axis=1).pvalue


def slope_of(fit):
    """(median, whether the 95% interval holds the truth, whether the fit converged)"""
    row = fit.summary().iloc[1]
    return row["median"], row["lower"] < SLOPE < row["upper"], fit.converged


def peer_slopes(data, seed):
    """Each peer gets the true inlier weights, which inlier has to find."""
    from sklearn.linear_model import HuberRegressor, LinearRegression, RANSACRegressor
    from statsmodels.robust.resistant_linear_model import RLMDetSMM
    from statsmodels.robust.robust_linear_model import RLM

    width = np.hypot(data.options["yerr"], SCATTER)
    x, y = np.column_stack([1 / width, data.x / width]), data.y / width
    ransac = RANSACRegressor(
        LinearRegression(fit_intercept=False), residual_threshold=2.5, random_state=seed
    )
    with warnings.catch_warnings(action="ignore"):
        return {
            "RLM": RLM(y, x).fit().params[1],
            "MM": RLMDetSMM(y, x, efficiency=0.95).fit(len(y) // 2 + 1).params[1],
            "RANSAC": ransac.fit(x, y).estimator_.coef_[1],
            "Huber": HuberRegressor(fit_intercept=False, alpha=0).fit(x, y).coef_[1],
        }


def contaminated_trial(kind, seed, *, peers=True):
    data = simulations.contaminated(kind, np.random.default_rng([2, seed]))
    fit = quiet_fit(data, seed=seed)
    return *slope_of(fit), fit.p_outlier, data.outlier, peer_slopes(data, seed) if peers else {}


def measurement_trial(kind, rows, seed):
    data = simulations.measured(kind, rows, np.random.default_rng([3, seed]))
    return slope_of(quiet_fit(data, seed=seed))


def each_seed(sets, function, *arguments):
    return Parallel(-1)(delayed(function)(*arguments, seed) for seed in range(sets))


def report_ranks(sets):
    def rows():
        for model, priors in FIXED_PRIORS.items():
            values = zip(priors, uniformity(each_seed(sets, ranks, model)), strict=True)
            yield f"`{model}`", ", ".join(f"{name} {value:.2f}" for name, value in values)

    print_table(["Model", f"p-value of uniform ranks, {sets:,} sets"], rows())


def report_contamination(sets):
    rows, errors, chances, truths = [], [], [], []
    for kind in simulations.CLEAR_KINDS + simulations.OTHER_KINDS:
        slopes, covered, converged, p_outlier, outlier, peers = zip(
            *each_seed(sets, contaminated_trial, kind), strict=True
        )
        estimates = np.column_stack([slopes, [list(each.values()) for each in peers]])
        errors.append(np.sqrt(((estimates - SLOPE) ** 2).mean(axis=0)))
        flagged = np.mean([each.max() >= 0.95 for each in p_outlier])
        shares = np.mean(covered), flagged, np.mean(converged)
        rows.append((kind, *(f"{each:.1%}" for each in shares), *_marked(errors[-1])))
        if outlier[0] is not None:
            chances += p_outlier
            truths += outlier
    rows.append(("All", "", "", "", *_marked(np.sqrt(np.mean(np.square(errors), axis=0)))))
    header = [f"Kind, {sets} sets each", "Coverage", "Any flag", "Converged", "inlier", *peers[0]]
    print_table(header, rows)

    chances, truths = np.concatenate(chances), np.concatenate(truths)
    edges = [0, 0.05, 0.25, 0.5, 0.75, 0.95, 1]
    bins = np.digitize(chances, edges[1:-1])
    rows = [
        (
            f"{low:g} to {high:g}",
            f"{(bins == i).sum():,}",
            f"{chances[bins == i].mean():.3f}",
            f"{truths[bins == i].mean():.3f}",
        )
        for i, (low, high) in enumerate(pairwise(edges))
    ]
    print_table(["p_outlier", "Rows", "Mean", "Truly outliers"], rows)


def _marked(errors):
    return [f"**{each:.3f}**" if each == errors.min() else f"{each:.3f}" for each in errors]


def report_measurements(sets):
    def rows():
        for kind in simulations.MEASUREMENT_KINDS:
            small = np.array(each_seed(sets, measurement_trial, kind, 50))
            large = np.array(each_seed(sets // 10, measurement_trial, kind, 2000))
            bias = large[:, 0] / SLOPE - 1
            error = bias.std(ddof=1) / np.sqrt(len(bias))
            converged = np.r_[small[:, 2], large[:, 2]].mean()
            yield (
                kind,
                f"{bias.mean():+.1%} ± {error:.1%}",
                f"{small[:, 1].mean():.1%}",
                f"{converged:.1%}",
            )

    header = [f"Bias at 2,000 rows, {sets // 10} sets", f"Coverage at 50 rows, {sets} sets"]
    print_table(["Kind", *header, "Converged"], rows())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=400, help="simulated sets of each kind")
    count = parser.parse_args().sets
    report_ranks(5 * count // 2)
    report_contamination(count)
    report_measurements(count)
