"""The compiled loops of `proposal.StudentMixture`."""

from __future__ import annotations

import math

import numpy as np

from inlier.arrays import Floats
from inlier.simd import WIDTH
from inlier.simd.jit import kernel
from inlier.simd.lanes import at_least, if_less, lane_sum, load, splat, sqrt, store
from inlier.simd.special import exp, log, on_circle


@kernel
def student_steps(
    weights: Floats,
    centres: Floats,
    roots: Floats,
    dofs: Floats,
    origins: Floats,
    located: Floats,
    noise: Floats,
    table: Floats,
) -> None:
    """Turn a table of uniform numbers into points: near `origins`, unless there are none.

    Coordinates come in pairs, each a bivariate t given those before it (Bailey 1994).
    """
    components, d = centres.shape
    for block in range(table.shape[1] // WIDTH):
        at = block * WIDTH
        pick = load(table, len(table) - 1, at)
        chosen = dof = reach = splat(0.0)
        for k in range(components):
            share, own_dof, own_reach = splat(weights[k]), dofs[k], splat(dofs[k])
            if len(origins):
                share, own_dof = load(located, 1 + k, at), own_dof + d
                own_reach += load(located, 1 + components + k, at)
            chosen = if_less(pick, 0.0, chosen, k)
            dof, reach = if_less(pick, 0.0, dof, own_dof), if_less(pick, 0.0, reach, own_reach)
            pick -= share
        step = load(origins, d, at) if len(origins) else splat(1.0)
        for pair in range((d + 1) // 2):
            growth = exp(-2.0 * log(1.0 - load(table, 2 * pair, at)) / (dof + 2.0 * pair))
            radius = step * sqrt(reach * at_least(growth - 1.0, 0.0))
            reach *= growth
            cosine, sine = on_circle(2.0 * load(table, 2 * pair + 1, at) - 1.0)
            store(noise, 2 * pair, 0, radius * cosine)
            store(noise, 2 * pair + 1, 0, radius * sine)
        kept = sqrt(1.0 - step * step)
        for k in range(components):
            for i in range(d):
                point = splat(centres[k, i])
                if len(origins):
                    point += kept * (load(origins, i, at) - point)
                for j in range(i + 1):
                    point += roots[k, i, j] * load(noise, j, 0)
                store(table, i, at, if_less(chosen, k, load(table, i, at), point))


@kernel
def mixture_density(
    weights: Floats,
    centres: Floats,
    roots: Floats,
    dofs: Floats,
    points: Floats,
    count: int,
    work: Floats,
    out: Floats,
) -> None:
    components, d = centres.shape
    peaks = d + components  # `work` holds a whitened point, each height, and each log peak
    for k in range(components):
        peak = math.lgamma((dofs[k] + d) / 2) - math.lgamma(dofs[k] / 2) + math.log(weights[k])
        for i in range(d):
            peak -= math.log(roots[k, i, i] * math.sqrt(math.pi * dofs[k]))
        work[peaks + k, 0] = peak
    for block in range((count + WIDTH - 1) // WIDTH):
        at = block * WIDTH
        highest = splat(-np.inf)
        for k in range(components):
            distance = splat(0.0)
            for i in range(d):
                whitened = load(points, i, at) - centres[k, i]
                for j in range(i):
                    whitened -= roots[k, i, j] * load(work, j, 0)
                whitened *= 1 / roots[k, i, i]
                store(work, i, 0, whitened)
                distance += whitened * whitened
            height = work[peaks + k, 0] - 0.5 * (dofs[k] + d) * log(1.0 + distance * (1 / dofs[k]))
            highest = at_least(height, highest)
            store(work, d + k, 0, height)
            if len(out) > 1:
                store(out, 1 + components + k, at, distance)
        total = splat(0.0)
        for k in range(components):
            share = exp(load(work, d + k, 0) - highest)
            total += share
            store(work, d + k, 0, share)
        store(out, 0, at, highest + log(total))
        for k in range(components if len(out) > 1 else 0):
            store(out, 1 + k, at, load(work, d + k, 0) / total)


@kernel
def weighted_products(
    sample: Floats,
    count: int,
    located: Floats,
    centres: Floats,
    dofs: Floats,
    work: Floats,
    sums: Floats,
) -> None:
    """Sums of products of (point − centre, 1); the last row gets the mass and its square."""
    components, d = centres.shape
    for k in range(components):
        mass, square = splat(0.0), splat(0.0)
        for row in range(len(work)):
            store(work, row, 0, splat(0.0))
        store(work, d, 0, splat(1.0))
        for block in range((count + WIDTH - 1) // WIDTH):
            at = block * WIDTH
            weight = load(sample, d, at) * load(located, 1 + k, at)
            mass += weight
            square += weight * weight
            weight = weight / (
                dofs[k] + load(located, 1 + components + k, at)
            )  # a t's tails count less
            for i in range(d):
                store(work, i, 0, load(sample, i, at) - centres[k, i])
            for i in range(d + 1):
                weighted = weight * load(work, i, 0)
                for j in range(i + 1):
                    cell = (i + 1) * (d + 1) + j
                    store(work, cell, 0, load(work, cell, 0) + weighted * load(work, j, 0))
        for i in range(d + 1):
            for j in range(i + 1):
                sums[k, i, j] = sums[k, j, i] = lane_sum(load(work, (i + 1) * (d + 1) + j, 0))
        sums[k, d + 1, 0], sums[k, d + 1, 1] = lane_sum(mass), lane_sum(square)
