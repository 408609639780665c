"""Effective draws a second of inlier and of a peer, taken in turn in one process.

Ours is the least bulk ESS over all parameters, by ArviZ, over the whole call. A peer's is the same
over its sampling alone, warm-up included and compiling not.
"""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats

from inlier.fits import result_of

HEADER = "inlier, ms", "inlier, ESS/s", "Peer, ms", "Peer, ESS/s", "Ratio (range)", "Runs"
SHIFT = "Medians differ by, sd"
LEAST_RUNS, MOST_RUNS, SECONDS = 3, 21, 5.0  # the peer runs again until it has had this long


class Peer(NamedTuple):
    run: Callable  # from a seed to its draws (parameter, chain, draw) and its seconds
    reference: np.ndarray | None = None  # inlier's draws of the same parameters


def least_ess(draws):
    return float(np.min(array_stats.ess(np.asarray(draws), method="bulk")))


def latent_draws(fit):
    """Of what is sampled and not reported, as (parameter, chain × draw)."""
    result = result_of(fit)
    return [row for each in result.model.latent for row in result.record.unreported[each.name]]


def time_ours(fit, seed):
    """(seconds, ESS a second) of one call."""
    began = time.perf_counter()
    found = fit(seed)
    seconds = time.perf_counter() - began
    assert found.converged
    draws = result_of(found).record.draws
    latent = np.reshape(latent_draws(found), (-1, *draws.shape[1:]))
    return seconds, least_ess([*draws, *latent]) / seconds


def _rate(draws, seconds):
    return least_ess(draws) / seconds


def _trial(peer):
    """Its median rate over three runs, or over one if that is long."""
    first = peer.run(100)
    more = [peer.run(seed) for seed in (101, 102) if first[1] < 1]
    return np.median([_rate(*each) for each in (first, *more)])


def race(fit, *peers):
    """The cells of `HEADER`, and of `SHIFT` if the peer has a reference. The best peer counts.

    A ratio is that of one run of the peer and the median of the three of ours that follow it.
    """
    peer = max(peers, key=_trial) if len(peers) > 1 else peers[0]
    ours, theirs, drawn = [], [], []
    while len(theirs) < LEAST_RUNS or (len(theirs) < MOST_RUNS and sum(theirs)[0] < SECONDS):
        seed = len(theirs) + 1
        draws, seconds = peer.run(seed)
        theirs.append(np.array([seconds, _rate(draws, seconds)]))
        drawn.append(draws)
        time.sleep(0.1)  # for the peer's threads to go to sleep
        fit(seed + 100)
        ours.append(np.median([time_ours(fit, 3 * seed + each) for each in range(3)], axis=0))
    ratios = np.array(ours)[:, 1] / np.array(theirs)[:, 1]
    medians = np.ravel(np.median([ours, theirs], axis=1) * [1e3, 1])
    cells = [f"{each:,.{int(each < 100)}f}" for each in medians]
    cells += [f"{np.median(ratios):.1f}× ({ratios.min():.1f} to {ratios.max():.1f})", len(ratios)]
    if peer.reference is None:
        return cells
    pooled, reference = np.concatenate(drawn, axis=1), peer.reference[: len(drawn[0])]
    gaps = np.median(pooled, axis=(1, 2)) - np.median(reference, axis=1)
    return [*cells, f"{np.abs(gaps / reference.std(axis=1)).max():.2f}"]
