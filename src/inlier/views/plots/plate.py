"""The model as a plate diagram, with its priors."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import FancyBboxPatch
from matplotlib.text import Text

from inlier.model.model import Model
from inlier.results.result import Result
from inlier.views.plots.canvas import GREY, axes_or_new, ink, plain

_MOST_PARAMETERS = 5  # of a relation, each in a node of its own
_PRIORS, _LATENT, _OBSERVED = 0.18, 0.56, 0.86  # the columns' places
_TOP, _BOTTOM = 0.84, 0.16


@dataclass(frozen=True)
class _Node:
    title: str
    text: str
    children: str  # the keys of the nodes that it points to
    place: tuple[float, float]
    observed: bool = False


def plot_model(result: Result, ax: Axes | None = None) -> Axes:
    """What depends on what, and the priors in the data's units. Shaded nodes are observed."""
    nodes = _nodes(result.model)
    ax = axes_or_new(ax, *plate_size(result))
    ax.set(xlim=(0, 1), ylim=(0, 1))
    ax.set_axis_off()
    ax.add_patch(
        FancyBboxPatch((0.42, 0.03), 0.56, 0.94, "round,pad=0.01", fill=False, edgecolor=GREY)
    )
    ax.text(0.97, 0.035, f"each of {result.n:,} rows", ha="right", va="bottom", fontsize="small")
    boxes = {key: _box(ax, node) for key, node in nodes.items()}
    for key, node in nodes.items():
        for child in node.children.split():
            start, end = node.place, nodes[child].place
            arrow: dict[str, Any] = {"arrowstyle": "-|>", "color": ink(), "linewidth": 0.8}
            arrow |= {"patchB": boxes[child].get_bbox_patch(), "shrinkA": 0}
            if start[0] == _PRIORS:  # from the side, so as to pass no other prior
                ax.annotate("", end, (1.03, 0.5), textcoords=boxes[key], arrowprops=arrow, zorder=4)
            else:
                arrow["patchA"] = boxes[key].get_bbox_patch()
                ax.annotate("", end, start, arrowprops=arrow, zorder=4)
    return ax


def plate_size(result: Result) -> tuple[float, float]:
    priors = sum(node.place[0] == _PRIORS for node in _nodes(result.model).values())
    return 1.4, max(0.8, 0.17 * priors + 0.15)


def _nodes(model: Model) -> dict[str, _Node]:
    observations, population = model.observations, model.predictors.latent_law
    rows, noise = model.prior_rows(), model.noise
    relation = rows[: len(rows) - len(noise)]
    if len(relation) > _MOST_PARAMETERS:
        relation = [[f"{len(model.relation.names)} parameters", "priors as in describe()"]]
    priors = [(name, text, "relation") for name, text in relation]
    fractions = []
    for parameter, (name, text) in zip(noise, rows[len(rows) - len(noise) :], strict=True):
        if parameter.name in model.contamination.fractions:
            fractions.append((name, text, "flag"))
        else:
            priors.append((name, text, "response"))
    priors += fractions
    nodes = {
        f"prior {number}": _Node(*prior, (_PRIORS, 1 - (number + 0.5) / len(priors)))
        for number, prior in enumerate(priors)
    }

    height = _TOP - 0.14 if population else _TOP
    title = "relation" if model.link.is_plain else model.link.applied_to("mean")
    nodes["relation"] = _Node(title, "", "response", (_LATENT, height))
    if variables := ", ".join(observations.design.variables):
        nodes["x"] = _Node(variables, "", "relation", (_OBSERVED, height), observed=True)
    if population:
        nodes["x"] = _Node(variables, "Normal(true x, xerr)", "", (_OBSERVED, 0.88), True)
        nodes["true x"] = _Node("true x", f"{population}, fitted", "relation x", (_LATENT, 0.88))
    if model.contamination.has_outliers:
        nodes["flag"] = _Node("is an outlier", "Bernoulli(f)", "response", (_LATENT, _BOTTOM))
    nodes["response"] = _Node(
        observations.response.name, model.formula, "", (_OBSERVED - 0.04, 0.45), True
    )
    if given := "yerr" if model.spec.yerr is not None else model.spec.size_option:
        nodes[given] = _Node(given, "", "response", (_OBSERVED, _BOTTOM), observed=True)
    return nodes


def _box(ax: Axes, node: _Node) -> Text:
    width = 40 if node.place[0] == _PRIORS else 30
    lines = textwrap.wrap(node.title, width, max_lines=2, placeholder="…")
    lines += textwrap.wrap(node.text and f"~ {node.text}", width)
    fill = to_rgba(GREY, 0.3) if node.observed else "none"
    frame = {"boxstyle": "round,pad=0.5", "facecolor": fill, "edgecolor": ink(), "linewidth": 0.8}
    text = "\n".join(map(plain, lines))
    return ax.text(*node.place, text, ha="center", va="center", fontsize="small", bbox=frame)
