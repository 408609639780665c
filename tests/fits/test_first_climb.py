"""On very many rows a sample of them does most of the climbing, and the modes stay the same."""

import numpy as np
import pytest

from inlier.data.observations import observe
from inlier.data.spec import Spec
from inlier.data.table import as_table
from inlier.inference import first_climb
from inlier.model.likelihood import Likelihood
from inlier.progress import Progress
from inlier.results.pipeline import choose, explore


def test_a_sample_saves_passes_and_loses_no_mode_of_a_rare_category(monkeypatch):
    rng, count = np.random.default_rng(0), 40_000
    x, level = rng.normal(size=count), np.where(np.arange(count) < 2, "rare", "common")
    y = np.where(rng.random(count) < 0.1, rng.normal(3, 6, count), rng.normal(2 * x, 0.3))
    y[:2] = 2 * x[:2] + [-4, 4]  # either may be the outlier
    spec = Spec("y ~ x + level").with_options({"family": "gaussian", "even_scatter": True})
    candidates = choose(spec, observe(spec, as_table({"x": x, "y": y, "level": level})))
    passes, totals = [], Likelihood.totals

    def counted(self, values, *arguments):
        passes[-1] += values.size
        return totals(self, values, *arguments)

    def explored():
        passes.append(0)
        return explore(candidates, Progress())[0]

    monkeypatch.setattr(Likelihood, "totals", counted)
    quick = explored()
    monkeypatch.setattr(first_climb, "_LEAST_ROWS", np.inf)
    plain = explored()
    assert passes[0] < 0.8 * passes[1]
    assert quick.log_odds == pytest.approx(plain.log_odds, abs=0.3)
    for each in quick, plain:
        assert 0.2 < np.mean(each.sample(100).draws[2] > 0) < 0.8
