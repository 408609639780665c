"""A fit as the DataTree that ArviZ reads."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from inlier._version import __version__
from inlier.errors import FitWarning, import_extra
from inlier.results.levels import effect_draws
from inlier.results.result import Result
from inlier.results.thinning import thinned
from inlier.text import unused_name

MAX_CELLS = 50_000_000  # draws × rows of the log likelihood: 400 MB
_LEAST_DRAWS = 400  # fewer are of little use to LOO


def to_datatree(result: Result) -> Any:
    """The groups `posterior`, `observed_data` and, unless it is too large, `log_likelihood`."""
    from_dict = import_extra("arviz_base", "arviz", "to_arviz").from_dict
    result = result.joint
    observations, draws = result.observations, result.flat_draws.shape[1]
    name = _node_name(observations.response.name, {"chain", "draw", "row", *result.draws})
    groups: dict[str, Any] = {"observed_data": {name: observations.response.y.copy()}}

    room, change = MAX_CELLS // result.n, ""
    if room < min(draws, _LEAST_DRAWS):
        change = "it is left out"
    else:
        result = thinned(result, room)
        log_density = np.empty((result.flat_draws.shape[1], result.n))
        for rows, block, _ in result.pointwise():
            log_density[:, rows] = block.T
        groups["log_likelihood"] = {name: log_density.reshape(*result.record.draws.shape[1:], -1)}
        if len(log_density) < draws:
            change = f"every group is thinned to {len(log_density):,} draws"
    if change:
        warnings.warn(
            f"The log likelihood of {draws:,} draws and {result.n:,} rows is too large to hold, so "
            f"{change}. inlier.compare gives LOO at any size.",
            FitWarning,
            stacklevel=4,
        )

    posterior: dict[str, Any] = {}
    for parameter, values in result.draws.items():
        posterior[_node_name(parameter, {"chain", "draw", *posterior})] = values.copy()
    coords, dims = {"row": np.asarray(observations.labels)[observations.kept]}, {name: ["row"]}
    for position, levels in enumerate(result.levels):
        axis = _node_name(levels.group, {"chain", "draw", name, *posterior, *coords})
        coords[axis] = np.array(levels.labels)
        for term, effects in zip(
            levels.terms,
            effect_draws(result.model, result.values, position).swapaxes(0, 1),
            strict=True,
        ):
            node = _node_name(f"{term} | {levels.group}", {*posterior, *coords})
            posterior[node], dims[node] = (
                effects.T.reshape(*result.record.draws.shape[1:], -1),
                [axis],
            )
    tree = from_dict(
        {"posterior": posterior, **groups},
        sample_dims=["chain", "draw"],
        coords=coords,
        dims=dims,
    )
    tree["posterior"].attrs.update(
        inference_library="inlier", inference_library_version=__version__
    )
    return tree


def _node_name(name: str, taken: set[str]) -> str:
    """A DataTree reads a slash as a path, so a division sign stands in for it."""
    return unused_name(name.replace("/", "∕"), taken)
