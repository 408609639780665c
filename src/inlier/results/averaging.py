"""One result from those of several kinds of noise, each in proportion to its probability.

The kinds are nested: even scatter is uneven scatter whose values agree, and a Gaussian is a skewed
law with no skew. So one model, with the fullest of each part, holds the draws of all of them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.inference.record import Record
from inlier.model.choices import Choices
from inlier.model.layout import Values
from inlier.model.model import SAMPLED_RELATION, Model
from inlier.model.part import Part
from inlier.results.result import Result
from inlier.results.thinning import thinned
from inlier.sampling.diagnostics import diagnose

AnyPart = TypeVar("AnyPart", bound=Part)


def averaged(results: Sequence[Result], weights: Floats) -> Result:
    """The likeliest result is first."""
    first = results[0]
    if len(results) == 1:
        return first
    fewest = min(each.values.size for each in results)
    first, *_ = results = [
        each if each.values.size == fewest else thinned(each, fewest) for each in results
    ]
    parts = {
        name: _fullest([getattr(each.model.choices, name) for each in results], weights)
        for name in vars(first.model.choices)
    }
    model, count = Model(first.spec, first.observations, Choices(**parts)), first.values.size
    levels = (np.random.default_rng([first.spec.seed, 5]).permutation(count) + 0.5) / count
    source, each_draw = weights.cumsum()[:-1].searchsorted(levels), np.arange(count)

    def mixed(tables: Sequence[Floats]) -> Floats:
        return np.asarray(np.array(tables)[source, :, each_draw].T.copy())

    values = Values(model.layout, mixed([_embedded(model, each.values) for each in results]))
    sampled = mixed([each.sampled_values.relation for each in results])
    draws = model.draws_of(values).reshape(-1, *first.record.draws.shape[1:])
    effects = None
    if (own := first.record.effects) is not None:
        effects, kept = own.copy(), source[first.record.positions(own.shape[1])]
        for position, each in enumerate(results):
            assert each.record.effects is not None
            effects[:, kept == position] = each.record.effects[:, np.flatnonzero(kept == position)]
    record = Record(
        draws=draws,
        unreported=model.unreported(values) | {SAMPLED_RELATION: sampled},
        diagnostics=diagnose(draws),
        converged=all(each.converged for each in results),
        joint_log_evidence=first.record.joint_log_evidence,
        p_outlier=(np.bincount(source, minlength=len(results)) / count)
        @ [each.record.p_outlier for each in results],
        solution=np.where(source == 0, first.record.solution, _nearest_solution(first, values)),
        evaluations=sum(each.record.evaluations for each in results),
        widening=float(weights @ [each.record.widening for each in results]),
        effects=effects,
    )
    return Result(model, record)


def _fullest(parts: list[AnyPart], weights: Floats) -> AnyPart:
    """A parameter that most of the draws lack is kept, but is not reported."""
    fullest = max(parts, key=lambda part: len(part.parameters))
    if all(len(part.parameters) == len(fullest.parameters) for part in parts):
        return fullest
    names = [{each.name for each in part.parameters} for part in parts]
    parameters = tuple(
        replace(
            each, latent=each.latent or bool(weights @ [each.name in own for own in names] < 0.5)
        )
        for each in fullest.parameters
    )
    return replace(fullest, parameters=parameters)


def _embedded(model: Model, simpler: Values) -> Floats:
    values = Values(model.layout, np.empty((model.layout.size, simpler.size)))
    values.relation[:] = simpler.relation
    for part in model.noise_parts:
        for name in (each.name for each in part.parameters):
            known = name in simpler.layout.rows
            values.of(name)[:] = simpler.of(name) if known else part.neutral(name, simpler)
    return values.table


def _nearest_solution(first: Result, values: Values) -> Ints | int:
    labels, own = first.record.solution, first.values.relation
    if not labels.any():
        return 0
    centres = np.array([own[:, labels == label].mean(axis=1) for label in range(labels.max() + 1)])
    offsets = (values.relation - centres[:, :, None]) / own.std(axis=1)[:, None]
    return np.asarray((offsets**2).sum(axis=1).argmin(axis=0))
