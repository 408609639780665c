"""Simulated tables whose rows are not independent. The true line is y = 1 + 2x."""

import numpy as np

INTERCEPT, SLOPE, SCATTER = 1.0, 2.0, 0.5


def _spoilt(y, share, rng):
    wrong = rng.random(len(y)) < share
    return np.where(wrong, rng.normal(3, 10, len(y)), y), wrong


def pooled(rng, levels, rows, *, outliers=0.1, outlying_levels=0.0, spreads=(1.0, 0.3)):
    """Each level has its own intercept and slope. An outlying one is 6 to 12 spreads off."""
    g, x = np.repeat(np.arange(levels), rows), rng.uniform(-2, 2, levels * rows)
    intercepts, slopes = rng.normal(0, spreads, (levels, 2)).T
    outlying = rng.random(levels) < outlying_levels
    intercepts[outlying] = (rng.choice([-1, 1], levels) * rng.uniform(6, 12, levels))[outlying]
    y = INTERCEPT + intercepts[g] + (SLOPE + slopes[g]) * x + rng.normal(0, SCATTER, len(x))
    y, wrong = _spoilt(y, outliers, rng)
    return {"y": y, "x": x, "g": g, "wrong": wrong, "outlying": outlying[g]}


def crossed(rng, rows, first, second, *, outliers=0.1):
    a, b, x = (
        rng.integers(first, size=rows),
        rng.integers(second, size=rows),
        rng.uniform(-2, 2, rows),
    )
    y = INTERCEPT + SLOPE * x + rng.normal(0, 1.0, first)[a] + rng.normal(0, 0.7, second)[b]
    y, wrong = _spoilt(y + rng.normal(0, SCATTER, rows), outliers, rng)
    return {"y": y, "x": x, "a": a, "b": b, "wrong": wrong}


def red_noise(rng, rows, *, length=10.0, spikes=0.05):
    """At uneven times a unit apart on average, with spikes of 3 to 8 times the process's sd."""
    t = np.cumsum(rng.exponential(1.0, rows))
    process, decays = rng.normal(size=rows), np.exp(-np.diff(t) / length)
    for row, decay in enumerate(decays, 1):
        process[row] = decay * process[row - 1] + np.sqrt(1 - decay**2) * process[row]
    x, wrong = t / t[-1], rng.random(rows) < spikes
    y = INTERCEPT + SLOPE * x + process + rng.normal(0, 0.3, rows)
    y += wrong * rng.choice([-1, 1], rows) * rng.uniform(3, 8, rows)
    return {"y": y, "x": x, "t": t, "wrong": wrong}


def with_covariance(rng, rows, *, outliers=0.03):
    """The table, and the covariance of its smooth systematic errors and its error bars."""
    x, sd = np.sort(rng.uniform(0, 1, rows)), rng.uniform(0.1, 0.3, rows)
    covariance = np.diag(sd**2) + 0.01 * np.exp(-0.5 * ((x[:, None] - x) / 0.1) ** 2)
    y = INTERCEPT + SLOPE * x + np.linalg.cholesky(covariance) @ rng.normal(size=rows)
    y, wrong = _spoilt(y, outliers, rng)
    return {"y": y, "x": x, "wrong": wrong}, covariance


def many_predictors(rng, rows, count, *, outliers=0.05):
    """The formula and the table. The first predictor is x."""
    columns = rng.uniform(-2, 2, (count, rows))
    y = INTERCEPT + np.r_[SLOPE, rng.normal(size=count - 1)] @ columns
    wrong = rng.random(rows) < outliers
    y += rng.normal(0, np.where(wrong, 15, 1.0))
    table = dict(zip(["x", *(f"x{j}" for j in range(2, count + 1))], columns, strict=True))
    return f"y ~ {' + '.join(table)}", table | {"y": y, "wrong": wrong}
