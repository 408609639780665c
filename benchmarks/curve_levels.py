"""Curves with levels: python -m benchmarks.curve_levels [--sets N] [--levels N,N,...]

It gives the coverage of the 95% intervals under `per` and `pool`, with outlying rows and an
outlying level, and then the time of a screen in which some compounds are inactive.
"""

import argparse
import time
import warnings

import numpy as np

import inlier

DOSES = np.geomspace(1e-3, 100, 10)
MEDIAN, SPREAD, SD = 0.3, 0.5, 4.0
FORMULA = "y ~ logistic4(dose)"


def plate(potencies, rng):
    """One row in thirty is an outlier."""
    y = 100 / (1 + DOSES / potencies[:, None]) + rng.normal(0, SD, (len(potencies), len(DOSES)))
    y += (
        (rng.random(y.shape) < 1 / 30) * rng.choice([-1, 1], y.shape) * rng.uniform(30, 60, y.shape)
    )
    compounds = np.arange(len(potencies)).repeat(len(DOSES))
    return {"dose": np.tile(DOSES, len(potencies)), "y": y.ravel(), "compound": compounds}


def coverage(option, count, sets):
    hits, named, converged = {}, [], []
    for seed in range(sets):
        rng = np.random.default_rng(seed)
        potencies = np.append(MEDIAN * rng.lognormal(0, SPREAD, count - 1), 50 * MEDIAN)
        fit = inlier.fit(
            FORMULA, plate(potencies, rng), threads=1, **{option: {"ec50": "compound"}}
        )
        summary = fit.summary()
        truths = {
            "levels": {f"ec50[{level}]": value for level, value in enumerate(potencies)},
            "shared": {"bottom": 0, "top": 100, "hill": -1},
        }
        if option == "pool":
            truths["population"] = {"ec50": MEDIAN, "sd(log(ec50) | compound)": SPREAD}
            named.append(fit.levels().p_outlier.argmax() == count - 1)
        for kind, values in truths.items():
            found = (
                summary.lower[name] < each < summary.upper[name] for name, each in values.items()
            )
            hits.setdefault(kind, []).extend(found)
        converged.append(fit.converged)
    shares = hits | {"converged": converged} | ({"outlying level first": named} if named else {})
    print(
        f"{option}, {count} levels:", ", ".join(f"{k} {np.mean(v):.1%}" for k, v in shares.items())
    )


def speed(option, count):
    rng = np.random.default_rng(0)
    inactive = rng.random(count) < (0.3 if option == "per" else 0.03)
    table = plate(np.where(inactive, 1e12, MEDIAN * rng.lognormal(0, 1, count)), rng)
    started = time.process_time()
    fit = inlier.fit(FORMULA, table, threads=1, **{option: {"ec50": "compound"}})
    seconds, unbounded = time.process_time() - started, fit.levels()["median"].isna().to_numpy()
    print(
        f"{option}, {count} levels: {seconds:.1f} s, converged {fit.converged}; unbounded are "
        f"{unbounded[inactive].sum()} of {inactive.sum()} inactive, "
        f"{unbounded[~inactive].sum()} active"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=100)
    parser.add_argument("--levels", default="50,200,800")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", inlier.FitWarning)
    for option, count in (("per", 4), ("per", 24), ("pool", 12)) * bool(arguments.sets):
        coverage(option, count, arguments.sets)
    for count in map(int, filter(None, arguments.levels.split(","))):
        for option in "per", "pool":
            speed(option, count)


if __name__ == "__main__":
    main()
