"""NumPyro and emcee on any density. Both start from inlier's own draws, the `reference`."""

import time
from functools import partial

import numpy as np

from benchmarks.race import Peer

_MOST_DENSE = 300  # parameters; with more, a product with the metric costs more than a gradient
_MANY_ROWS = 5000


def _starts(reference, count, seed):
    return reference.T[np.random.default_rng(seed).choice(reference.shape[1], count, replace=False)]


def _metric(reference):
    if len(reference) > _MOST_DENSE:
        return reference.var(axis=1)
    # A thousand draws leave noise in the correlations of hundreds of values.
    covariance, noise = np.cov(reference), 0.03 * (len(reference) > 20)
    return (1 - noise) * covariance + noise * np.diag(covariance.diagonal())


def nuts(log_density, reference, warm_up, draws, *, reported=None, **options):
    """Four parallel chains with the posterior's covariance as their metric, so that only the step
    size is left to adapt, unless `options` say otherwise. The first `reported` parameters count."""
    from numpyro_nuts import MCMC, NUTS, jax, jnp

    metric = jnp.asarray(_metric(reference))
    tuned = {
        "dense_mass": metric.ndim == 2,
        "inverse_mass_matrix": metric,
        "step_size": 0.5,
        "adapt_mass_matrix": False,
    }

    def chain(key, start):
        kernel = NUTS(potential_fn=lambda point: -log_density(point), **tuned | options)
        mcmc = MCMC(kernel, num_warmup=warm_up, num_samples=draws, progress_bar=False)
        mcmc.run(key, init_params=start)
        return mcmc.get_samples()[:, :reported]

    def arguments(seed):
        return jax.random.split(jax.random.PRNGKey(seed), 4), _starts(reference, 4, seed)

    compiled = jax.pmap(chain).lower(*arguments(0)).compile()

    def run(seed):
        given, began = arguments(seed), time.perf_counter()
        found = np.asarray(compiled(*given))
        return found.transpose(2, 0, 1), time.perf_counter() - began

    return Peer(run, reference)


def numpyro(case):
    """The peers for a `Case`. They start tuned, so on many rows a short run is fair to them.

    Few rows leave a funnel or heavy tails, where a metric that NUTS adapts itself may do better.
    """
    from numpyro_nuts import BLOCK, blockwise, jnp

    rows, count = partial(case.log_rows, jnp), case.data[0].shape[-1]
    if count % BLOCK == 0:
        rows = partial(blockwise, rows)

    def log_density(theta):
        return case.log_prior(jnp, theta) + rows(theta, *case.data)

    if count > _MANY_ROWS:
        return [nuts(log_density, case.reference, 60, 150)]
    adaptive = {"adapt_mass_matrix": True, "regularize_mass_matrix": False}
    return [
        nuts(log_density, case.reference, 500, 1000, target_accept_prob=0.9),
        nuts(log_density, case.reference, 1000, 1000, **adaptive),
    ]


def emcee(case):
    from emcee import EnsembleSampler, State, moves

    step = max(1, 16_000 // len(case.data[0]))  # keeps temporaries in cache

    def block(points):
        return case.log_prior(np, points.T) + case.log_rows(np, points.T[:, :, None], *case.data)

    def log_density(points):
        with np.errstate(all="ignore"):
            parts = [block(points[at : at + step]) for at in range(0, len(points), step)]
        return np.fmax(np.concatenate(parts), -np.inf)

    def run(seed):
        start = _starts(case.reference, 32, seed)
        sampler = EnsembleSampler(*start.shape, log_density, moves=moves.DEMove(), vectorize=True)
        began = time.perf_counter()
        sampler.run_mcmc(State(start, random_state=np.random.RandomState(seed).get_state()), 3500)
        return sampler.get_chain(discard=500).transpose(2, 1, 0), time.perf_counter() - began

    return [Peer(run, case.reference)]
