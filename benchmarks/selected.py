"""Do 95% intervals cover under truncation, orthogonal scatter and errors in x?

python -m benchmarks.selected [name ...] [--sets N] [--jobs N]

A name picks the cases whose title holds it. The bias is the mean error, in the fits' own σ.
"""

import argparse
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import inlier
from benchmarks.tables import print_table


def spoilt(rng, values, share, size):
    return values + (rng.random(len(values)) < share) * rng.normal(0, size, len(values))


def half_lost(rng, *, rows=400, share=0.1, flat=False, x_sd=0.0, uniform=False, **options):
    """The threshold is at the population's mean. `flat` outliers ignore the relation."""
    x = rng.uniform(-1.73, 1.73, rows) if uniform else rng.normal(size=rows)
    y = 1 + 2 * x + rng.normal(size=rows)
    y = (
        np.where(rng.random(rows) < share, rng.normal(1, 8, rows), y)
        if flat
        else spoilt(rng, y, share, 8)
    )
    data = pd.DataFrame({"x": x + rng.normal(0, x_sd, rows), "y": y}).query("y > 1")
    options = {"truncated_below": 1, "xerr": x_sd or None} | options
    return "y ~ x", data, options, {"Intercept": 1, "x": 2}


def flux_limited(rng):
    x = rng.uniform(-1, 1, 400)
    flux = 10 ** (spoilt(rng, 0.6 + 0.8 * x + rng.normal(0, 0.2, 400), 0.1, 1)) + rng.normal(
        size=400
    )
    data = pd.DataFrame({"x": x, "flux": flux}).query("flux > 4")
    return "log10(flux) ~ x", data, {"yerr": 1, "truncated_below": 4}, {"Intercept": 0.6, "x": 0.8}


def positive_counts(rng):
    x = rng.normal(size=400)
    y = rng.poisson(np.exp(spoilt(rng, -0.3 + 0.8 * x, 0.1, 3)))
    options = {"family": "poisson", "truncated_below": 1}
    return "y ~ x", {"x": x[y > 0], "y": y[y > 0]}, options, {"Intercept": -0.3, "x": 0.8}


def fading_curve(rng):
    t = rng.uniform(0, 4, 300)
    y = spoilt(rng, 10 * np.exp(-0.7 * t) + rng.normal(size=300), 0.1, 8)
    data = {"t": t[y > 2.5], "y": y[y > 2.5]}
    return "y ~ a * exp(-k * t)", data, {"truncated_below": 2.5}, {"a": 10, "k": 0.7}


def orthogonal(rng, *, scatter=0.2, errors=0.15, rows=100, **options):
    along, across = rng.normal(size=rows), rng.normal(0, scatter, rows)
    noise = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], rows).T * errors
    wrong = (rng.random(rows) < 0.1) * rng.normal(0, 3, (2, rows)) * ("model" not in options)
    x, y = np.array([[0.6, -0.8], [0.8, 0.6]]) @ [along, across] + noise + wrong
    stated = {"xerr": errors, "yerr": errors, "rho": 0.5} if errors else {}
    options = stated | options | {"scatter": "orthogonal"}
    return "y ~ x", {"x": x, "y": y + 1}, options, {"Intercept": 1, "x": 4 / 3}


def two_methods(rng, *, shares=None, rows=60):
    true = np.geomspace(10, 1000, rows) if shares else rng.uniform(10, 30, rows)
    x_sd, y_sd = np.outer(shares, true) * [[1], [1.05]] if shares else (1.0, 2.0)
    x, y = rng.normal(true, x_sd), rng.normal(1.05 * true, y_sd)
    x = x * np.where(rng.random(rows) < 0.1, rng.uniform(0.1, 0.5, rows), 1)
    x_stated, y_stated = (f"{50 * each:g}%" for each in shares) if shares else (0.3, 0.6)
    options = {"xerr": x_stated, "yerr": y_stated, "scatter": "rescale"}
    return "y ~ x", {"x": x, "y": y}, options, {"Intercept": 0, "x": 1.05}


def lopsided_x(rng):
    true, upwards = rng.normal(size=150), rng.random(150) < 0.75
    x = true - np.abs(rng.normal(size=150)) * np.where(upwards, 0.6, -0.2)
    y = spoilt(rng, 1 + 2 * true + rng.normal(0, 0.4, 150), 0.1, 8)
    return "y ~ x", {"x": x, "y": y}, {"xerr": (0.2, 0.6)}, {"Intercept": 1, "x": 2}


def power_law(rng, *, curve, in_dex=True):
    true = 10 ** rng.normal(1, 0.4, 100)
    x = true * (10 ** rng.normal(0, 0.12, 100) if in_dex else rng.normal(1, 0.2, 100))
    y = 2 * true**1.5 * 10 ** rng.normal(0, 0.05, 100)
    options = {"xerr": (0.12 * np.log(10) if in_dex else 0.2) * x, "yerr": 0.05 * np.log(10) * y}
    formula, index = ("y ~ a * x^b", "b") if curve else ("log(y) ~ log(x)", "log(x)")
    return formula, {"x": x, "y": y}, options, {index: 1.5}


def blurred_step(rng):
    true = rng.normal(0, 1.5, 150)
    y = 4 / (1 + np.exp(-2 * true)) + rng.normal(0, 0.15, 150)
    data = {"x": true + rng.normal(0, 0.4, 150), "y": y}
    return "y ~ top / (1 + exp(-k * x))", data, {"xerr": 0.4}, {"top": 4, "k": 2}


CASES = {
    "Truncated line, cut ignored": partial(half_lost, truncated_below=None),
    "Truncated line": half_lost,
    "Truncated line, flat outliers": partial(half_lost, flat=True),
    "Truncated line, flat outliers, `hogg`": partial(half_lost, flat=True, model="hogg"),
    "Truncated line, no outliers": partial(half_lost, share=0),
    "Truncated line, 40 rows kept": partial(half_lost, rows=80),
    "Truncated line, errors in Gaussian x": partial(half_lost, x_sd=0.4),
    "Truncated line, errors in uniform x": partial(half_lost, x_sd=0.4, uniform=True),
    "Truncated log flux": flux_limited,
    "Truncated counts": positive_counts,
    "Truncated curve": fading_curve,
    "Orthogonal, correlated errors": orthogonal,
    "Orthogonal, 20 rows": partial(orthogonal, rows=20),
    "Orthogonal, a wide cloud": partial(orthogonal, scatter=0.5, errors=0),
    "Orthogonal, a wide cloud, clean, `normal`": partial(
        orthogonal, scatter=0.5, errors=0, model="normal"
    ),
    "Deming, even errors": two_methods,
    "Deming, errors of 8% and 8%": partial(two_methods, shares=(0.08, 0.08)),
    "Deming, errors of 2% and 10%": partial(two_methods, shares=(0.02, 0.1)),
    "Asymmetric errors in x": lopsided_x,
    "Power law with 0.12 dex in x, as a formula": partial(power_law, curve=False),
    "Power law with 0.12 dex in x, as a curve": partial(power_law, curve=True),
    "Logistic curve with errors in x": blurred_step,
}


def one_set(title, seed):
    formula, data, options, truth = CASES[title](np.random.default_rng([18, seed]))
    began = time.process_time()
    with warnings.catch_warnings(action="ignore", category=inlier.FitWarning):
        fit = inlier.fit(formula, data, seed=seed, threads=1, **options)
    levels = np.array(
        [np.quantile(fit.draws[name], [0.025, 0.1587, 0.5, 0.8413, 0.975]) for name in truth]
    ).T
    exact = np.array(list(truth.values()))
    return (
        (levels[0] < exact) & (exact < levels[4]),
        2 * (levels[2] - exact) / (levels[3] - levels[1]),
        fit.converged,
        any(not each.startswith("Many rows are flagged") for each in fit.warnings),
        time.process_time() - began,
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", default=[""])
    parser.add_argument("--sets", type=int, default=400)
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()

    def rows():
        for title in (each for each in CASES if any(name in each for name in arguments.names)):
            found = Parallel(arguments.jobs)(
                delayed(one_set)(title, seed) for seed in range(arguments.sets)
            )
            covers, errors, converged, warned, seconds = map(np.array, zip(*found, strict=True))
            yield (
                title,
                ", ".join(f"{each:.1%}" for each in covers.mean(axis=0)),
                ", ".join(f"{each:+.2f}" for each in errors.mean(axis=0)),
                f"{converged.mean():.1%}",
                f"{warned.mean():.1%}",
                f"{np.median(seconds):.2f}",
            )

    print_table(["Case", "Coverage", "Bias", "Converged", "Warned", "Seconds"], rows())


if __name__ == "__main__":
    main()
