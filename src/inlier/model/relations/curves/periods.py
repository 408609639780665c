"""Periods, frequencies and phases: finding which parameters they are, and what range to scan."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.model.relations.curves.constants import DEEPER_SCAN, MAX_CYCLES, SHORTEST_PERIOD_IN_GAPS
from inlier.model.relations.curves.function import Curve
from inlier.model.relations.curves.parametrisation import Parametrisation, Shear
from inlier.model.relations.curves.trials import Trials

_TURNS = 1.0, math.pi, 2 * math.pi, 180.0, 360.0
_FEWEST_CYCLES = 0.2
_PROBING_CYCLES = 3.3


@dataclass(frozen=True)
class Frequency:
    """A parameter that sets how many cycles the curve makes across the data."""

    index: int
    power: int  # −1 for a period
    per_cycle: float  # the parameter to that power, for one cycle; its sign is the parameter's
    exact: bool  # whether that is known exactly, as it is in radians or in cycles

    def value(self, cycles: Floats | float) -> Floats:
        return np.asarray(np.power(cycles * self.per_cycle, float(self.power)))

    def cycles(self, value: Floats | float) -> Floats:
        return np.asarray(np.power(value, float(self.power)) / self.per_cycle)


@dataclass(frozen=True)
class Angle:
    """A parameter in which the curve repeats: a phase, or an epoch that is `of` a frequency."""

    index: int
    factor: float
    of: Frequency | None = None

    def turn(self, values: Floats) -> Floats:
        if self.of is None:
            return np.full(values.shape[1:], self.factor)
        return np.asarray(np.abs(self.factor * values[self.of.index] ** float(-self.of.power)))


def _grid(trials: Trials, count: int) -> Floats:
    """Rows across the data, uneven so that no frequency has an alias on them."""
    shares = (np.arange(count) + 0.8 * (np.arange(count) ** 2 * 0.618034 % 1)) / count
    return np.asarray(trials.x.min(axis=1)[:, None] + trials.spans[:, None] * shares)


def frequencies(curve: Curve, trials: Trials, contexts: Floats, nonlinear: Ints) -> list[Frequency]:
    """Those whose effect changes sign along x in proportion to their value, or to its inverse."""
    if not (curve.may_oscillate and len(trials.x)):
        return []
    found = (_frequency(curve, trials, contexts, j) for j in nonlinear.tolist())
    return [each for each in found if each]


def _frequency(curve: Curve, trials: Trials, contexts: Floats, index: int) -> Frequency | None:
    def crossings(values: Floats, contexts: Floats, rows: int) -> Floats:
        """(context, value)"""
        points = np.tile(contexts[:, None, :, None], (1, 2, 1, len(values)))
        points[index] = np.outer([1.0, 1.003], values)[:, None]
        x = _grid(trials, rows) if curve.row_by_row else trials.x
        curves = curve(points.reshape(len(points), -1), x).reshape(2, -1, x.shape[1])
        before, after = curves if curve.row_by_row else curves[:, :, trials.x[0].argsort()]
        change = after - before
        signs = np.where(np.abs(change) > 1e-11 * np.abs(before), np.sign(change), 0.0)
        last = np.maximum.accumulate(np.where(signs != 0, np.arange(x.shape[1]), 0), axis=1)
        signs = np.take_along_axis(signs, last, axis=1)
        counts = (signs[:, 1:] * signs[:, :-1] < 0).sum(axis=1)
        # As if it had an effect throughout: a longer decay shows more cycles, but no denser.
        extent = last[:, -1] - (signs != 0).argmax(axis=1) + 1
        densities: Floats = np.where(counts > 2, counts * x.shape[1] / extent, counts)
        return densities.reshape(-1, len(values))

    start, (low, high) = trials.start[index], trials.limits[:, index]
    sign = -1.0 if high <= 0 or (start < 0 and low < 0) else 1.0
    anchors = [abs(start)] if abs(start) > 0 else []
    # Far from its start, a function that takes single calls may well take very long.
    if curve.batched or not anchors:
        anchors += [trials.spans[0] / 8, 8 / trials.spans[0]]
    reach = 7 if curve.batched else 3
    ladders = sign * np.outer(anchors, 3.0 ** np.arange(-reach, reach + 1))
    if crossings(ladders[:, [0, -1]].ravel(), contexts, 48).max() < 8:
        return None
    for grid in ladders:
        counts = crossings(grid, contexts, 160)
        for power in 1, -1:
            rising, values = counts[:, ::power], grid[::power]
            few, more, most = rising[:, :-2], rising[:, 1:-1], rising[:, 2:]
            grows = (few < 0.6 * more) & (more >= 4) & (more <= 16) & (most > 2.2 * more)
            grows &= most < 4.2 * more
            if not grows.any():
                continue
            context, steps = np.nonzero(grows)
            step = steps.min()
            context = context[steps == step][:3]
            value = values[step + 2] * (9.0**power if curve.row_by_row else 1.0)
            count = float(np.median(crossings(np.array([value]), contexts[:, context], 3000)))
            if not curve.row_by_row or 6 < count / np.median(rising[context, step + 2]) < 14:
                per_cycle, span = float(value**power / (count / 2)), float(trials.spans[0])
                for unit in 1.0, math.pi, 2 * math.pi:
                    if abs(abs(per_cycle) * span / unit - 1) < 0.015:
                        return Frequency(index, power, sign * unit / span, exact=True)
                return Frequency(index, power, per_cycle, exact=False)
    return None


def with_few_cycles(contexts: Floats, found: Sequence[Frequency]) -> Floats:
    contexts = contexts.copy()
    for number, each in enumerate(found):
        contexts[each.index] = each.value(_PROBING_CYCLES * (1 + 0.41 * number))
    return contexts


def angles(
    curve: Curve, trials: Trials, contexts: Floats, others: Ints, found: Sequence[Frequency]
) -> Iterator[Angle]:
    """Among the parameters `others`. `contexts` have few cycles."""
    if not curve.may_oscillate:
        return
    x = _grid(trials, 12) if curve.row_by_row and len(trials.x) else trials.x
    for index in others.tolist():
        candidates = [Angle(index, turn) for turn in _TURNS]
        candidates += [Angle(index, turn, each) for each in found for turn in (1.0, 2 * math.pi)]
        turns = np.array([each.turn(contexts) for each in candidates])
        origins = [trials.x[0].min() if each.of else 0.0 for each in candidates]
        points = np.tile(contexts[:, None, None], (1, 3, len(candidates), 1))
        points[index] = (
            np.array(origins)[:, None] + np.array([0.13, 0.5, 1.13])[:, None, None] * turns
        )
        curves = curve(points.reshape(len(points), -1), x).reshape(3, *turns.shape, -1)
        part, whole = np.abs(curves[1:] - curves[0]).max(axis=3)
        has_effect = part > 1e-6 * np.abs(curves[0]).max(axis=2)
        repeats = ((whole < 1e-4 * part) | ~has_effect).all(axis=1) & has_effect.any(axis=1)
        if repeats.any():
            yield candidates[repeats.argmax()]


def phase_shears(
    curve: Curve, trials: Trials, contexts: Floats, found: Sequence[Frequency], phases: list[Angle]
) -> tuple[Shear, ...]:
    """How far each phase must move with each frequency, to stay put amid the data."""
    if not (phases and found):
        return ()
    x = _grid(trials, 200) if curve.row_by_row else trials.x
    targets, turns = [each.index for each in phases], np.array([each.factor for each in phases])

    def change(point: Floats, moves: Floats, shears: tuple[Shear, ...] = ()) -> Floats:
        """(move, row): the central differences of moves (parameter, move) of the values."""
        parametrisation = Parametrisation(shears)
        values = parametrisation.values(point[:, None])
        ends = parametrisation.parameters(np.hstack([values + moves, values - moves]))
        above, below = np.split(curve(ends, x), 2)
        return np.nan_to_num((above - below) / 2, posinf=0, neginf=0)

    unit = np.eye(len(contexts))
    nudges = unit[:, targets] * 1e-3 * turns
    effects = [change(point, nudges) for point in contexts.T]
    # The context in which every phase acts most evenly along x.
    sizes = np.abs(effects)
    evenness = np.nan_to_num(sizes.mean(axis=2) / sizes.max(axis=(1, 2))[:, None]).min(axis=1)
    point, effect = contexts[:, evenness.argmax()], effects[evenness.argmax()]
    shears: list[Shear] = []
    for each in found:
        slopes, own = np.zeros(len(phases)), tuple[Shear, ...]()
        value, far = point[each.index], np.abs(x[0]).max() / trials.spans[0]
        step = 1e-3 / (_PROBING_CYCLES * (1 + far))
        # Each pass takes out most of the drift, so that the next can take a longer step.
        for _ in range(2 + math.ceil(math.log(1 + far, 30))):
            left = change(point, unit[:, [each.index]] * step * value, own)[0]
            drift = np.linalg.lstsq(effect.T, left, rcond=1e-6)[0] * 1e-3 * turns
            slopes += drift / (each.power * step * value**each.power)
            pairs = zip(targets, slopes.tolist(), strict=True)
            own = tuple(Shear(j, each.index, each.power, slope, False) for j, slope in pairs)
            step = min(30 * step, 1e-3)
        in_turns = np.abs(slopes * each.per_cycle / turns)  # for one more cycle across the data
        shears += [shear for shear, size in zip(own, in_turns, strict=True) if size > 0.25]
    return tuple(shears)


def periodogram(x: Floats, residuals: Floats, weights: Floats, frequencies: Floats) -> Floats:
    """The weighted squares that a sine and a cosine explain, at evenly spaced frequencies."""
    x, weights = x - x.mean(), weights / weights.sum()
    weighted = weights * (residuals - weights @ residuals)
    # Each frequency is a coarse one plus a fine one, so that the sums are a product of matrices.
    side = math.isqrt(len(frequencies)) + 1
    coarse = np.exp(2j * np.pi * np.outer(frequencies[::side], x))
    fine = np.exp(2j * np.pi * np.outer(x, frequencies[:side] - frequencies[0]))
    signal, mean, double = (
        ((first * factor) @ second).ravel()[: len(frequencies)]
        for first, second, factor in (
            (coarse, fine, weighted),
            (coarse, fine, weights),
            (coarse**2, fine**2, weights),
        )
    )
    spread, skew = 1 - np.abs(mean) ** 2, double - mean**2
    explained = spread * np.abs(signal) ** 2 - (skew * signal.conj() ** 2).real
    return np.asarray(2 * explained / (spread**2 - np.abs(skew) ** 2 + 1e-9))


def scan_range(each: Frequency, x: Floats, start: float, limits: Floats) -> tuple[float, float]:
    """The fewest and the most cycles across the data `x` that a scan tries."""
    gaps = np.diff(np.unique(x))
    if not len(gaps):
        return _FEWEST_CYCLES, 1.0
    span, short, usual = gaps.sum(), *np.quantile(gaps, [0.25, 0.5], method="lower")
    on_grid = (
        np.abs(gaps / short - np.round(gaps / short)).max() < 0.02 and gaps.min() > 0.9 * short
    )
    if on_grid or np.mean(np.abs(gaps / usual - 1) < 0.15) > 0.75:
        most = 0.495 * span / short  # beyond Nyquist's limit, every frequency repeats a lower one
    else:
        evenly, in_runs = SHORTEST_PERIOD_IN_GAPS
        most = span / short / np.clip(2 * short / gaps.mean(), in_runs, evenly)
        most = max(most, min(DEEPER_SCAN[0] * most, DEEPER_SCAN[1] / len(x)))
        most = np.fmax(most, np.minimum(2 * each.cycles(start), 20 * most))
    ends = np.where(limits * each.per_cycle > 0, limits, math.copysign(0.0, each.per_cycle))
    fewest, bound = np.sort(each.cycles(ends))
    most = bound if math.isfinite(bound) else max(most, 2 * fewest)
    fewest = max(fewest, min(_FEWEST_CYCLES, most / 2))
    return float(fewest), float(min(most, fewest + MAX_CYCLES))
