"""Does the default cover the slope when a kind of noise meets error bars, limits or a curve?

python -m benchmarks.noise_with_features [--sets N] [--rows N] [--kind TEXT] [--feature TEXT]
"""

import argparse
import warnings

import numpy as np
from joblib import Parallel, delayed

import inlier
from benchmarks.noise import KINDS
from benchmarks.tables import print_table

LINES = [
    "even",
    "growing with the signal",
    "skewed upwards",
    "skewed downwards",
    "lognormal",
    "serial, 0.8",
    "shared among replicates",
]
CENSORED_SHARE, BLUR = 0.25, 0.2


def _slope(formula, data, seed, **options):
    fit = inlier.fit(formula, data, threads=1, draws=500, seed=seed, **options)
    return fit, fit.draws["x"]


def _error_bars(x, y, sd, rng, seed):
    bars = np.median(sd) * rng.uniform(0.25, 0.75, len(x))
    return _slope("y ~ x", {"x": x, "y": rng.normal(y, bars)}, seed, yerr=bars)


def _errors_in_x(x, y, sd, rng, seed):
    bar = BLUR * x.std()
    return _slope("y ~ x", {"x": rng.normal(x, bar), "y": y}, seed, xerr=bar)


def _upper_limits(x, y, sd, rng, seed):
    limit = np.quantile(y, CENSORED_SHARE)
    return _slope("y ~ x", {"x": x, "y": y.clip(min=limit)}, seed, upper_limit=y < limit)


def _lower_limits(x, y, sd, rng, seed):
    limit = np.quantile(y, 1 - CENSORED_SHARE)
    return _slope("y ~ x", {"x": x, "y": y.clip(max=limit)}, seed, lower_limit=y > limit)


def _logarithm(x, y, sd, rng, seed):
    unit = 3 * np.median(sd)
    flux = np.exp(y / unit)
    data = {"x": x, "flux": flux * rng.normal(1, 0.1, len(x))}
    fit, slope = _slope("log(flux) ~ x", data, seed, yerr=0.1 * flux)
    return fit, unit * slope


def _curve(x, y, sd, rng, seed):
    """The mean is a Michaelis-Menten curve, and its rise over the data stands for the slope."""
    along = (x - x.min()) / np.ptp(x) + 0.05
    rise = 2 * np.ptp(x)
    data = {"u": along, "y": y - 2 * (x - x.min()) + 1.5 * rise * along / (0.5 + along)}
    fit = inlier.fit("y ~ a + b * u / (k + u)", data, threads=1, draws=500, seed=seed)
    b, k = fit.draws["b"], fit.draws["k"]
    truth = 1.5 * rise * (0.8 / 1.3 - 0.3 / 0.8)
    return fit, 2 * b * (0.8 / (k + 0.8) - 0.3 / (k + 0.3)) / truth


FEATURES = {
    "Error bars": _error_bars,
    "Errors in x": _errors_in_x,
    "Upper limits": _upper_limits,
    "Lower limits": _lower_limits,
    "A logarithm": _logarithm,
    "A curve": _curve,
}


def trial(kind, feature, rows, seed):
    """(covered, share of rows flagged, the estimate over the truth)"""
    rng = np.random.default_rng([7, LINES.index(kind), seed])
    x, y, sd, slope = KINDS[kind](rows, rng)
    with warnings.catch_warnings(action="ignore", category=inlier.FitWarning):
        fit, draws = FEATURES[feature](x, y, sd, rng, seed)
    low, middle, high = np.quantile(draws, [0.025, 0.5, 0.975])
    return low < slope < high, np.mean(fit.p_outlier >= 0.95), middle / slope


def report(kinds, features, rows, sets):
    def cell(kind, feature):
        found = Parallel(-1)(delayed(trial)(kind, feature, rows, s) for s in range(sets))
        covered, flagged, ratios = np.transpose(found)
        return f"{covered.mean():.0%}; {flagged.mean():.1%}; {np.median(ratios) - 1:+.0%}"

    header = [f"Coverage; rows flagged; bias, in {sets} sets of {rows} rows", *features]
    print_table(header, ([kind, *(cell(kind, each) for each in features)] for kind in kinds))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=150, help="simulated sets in each cell")
    parser.add_argument("--rows", type=int, default=100)
    parser.add_argument("--kind", default="", help="only the kinds whose name has this text")
    parser.add_argument("--feature", default="", help="only the features whose name has this text")
    given = parser.parse_args()
    kinds = [each for each in LINES if given.kind in each]
    report(kinds, [each for each in FEATURES if given.feature in each], given.rows, given.sets)
