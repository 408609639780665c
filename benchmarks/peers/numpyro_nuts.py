"""NumPyro NUTS in float64 with the flags marginalised out, compiled ahead of time.

The variant says how chains run: ``parallel`` (default), ``sequential`` or ``vectorized``.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.scipy.special import gammaln
from numpyro.infer import MCMC, NUTS
from problems import (
    DEFAULTS,
    PARAMETERS,
    TINY,
    Array,
    Clock,
    Draws,
    Model,
    Problem,
    Settings,
    robust_start,
    scattered_starts,
)

# Both flags speed up the gradient at large n; they are specific to the JAX version.
os.environ.setdefault(
    "XLA_FLAGS", "--xla_cpu_experimental_ynn_fusion_type= --xla_cpu_prefer_vector_width=512"
)
numpyro.set_host_device_count(4)
numpyro.enable_x64()

BLOCK = 2000
Parameters = dict[str, jax.Array]


def log_likelihood(model: Model, p: Parameters, y: Array, sigma: Array, wX: Array) -> jax.Array:
    """The likelihood without its constant terms; ``wX`` is ``X.T / sigma``."""
    z = y / sigma - p["b"] @ wX
    if model == "normal":
        return -0.5 * (z**2).sum()
    if model == "student":
        nu = p["nu"]
        norm = gammaln((nu + 1) / 2) - gammaln(nu / 2) - jnp.log(nu) / 2
        return len(y) * norm - (nu + 1) / 2 * jnp.log(1 + z**2 / nu).sum()
    var = sigma**2 + p["sigma_out"] ** 2
    inlier = (1 - p["frac"]) * jnp.exp(-0.5 * z**2) * (1 / sigma)
    outlier = p["frac"] * jnp.exp(-0.5 * (y - p["mu_out"]) ** 2 / var) / jnp.sqrt(var)
    return jnp.log(inlier + outlier + TINY).sum()


def blockwise(function: Callable[..., jax.Array], p: Parameters, *data: Array) -> jax.Array:
    """``function`` and its gradient, summed over blocks that stay in cache."""
    blocks = [np.stack(np.split(a, a.shape[-1] // BLOCK, axis=-1)) for a in data]
    one = jax.value_and_grad(function)

    def forward(p: Parameters) -> tuple[jax.Array, Parameters]:
        return jax.tree.map(lambda a: a.sum(0), jax.lax.map(lambda d: one(p, *d), blocks))

    total = jax.custom_vjp(lambda p: forward(p)[0])
    total.defvjp(forward, lambda grad, g: (jax.tree.map(lambda a: g * a, grad),))
    return total(p)


def posterior(problem: Problem, model: Model) -> None:
    """The NumPyro model."""
    n, k = problem.X.shape
    priors = {
        "b": dist.Normal(0, 10).expand([k]),
        "nu": dist.InverseGamma(1.0, 1.0),
        "frac": dist.Uniform(0, 0.5),
        "mu_out": dist.Normal(0, 10),
        "sigma_out": dist.HalfNormal(1),
    }
    p = {name: numpyro.sample(name, priors[name]) for name in PARAMETERS[model]}
    wX = np.ascontiguousarray(problem.X.T / problem.sigma)
    total = partial(log_likelihood, model)
    total = partial(blockwise, total) if n % BLOCK == 0 else total
    numpyro.factor("y", total(p, problem.y, problem.sigma, wX))


def compile_sampler(
    problem: Problem, model: Model, settings: Settings = DEFAULTS
) -> Callable[[int, Clock], Draws]:
    """From a seed to four chains. What the clock has run before them counts as set-up."""
    k = problem.X.shape[1]
    options: dict[str, object] = {}
    if settings.robust_start:
        # The default regularisation swamps the tiny posterior variances of large n.
        scale = robust_start(problem, model)[1]
        options = {"inverse_mass_matrix": jnp.asarray(scale**2), "regularize_mass_matrix": False}

    def chain(key: jax.Array, theta: jax.Array) -> dict[str, jax.Array]:
        kernel = NUTS(
            partial(posterior, problem, model),
            target_accept_prob=settings.target_accept or 0.8,
            **options,
        )
        mcmc = MCMC(
            kernel,
            num_warmup=settings.warmup or 1000,
            num_samples=settings.draws or 1000,
            progress_bar=False,
        )
        start = dict(zip(PARAMETERS[model], [theta[:k], *theta[k:]], strict=True))
        mcmc.run(key, init_params=start if settings.robust_start else None)
        return mcmc.get_samples() | {"diverging": mcmc.get_extra_fields()["diverging"]}

    chains = {
        "parallel": jax.pmap(chain),
        "vectorized": jax.jit(jax.vmap(chain)),
        "sequential": jax.jit(lambda *args: jax.lax.map(lambda a: chain(*a), args)),
    }[settings.variant or "parallel"]

    def arguments(seed: int) -> tuple[jax.Array, Array]:
        keys = jax.random.split(jax.random.PRNGKey(seed), 4)
        return keys, scattered_starts(problem, model, 4, seed)

    compiled = chains.lower(*arguments(0)).compile()

    def run(seed: int, clock: Clock) -> Draws:
        given = arguments(seed)
        clock.lap("setup")
        draws = {name: np.asarray(value) for name, value in compiled(*given).items()}
        clock.lap("sampling")
        return draws | clock.laps

    return run


def sample(problem: Problem, model: Model, seed: int, settings: Settings = DEFAULTS) -> Draws:
    """Sample four chains; tracing and compiling count as set-up."""
    clock = Clock()
    return compile_sampler(problem, model, settings)(seed, clock)
