"""Choosing a model with orthogonal scatter. No step tells the response from a predictor."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from inlier.arrays import Floats, Ints, evenly, upper_root
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.defaults.initial_fits import SearchSetting, initial_fits
from inlier.defaults.noise.candidate import Candidate, OpenQuestions
from inlier.errors import InputError
from inlier.model.choices import Choices
from inlier.model.contamination import Contamination
from inlier.model.distributions import Distribution
from inlier.model.leverage import EVERYWHERE, find_ellipsoid
from inlier.model.predictors import predictors_for
from inlier.model.predictors.perpendicular import error_ellipsoids
from inlier.model.relations import Plane
from inlier.model.robust import MAD_TO_SD, median, spread_about
from inlier.model.scaling import Scaling
from inlier.model.scatter import Scatter
from inlier.text import listing

_MOST_ROWS, _SUBSETS, _CONCENTRATIONS = 256, 48, 2
_INLIER_CUT = 3.0


def orthogonal_candidate(
    spec: Spec,
    observations: Observations,
    distribution: Distribution,
    scatter: Scatter,
    contamination: Contamination,
) -> Candidate:
    robust = distribution.heavy_tails or contamination.has_outliers
    plane = _rough_plane(observations, robust=robust)
    across = _seen_across(plane, observations)
    within = np.arange(len(plane.names))[-len(plane.axes) :]
    far = (find_ellipsoid(across.x, within) if robust else EVERYWHERE).is_far(across.x)
    contamination = contamination.on_rows(observations, plane, EVERYWHERE, np.empty((0, 2)))
    sparse = contamination.sparse_rows(observations)
    setting = SearchSetting(spec, across, across.response, plane, far, sparse, robust, None)
    initial = initial_fits(setting, scatter, fits_scatter=True)
    initial = replace(initial, observations=observations, in_y_units=False)
    choices = Choices(
        plane.suited_to(initial),
        distribution.suited_to(initial),
        scatter.suited_to(initial),
        contamination.suited_to(initial),
        predictors_for(spec, observations),
    )
    return Candidate(choices, initial, OpenQuestions())


def check_orthogonal(spec: Spec, observations: Observations) -> None:
    response, columns = observations.response, observations.design.columns
    unusable = {
        "a curve": observations.is_curve,
        "pooled terms, serial or ycov": observations.are_dependent,
        "limits": response.side.any(),
        "truncation": response.window,
        "another family": spec.family not in (None, "gaussian") or response.outcomes,
        "a link": spec.link not in (None, "identity"),
        "the 'gelman' priors": spec.gelman,
        "slopes that differ by level": any(each.numeric and each.levels for each in columns),
        "a formula that has no numeric predictor": not any(each.numeric for each in columns),
    }
    for what in (what for what, given in unusable.items() if given):
        raise InputError(
            f"scatter='orthogonal' fits one flat relation among measured values, none of which is "
            f"the response, so it cannot go with {what}."
        )


def _rough_plane(observations: Observations, *, robust: bool) -> Plane:
    design = observations.design
    axes = np.array([j for j, each in enumerate(design.columns) if each.numeric], dtype=np.int64)
    points = np.c_[observations.x[:, axes], observations.response.y]
    centre = median(points) * design.intercept
    spread = 2 * np.array([spread_about(*each) for each in zip(points.T, centre, strict=True)])
    if np.count_nonzero(spread == 0) > 1:
        names = np.array([*(design.names[j] for j in axes), observations.response.name])
        raise InputError(f"{listing(names[spread == 0].tolist())} are constant, so set no plane.")
    spread[spread == 0] = spread.max()
    points, levels = (points - centre) / spread, np.delete(observations.x, axes, axis=1)
    terms = np.c_[levels, points[:, :-1]] if len(axes) > 1 else levels
    if terms.size and np.linalg.matrix_rank(upper_root(terms), rtol=1e-11) < terms.shape[1]:
        raise InputError(
            "The terms are linearly dependent, so they set no one plane. Leave one out."
        )
    rows = evenly(min(len(points), max(_MOST_ROWS, 10 * len(design.names))), len(points))
    rows = rows if robust else np.arange(len(points))
    normal, covariance = _best_normal(points[rows], levels[rows], spread, robust=robust)
    others = np.linalg.svd(normal[None])[2][1:]
    turn = np.linalg.eigh(others @ covariance @ others.T)[1]
    scaling = Scaling(0.0, float(spread.min() / np.linalg.norm(normal * spread.min() / spread)))
    frame = np.vstack([normal if normal[-1] >= 0 else -normal, turn.T @ others])
    return Plane(design.names, scaling, axes, centre, spread, frame)


def _best_normal(
    points: Floats, levels: Floats, spread: Floats, *, robust: bool
) -> tuple[Floats, Floats]:
    """Of the plane with the least median distance, refitted to the rows near it."""
    count, size = len(points), levels.shape[1] + points.shape[1] - 1
    weights = np.ones((1, count))
    if robust:
        order: Ints = np.random.default_rng(0).random((_SUBSETS, count)).argsort(axis=1)
        weights = np.vstack([weights, np.where(order < size, 1.0, 1e-12)])
        for _ in range(_CONCENTRATIONS + 1):
            distances = _least_distances(points, levels, spread, weights)[2]
            edges = np.sort(distances)[:, [min((count + size) // 2, count - 1)]]
            weights = np.where(distances <= edges, 1.0, 1e-12)
        best = edges.argmin()
        near = distances[[best]] <= _INLIER_CUT * MAD_TO_SD * edges[best]
        weights = np.where(near, 1.0, 1e-12)
    normals, covariances, _ = _least_distances(points, levels, spread, weights)
    return normals[0], covariances[0]


def _least_distances(
    points: Floats, levels: Floats, spread: Floats, weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """Total least squares for each row of `weights`: the normals, covariances and distances."""
    weighted = levels.T * weights[:, None]
    left = points - levels @ (np.linalg.pinv(weighted @ levels) @ (weighted @ points))
    covariances = left.transpose(0, 2, 1) * weights[:, None] @ left
    ridge = 1e-15 * np.einsum("sii->s", covariances) + 1e-200
    inverses = np.linalg.inv(covariances + ridge[:, None, None] * np.eye(len(spread)))
    # The largest axis of the inverse has its digits, however the terms' units differ.
    per_unit = spread.min() / spread
    in_units = np.linalg.eigh(inverses * per_unit * per_unit[:, None])[1][:, :, -1]
    normals = np.einsum("sij,sj->si", inverses, in_units * per_unit)
    normals /= np.abs(normals).max(axis=1, keepdims=True)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    distances = np.abs(left @ normals[:, :, None])[:, :, 0]
    return normals, covariances, distances / np.linalg.norm(normals * per_unit, axis=1)[:, None]


def _seen_across(plane: Plane, observations: Observations) -> Observations:
    """As a regression of the distance from the rough plane on the place within it."""
    turned, errors = plane.points(observations) @ plane.frame.T, observations.x_errors
    normal = plane.normals(np.zeros((len(plane.names), 1)))[:, 0]
    way = plane.frame @ (normal * plane.scaling.scale / plane.spread)
    places = turned[:, 1:] - turned[:, :1] * way[1:]
    lower, upper, correlation = error_ellipsoids(observations)
    uncertain = [*(plane.axes.searchsorted(errors.columns) if errors else ()), -1]
    parts = (lower + upper) / 2 * normal[uncertain]
    sd = np.sqrt(np.einsum("ni,nij,nj->n", parts, correlation, parts))
    return replace(
        observations,
        x=np.c_[plane.basis(observations.x), places],
        x_errors=None,
        response=replace(
            observations.response, y=plane.scaling.scale * turned[:, 0], lower=sd, upper=sd
        ),
    )
