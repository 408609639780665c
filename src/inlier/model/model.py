"""A model of some observations, which can evaluate, simulate and describe itself."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.data.covariates import Covariates
from inlier.data.names import unknown
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.errors import InputError
from inlier.model.choices import Choices
from inlier.model.contamination.base import Widths
from inlier.model.distributions.base import Law
from inlier.model.layout import Layout, Values
from inlier.model.likelihood import Likelihood
from inlier.model.links import Link
from inlier.model.part import Part
from inlier.model.truncation import truncation_remark
from inlier.text import quoted, unused_name

RELATION, SAMPLED_RELATION = "relation", "sampled relation"  # keys of the unreported values


class Model:
    """Building one is cheap, and looks at the data only to hold them."""

    def __init__(self, spec: Spec, observations: Observations, choices: Choices) -> None:
        self.spec, self.observations, self.choices = spec, observations, choices
        parts = {name: part.bound_to(spec, observations) for name, part in vars(choices).items()}
        if priors := spec.user_priors:
            parts = {
                name: part.with_priors(priors, str if name == "relation" else self.public_name)
                for name, part in parts.items()
            }
        self._parts = own = Choices(**parts)
        self.relation, self.distribution, self.scatter = own.relation, own.distribution, own.scatter
        self.contamination, self.predictors = own.contamination, own.predictors
        self.dependence, self.scaling = own.dependence, own.scaling
        self.link = own.link
        # In the layout's order.
        self.noise_parts: tuple[Part, ...] = (
            self.scatter,
            self.distribution,
            self.contamination,
            self.dependence,
            self.predictors,
        )
        named = [each for part in self.noise_parts for each in part.parameters]
        self.layout = Layout(named, self.relation.parameters)
        if len(self.layout.rows) < len(named):
            (name, _), *_ = Counter(each.name for each in named).most_common(1)
            raise InputError(f"The model has a parameter {quoted(name)} of its own. Rename yours.")
        self.noise = [each for each in named if not each.latent]
        self.latent = [each for each in named if each.latent]
        self._derived = self.relation.derived(observations)
        # What is reported: the relation's parameters, the noise's, and what follows from them.
        sampled = (*self.relation.names, *(self.public_name(each.name) for each in self.noise))
        self.names = (*sampled, *(self.public_name(each.name) for each in self._derived))
        for name in priors:
            if name not in (*sampled, *self.relation.common_names):
                raise InputError(unknown("parameter", name, sampled))

    @property
    def robust(self) -> bool:
        """Whether some rows may lie far from the relation."""
        return self.distribution.heavy_tails or self.contamination.has_outliers

    def public_name(self, name: str) -> str:
        """Of one of our own parameters, which gives way to the relation's."""
        return unused_name(name, self.choices.relation.names)

    # Evaluating

    @cached_property
    def likelihood(self) -> Likelihood:
        return self.likelihood_of(self.observations)

    def likelihood_of(self, observations: Observations, shift: float = 0.0) -> Likelihood:
        """Of any rows. `shift` is added to the mean on its natural scale, in the data's units."""
        parts, covariates = self._parts, observations.covariates

        def predict(values: Values, rows: Ints | None) -> Floats:
            if rows is not None and parts.relation.row_by_row:
                mean = _relation_at(parts, values, covariates.take(rows))
            else:
                mean = _relation_at(parts, values, covariates)[
                    slice(None) if rows is None else rows
                ]
            return parts.link.from_natural(parts.link.to_natural(mean) + shift) if shift else mean

        return Likelihood(parts, observations, predict, shift)

    def log_density_of(self, values: Values, log_prior: Floats, threads: int = 1) -> Floats:
        """Of the posterior, at `layout.values_at` some points. Its integral is the evidence."""
        return self.log_density_from(self.likelihood.totals(values, threads), log_prior)

    def log_density_from(self, totals: Floats, log_prior: Floats) -> Floats:
        """The same, given the likelihood's `totals`."""
        log_likelihood, clear_outliers = totals[0], totals[1]
        density = log_likelihood + log_prior + self.log_jacobian
        allowed = (density < np.inf) & (clear_outliers <= self.likelihood.max_clear_outliers)
        return np.where(allowed, density, -np.inf)

    @cached_property
    def log_jacobian(self) -> float:
        return float(self.likelihood.log_jacobians.sum())

    def draws_of(self, values: Values) -> Floats:
        """The parameters of `names`, in the data's units."""
        noise = {each.name: each.scaling.to_data(values.of(each.name)) for each in self.noise}
        noise |= self.dependence.reported(values)
        derived = [each.draws(values) for each in self._derived]
        return np.vstack([self.relation.to_data(values.relation), *noise.values(), *derived])

    def standardised_draws(self, values: Values) -> Floats:
        """The same in the units of the priors. What is derived has only the data's."""
        noise = [values.of(each.name) for each in self.noise]
        derived = [each.draws(values) for each in self._derived]
        return np.vstack([self.relation.standardised(values.relation), *noise, *derived])

    def unreported(self, values: Values) -> dict[str, Floats]:
        """What `draws_of` loses: the latent values, and digits where coefficients cancel."""
        names = [*(each.name for each in self.latent), *self.dependence.reported(values)]
        kept = {name: np.array(values.of(name), ndmin=2) for name in names}
        return kept | ({RELATION: values.relation.copy()} if self.relation.linear else {})

    def values_of(self, draws: Floats, unreported: Mapping[str, Floats]) -> Values:
        """The inverse of `draws_of`. Of `unreported`, it needs only the latent values."""
        values = Values(self.layout, np.empty((self.layout.size, draws.shape[1])))
        relation, noise = draws[: len(self.relation.names)], draws[len(self.relation.names) :]
        exact = unreported.get(RELATION)
        values.relation[:] = self.relation.from_data(relation) if exact is None else exact
        for each, drawn in zip(self.noise, noise[: len(self.noise)], strict=True):
            values.of(each.name)[:] = each.scaling.from_data(drawn)
        for name in unreported.keys() & self.layout.rows.keys():
            values.of(name)[:] = unreported[name]
        return values

    # Predicting. Arrays are (row, vector), and `errors` each row's standardised error variance.

    def relation_at(self, values: Values, covariates: Covariates) -> Floats:
        """The mean with any effects that rows share, for one trial or one unit of exposure."""
        return _relation_at(self._parts, values, covariates)

    def linear_predictor(self, values: Values, covariates: Covariates) -> Floats:
        """The same on the link's scale."""
        return _linear_predictor(self._parts, values, covariates)

    def law(self, values: Values, covariates: Covariates, relation: Floats, errors: Floats) -> Law:
        """Of good rows about `relation`."""
        widths = self.widths(values, covariates, relation, errors)
        sd = self.scaling.scale * np.sqrt(np.maximum(widths.error_bar + widths.scatter, 1e-30))
        return self.distribution.law(values, covariates, relation, sd)

    def widths(
        self, values: Values, covariates: Covariates, relation: Floats, errors: Floats
    ) -> Widths:
        centre = self.scaling.from_data(self.link.to_natural(relation))
        seen = self._parts.natural_relation
        scatter, inflation = self.scatter.variances(values, covariates, seen, centre)
        if (shared := self.dependence.shared_variance(values)) is not None:
            scatter = scatter + shared
        return Widths(errors[:, None] * inflation, scatter)

    def simulate(self, values: Values, rng: np.random.Generator) -> tuple[Floats, Mask]:
        """New responses at the observed x and error bars, and which of them are outliers.

        They are of the population before any selection.
        """
        observations, covariates = self.observations, self.observations.covariates
        relation = self.relation_at(values, covariates)
        errors = (observations.response.sd / self.scaling.scale) ** 2
        inliers = self.law(values, covariates, relation, errors).sample(rng.random(relation.shape))
        widths = self.widths(values, covariates, relation, errors)
        widths = Widths(*self.distribution.outlier_widths(covariates, relation, *widths))
        centre = self.scaling.from_data(self.link.to_natural(relation))
        flags, outliers = self.contamination.simulate(values, observations, centre, widths, rng)
        outliers = self.distribution.response_at(self.scaling.to_data(outliers), covariates)
        return np.where(flags, outliers, inliers), flags

    # Describing

    @property
    def title(self) -> str:
        """The formula, or for a Python function its call."""
        if self.spec.function is None:
            return self.spec.formula
        design = self.observations.design
        variables = [name for name in design.variables if name not in design.categories]
        fitted = [name for name in self.spec.start or () if name not in (self.spec.fixed or ())]
        arguments = ", ".join([*variables, *fitted])
        name = getattr(self.spec.function, "__name__", "f").replace("<lambda>", "f")
        return f"{self.observations.response.name} ~ {name}({arguments})"

    @property
    def formula(self) -> str:
        """The density of a row."""
        response, has_scatter = self.observations.response, self.scatter.adds_variance
        good = self.distribution.row_formula(response, has_scatter=has_scatter)
        density = self.contamination.formula(good)
        if self.relation.symmetric:
            return density.replace("relation", "0").replace("yerr²", "v − scatter²")
        if self.link.is_plain:
            return density
        centre = Link(self.link.natural).applied_to("mean")
        if centre != "mean":  # such a family has no error bars
            density = density.replace("√(yerr² + outlier_sd²)", "outlier_sd")
        return density.replace("relation", centre)

    @property
    def mean_name(self) -> str:
        """What the mean is of: the response, its rate or proportion, or the chance of an event."""
        response = self.observations.response
        if response.outcomes:
            return f"P({response.name} = {response.outcomes[1]})"
        if self.distribution.two_valued:
            return f"P({response.name} = 1)"
        name = response.name if self.link.name == "identity" else f"mean {response.name}"
        return name if response.size is None else f"{name} / {response.size_name}"

    def sentences(self) -> Iterator[str]:
        """The likelihood: a row's density, what its symbols mean, and then the details."""
        observations = self.observations
        of_y = ["yerr²"] * bool(self.spec.yerr is not None or observations.response.sd.any())
        of_x = ["the variance from errors in x"] * bool(observations.x_errors)
        variance = self.scatter.variance_formula(of_y, of_x)
        variance = " + ".join(
            filter(None, [variance, *self.dependence.variance_terms(self.public_name)])
        )
        variance = self.distribution.variance_formula(variance)
        symbols = [f"v = {variance}" if variance else f"mean = {self.mean_name}"]
        symbols += [f"f = {name}" for name in self.contamination.fractions[:1]]
        subject = "distance across the relation" * self.relation.symmetric
        yield f"{subject or observations.response.name} ~ {self.formula}"
        yield "; ".join(symbols)
        parts = self.contamination, self.link, self.scatter, self.dependence, self.predictors
        for part in *parts, self.distribution:
            yield from part.sentences(observations, self.public_name)
        if observations.response.side.any():
            yield "A limit contributes the probability of lying on its side."
        if observations.response.window:
            yield (
                "The sample is truncated: each row's density is divided by its probability, under "
                "the same model, of passing the thresholds."
            )

    def remarks(self) -> list[str]:
        """What a reader of the answer has to know of the model."""
        parts = *reversed(self.noise_parts), self.relation
        remarks = (part.remark(self.spec, self.public_name) for part in parts)
        event = []
        if outcomes := self.observations.response.outcomes:
            event = [f"The event is {quoted(outcomes[1])}, as against {quoted(outcomes[0])}."]
        if self.observations.response.window:
            event.append(truncation_remark(self.spec))
        return event + [each for each in remarks if each]

    def prior_rows(self) -> list[list[str]]:
        """[parameter, prior] for each, the relation's first."""
        noise = [[self.public_name(each.name), each.describe()] for each in self.noise]
        return self.relation.prior_rows() + noise


def _relation_at(parts: Choices, values: Values, covariates: Covariates) -> Floats:
    return parts.link.mean(_linear_predictor(parts, values, covariates))


def _linear_predictor(parts: Choices, values: Values, covariates: Covariates) -> Floats:
    relation = parts.relation.predict(values.relation, covariates.x)
    effects = parts.dependence.effects(values, covariates)
    if effects is not None:
        relation = relation + parts.relation.scaling.scale * effects
    return relation
