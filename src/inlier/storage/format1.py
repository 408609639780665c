"""The migration from format 1, which held priors as text and left some choices to the data."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

import numpy as np

from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.model import priors
from inlier.model.choices import Choices
from inlier.model.contamination import Contamination, contamination_for
from inlier.model.contamination.guarded import GuardedMixture
from inlier.model.contamination.row_kinds import ALL_ORDINARY, RowSorter
from inlier.model.distributions import distribution_for
from inlier.model.leverage import LeverageEllipsoid
from inlier.model.parameters import Parameter
from inlier.model.predictors.population import Population
from inlier.model.relations import Relation, relation_for
from inlier.model.relations.curves.curve import CurveRelation
from inlier.model.scaling import Scaling
from inlier.model.scatter import EvenScatter, NoScatter, Scatter, UnevenScatter
from inlier.model.schema import as_data, floats, ints, matrix
from inlier.model.user_parameters import checked_bounds

_PIVOTAL = 3
_NUMBER = r"[-+]?(?:inf|[\d.]+(?:e[-+]?\d+)?)"


def upgraded(contents: dict[str, Any], spec: Spec, observations: Observations) -> dict[str, Any]:
    old = contents["choices"]
    columns, centre, whitening = old["cloud"]
    ellipsoid = LeverageEllipsoid(ints(columns), floats(centre), matrix(whitening))
    noise = [_parameter(name, saved, spec) for name, saved in old["noise"].items()]

    def named(*prefixes: str) -> tuple[Parameter, ...]:
        return tuple(each for each in noise if each.name.startswith(prefixes))

    relation = _relation(old, spec, observations, ellipsoid)
    choices = Choices(
        relation,
        replace(distribution_for(spec, observations), parameters=named("nu")),
        replace(_scatter(old, spec, relation), parameters=named("scatter")),
        replace(
            _contamination(old, spec, observations, ellipsoid),
            parameters=named("outlier", "background", "far"),
        ),
    )
    latent = {}
    if saved := old["population"]:
        population = replace(Population.frame_of(observations), scale=floats(saved["scale"]))
        choices = replace(choices, predictors=population.with_components(int(saved["size"])))
        blocks = choices.predictors.parameters
        ends = np.cumsum([each.size or 0 for each in blocks])
        parts = np.split(contents["population_draws"], ends[:-1])
        latent = {each.name: part for each, part in zip(blocks, parts, strict=True)}
    return contents | {"choices": as_data(choices), "values": latent, "noise": {}, "widening": 1.0}


def _relation(
    old: dict[str, Any], spec: Spec, observations: Observations, ellipsoid: LeverageEllipsoid
) -> Relation:
    scaling = Scaling(*old["y_unit"])
    if not observations.is_curve:  # its draws are in the data's units, so any basis serves
        far, robust = ellipsoid.is_far(observations.x), spec.model != "normal" and not spec.gelman
        return relation_for(spec, observations, scaling, far, robust=robust)
    bounds = checked_bounds(spec.bounds, list(old["curve"]))
    reaches = {name: saved["reach"] or (0.0, 1.0) for name, saved in old["curve"].items()}
    parameters = tuple(
        Parameter(name, priors.Student2(centre, scale, *bounds[name]))
        for name, (centre, scale) in reaches.items()
    )
    return CurveRelation(tuple(bounds), scaling, tuple(old["undetermined"]), parameters=parameters)


def _scatter(old: dict[str, Any], spec: Spec, relation: Relation) -> Scatter:
    if (uneven := old.get("uneven")) is None:
        return EvenScatter() if spec.scatter else NoScatter()
    rough, knots, ratios = (floats(uneven[key]) for key in ("relation", "knots", "ratios"))
    if len(rough):  # under the default priors, values are the fitter's coordinates
        rough = relation.from_data(rough[:, None])[:, 0]
    return UnevenScatter(
        tuple(uneven["names"]), uneven["driver"], ints(uneven["columns"]), rough, knots, ratios
    )


def _contamination(
    old: dict[str, Any], spec: Spec, observations: Observations, ellipsoid: LeverageEllipsoid
) -> Contamination:
    if spec.model != "mixture":
        return contamination_for(spec)
    pivotal = ints(old["row_kinds"]).reshape(len(observations)) == _PIVOTAL
    sorter = (
        ALL_ORDINARY if observations.is_curve else RowSorter.learn(observations, ellipsoid, pivotal)
    )
    return GuardedMixture(sorter, float(old["max_clear_outliers"]))


def _parameter(name: str, saved: dict[str, Any], spec: Spec) -> Parameter:
    scaling, text = Scaling(*saved["unit"]), saved["prior"]
    return Parameter(
        name,
        _prior(text, scaling, name),
        scaling,
        in_y_units=name.startswith("scatter") or name in ("outlier_mean", "outlier_sd"),
        domain=(0.0, 1.0) if name == "outlier_fraction" else None,
        spreads_with="outlier_sd" if name == "outlier_mean" else None,
        prior_spreads="its scale times" in text,
    )


def _prior(text: str, scaling: Scaling, name: str) -> priors.Prior:
    """The default prior that the text describes, to the digits that it gives."""
    kind, _, rest = text.partition("(")
    numbers = [float(each) for each in re.findall(rf"(?<![\w.]){_NUMBER}", rest.split(", its")[0])]
    lengths = [each / scaling.scale for each in numbers]
    match kind:
        case "HalfCauchy":
            return priors.HalfCauchy(*lengths)
        case "HalfNormal":
            return priors.HalfNormal(*lengths)
        case "Normal":
            return priors.Normal(lengths[1])
        case "StudentT":
            return priors.Student4(lengths[2])
        case "Uniform":
            return priors.Beta(1.0, 1.0, numbers[1])
        case "Beta":
            return priors.Beta(*numbers)
        case "LogNormal":
            return priors.LogNormal(*numbers)
        case "InverseGamma":
            return priors.InverseGamma()
        case "density ∝ 1 / ":
            return priors.Lomax(numbers[0])
    # The user's own, which the options hold. Only the range that it was cut to is needed here.
    if name == "outlier_mean":
        return priors.Student4(1.0)
    if "fraction" in name or "share" in name:
        return priors.Beta(1.0, 1.0)
    return priors.HalfCauchy(1.0, lengths[-2] if " on [" in text else 0.0)
