"""Values that give one and the same curve, by a change of sign or a swap, count once."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from inlier.arrays import Floats, Mask
from inlier.model.relations.curves.form import CurveForm
from inlier.model.relations.curves.parametrisation import Parametrisation
from inlier.model.relations.curves.projection import Projected, Projection
from inlier.model.relations.curves.trials import LOCATION

_MOST_PAIRED = 12  # parameters, among which every pair is tried


@dataclass(frozen=True)
class Symmetry:
    """A change of the parameters that are not linear, which the linear ones can make up for."""

    flipped: tuple[int, ...] = ()
    swapped: tuple[tuple[int, int], ...] = ()
    half_turn: tuple[int, float] | None = None

    def of(self, parameters: Floats) -> Floats:
        changed = parameters.copy()
        changed[list(self.flipped)] *= -1
        for first, second in self.swapped:
            changed[[first, second]] = changed[[second, first]]
        if self.half_turn:
            changed[self.half_turn[0]] += self.half_turn[1]
        return changed


@dataclass(frozen=True)
class Labelling:
    """One of each set of equivalent values: those with these signs, and pairs in this order."""

    signs: dict[int, float]
    ascending: tuple[tuple[int, int], ...]


def in_order(values: Floats, ascending: Collection[tuple[int, int]]) -> Mask:
    ordered = np.ones(values.shape[1], dtype=bool)
    for first, second in ascending:
        ordered &= values[first] < values[second]
    return ordered


class Labeller:
    def __init__(
        self, projection: Projection, form: CurveForm, ascending: tuple[tuple[int, int], ...]
    ) -> None:
        """`ascending` are the pairs whose order the curve's definition sets."""
        self._projection = replace(projection, tail=0.0)  # which leaves the weights as they are
        self._form, self._ascending = form, ascending
        self._parametrisation = Parametrisation(form.shears)

    def relabelled(
        self, fits: Projected, errors: Floats, with_priors: Collection[int]
    ) -> tuple[Projected, Labelling]:
        """The fits in the labelling that is nearest to the start. `errors` are the best one's."""
        fits = self._projection(fits.values, fits.weights)
        best = fits.take(slice(1))
        symmetries = self._exact(list(self._candidates(best.values[:, 0])), best)
        for _ in range(len(symmetries)):
            twins = Projected.joined(best, *(self._twins(each, best) for each in symmetries))
            nearest = int(self._distances(twins.values).argmin())
            if not nearest:
                break
            for first, second in symmetries[nearest - 1].swapped:
                errors = Symmetry(swapped=((first, second),)).of(errors)
            best = twins.take(np.array([nearest]))
        fits, given = Projected.joined(best, fits.take(slice(1, None))), best.values[:, 0]

        signs: dict[int, float] = {}
        ascending = list(self._ascending)
        rules: list[tuple[Symmetry, Labelling]] = []
        for symmetry in symmetries:
            twin = self._twins(symmetry, best).values
            if not self._obeys(twin, Labelling(signs, tuple(ascending)))[0]:
                continue  # a rule for another symmetry excludes this twin too
            changed = set(np.flatnonzero(np.abs(twin[:, 0] - given) > 1e-6 * errors).tolist())
            if not changed.isdisjoint(with_priors):
                continue  # the user's prior tells the twins apart
            if rule := self._rule(symmetry, given, twin[:, 0], errors):
                rules.append((symmetry, rule))
                signs |= rule.signs
                ascending += rule.ascending
        for symmetry, rule in rules * 2:
            if (wrong := ~self._obeys(fits.values, rule)).any():
                pairs = zip(self._twins(symmetry, fits), fits, strict=True)
                fits = Projected(*(np.where(wrong, twin, own) for twin, own in pairs))
        labelling = Labelling(signs, tuple(ascending))
        return fits.take(self._obeys(fits.values, labelling) & np.isfinite(fits.loss)), labelling

    def _rule(
        self, symmetry: Symmetry, values: Floats, twin: Floats, errors: Floats
    ) -> Labelling | None:
        """What tells the twins apart most clearly. No angle can, since it wraps round."""
        phases = self._form.phases
        if pairs := [pair for pair in symmetry.swapped if pair[0] not in phases]:
            first, second = max(
                pairs, key=lambda pair: np.ptp(values[list(pair)]) / errors[list(pair)].sum()
            )
            return Labelling(
                {}, ((first, second) if values[first] < values[second] else (second, first),)
            )
        negated = np.abs(values + twin) < 1e-5 * np.abs(values)
        own = [j for j in symmetry.flipped if j not in phases]
        if keys := own or [j for j in self._projection.linear.tolist() if negated[j]]:
            key = max(keys, key=lambda j: abs(values[j]) / errors[j])
            return Labelling({key: float(np.sign(values[key]))}, ())
        return None

    def _obeys(self, values: Floats, labelling: Labelling) -> Mask:
        obeys = in_order(values, labelling.ascending)
        for j, sign in labelling.signs.items():
            obeys &= values[j] * sign > 0
        return obeys

    def _twins(self, symmetry: Symmetry, fits: Projected) -> Projected:
        return self._projection(self._changed(symmetry, fits.values), fits.weights)

    def _changed(self, symmetry: Symmetry, values: Floats) -> Floats:
        return self._parametrisation.values(symmetry.of(self._parametrisation.parameters(values)))

    def _distances(self, values: Floats) -> Floats:
        """From the start, in about e-folds. With none, positive values in rising order are best."""
        parameters, form = self._parametrisation.parameters(values), self._form
        start, counted = form.trials.start[:, None], np.ones(len(values), dtype=bool)
        counted[form.phases] = False
        typical = np.where(start == 0, 1.0, np.abs(start)) / 3
        e_folds = np.arcsinh(parameters / typical) - np.arcsinh(start / typical)
        for j, role in form.trials.roles.items():
            if role == LOCATION:
                e_folds[j] = np.arcsinh(3 * (parameters[j] - start[j]) / form.trials.spans[0])
        distances = np.nansum((e_folds**2 / (1 + np.hypot(e_folds, 1)))[counted], axis=0)
        nonlinear = np.setdiff1d(self._projection.nonlinear, form.phases)
        unstarted = np.isnan(start) & counted[:, None]
        unstarted[[j for j, role in form.trials.roles.items() if role == LOCATION]] = False
        weights = np.where(np.isin(np.arange(len(values)), nonlinear), 1.0, 0.1)[:, None]
        distances += (weights * unstarted * (parameters < 0)).sum(axis=0)
        ranks = parameters[nonlinear].argsort(axis=0).argsort(axis=0)
        distances += 1e-9 * (0.5 ** np.arange(len(nonlinear))) @ ranks
        return np.where(in_order(values, self._ascending), distances, np.inf)

    def _candidates(self, values: Floats) -> Iterator[Symmetry]:
        form, nonlinear = self._form, self._projection.nonlinear.tolist()
        plain = [j for j in nonlinear if j not in form.phases]
        yield from (Symmetry((j,)) for j in plain)
        phases = [each for each in form.angles if not each.of]
        turns = [(each.index, float(each.turn(values)) / 2) for each in form.angles]
        yield from (Symmetry(half_turn=turn) for turn in turns)
        if len(plain) <= _MOST_PAIRED:
            yield from (Symmetry(pair) for pair in combinations(plain, 2))
            yield from (Symmetry(swapped=(pair,)) for pair in combinations(plain, 2))
        if len(nonlinear) > 3 or phases:
            for first, second in combinations(self._parts(values), 2):
                if len(first) == len(second) > 1:
                    yield Symmetry(swapped=tuple(zip(first, second, strict=True)))

    def _parts(self, values: Floats) -> list[list[int]]:
        """Sets of parameters that shape the same terms, as each peak's centre and width do."""
        projection = self._projection
        linear, nonlinear = projection.linear, projection.nonlinear
        points = np.tile(values[:, None, None], (1, len(nonlinear) + 1, len(linear) + 1))
        points[linear] = (values[linear, None] * np.eye(len(linear), len(linear) + 1, 1))[:, None]
        points[nonlinear, np.arange(1, len(nonlinear) + 1)] *= 1.001
        curves = projection.curve(points.reshape(len(values), -1), projection.x)
        curves = curves.reshape(*points.shape[1:], -1)
        terms = curves[:, 1:] - curves[:, :1]
        shaped = np.abs(terms[1:] - terms[0]).max(axis=2) > 1e-9 * np.abs(terms[0]).max(axis=1)
        parts: dict[bytes, list[int]] = {}
        for j, pattern in zip(nonlinear.tolist(), shaped, strict=True):
            parts.setdefault(pattern.tobytes(), []).append(j)
        return list(parts.values())

    def _exact(self, candidates: list[Symmetry], best: Projected) -> list[Symmetry]:
        """Those that leave the curve as it is, though part of the way there it is another."""
        if not candidates:
            return []
        twins = np.hstack([self._changed(each, best.values) for each in candidates])
        low, high = self._projection.limits[:, :, None]
        inside = ((twins > low) & (twins < high))[self._projection.nonlinear].all(axis=0)
        points = np.hstack([best.values, twins, 0.55 * best.values + 0.45 * twins])
        residuals = self._projection(points, best.weights).residuals
        gaps = np.abs(residuals[:, 1:] - residuals[:, :1]).max(axis=0).reshape(2, -1)
        exact = inside & (gaps[0] < 1e-6) & ~(gaps[1] < 1e3 * gaps[0] + 1e-9)
        return [each for each, is_exact in zip(candidates, exact, strict=True) if is_exact]
