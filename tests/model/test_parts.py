"""Models built from known choices, with no search, and a part that the package does not have."""

import numpy as np
import pytest
from scipy import stats

from inlier.data.observations import observe
from inlier.data.spec import Spec
from inlier.data.table import as_table
from inlier.defaults.choose import choose
from inlier.model import priors, schema
from inlier.model.choices import Choices
from inlier.model.contamination.base import NoOutliers
from inlier.model.distributions.gaussian import Gaussian
from inlier.model.model import Model
from inlier.model.parameters import Parameter
from inlier.model.relations.linear import LinearRelation
from inlier.model.scaling import Scaling
from inlier.model.scatter import EvenScatter

X = np.linspace(0, 10, 12)
VALUES = {"Intercept": 1.0, "x": 2.0, "scatter": 0.8, "nu": 3.0, "outlier_fraction": 0.3}
VALUES |= {"outlier_mean": 8.0, "outlier_sd": 6.0, "background_share": 0.4, "error_scale": 2.0}


def observed(y, **options):
    spec = Spec("y ~ x").with_options(options)
    return spec, observe(spec, as_table({"x": X, "y": y}))


def values_of(model, count=1):
    return model.values_of(np.repeat([[VALUES[name]] for name in model.names], count, axis=1), {})


def test_a_model_from_known_choices_evaluates_and_describes_itself():
    y = 1 + 2 * X + np.sin(X)
    spec, observations = observed(y, model="normal")
    relation = LinearRelation.on_design(spec, observations, Scaling(), X < 0, robust=False)
    scatter = EvenScatter(parameters=(Parameter("scatter", priors.HalfNormal(3.0)),))
    model = Model(spec, observations, Choices(relation, Gaussian(), scatter, NoOutliers()))
    found = model.likelihood.totals(values_of(model))[0, 0] + model.log_jacobian
    assert found == pytest.approx(stats.norm.logpdf(y, 1 + 2 * X, 0.8).sum())
    assert list(model.sentences()) == ["y ~ Normal(relation, √v)", "v = scatter²"]
    assert model.prior_rows()[-1] == ["scatter", "HalfNormal(3)"]


@pytest.mark.parametrize("scatter", [True, "relative", "rescale"])
@pytest.mark.parametrize("name", ["normal", "student", "hogg", "mixture"])
def test_a_model_simulates_the_density_that_it_evaluates(name, scatter):
    options = {"model": name, "yerr": 0.5, "scatter": scatter}
    spec, observations = observed(1 + 2 * X + np.sin(X), **options)
    model = Model(spec, observations, choose(spec, observations)[0].choices)
    count, row = 40_000, 4
    simulated, _ = model.simulate(values_of(model, count), np.random.default_rng(0))

    grid = 1 + 2 * X[row] + np.sinh(np.linspace(-12, 12, 6001))
    table = as_table({"x": np.full(len(grid), X[row]), "y": grid})
    likelihood = model.likelihood_of(observe(spec, table, like=observations))
    density = np.exp(likelihood.pointwise(values_of(model), np.arange(len(grid)))[0][:, 0])
    cdf = np.r_[0, np.cumsum(np.diff(grid) * (density[1:] + density[:-1]) / 2)]
    assert cdf[-1] == pytest.approx(1, abs=1e-3)
    assert stats.kstest(simulated[row], lambda y: np.interp(y, grid, cdf)).pvalue > 1e-4
    wider = 1 + 2 * X[row] + 1.1 * (simulated[row] - 1 - 2 * X[row])
    assert stats.kstest(wider, lambda y: np.interp(y, grid, cdf)).pvalue < 1e-4


@pytest.mark.parametrize("options", [{}, {"xerr": 0.2}, {"scatter": "~ x"}, {"model": "student"}])
def test_choices_survive_their_schema(options):
    spec, observations = observed(1 + 2 * X + np.sin(X), **options)
    choices = choose(spec, observations)[0].choices
    first = Model(spec, observations, choices)
    second = Model(spec, observations, schema.from_data(schema.as_data(choices)))
    points = np.random.default_rng(0).normal(0, 0.3, (first.layout.size, 50))
    found = [each.log_density_of(*each.layout.values_at(points)) for each in (first, second)]
    assert np.isfinite(found[0]).any()
    np.testing.assert_array_equal(*found)
