"""Simulated data with a known relation, y = 1 + 2 x. Most kinds are not what the model assumes."""

from dataclasses import dataclass, field

import numpy as np

SLOPE, SCATTER = 2.0, 0.5


@dataclass
class Simulated:
    x: np.ndarray
    y: np.ndarray
    outlier: np.ndarray | None  # None where rows do not divide into two kinds
    options: dict = field(default_factory=dict)


def contaminated(kind, rng):
    """30 to 150 rows with unequal error bars, 5 to 25% of them spoilt."""
    n = int(rng.integers(30, 151))
    x = rng.lognormal(size=n) if kind == "clean, skewed x" else rng.normal(size=n)
    sd = rng.uniform(0.3, 1.0, n)
    width, bad = np.hypot(sd, SCATTER), rng.random(n) < rng.uniform(0.05, 0.25)
    z, far = rng.normal(size=n), 5 + rng.exponential(5, n)
    if kind.startswith("clean"):
        bad[:] = False
    elif kind == "heavy tails":
        z, bad = rng.standard_t(3, n), None
    elif kind == "far out in x":
        x[bad] = rng.normal(7, 0.5, bad.sum())
        z[bad] -= 20 / width[bad]
    else:
        spoilt = {
            "both sides, 5σ or more": far * rng.choice([-1, 1], n),
            "one side, 5σ or more": far,
            "one side, 2 to 5σ": rng.uniform(2, 5, n),
            "error bars 5× too small": 5 * z,
            "unrelated to x": (rng.normal(2, 5, n) - 1 - SLOPE * x) / width,
            "clustered in y": (rng.normal(14, 0.5, n) - 1 - SLOPE * x) / width,
        }[kind]
        z = np.where(bad, spoilt, z)
    return Simulated(x, 1 + SLOPE * x + width * z, bad, {"yerr": sd})


CLEAR_KINDS = [
    "clean",
    "clean, skewed x",
    "both sides, 5σ or more",
    "one side, 5σ or more",
    "clustered in y",
    "far out in x",
]
OTHER_KINDS = ["unrelated to x", "one side, 2 to 5σ", "error bars 5× too small", "heavy tails"]

MEASUREMENT_KINDS = [
    "Gaussian x",
    "rho 0.9",
    "rho −0.9",
    "skewed x",
    "two humps",
    "three predictors",
    "40% limits",
]


def measured(kind, n, rng):
    """Errors in x of half its spread, scatter, and 10% outliers."""
    true = rng.normal(size=(n, 3 if kind == "three predictors" else 1))
    if kind == "skewed x":
        true = rng.gamma(2, 0.5**0.5, true.shape)
    elif kind == "two humps":
        true = 0.45 * true + 1.8 * (rng.random(true.shape) < 0.4)
    elif kind == "three predictors":
        true[:, 1] = 0.6 * true[:, 0] + 0.8 * true[:, 1]
    rho = {"rho 0.9": 0.9, "rho −0.9": -0.9}.get(kind, 0.0)
    x_sd, y_sd = 0.5 * rng.uniform(0.7, 1.3, true.shape), rng.uniform(0.3, 0.7, n)
    x_noise = rng.normal(size=true.shape)
    y_noise = rho * x_noise[:, 0] + np.sqrt(1 - rho**2) * rng.normal(size=n)
    bad = rng.random(n) < 0.1
    y = np.where(
        bad, rng.normal(3, 10, n), 1 + SLOPE * true.sum(axis=1) + rng.normal(0, SCATTER, n)
    )
    y += y_sd * y_noise
    options = {"yerr": y_sd, "xerr": x_sd} | ({"rho": rho} if rho else {})
    if kind == "40% limits":
        options["upper_limit"] = y < (threshold := rng.normal(0.6, 0.3, n))
        y = np.maximum(y, threshold)
    return Simulated(true + x_sd * x_noise, y, bad, options)
