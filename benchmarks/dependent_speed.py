"""Dependent rows and many coefficients, beside NumPyro on the same posterior.

python -m benchmarks.dependent_speed [--only CASE ...] [--own-metric]

The peer starts from our draws and takes their variances as its metric, and its compiling is not
counted. It runs centred and non-centred, and the better counts. Our time is the whole fit's.
With --own-metric it has the same starts, but learns its metric in a longer warm-up.
"""

import argparse
from functools import partial

import numpy as np
from scipy import special

import inlier
from benchmarks import dependent_tables as tables
from benchmarks.default_peer import log_mixture, log_prior, noise_at, noise_coordinates
from benchmarks.race import HEADER, SHIFT, race
from benchmarks.tables import print_table
from benchmarks.tuned_peers import nuts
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
WARM_UP, LEARNING_WARM_UP = 60, 500
OWN_METRIC = {
    "dense_mass": False,
    "inverse_mass_matrix": None,
    "adapt_mass_matrix": True,
    "regularize_mass_matrix": False,
    "max_tree_depth": 10,
}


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
        noise = noise_coordinates(model, values)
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
        jnp = jax.numpy
        own, total = noise_at(jnp, self.model, point)
        coefficients, latent = jnp.split(point[len(own) :], [len(self.x)])
        total += log_prior(jnp, self.model.relation.parameters[0], coefficients).sum()
        centre = near_centre = coefficients @ self.x
        for group, codes, z in self.groups:
            effects, latent = jnp.split(latent, [group.size * z.shape[1]])
            effects = effects.reshape(group.size, -1)
            if self.centred and group is self.groups[0][0]:
                effects -= self.shared @ coefficients
            effects, of_effects = self._effects(jnp, group, own, effects)
            centre = near_centre = centre + (effects[codes] * z).sum(axis=1)
            total += of_effects
        if self.series:
            process, of_process = self._process(jax, own, latent - self.centred * centre)
            centre, total = centre + process, total + of_process
        variance = own["scatter"] ** 2
        near = self.y - near_centre, variance + own.get("serial_sd", 0.0) ** 2
        return total + log_mixture(jnp, own, self.y, (self.y - centre, variance), near)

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


def row(name, own_metric):
    from numpyro_nuts import jax

    make, draws = CASES[name]
    formula, data, options = make(np.random.default_rng(2010))

    def fit(seed):
        return inlier.fit(formula, data, seed=seed, **EVEN, **options)

    def peer(centred):
        posterior = PeerPosterior(result, centred)
        density, size = partial(posterior.log_density, jax), result.model.layout.size
        tuning = {"step_size": 0.2, "max_tree_depth": 7} | (OWN_METRIC if own_metric else {})
        warm_up = LEARNING_WARM_UP if own_metric else WARM_UP
        return nuts(density, posterior.reference, warm_up, draws, reported=size, **tuning)

    result = result_of(fit(0))
    return name, *race(fit, *map(peer, (True, False)[: 1 + result.observations.are_dependent]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=CASES, nargs="+", default=list(CASES))
    parser.add_argument("--own-metric", action="store_true")
    given = parser.parse_args()
    print_table(["Case", *HEADER, SHIFT], (row(name, given.own_metric) for name in given.only))


if __name__ == "__main__":
    main()
