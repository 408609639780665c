"""Calibration of the Poisson, binomial and gamma families, beside statsmodels' GLM.

python -m benchmarks.families [--sets N] [--only TEXT]
"""

import argparse
import warnings

import numpy as np
from scipy import special, stats

import inlier
from benchmarks.tables import print_table

SLOPE = 0.8
KINDS = {
    "poisson": {"family": "poisson", "exposure": "size"},
    "binomial": {"family": "binomial", "trials": "size"},
    "yes/no": {"family": "binomial"},
    "gamma": {"family": "gamma"},
}
# The scatter, and the share of gross errors. A gamma always has scatter, and yes/no rows never.
CASES = {
    "clean": (0.0, 0.0),
    "overdispersed": (0.4, 0.0),
    "5% gross": (0.0, 0.05),
    "20% gross": (0.0, 0.2),
}
CONTINUA = 0.5, 3.0, 100.0
LINE = "y ~ continuum + height * exp(-(x - centre)^2 / (2 * width^2))"
RANK_PRIORS = {
    "Intercept": stats.norm(1, 0.7),
    "x": stats.norm(0, 0.7),
    "scatter": stats.lognorm(0.6, scale=0.3),
}


def quiet_fit(formula, data, **options):
    with warnings.catch_warnings(action="ignore", category=inlier.FitWarning):
        return inlier.fit(formula, data, threads=1, **options)


def good_rows(kind, relation, scatter, rng):
    """The response and its trials or exposure, under the family's usual link."""
    rows = len(relation)
    if KINDS[kind]["family"] == "binomial":
        size, p = rng.integers(10, 41, rows), special.expit(relation)
        if kind == "yes/no":
            size = np.ones(rows, int)
        elif scatter:
            p = rng.beta(p / scatter**2, (1 - p) / scatter**2)
        return rng.binomial(size, p), size
    mean = np.exp(relation) * (rng.gamma(scatter**-2, scatter**2, rows) if scatter else 1)
    if kind == "gamma":
        return mean, np.ones(rows)
    size = rng.uniform(0.5, 2, rows)
    return rng.poisson(mean * size), size


def simulated(kind, case, seed, rows=None):
    """A table, its true slope, and which rows are gross errors."""
    rng, (scatter, share) = np.random.default_rng([13, seed]), CASES[case]
    rows = rows or (400 if kind == "yes/no" else 60)
    x, slope = rng.normal(size=rows), 3 * SLOPE if kind == "yes/no" else SLOPE
    intercept = -0.3 if KINDS[kind]["family"] == "binomial" else 2.0
    y, size = good_rows(kind, intercept + slope * x, scatter + 0.25 * (kind == "gamma"), rng)
    gross = rng.permutation(rows) < share * rows
    if kind == "yes/no":
        wrong = 1 - y
    elif kind == "binomial":  # the batch failed, or the failures were entered for the successes
        wrong = np.where(rng.random(rows) < 0.5, 0, size - y)
    else:  # a slip of the decimal point, or a value from elsewhere
        wrong = np.where(rng.random(rows) < 0.5, 10 * y, np.exp(rng.uniform(4, 7, rows)))
        wrong = np.rint(wrong) if kind == "poisson" else wrong
    return {"x": x, "y": np.where(gross, wrong, y), "size": size}, slope, gross


def glm_slope(kind, data):
    import statsmodels.api as sm

    design, y, size = sm.add_constant(data["x"]), data["y"], data["size"]
    if kind == "poisson":
        model = sm.GLM(y, design, sm.families.Poisson(), exposure=size)
    elif kind == "gamma":
        model = sm.GLM(y, design, sm.families.Gamma(sm.families.links.Log()))
    else:
        model = sm.GLM(np.c_[y, size - y], design, sm.families.Binomial())
    with warnings.catch_warnings(action="ignore"):
        try:
            fitted = model.fit()
        except ValueError:  # its reweighting can diverge on gross errors
            fitted = model.fit(start_params=[np.log(y.mean()), 0.0], method="bfgs", disp=False)
    return fitted.params[1], *fitted.conf_int()[1]


def interval(fit, name):
    return np.quantile(fit.draws[name], [0.5, 0.025, 0.975])


def trial(kind, case, seed):
    """Errors and coverage of inlier and the GLM, whether a good row is flagged, and convergence."""
    data, slope, gross = simulated(kind, case, seed)
    fit = quiet_fit("y ~ x", data, draws=250, seed=seed, **KINDS[kind])
    scores = [
        (middle - slope, lower < slope < upper)
        for middle, lower, upper in (interval(fit, "x"), glm_slope(kind, data))
    ]
    return *scores[0], *scores[1], (fit.p_outlier[~gross] >= 0.95).any(), fit.converged


def spectrum(continuum, seed, rays=3):
    """A line of about ten standard errors on a continuum, its height, and the cosmic rays."""
    rng, x = np.random.default_rng([14, seed]), np.arange(120.0)
    height = 5 * np.sqrt(continuum) + 6
    y = rng.poisson(continuum + height * np.exp(-((x - 60) ** 2) / (2 * 4.0**2)))
    hit = rng.permutation(len(x)) < rays
    y += hit * np.rint(height * rng.uniform(5, 30, len(x))).astype(int)
    return {"x": x, "y": y}, height, hit


def line_trial(continuum, seed):
    data, height, hit = spectrum(continuum, seed)
    start = {"continuum": 2 * continuum, "height": height / 2, "centre": 58, "width": 5}
    fit = quiet_fit(LINE, data, family="poisson", start=start, draws=250, seed=seed)
    (_, low, high), (level, lower, upper) = interval(fit, "height"), interval(fit, "continuum")
    flagged = fit.p_outlier >= 0.95
    covered = low < height < high, lower < continuum < upper
    return *covered, flagged[hit].mean(), flagged[~hit].any(), fit.converged, level


def ranks(kind, seed, scatter_factor=1.0):
    """Of the truth among the draws, for data drawn from the priors (Talts et al. 2018)."""
    rng = np.random.default_rng([15, seed])
    priors = {name: each for name, each in RANK_PRIORS.items() if name != "scatter"}
    priors = priors if kind == "yes/no" else RANK_PRIORS
    truth = {name: prior.rvs(random_state=rng) for name, prior in priors.items()}
    x, scatter = rng.normal(size=25), scatter_factor * truth.get("scatter", 0)
    y, size = good_rows(kind, truth["Intercept"] + truth["x"] * x, scatter, rng)
    options = {"model": "normal", "priors": priors, "draws": 100, "seed": seed} | KINDS[kind]
    fit = quiet_fit("y ~ x", {"x": x, "y": y, "size": size}, **options)
    return [np.mean(fit.draws[name] < value) for name, value in truth.items()]


def least_uniformity(found):
    return min(stats.kstest(each, "uniform").pvalue for each in np.transpose(found))


def _coverage_rows(sets, only):
    for kind in KINDS:
        for case in CASES:
            if (kind, case) != ("yes/no", "overdispersed") and only in f"{kind} {case}":
                found = np.array([trial(kind, case, seed) for seed in range(sets)], dtype=float)
                _, ours, _, theirs, flagged, converged = (f"{m:.1%}" for m in found.mean(axis=0))
                errors = (f"{e:.3f}" for e in np.sqrt((found[:, [0, 2]] ** 2).mean(axis=0)))
                yield kind, case, ours, theirs, *errors, flagged, converged


def _line_rows(sets, only):
    for continuum in CONTINUA:
        if only in f"line {continuum:g}":
            *shares, level = np.mean([line_trial(continuum, seed) for seed in range(sets)], axis=0)
            yield f"{continuum:g}", *(f"{each:.1%}" for each in shares), f"{level:.3g}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=300)
    parser.add_argument("--only", default="", help="rows whose name holds this text")
    given = parser.parse_args()
    sets, only = given.sets, given.only
    header = "Family", "Data", "Covered", "GLM covered", "RMS error", "GLM error"
    print_table([*header, "Sets with a false flag", "Converged"], _coverage_rows(sets, only))
    header = "Continuum", "Height covered", "Continuum covered", "Rays flagged"
    last = "Sets with a false flag", "Converged", "Mean continuum"
    print_table([*header, *last], _line_rows(sets, only))
    rows = (
        (kind, f"{least_uniformity([ranks(kind, seed) for seed in range(sets)]):.3f}")
        for kind in KINDS
        if only in f"ranks {kind}"
    )
    print_table(["Family", "Least p-value of uniform ranks"], rows)


if __name__ == "__main__":
    main()
