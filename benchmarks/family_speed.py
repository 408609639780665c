"""The families' default model beside NumPyro on the same posterior, as in `benchmarks.speed`.

python -m benchmarks.family_speed [--only FAMILY] [--rows N ...]
"""

import argparse

import numpy as np
from scipy import special

import inlier
from benchmarks.extended import Case
from benchmarks.families import KINDS, good_rows
from benchmarks.race import HEADER, SHIFT, race
from benchmarks.tables import print_table
from benchmarks.tuned_peers import numpyro
from inlier.fits import result_of

ROWS = 50, 10_000


def table(kind, rows):
    """Overdispersed rows with 10% of gross errors, and one predictor or five."""
    rng, count = np.random.default_rng(2010), 1 if rows < 1000 else 5
    x = rng.uniform(-1.7, 1.7, (rows, count))
    slopes = np.array([0.8, -0.4, 0.2, 0.5, -0.1])[:count] * (3 if kind == "yes/no" else 1)
    intercept = -0.3 if KINDS[kind]["family"] == "binomial" else 2.5
    y, size = good_rows(kind, intercept + x @ slopes, 0.25, rng)
    wrong = good_rows(kind, rng.normal(intercept + 1, 2.5, rows), 0.25, rng)[0]
    if KINDS[kind]["family"] == "binomial":
        wrong = 1 - y if kind == "yes/no" else rng.integers(0, size + 1)
    columns = {f"x{j + 1}": x[:, j] for j in range(count)}
    formula = f"y ~ {' + '.join(columns)}"
    return formula, columns | {"y": np.where(rng.random(rows) < 0.1, wrong, y), "size": size}


class PeerPosterior:
    """The density of docs/guides/counts.md in JAX, under the priors that a fit chose."""

    def __init__(self, kind, result):
        model, response = result.model, result.observations.response
        self.kind, self.size = kind, len(model.relation.names)
        self.centre, self.unit = model.relation.scaling.centre, model.relation.scaling.scale
        values, y, size = result.values, response.y, response.sizes
        with np.errstate(all="ignore"):
            link = special.logit if kind == "binomial" else np.log
            ends = [link(((y + half) / size).clip(0)) for half in (-0.5, 0.5)]
        low, high = np.nan_to_num(ends, nan=1e9, posinf=1e9, neginf=-1e9)
        constant = -special.gammaln(y + 1)
        if kind == "binomial":
            constant += special.gammaln(size + 1) - special.gammaln(size - y + 1)
        logged = np.log(y) if kind == "gamma" else y
        basis = np.ascontiguousarray(model.relation.basis(result.observations.x).T)
        self.data = basis, logged, np.array(size), low, high, constant

        fraction = values.of("outlier_fraction")
        if kind == "yes/no":
            self.log_range = np.log(model.contamination.parameters[0].prior.support)
            noise = [special.logit((np.log(fraction) - self.log_range[0]) / np.ptp(self.log_range))]
        else:
            self.floor = model.contamination.parameters[1].prior.floor
            noise = [
                special.logit(2 * fraction),
                np.log(values.of("scatter")),
                np.log(values.of("outlier_sd") - self.floor),
                values.of("outlier_mean") / np.hypot(1, values.of("outlier_sd")),
                special.logit(values.of("background_share")),
            ]
        self.reference = np.vstack([values.relation, *noise])

    def log_prior(self, jnp, theta):
        import jax

        coefficients, noise = theta[: self.size], theta[self.size :]
        total = -2.5 * jnp.log1p(coefficients**2 / 400).sum()
        total += jax.nn.log_sigmoid(noise[0]) + jax.nn.log_sigmoid(-noise[0])
        if self.kind == "yes/no":
            return total
        total += 3 * jnp.log1p(-jax.nn.sigmoid(noise[0]) / 2)
        total += noise[1] - jnp.log1p(jnp.exp(2 * noise[1]))
        total += noise[2] - jnp.log1p((self.floor + jnp.exp(noise[2])) ** 2)
        total -= 2.5 * jnp.log1p(noise[3] ** 2 / 4)
        return total + 4 * (jax.nn.log_sigmoid(noise[4]) + jax.nn.log_sigmoid(-noise[4]))

    def log_rows(self, jnp, theta, basis, y, size, low, high, constant):
        import jax

        gammaln, noise = jax.scipy.special.gammaln, theta[self.size :]
        relation = self.centre + self.unit * (theta[: self.size] @ basis)
        if self.kind == "yes/no":
            f = jnp.exp(self.log_range[0] + np.ptp(self.log_range) * jax.nn.sigmoid(noise[0]))
            return jnp.log(f + (1 - 2 * f) * jax.nn.sigmoid((2 * y - 1) * relation)).sum()

        f, k, share = jax.nn.sigmoid(noise[0]) / 2, jnp.exp(-2 * noise[1]), jax.nn.sigmoid(noise[4])
        sd = self.floor + jnp.exp(noise[2])
        middle = self.centre + noise[3] * jnp.hypot(1, sd)
        if self.kind == "gamma":
            offset, width = y - relation, 3 / jnp.sqrt(k)
            good = k * (offset - jnp.exp(offset)) + (k * jnp.log(k) - gammaln(k))
            near = width / np.pi / (width**2 + offset**2)
            root = jax.lax.rsqrt(1 + ((y - middle) / sd) ** 2 / 4)
            background = 0.375 / sd * root**5
        else:
            if self.kind == "poisson":
                mean = size * jnp.exp(relation)
                good = gammaln(y + k) + (k * jnp.log(k) - gammaln(k)) - (y + k) * jnp.log(k + mean)
                good, variance = good + y * (relation + jnp.log(size)), 1 / (mean + 0.5)
                variance += 1 / k
            else:
                p = jax.nn.sigmoid(relation)
                a, b = k * p, k * (1 - p)
                good = gammaln(y + a) + gammaln(size - y + b) - gammaln(size + k)
                good += gammaln(k) - gammaln(a) - gammaln(b)
                variance = 1 / (size * p + 0.5) + 1 / (size * (1 - p) + 0.5)
                variance *= (k + size) / (k + 1)
            good, per_width = good + constant, jax.lax.rsqrt(9 * variance)
            product = (low - relation) * (high - relation) * per_width**2
            near = jnp.arctan2((high - low) * per_width, 1 + product) / np.pi
            r = [
                (end - middle) * jax.lax.rsqrt(4 * sd**2 + (end - middle) ** 2)
                for end in (low, high)
            ]
            background = jnp.maximum(0.75 * (r[1] - r[0]) - 0.25 * (r[1] ** 3 - r[0] ** 3), 0)
        outlier = near + share * (background - near)
        return jnp.log((1 - f) * jnp.exp(good) + f * outlier).sum()


def row(kind, rows):
    formula, data = table(kind, rows)

    def fit(seed):
        return inlier.fit(formula, data, seed=seed, **KINDS[kind])

    own = PeerPosterior(kind, result_of(fit(0)))
    case = Case(fit, own.data, own.log_prior, own.log_rows, own.reference)
    return kind, f"{rows:,}", *race(fit, *numpyro(case))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=KINDS, nargs="+", default=list(KINDS))
    parser.add_argument("--rows", type=int, nargs="+", default=ROWS)
    given = parser.parse_args()
    rows = (row(kind, rows) for kind in given.only for rows in given.rows)
    print_table(["Family", "Rows", *HEADER, SHIFT], rows)


if __name__ == "__main__":
    main()
