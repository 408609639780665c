import numpy as np
from fit_warnings import any_warning

import inlier


def test_widened_draws_stay_on_an_open_ridge():
    x, widened = np.repeat(np.linspace(0.5, 8, 8), 3), 0
    for seed in range(8):
        y = 2 * x + np.random.default_rng(seed).normal(0, 0.4, 24)
        with any_warning():
            fit = inlier.fit("y ~ michaelis_menten(x)", {"x": x, "y": y})
        widened += fit.to_dict()["widening"] > 1
        middle = 5 * fit.draws["vmax"] / (5 + fit.draws["km"])
        assert np.abs(middle - 10).max() < 2.5  # whose error is 0.08
    assert widened
