"""Which rows are far out among the predictors."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import chdtri

from inlier.arrays import Floats, Ints, Mask
from inlier.data.design import Design
from inlier.data.expression import names_in
from inlier.model.constants import APART_GAP, APART_ROWS, FAR_TAIL, SPIKE_FLANK, SPIKE_WIDTH
from inlier.model.robust import MAD_TO_SD, even_sample, median, quantiles
from inlier.model.scaling import distinct_values
from inlier.model.schema import floats, ints, matrix, saved_as

_MAX_STEPS = 12


@saved_as("ellipsoid", columns=ints, centre=floats, whitening=matrix)
@dataclass(frozen=True)
class LeverageEllipsoid:
    """The ellipsoid that holds the bulk of the predictors."""

    columns: Ints
    centre: Floats
    whitening: Floats  # scaled so that the edge is at distance one
    # The design that it was found in and its rows' distances, which many stages ask for.
    own_rows: tuple[Floats, Floats] | None = field(default=None, repr=False)

    def distances(self, x: Floats) -> Floats:
        if self.own_rows and x is self.own_rows[0]:
            return self.own_rows[1]
        whitened = (x.take(self.columns, axis=1) - self.centre) @ self.whitening
        distances: Floats = np.sqrt(np.einsum("ij,ij->i", whitened, whitened))
        return distances

    def is_far(self, x: Floats) -> Mask:
        return self.distances(x) > 1

    def stands_apart(self, x: Floats) -> Mask:
        """The far rows beyond the first gap that a skewed tail would seldom leave."""
        distances = self.distances(x)
        if not (far := int(np.count_nonzero(distances > 1))):
            return distances > 1
        outer = np.sort(distances)[-far - 1 :]
        # The fewer rows lie beyond a gap, the more often it opens by chance.
        beyond = np.arange(far, 0, -1).clip(max=APART_ROWS)
        wide = outer[1:] > outer[:-1] * APART_GAP ** (APART_ROWS / beyond)
        return distances > (outer[wide.argmax()] if wide.any() else np.inf)


EVERYWHERE = LeverageEllipsoid(np.empty(0, dtype=np.int64), np.empty(0), np.empty((0, 0)))


def predictor_columns(design: Design) -> list[list[int]]:
    """For each numeric predictor, the columns of the design that are functions of it alone."""
    uses: dict[tuple[str, ...], list[int]] = {}
    for position, column in enumerate(design.columns):
        if len(column.numeric) == 1 and not column.levels:
            uses.setdefault(names_in(column.numeric[0]), []).append(position)
    return list(uses.values())


def replicates(x: Floats) -> tuple[Ints, Ints]:
    """Each row's set of rows with the same predictors, and the size of each set."""
    key = (x / np.abs(x).max(axis=0).clip(1e-300)) @ np.sqrt(np.arange(2, 2 + x.shape[1]))
    _, counts, groups = distinct_values(key)
    return groups, counts


def find_ellipsoid(x: Floats, columns: Ints) -> LeverageEllipsoid:
    """The smallest majority of the rows that no other row is close enough to join.

    Each start grows by taking in every row within its own ellipsoid, as in BACON (Billor, Hadi &
    Velleman 2000). The least determinant is no guide here: a tight cluster would win it.
    """
    size = max(400, 12 * len(columns))
    many = len(x) > size and len(columns)
    sample = (x[even_sample(x[:, columns[0]], size)] if many else x)[:, columns]
    origin = median(sample)
    spread = MAD_TO_SD * median(np.abs(sample - origin))
    # A column that is mostly at one value, or nearly so amid its others, is a kind of label.
    flanks = np.abs(quantiles(sample.T, (SPIKE_FLANK, 1 - SPIKE_FLANK)) - origin).min(axis=0)
    varied = spread > SPIKE_WIDTH * flanks
    columns, origin, spread = columns[varied], origin[varied], spread[varied]
    n, k = len(sample), len(columns)
    if not k or n < 2 * k + 4:
        return EVERYWHERE

    points = (sample[:, varied] - origin) / spread
    majority = (n + k + 1) // 2
    members = shortest_halves(points)
    for _ in range(_MAX_STEPS):
        counts = members.sum(axis=1)
        centres = members @ points / counts[:, None]
        offsets = points - centres[:, None, :]
        inside = offsets * members[:, :, None]
        covariances = inside.transpose(0, 2, 1) @ inside / (counts - 1)[:, None, None]
        variances, axes = (covariances[:, 0], 1.0) if k == 1 else np.linalg.eigh(covariances)
        variances = np.maximum(variances, 1e-12 * variances[:, -1:] + 1e-12)
        whitening = axes / np.sqrt(variances * _edge(k, counts)[:, None])[:, None, :]
        distances = np.vecdot(whitened := offsets @ whitening, whitened)
        grown = distances <= np.maximum(np.sort(distances)[:, [majority - 1]], 1.0)
        if (grown == members).all():
            break
        members = np.array(list({each.tobytes(): each for each in grown}.values()))  # starts meet
    # A tight cluster and a few strangers can pass for the bulk, but they fall short of a majority
    # or have a high kurtosis.
    held = distances * (distances <= 1)
    sizes = (distances <= 1).sum(axis=1)
    kurtoses = sizes * (held**2).sum(axis=1) / held.sum(axis=1) ** 2 * k / (k + 2)
    if sizes.max() < majority:
        return EVERYWHERE
    best = int(np.where(sizes < majority, np.inf, sizes * kurtoses.clip(1)).argmin())
    centre = origin + spread * centres[best]
    # Replicates do not show where other rows may lie: two doses say little about a third.
    places = max(len(replicates(points[distances[best] <= 1])[1]), k + 1)
    by_places, by_rows = _edge(k, np.array([places, sizes[best]]))
    spread *= np.sqrt(by_places / by_rows)
    found = LeverageEllipsoid(columns, centre, whitening[best] / spread[:, None])
    return replace(found, own_rows=(x, found.distances(x)))


def _edge(k: int, counts: Ints) -> Floats:
    """The χ² quantile, widened because the ellipsoid is estimated from `counts` rows."""
    edge: Floats = chdtri(k, FAR_TAIL) * (counts + 1) / (counts - k)
    return edge


def shortest_halves(points: Floats) -> Mask:
    """The shortest half of the rows along each direction in which a cluster may stand apart."""
    projections, half = points.T, (len(points) + 1) // 2
    if len(projections) > 1:
        whitened = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[0]
        radii = (whitened**2).sum(axis=1)
        kurtosis_axes = np.linalg.eigh((whitened.T * radii) @ whitened)[1][:, [0, -1]]
        directions = np.column_stack([kurtosis_axes, radii @ whitened])
        lopsided = np.argsort(-np.abs(points.mean(axis=0)))[:3]
        projections = np.vstack(
            [(whitened @ directions).T, projections[lopsided], np.linalg.norm(points, axis=1)]
        )
    ordered = np.sort(projections)
    first = (ordered[:, half - 1 :] - ordered[:, : len(points) - half + 1]).argmin(axis=1)
    each = np.arange(len(ordered))
    low, high = ordered[each, first], ordered[each, first + half - 1]
    members: Mask = (projections >= low[:, None]) & (projections <= high[:, None])
    return members
