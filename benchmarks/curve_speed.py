"""How long curves take: python -m benchmarks.curve_speed [doses] [hard]"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import inlier
from benchmarks.tables import print_table

LOGISTIC = "y ~ lo + (hi - lo)/(1 + (dose/ec50)^h)"
ENSO = Path(__file__).parents[2] / "shared" / "data" / "nist_ENSO.csv"
GROUPS = 200


def seconds(call, repeats=3):
    """The median, after a call that compiles."""
    times = []
    for _ in range(repeats + 1):
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return float(np.median(times[1:]))


def plate(groups):
    rng, dose = np.random.default_rng(0), np.geomspace(1e-3, 30, 10)
    ec50, hill = 10 ** rng.uniform(-1.5, 0, (groups, 1)), rng.uniform(0.8, 1.6, (groups, 1))
    y = 1 / (1 + (dose / ec50) ** hill) + rng.normal(0, 0.035, (groups, 10))
    well = np.arange(groups).repeat(10)
    return pd.DataFrame({"well": well, "dose": np.tile(dose, groups), "y": y.ravel()})


def doses():
    start, data = {"lo": 0, "hi": 1, "ec50": 1, "h": 1}, plate(GROUPS)
    whole = seconds(lambda: inlier.fit_groups(LOGISTIC, data, "well", start=start), 1)
    print_table(
        ["Logistic on 10 doses", "ms a group"],
        [[f"{GROUPS} groups", f"{1e3 * whole / GROUPS:.1f}"]],
    )


def orbit(t, period, speed, eccentricity, argument, periastron):
    anomaly = mean = 2 * np.pi * (t - periastron) / period
    for _ in range(6):
        step = anomaly - eccentricity * np.sin(anomaly) - mean
        anomaly = anomaly - step / (1 - eccentricity * np.cos(anomaly))
    true = 2 * np.arctan(np.sqrt((1 + eccentricity) / (1 - eccentricity)) * np.tan(anomaly / 2))
    return speed * (np.cos(true + argument) + eccentricity * np.cos(argument))


def two_orbits(t, p1, k1, e1, w1, t1, p2, k2, e2, w2, t2, drift):
    return orbit(t, p1, k1, e1, w1, t1) + orbit(t, p2, k2, e2, w2, t2) + drift


def velocities():
    rng, truth = np.random.default_rng(0), [12.3, 30, 0.2, 1, 3, 87, 18, 0.3, -1, 40, 5]
    t = np.sort(rng.uniform(0, 400, 100))
    y, bounds = two_orbits(t, *truth) + rng.normal(0, 3, 100), {"e1": (0, 0.9), "e2": (0, 0.9)}
    start = [12.3, 25, 0.1, 1, 3, 85, 15, 0.1, -1, 40, 0]
    return inlier.fit_curve(two_orbits, t, y, start, yerr=3, bounds=bounds)


def enso():
    waves = (f"a{k}*cos(2*pi*x/{p}) + b{k}*sin(2*pi*x/{p})" for k, p in enumerate([12, "p", "q"]))
    start = {"c": 11, "a0": 3, "b0": 0.5, "p": 40, "a1": -0.7, "b1": -1.3, "q": 25, "a2": -0.3}
    return inlier.fit(f"y ~ c + {' + '.join(waves)}", ENSO, start=start | {"b2": 1.4})


def hard():
    cases = {"Two Keplerian orbits": velocities} | ({"NIST's ENSO": enso} if ENSO.exists() else {})
    print_table(
        ["Curve", "Seconds"], ([name, f"{seconds(fit, 1):.2f}"] for name, fit in cases.items())
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", inlier.FitWarning)
    suites = {each.__name__: each for each in (doses, hard)}
    for name in sys.argv[1:] or suites:
        suites[name]()
