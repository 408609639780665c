"""The kinds of noise that a fit weighed: their probabilities, and how to say what was found."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from inlier.arrays import Floats
from inlier.defaults.noise.candidate import Candidate
from inlier.results.result import Result
from inlier.results.widening.correlation import INDEPENDENT

Kinds = tuple[tuple[str, float], ...]

PLAIN = "even, symmetric and independent"
_AS_STATED = "symmetric and independent"  # with a form of scatter
_JOINT = "; "
_WORTH_TELLING = 1.1  # a widening
# The option that states each kind outright, by how its label begins.
_OPTIONS = {
    "uneven by ": 'scatter="~ {}"',
    "uneven along the fitted value": 'scatter="relative"',
    "uneven along ": 'scatter="~ {}"',
    "skewed upwards": 'family="gamma", link="identity"',
    "yes or no": 'family="binomial"',
    "heavy tails": 'model="student"',
}


def noise_table(
    candidates: Sequence[Candidate], log_odds: Floats, correlations: Mapping[int, Kinds]
) -> Kinds:
    """Each combination of kinds, the likeliest first. `correlations` are given the candidate."""
    odds: dict[str, float] = defaultdict(float)
    plain = _AS_STATED if isinstance(candidates[0].initial.spec.scatter, str) else PLAIN
    for position, weight in enumerate(np.exp(log_odds - log_odds.max()).tolist()):
        kinds = candidates[position].kinds
        for label, share in correlations.get(position) or ((INDEPENDENT, 1.0),):
            odds[_JOINT.join(kinds + (label,) * (label != INDEPENDENT)) or plain] += weight * share
        for label, against in candidates[position].ruled_out:
            odds[_JOINT.join((*kinds, label))] += weight * float(np.exp(against))
    total = sum(odds.values())
    return tuple(sorted(((k, v / total) for k, v in odds.items()), key=lambda pair: -pair[1]))


def remarks(result: Result) -> list[str]:
    """What a reader of the answer has to know of the model and of the noise."""
    record = result.record
    if not record.noise:
        return result.model.remarks()
    label, probability = record.noise[0]
    sentences = [f"Noise: {label} (probability {probability:.2f})."]
    if record.widening >= _WORTH_TELLING:
        sentences.append(f"The residuals widen the intervals up to {record.widening:.1f} times.")
    if stated := _options(label, result):
        sentences.append(f"To state it, give {', '.join(stated)}.")
    return [" ".join(sentences), *result.model.remarks()]


def _options(label: str, result: Result) -> list[str]:
    if label in (PLAIN, _AS_STATED):
        return ['family="gaussian"', *["even_scatter=True"] * (label == PLAIN), "serial=False"]
    y, kinds = result.observations.response.y, label.split(_JOINT)
    grows = any(each.startswith(("uneven along", "skewed up", "counts")) for each in kinds)
    if grows and y.min() >= 0 and not (y % 1).any():
        return ['family="poisson"', 'link="identity"']
    options = []
    for kind in kinds:
        start = next((each for each in _OPTIONS if kind.startswith(each)), None)
        if start and (y.min() > 0 or "gamma" not in _OPTIONS[start]):
            options.append(_OPTIONS[start].format(kind.removeprefix(start)))
    return options
