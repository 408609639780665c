import numpy as np
import pytest
from monte_carlo import assert_mean

from inlier.sampling.half_turn import half_turn


def moves(weights, first, count=20_000):
    """Where chains go from one candidate of a ring."""
    with np.errstate(divide="ignore"):
        ring = np.log(np.roll(weights, -first))
    chosen = half_turn(np.tile(ring[:, None], count), np.random.default_rng(first))
    return (chosen + first) % len(weights)


@pytest.mark.parametrize("weights", [[0.1, 0.4, 0.0, 0.2, 0.3], [0.15, 0.7, 0.15]])
def test_it_keeps_the_weights_and_stays_as_seldom_as_they_allow(weights):
    ends = np.array([moves(weights, first) for first in range(len(weights))])
    for candidate, weight in enumerate(weights):
        if weight:
            assert_mean(weights @ (ends == candidate), weight, detects=0.02)
            stays = np.mean(ends[candidate] == candidate)
            assert stays == pytest.approx(max(2 - 1 / weight, 0.0), abs=0.015)
        else:
            assert not (ends == candidate).any()
