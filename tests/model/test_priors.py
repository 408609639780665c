import numpy as np
import pytest
from scipy import integrate, stats

from inlier.model import priors
from inlier.model.layout import Layout
from inlier.model.parameters import Parameter
from inlier.model.scaling import Scaling

PARAMETERS = [
    Parameter("a", priors.Normal(2.0)),
    Parameter("a", priors.HalfNormal(2.0, 0.1)),
    Parameter("a", priors.HalfCauchy(2.0, 0.5)),
    Parameter("a", priors.Student4(2.0), log_beyond=1.0),
    Parameter("a", priors.Student2(1.0, 2.0, -np.inf, 4.0)),
    Parameter("a", priors.Student2(1.0, 2.0, -1.0, 4.0)),
    Parameter("a", priors.Beta(1, 4, 0.5)),
    Parameter("a", priors.HalfNormal(2.0), knee=0.3),
    Parameter("a", priors.Beta(1, 4, 0.5), knee=0.01),
    Parameter("a", priors.Beta(4, 4)),
    Parameter("a", priors.Lomax(0.05)),
    Parameter("a", priors.LogUniform(1e-4, 1e4), knee=1.0),
    Parameter("a", priors.LogNormal(4.0, 1.0)),
    Parameter("a", priors.InverseGamma()),
    Parameter("a", priors.Normal(1.0), Scaling(3.0, 2.0), domain=(-1.5, 1)).with_prior(
        stats.norm(1, 2)
    ),
    Parameter("a", priors.Student4(1.0), spreads_with="b", anchor=2.0, prior_spreads=True),
    Parameter("a", priors.Normal(3.0), spreads_with="b", anchor=2.0),
]


@pytest.mark.parametrize("parameter", PARAMETERS, ids=lambda each: type(each.prior).__name__)
def test_a_prior_integrates_to_one_in_its_coordinate(parameter):
    u = np.linspace(-13, 13, 40_001)
    other = Parameter("b", priors.Normal(1.0))
    both, points = Layout([other, parameter]), np.array([np.full_like(u, 1.5), u])
    with np.errstate(all="ignore"):
        values, log_density = both.values_at(points)
    density = np.nan_to_num(np.exp(log_density)) / stats.norm.pdf(1.5)
    assert integrate.trapezoid(density, u) == pytest.approx(1, abs=1e-6)
    middle = np.abs(u) < 4
    np.testing.assert_allclose(
        both.coordinates_of(values.table[:, middle]), points[:, middle], atol=1e-8
    )


@pytest.mark.parametrize(
    ("prior", "same"),
    [
        (priors.Normal(2.0), stats.norm(0, 2)),
        (priors.HalfNormal(2.0, 0.1), stats.halfnorm(0.1, 2)),
        (priors.HalfCauchy(2.0), stats.halfcauchy(0, 2)),
        (priors.Student4(2.0), stats.t(4, 0, 2)),
        (priors.Student2(1e-170, 2e-170, -np.inf, np.inf), stats.t(2, 1e-170, 2e-170)),
        (priors.Beta(1, 4, 1.0), stats.beta(1, 4)),
        (priors.Beta(4, 4), stats.beta(4, 4)),
        (priors.LogUniform(0.1, 50), stats.loguniform(0.1, 50)),
        (priors.LogNormal(4.0, 0.7), stats.lognorm(0.7, scale=4)),
        (priors.InverseGamma(), stats.invgamma(1)),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_prior_is_the_distribution_that_it_is_named_for(prior, same):
    ours = Layout([Parameter("a", prior)])
    theirs = Layout([Parameter("a", prior).with_prior(same)])
    points = ours.coordinates_of(same.ppf(np.linspace(0.001, 0.999, 99))[None])
    np.testing.assert_allclose(ours.values_at(points)[1], theirs.values_at(points)[1], atol=1e-8)


def test_a_bounded_value_keeps_all_of_its_digits():
    positive = Layout([Parameter("a", priors.HalfCauchy(1.0))])
    values = np.geomspace(1e-9, 1e9, 999)[None]
    np.testing.assert_allclose(
        positive.values_at(positive.coordinates_of(values))[0].table, values, 1e-13
    )


def test_a_set_sums_the_log_priors_of_its_rows():
    both = Layout([Parameter("a", priors.Normal(2.0), size=2), Parameter("b", priors.Normal(1.0))])
    points = np.array([[0.5], [-1.0], [2.0]])
    expected = stats.norm.logpdf(points[:, 0], scale=[2, 2, 1]).sum()
    assert both.values_at(points)[1] == pytest.approx([expected])
