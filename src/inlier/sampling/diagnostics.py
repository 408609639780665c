"""Rank-normalised split R-hat and bulk and tail ESS (Vehtari et al. 2021), as in ArviZ."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from inlier.arrays import Floats, Ints
from inlier.parallel import thread_map
from inlier.simd import WIDTH
from inlier.simd.jit import inline, kernel
from inlier.simd.lanes import lane_sum, load, splat

_MAX_LAG = 1000  # a chain with a longer memory has failed whatever its ESS
_DRAWS_FOR_A_THREAD = 32_000


@dataclass(frozen=True)
class Diagnostics:
    """One entry for each parameter."""

    rhat: Floats
    ess_bulk: Floats
    ess_tail: Floats


def diagnose(draws: Floats, threads: int = 1) -> Diagnostics:
    """Diagnose an array (parameter, chain, draw)."""
    count, chains, length = draws.shape
    half = length // 2
    if length % 2:  # splitting drops the middle draw
        draws = np.delete(draws, half, axis=2)
    values = np.ascontiguousarray(draws.reshape(count, -1))
    total = values.shape[1]
    rhats, times = np.empty((count, 4)), np.empty((count, 4))

    def fill(rows: slice) -> None:
        # Zeros follow each half chain, so that the last block of a product may run past its end.
        series, means = np.zeros((4 * 2 * chains, half + WIDTH)), np.empty(2 * chains)
        twice = np.empty(total, dtype=np.int64)
        for row, order in enumerate(values[rows].argsort(axis=1), rows.start):
            _fill_series(values[row].take(order), order, _score_table(total), twice, series)
            _compare_chains(series, half, means, rhats[row], times[row])

    step = max(-(-count // threads), _DRAWS_FOR_A_THREAD // total)
    thread_map(fill, [slice(row, row + step) for row in range(0, count, step)], threads)
    ess = total / np.maximum(times, 1 / np.log10(total))
    return Diagnostics(np.fmax(rhats[:, 0], rhats[:, 3]), ess[:, 0], ess[:, 1:3].min(axis=1))


@lru_cache(maxsize=8)
def _score_table(total: int) -> Floats:
    """Normal scores of the ranks 1, 1.5, 2, …, total; ties share a half-integer rank."""
    scores: Floats = ndtri((np.arange(2, 2 * total + 1) / 2 - 0.375) / (total + 0.25))
    return scores


@kernel
def _fill_series(ordered: Floats, order: Ints, scores: Floats, twice: Ints, series: Floats) -> None:
    """Four series, each a row for every half chain: the Normal scores, whether a draw is in the
    lowest 5% and in the lowest 95%, and the Normal scores of the distance from the median."""
    total, chains = len(ordered), len(series) // 4
    length, top = total // chains, total - 1
    # Products stand for branches that no processor could predict. First, twice each mean rank.
    twice[0], first, last = 0, 0, top
    for rank in range(1, total):
        first += (rank - first) * (ordered[rank] != ordered[rank - 1])
        twice[rank] = first
    twice[top] += top
    for rank in range(top - 1, -1, -1):
        last += (rank - last) * (ordered[rank] != ordered[rank + 1])
        twice[rank] += last
    low, high = ordered[top // 20], ordered[19 * top // 20]
    median = (ordered[total // 2 - 1] + ordered[total // 2]) / 2
    # Draws are taken from either end in turn, the one farther from the median first.
    left = 0
    for inside in range(top, -1, -1):
        from_left = median - ordered[left] >= ordered[left + inside] - median
        rank, left = left + inside * (1 - from_left), left + from_left
        chain = np.int64((order[rank] + 0.5) * (1 / length))  # quicker than a division
        at = order[rank] - chain * length
        series[chain, at] = scores[twice[rank]]
        series[chains + chain, at] = ordered[rank] <= low
        series[2 * chains + chain, at] = ordered[rank] <= high
        past_middle = (2 * from_left - 1) * (2 * rank - twice[rank])  # of its run of ties
        series[3 * chains + chain, at] = scores[2 * inside + past_middle]


@kernel
def _compare_chains(
    series: Floats, length: int, means: Floats, rhats: Floats, times: Floats
) -> None:
    """R-hat and the autocorrelation time of each of the four series, which are centred in place."""
    chains = len(means)
    for kind in range(4):
        first, mean, between = kind * chains, 0.0, 0.0
        for chain in range(chains):
            total = splat(0.0)
            for block in range((length + WIDTH - 1) // WIDTH):
                total += load(series, first + chain, block * WIDTH)
            means[chain] = lane_sum(total) / length
            mean += means[chain] / chains
            for at in range(length):
                series[first + chain, at] -= means[chain]
        for chain in range(chains):
            between += (means[chain] - mean) * (means[chain] - mean) / (chains - 1)
        variance = _autocovariance(series, first, chains, length, 0)
        within, pooled = variance * length / (length - 1), variance + between
        rhats[kind] = np.sqrt(pooled / within)

        # Geyer's initial monotone sequence. Good chains end it after a few lags, so no FFT.
        time, previous, even = -1.0, 2.0, 1.0
        for lag in range(1, min(length - 3, _MAX_LAG)):
            correlation = (
                1 - (within - _autocovariance(series, first, chains, length, lag)) / pooled
            )
            if lag % 2 == 0:
                even = correlation
            elif even + correlation > 0:
                previous = min(even + correlation, previous)
                time += 2 * previous
            else:
                break
        times[kind] = time + max(even, 0.0) if pooled > 0 else chains * length


@inline
def _autocovariance(series: Floats, first: int, chains: int, length: int, lag: int) -> float:
    products = splat(0.0)
    for row in range(first, first + chains):
        for block in range((length - lag + WIDTH - 1) // WIDTH):
            products += load(series, row, block * WIDTH) * load(series, row, block * WIDTH + lag)
    covariance: float = lane_sum(products) / (chains * length)
    return covariance
