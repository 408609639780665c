"""The model and its priors, in words."""

from __future__ import annotations

from collections.abc import Iterator

from inlier.models.linear import PRIOR_SCALE
from inlier.models.posterior import Posterior
from inlier.models.row_kinds import Kind
from inlier.views.layout import table, wrap


def model_text(posterior: Posterior) -> str:
    lines = [f"{posterior.title}   ({posterior.family.name} model)", "", "Likelihood"]
    lines += [
        line for sentence in likelihood_sentences(posterior) for line in wrap(sentence, indent="  ")
    ]
    return "\n".join([*lines, "", "Priors, in the data's units", *table(prior_rows(posterior))])


def likelihood_sentences(posterior: Posterior) -> Iterator[str]:
    spec, observations = posterior.spec, posterior.observations
    response = observations.response
    parts = ["yerr²"] * (spec.yerr is not None) + ["scatter²"] * spec.scatter
    parts += ["the variance from errors in x"] * bool(posterior.population)
    yield f"{response.name} ~ {posterior.family.formula}"
    yield f"v = {' + '.join(parts)}" + "; f = outlier_fraction" * posterior.family.has_outliers
    if posterior.family.guarded:
        yield "w = background_share"
        yield f"At most {int(posterior.max_clear_outliers):,} ordinary rows may be clear outliers."
    if posterior.uneven:
        yield posterior.uneven.describe(posterior.public_name)
    if far := int((posterior.kinds == Kind.FAR).sum()):
        yield f"The rows far out in x ({far:,}) have their own f, far_outlier_fraction."
    if population := posterior.population:
        shape = (
            "a Gaussian" if population.size == 1 else f"a mixture of {population.size} Gaussians"
        )
        yield f"True x is drawn from {shape}, fitted jointly, and is integrated out."
    if response.flux:
        yield "Error bars apply to the stored value, and scatter to its logarithm."
    if (response.lower != response.upper).any():
        yield "Asymmetric error bars give a split distribution."
    if response.side.any():
        yield "A limit contributes the probability of lying on its side."


def prior_rows(posterior: Posterior) -> list[list[str]]:
    """[parameter, prior] for each."""
    rows, spec = [], posterior.spec
    for parameter in posterior.relation:
        if spec.start or parameter.name in spec.user_priors:
            rows.append([parameter.name, parameter.describe()])
            continue
        names = [name for name in posterior.mean.names if name not in spec.user_priors]
        width = PRIOR_SCALE * spec.prior_scale
        scaled = "with x and y centred and divided by two sd"
        if spec.gelman:
            prior = f"Normal(0, {width:g}), {scaled}"
        else:
            spread = posterior.y_unit.scale
            prior = f"StudentT(4, 0, {width * spread:.4g}) on the centred, orthogonalised terms"
        rows.append([", ".join(names) if len(names) <= 3 else f"{len(names)} coefficients", prior])
    return rows + [[posterior.public_name(each.name), each.describe()] for each in posterior.noise]
