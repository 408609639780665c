"""Dependent rows and many coefficients, beside NumPyro on the same posterior.

python -m benchmarks.dependent_speed [--only CASE ...]

The peer starts from our draws and takes their variances as its metric, and its compiling is not
counted. It runs centred and non-centred, and the better counts. Our time is the whole fit's.
"""

import argparse
import time

import numpy as np
from scipy import special

import inlier
from benchmarks import dependent_tables as tables
from benchmarks.speed import least_ess
from benchmarks.tables import print_table
from inlier.fits import result_of

EVEN = {"family": "gaussian", "even_scatter": True}  # the peer weighs no kinds of noise
SLOPES, CROSSED = "y ~ x + (x | g)", "y ~ x + (1 | a) + (1 | b)"
# From a generator to the formula, the table and the options; and the peer's draws in each chain.
CASES = {
    "18 × 10": (lambda rng: (SLOPES, tables.pooled(rng, 18, 10), {}), 1000),
    "1,000 × 20": (lambda rng: (SLOPES, tables.pooled(rng, 1000, 20), {}), 200),
    "crossed": (lambda rng: (CROSSED, tables.crossed(rng, 5000, 200, 50), {}), 300),
    "200 coefficients": (
        lambda rng: (*tables.many_predictors(rng, 2000, 199), {"serial": False}),
        400,
    ),
    "serial": (lambda rng: ("y ~ x", tables.red_noise(rng, 1000), {"serial": "t"}), 500),
}
OUR_RUNS, WARM_UP = 5, 60


class PeerPosterior:
    """The density of docs/guides/dependent-rows.md in JAX, under the priors that a fit chose.

    A point holds the noise's parameters, the coefficients, and then any effects or process.
    """

    def __init__(self, result, centred):
        model = self.model = result.model
        self.centred, self.p_outlier = centred, result.record.p_outlier
        observations, self.series = model.observations, model.observations.series
        self.order = self.series.order if self.series else slice(None)
        self.y = model.scaling.from_data(observations.response.y)[self.order]
        self.x = np.ascontiguousarray(model.relation.basis(observations.x)[self.order].T)
        self.groups = [
            (group, rows.codes, group.standardised(rows.z))
            for group, rows in zip(model.dependence.populations, observations.levels, strict=True)
        ]
        # Centred, the first group's effects include the part of the relation that they span.
        self.shared = self.groups and np.linalg.lstsq(self.groups[0][2], self.x.T)[0]
        values = result.joint.values
        noise = [_unbounded(each, values.of(each.name)) for each in model.noise]
        self.reference = np.vstack([*noise, values.relation, *self._latent_draws(values)])

    def _latent_draws(self, values):
        if self.series:
            yield self._process_draws(values)
        first = 0
        for group, _, z in self.groups:
            effects = values.effects[first : first + group.size * z.shape[1]]
            if self.centred and not first:
                effects = effects + np.tile(self.shared @ values.relation, (group.size, 1))
            first += len(effects)
            if not self.centred:
                by_level = effects.reshape(group.size, z.shape[1], -1).T
                effects = np.linalg.solve(group.root(values).transpose(2, 0, 1), by_level).T
            yield effects.reshape(-1, values.size)

    def _process_draws(self, values):
        """By forward filtering and backward sampling, given flags as the fit has them."""
        rng, sd = np.random.default_rng(0), values.of("serial_sd")
        decays = np.exp(-self.series.gaps[:, None] / values.of("serial_length"))
        residuals = self.y[:, None] - self.x.T @ values.relation
        chances = self.p_outlier[self.order, None]
        white = np.where(rng.random(decays.shape) < chances, 1e12, values.of("scatter") ** 2)
        means, variances, mean, variance = *np.empty((2, *decays.shape)), 0.0, 0.0
        for row, decay in enumerate(decays):
            mean, variance = decay * mean, decay**2 * variance + (1 - decay**2) * sd**2
            gain = variance / (variance + white[row])
            means[row] = mean = mean + gain * (residuals[row] - mean)
            variances[row] = variance = gain * white[row]
        process = rng.normal(means, np.sqrt(variances))
        for row in reversed(range(len(decays) - 1)):
            decay, fresh = decays[row + 1], (1 - decays[row + 1] ** 2) * sd**2
            gain = variances[row] * decay / (decay**2 * variances[row] + fresh)
            process[row] += gain * (process[row + 1] - rng.normal(decay * process[row], fresh**0.5))
        if self.centred:
            return process + self.x.T @ values.relation
        return (process - decays * np.roll(process, 1, axis=0)) / (sd * np.sqrt(1 - decays**2))

    def log_density(self, jax, point):
        jnp, own, total = jax.numpy, {}, 0.0
        for parameter, coordinate in zip(
            self.model.noise, point[: len(self.model.noise)], strict=True
        ):
            own[parameter.name], log_jacobian = _bounded(jax, parameter, coordinate)
            width = jnp.hypot(1, own["outlier_sd"]) if parameter.prior_spreads else 1.0
            total += log_jacobian + _log_prior(jnp, parameter, own[parameter.name] / width)
            total -= jnp.log(width)
        coefficients, latent = jnp.split(point[len(own) :], [len(self.x)])
        total += _log_prior(jnp, self.model.relation.parameters[0], coefficients).sum()
        centre = near_centre = coefficients @ self.x
        for group, codes, z in self.groups:
            effects, latent = jnp.split(latent, [group.size * z.shape[1]])
            effects = effects.reshape(group.size, -1)
            if self.centred and group is self.groups[0][0]:
                effects -= self.shared @ coefficients
            effects, log_prior = self._effects(jnp, group, own, effects)
            centre = near_centre = centre + (effects[codes] * z).sum(axis=1)
            total += log_prior
        if self.series:
            process, log_prior = self._process(jax, own, latent - self.centred * centre)
            centre, total = centre + process, total + log_prior
        scatter, share, fraction = own["scatter"], own["background_share"], own["outlier_fraction"]
        good = jnp.exp(-0.5 * ((self.y - centre) / scatter) ** 2) / (scatter * np.sqrt(2 * np.pi))
        width = 3 * jnp.hypot(scatter, own.get("serial_sd", 0.0))
        near = width / np.pi / (width**2 + (self.y - near_centre) ** 2)
        root = jax.lax.rsqrt(1 + ((self.y - own["outlier_mean"]) / own["outlier_sd"]) ** 2 / 4)
        outlier = near + share * (0.375 / own["outlier_sd"] * root**5 - near)
        return total + jnp.log((1 - fraction) * good + fraction * outlier).sum()

    def _effects(self, jnp, group, own, given):
        sds, k = [own[name] for name in group.sd_names], len(group.terms)
        root = jnp.array([[sds[0]]])
        if k == 2:
            r = own[group.correlations[0, 1]]
            root = jnp.array([[sds[0], 0.0], [r * sds[1], jnp.sqrt(1 - r**2) * sds[1]]])
        determinant, fraction = root.diagonal().prod(), own[group.fraction_name]
        effects = given if self.centred else given @ root.T
        scores = given @ jnp.linalg.inv(root).T if self.centred else given
        ordinary = jnp.exp(-0.5 * (scores**2).sum(axis=1)) / (determinant * (2 * np.pi) ** (k / 2))
        peak = special.gamma((k + 1) / 2) / np.pi ** ((k + 1) / 2) / group.outlying_width.prod()
        outlying = peak * (1 + ((effects / group.outlying_width) ** 2).sum(axis=1)) ** (
            -(k + 1) / 2
        )
        density = (1 - fraction) * ordinary + fraction * outlying
        return effects, jnp.log(density * (1.0 if self.centred else determinant)).sum()

    def _process(self, jax, own, given):
        jnp = jax.numpy
        decays = jnp.exp(-np.minimum(self.series.gaps, 1e6) / own["serial_length"])
        sds = own["serial_sd"] * jnp.sqrt(1 - decays**2)
        if self.centred:
            scores = (given - decays * jnp.roll(given, 1)) / sds
            return given, -(0.5 * scores**2 + jnp.log(sds)).sum()

        def joined(earlier, later):
            return earlier[0] * later[0], later[0] * earlier[1] + later[1]

        return jax.lax.associative_scan(joined, (decays, sds * given))[1], -0.5 * (given**2).sum()


def _unbounded(parameter, value):
    low, high = parameter.prior.support
    if np.isfinite(high):
        return special.logit((value - low) / (high - low))
    return np.log(value - low) if np.isfinite(low) else value


def _bounded(jax, parameter, coordinate):
    low, high = parameter.prior.support
    if np.isfinite(high):
        stretch = jax.nn.log_sigmoid(coordinate) + jax.nn.log_sigmoid(-coordinate)
        return low + (high - low) * jax.nn.sigmoid(coordinate), stretch
    return (low + jax.numpy.exp(coordinate), coordinate) if np.isfinite(low) else (coordinate, 0.0)


def _log_prior(jnp, parameter, value):
    law = parameter.prior.pearson()
    z = (value - law.centre) / law.scale
    return (
        law.exponent * jnp.log(law.constant + z * (law.linear + z * law.square))
        - law.gaussian * z**2
    )


def _shrunk(covariance):
    """A thousand draws leave noise in the correlations of hundreds of values."""
    return 0.97 * covariance + 0.03 * np.diag(covariance.diagonal())


def numpyro(posterior, draws):
    """Draws (parameter, chain, draw) of the noise and the coefficients, and the seconds."""
    from numpyro_nuts import MCMC, NUTS, jax, jnp

    reference, reported = posterior.reference, posterior.model.layout.size
    dense = len(reference) <= 300  # with more, a product with it would cost more than a gradient
    metric = jnp.asarray(_shrunk(np.cov(reference)) if dense else reference.var(axis=1))

    def chain(key, start):
        kernel = NUTS(
            potential_fn=lambda point: -posterior.log_density(jax, point),
            step_size=0.2,
            max_tree_depth=7,
            dense_mass=dense,
            inverse_mass_matrix=metric,
            adapt_mass_matrix=False,
        )
        mcmc = MCMC(kernel, num_warmup=WARM_UP, num_samples=draws, progress_bar=False)
        mcmc.run(key, init_params=start)
        return mcmc.get_samples()[:, :reported]

    arguments = (
        jax.random.split(jax.random.PRNGKey(0), 4),
        reference.T[:: reference.shape[1] // 4][:4],
    )
    compiled = jax.pmap(chain).lower(*arguments).compile()
    began = time.perf_counter()
    found = np.asarray(compiled(*arguments))
    return found.transpose(2, 0, 1), time.perf_counter() - began


def race(name):
    make, peer_draws = CASES[name]
    formula, data, options = make(np.random.default_rng(2010))

    def timed(seed):
        began = time.perf_counter()
        fit = inlier.fit(formula, data, seed=seed, **EVEN, **options)
        seconds = time.perf_counter() - began
        assert fit.converged
        return fit, seconds, least_ess(list(fit.draws.values())) / seconds

    result = result_of(timed(0)[0])
    seconds, rate = np.median([timed(seed)[1:] for seed in range(1, OUR_RUNS + 1)], axis=0)
    runs = []
    for centred in (True, False)[: 1 + result.observations.are_dependent]:
        posterior = PeerPosterior(result, centred)
        draws, peer_seconds = numpyro(posterior, peer_draws)
        ours = posterior.reference[: len(draws)]
        shift = np.abs(np.median(draws, axis=(1, 2)) - np.median(ours, axis=1)) / ours.std(axis=1)
        runs.append((least_ess(draws) / peer_seconds, shift.max()))
    peer_rate, shift = max(runs)
    rates = " and ".join(f"{each:,.0f}" for each, _ in runs)
    return name, f"{seconds:.2f}", f"{rate:,.0f}", rates, f"{rate / peer_rate:.1f}×", f"{shift:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=CASES, nargs="+", default=list(CASES))
    header = "Case", "inlier, s", "inlier, ESS/s", "Peer, centred and not", "Ratio"
    print_table([*header, "Medians differ by, sd"], map(race, parser.parse_args().only))


if __name__ == "__main__":
    main()
