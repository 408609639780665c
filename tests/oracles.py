"""Answers that owe nothing to the product: classical estimates, and exact posteriors."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special, stats

PRIOR_VARIANCE = 100.0


def _named(estimates, covariance, names=None):
    """{name: (estimate, standard error)}, by default with the names that `fit_line` gives."""
    size = len(estimates)
    names = names or ["Intercept", *(["x"] if size == 2 else (f"x{j}" for j in range(1, size)))]
    return dict(
        zip(names, zip(estimates, np.sqrt(covariance.diagonal()), strict=True), strict=True)
    )


def least_squares(x, y, sd=None):
    """With each row's known `sd`, or else with the spread of the residuals."""
    weights = np.ones(len(y)) / np.asarray(1 if sd is None else sd)
    design = np.column_stack([np.ones(len(y)), x]) * weights[:, None]
    estimates, squares, *_ = np.linalg.lstsq(design, np.asarray(y) * weights)
    variance = squares / (len(y) - len(estimates)) if sd is None else 1
    return _named(estimates, variance * np.linalg.inv(design.T @ design))


def corrected_least_squares(x, y, x_sd, xy_covariance=0.0):
    """The method of moments for errors in x, with sandwich errors. It assumes no law for true x."""
    design = np.column_stack([np.ones(len(y)), x])
    variances, covariances = np.zeros((2, *design.shape))
    variances[:, 1:], covariances[:, 1:] = np.square(x_sd), xy_covariance
    inverse = np.linalg.inv(design.T @ design - np.diag(variances.sum(axis=0)))
    estimates = inverse @ (design.T @ y - covariances.sum(axis=0))
    scores = design * (y - design @ estimates)[:, None] + variances * estimates - covariances
    return _named(estimates, inverse @ scores.T @ scores @ inverse)


def maximum_likelihood(log_likelihood, start):
    """Of `log_likelihood(*values)`, which may be by row, from `start` = {name: value}."""

    def cost(values):
        return -np.sum(log_likelihood(*values))

    best = optimize.minimize(cost, list(start.values())).x
    steps = np.diag(1e-4 * np.maximum(np.abs(best), 0.1))
    differences = [
        [
            cost(best + a + b) - cost(best + a - b) - cost(best - a + b) + cost(best - a - b)
            for a in steps
        ]
        for b in steps
    ]
    curvature = np.array(differences) / (4 * np.outer(steps.diagonal(), steps.diagonal()))
    return _named(best, np.linalg.inv(curvature), list(start))


@dataclass
class Exact:
    slope_mean: float
    slope_sd: float
    log_evidence: float
    within_one_sd: float  # the probability that the slope is
    p_outlier: np.ndarray | None = None


def exact_posterior(model, x, y, sd):
    """Of a classic model for a line, under the `gelman` priors and without scatter."""
    x_scale, y_scale = 2 * x.std(ddof=1), 2 * y.std(ddof=1)
    solve = {"normal": _closed_form, "student": _grid, "hogg": _enumeration}[model]
    exact = solve((x - x.mean()) / x_scale, (y - y.mean()) / y_scale, sd / y_scale)
    return Exact(
        exact.slope_mean * y_scale / x_scale,
        exact.slope_sd * y_scale / x_scale,
        exact.log_evidence - len(y) * np.log(y_scale),
        exact.within_one_sd,
        exact.p_outlier,
    )


def _closed_form(x, y, sd):
    design = np.column_stack([np.ones_like(x), x])
    covariance = np.linalg.inv(design.T / sd**2 @ design + np.eye(2) / PRIOR_VARIANCE)
    mean = covariance @ design.T @ (y / sd**2)
    marginal = stats.multivariate_normal(cov=PRIOR_VARIANCE * design @ design.T + np.diag(sd**2))
    return Exact(mean[1], np.sqrt(covariance[1, 1]), marginal.logpdf(y), special.erf(0.5**0.5))


def _grid(x, y, sd):
    intercept, slope = np.linspace(-0.6, 0.6, 161), np.linspace(-2, 3, 301)
    log_nu = np.linspace(-2.5, 3, 45)
    z = (y - intercept[:, None, None] - slope[:, None] * x) / sd
    heights = np.array([stats.t.logpdf(z, nu).sum(axis=2) for nu in np.exp(log_nu)])
    heights += (stats.invgamma.logpdf(np.exp(log_nu), 1) + log_nu)[:, None, None] - np.log(sd).sum()
    heights += stats.norm.logpdf(intercept, scale=10)[:, None] + stats.norm.logpdf(slope, scale=10)
    cell = np.prod([axis[1] - axis[0] for axis in (intercept, slope, log_nu)])
    weights = special.softmax(heights).sum(axis=(0, 1))
    mean = weights @ slope
    spread = np.sqrt(weights @ (slope - mean) ** 2)
    ends = np.interp([mean - spread, mean + spread], slope, weights.cumsum() - weights / 2)
    return Exact(mean, spread, special.logsumexp(heights) + np.log(cell), ends[1] - ends[0])


def _subset_sums(values):
    """The sum over every subset of the rows; bit i of the position says whether row i is in it."""
    sums = np.zeros(1)
    for value in values:
        sums = np.concatenate([sums, sums + value])
    return sums


def _enumeration(x, y, sd):
    """Every pattern of flags, with quadrature in outlier_sd and the rest in closed form."""
    n, w = len(y), sd**-2.0
    # The inliers of a pattern are its complement, which stands at the mirrored position.
    s, sx, sxx, sy, sxy, constant = (
        _subset_sums(each)[::-1]
        for each in (w, w * x, w * x * x, w * y, w * x * y, stats.norm.logpdf(y, scale=sd))
    )
    s, sxx = s + 1 / PRIOR_VARIANCE, sxx + 1 / PRIOR_VARIANCE
    determinant = s * sxx - sx**2
    intercept, slope = (sxx * sy - sx * sxy) / determinant, (s * sxy - sx * sy) / determinant
    line = constant + (intercept * sy + slope * sxy - np.log(determinant * PRIOR_VARIANCE**2)) / 2

    nodes, node_weights = np.polynomial.legendre.leggauss(40)
    roots = 1.1 * (nodes + 1)  # outlier_sd is the square, which puts more nodes near zero
    background = np.zeros(2**n)
    for root, weight in zip(roots, 1.1 * node_weights * 2 * roots, strict=True):
        variance = sd**2 + root**4
        precision = _subset_sums(1 / variance) + 1 / PRIOR_VARIANCE
        height = _subset_sums(stats.norm.logpdf(y, scale=np.sqrt(variance)))
        height += _subset_sums(y / variance) ** 2 / precision / 2
        background += (
            weight
            * stats.halfnorm.pdf(root**2)
            * np.exp(height)
            / np.sqrt(precision * PRIOR_VARIANCE)
        )

    k = np.arange(n + 1)
    fraction = 2 * special.betainc(k + 1, n - k + 1, 0.5) * special.beta(k + 1, n - k + 1)
    heights = line + np.log(background * fraction[_subset_sums(np.ones(n)).astype(int)])
    weights = special.softmax(heights)
    mean = weights @ slope
    variance = weights @ ((slope - mean) ** 2 + s / determinant)
    ends = special.ndtr(
        (mean + np.array([[-1], [1]]) * np.sqrt(variance) - slope) / np.sqrt(s / determinant)
    )
    within = weights @ (ends[1] - ends[0])
    p_outlier = np.array([weights.reshape(-1, 2, 2**i)[:, 1].sum() for i in range(n)])
    return Exact(mean, np.sqrt(variance), special.logsumexp(heights), within, p_outlier)
