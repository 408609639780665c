"""What a posterior chose by looking at the data, as plain data and back.

Draws have their meaning only under these choices, and a later release may choose otherwise.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from inlier.models.curves import CurveMean
from inlier.models.leverage import Cloud
from inlier.models.parameters import Parameter, ParameterSet
from inlier.models.posterior import Posterior
from inlier.models.priors import Prior, Student2, Unit
from inlier.models.row_kinds import Kind
from inlier.models.scatter import UnevenScatter


@dataclass(frozen=True)
class _SavedParameter(Parameter):
    """A saved fit is not sampled again, so its priors need only to be told as they were."""

    prior_text: str = ""

    def describe(self) -> str:
        return self.prior_text


def choices_as_data(posterior: Posterior) -> dict[str, Any]:
    cloud, population = posterior.cloud, posterior.population
    return {
        "y_unit": [posterior.y_unit.centre, posterior.y_unit.scale],
        "cloud": [cloud.columns, cloud.centre, cloud.whitening],
        "row_kinds": posterior.kinds.astype(np.int8),
        "max_clear_outliers": posterior.max_clear_outliers,
        "population": population and {"size": population.size, "scale": population.scale},
        "uneven": posterior.uneven and vars(posterior.uneven),
        "noise": _parameters_as_data(posterior.noise),
        "curve": _parameters_as_data(posterior.relation if posterior.spec.start else []),
        "undetermined": mean.undetermined if isinstance(mean := posterior.mean, CurveMean) else [],
    }


def restore_choices(posterior: Posterior, data: dict[str, Any]) -> None:
    """Put the saved choices in place of those that `posterior` has just made."""
    kinds = np.array(data["row_kinds"], dtype=np.int64)
    # Compiled code trusts these to index its tables.
    if kinds.shape != (posterior.rows,) or not np.isin(kinds, list(Kind)).all():
        raise ValueError("its kinds of row do not match its data")
    posterior.kinds = kinds
    posterior.y_unit = posterior.mean.y_unit = Unit(*data["y_unit"])
    columns, centre, whitening = data["cloud"]
    posterior.cloud = Cloud(columns, centre, whitening.reshape(len(columns), len(columns)))
    posterior.far = posterior.cloud.is_far(posterior.observations.x)
    posterior.max_clear_outliers = data["max_clear_outliers"]

    latent = []
    if population := posterior.population:
        population.size = int(data["population"]["size"])
        population.scale = np.array(data["population"]["scale"], float).reshape(population.axes)
        latent = population.parameters()
    posterior.noise = _parameters_from_data(data["noise"], posterior.noise)
    if isinstance(posterior.mean, CurveMean):
        posterior.mean.undetermined = list(data["undetermined"])
        posterior.relation = _parameters_from_data(data["curve"], posterior.relation)
    posterior.parameters = ParameterSet([*posterior.noise, *latent, *posterior.relation])
    posterior.likelihood = posterior.likelihood_of(posterior.observations, kinds)
    vars(posterior).pop("names", None)


def saved_scatter(choices: dict[str, Any]) -> UnevenScatter | None:
    if (data := choices.get("uneven")) is None:
        return None
    uneven = replace(UnevenScatter(**data), names=tuple(data["names"]))
    if len(uneven.names) != (len(uneven.knots) or 1 + len(uneven.columns)):
        raise ValueError("its scatter's parameters do not match their places")
    return uneven


def _parameters_as_data(parameters: list[Parameter]) -> dict[str, Any]:
    return {
        each.name: {
            "unit": [each.unit.centre, each.unit.scale],
            "prior": each.describe(),
            # Whether the data bound a curve's parameter is judged against its default prior.
            "reach": [prior.centre, prior.scale]
            if isinstance(prior := each.prior, Student2)
            else None,
        }
        for each in parameters
    }


def _parameters_from_data(data: dict[str, Any], fresh: list[Parameter]) -> list[Parameter]:
    by_name = {each.name: each for each in fresh}
    parameters: list[Parameter] = []
    for name, saved in data.items():
        like = by_name.get(name) or Parameter(name, Prior())
        prior = like.prior
        if saved["reach"] and isinstance(prior, Student2):
            prior = replace(prior, centre=saved["reach"][0], scale=saved["reach"][1])
        fields: dict[str, Any] = vars(like) | {"prior": prior, "unit": Unit(*saved["unit"])}
        parameters.append(_SavedParameter(**fields, prior_text=str(saved["prior"])))
    return parameters
