"""Many short chains side by side, one in each lane, and how hard they work."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.parallel import thread_map
from inlier.sampling import tuning
from inlier.sampling.adaptation import Adapter
from inlier.sampling.bands import ChainBand, Effort, Tried
from inlier.sampling.evidence import bridge_log_evidence
from inlier.sampling.hidden_target import ConditionalTarget, Walkers, recentred
from inlier.sampling.initial_proposal import InitialProposal
from inlier.sampling.modes import Modes
from inlier.sampling.target import Evaluator
from inlier.simd import WIDTH


class Run(NamedTuple):
    """Draws, lane after lane. A lane's draws come in stretches, which can each be made again."""

    points: Floats  # (d, lane, step)
    watched: Floats  # (quantity, lane, step): the log density, and then some doubtful flags
    log_guesses: Floats  # (lane, step)
    hidden: Floats  # (kept draw, value)
    kept: Ints  # their positions
    flags: Ints  # the hidden values that are watched
    tallies: dict[int, Floats]  # of each stretch


class ShortChains:
    def __init__(
        self,
        evaluate: Evaluator,
        target: ConditionalTarget,
        modes: Modes,
        start: Walkers,
        draws: int,
        rng: np.random.Generator,
    ) -> None:
        self._evaluate, self._target, self._rng = evaluate, target, rng
        bands, blocks = _bands_and_blocks(target, draws)
        self._count = bands * blocks * WIDTH
        initial = InitialProposal.about(evaluate, modes)
        self._adapter = Adapter(evaluate, initial, rng, cautious=blocks > 1)
        if self._count > WIDTH:
            start = Walkers(*(np.tile(each, bands * blocks) for each in start[:3]))
        parts = zip(_split(start, bands), rng.spawn(bands), strict=True)
        self._bands = [ChainBand(evaluate, target, *each) for each in parts]
        self.length, self._effort = -(-draws // self._count), Effort(tuning.FIRST_TRIES, 0)
        self._thin = 1

    @property
    def draws_made(self) -> float:
        """By each chain so far, kept or not."""
        return self._bands[0].steps_made / self._thin

    @property
    def evaluations(self) -> int:
        return sum(band.evaluations for band in self._bands)

    @property
    def _points(self) -> Floats:
        return np.hstack([band.walkers.points for band in self._bands])

    def fit_to(self, points: Floats, weights: Floats, extra: int) -> None:
        """Adapt the proposal, with up to `extra` more components."""
        self._adapter.fit_to(points, weights / weights.sum(), extra)

    def warm_up(self) -> None:
        """In stages, after each of which the proposal is fitted to all that was proposed."""
        steps, before = max(tuning.STAGE_DRAWS // self._count, tuning.LEAST_STAGE), 0.0
        for stage in range(tuning.MAX_STAGES):
            self._evaluate.progress.begin("Adapting")
            first, (points, log_weights) = self._points, self._tried_in(steps)
            chances = np.exp(np.minimum(log_weights[1:] - log_weights[0], 0.0))
            acceptance = max(float(np.nan_to_num(chances).mean()), 1e-3)
            # Given each chain's hidden values, its weighted proposals stand for the posterior.
            weights = np.nan_to_num(np.exp(log_weights - log_weights.max(axis=0)))
            weights /= np.fmax(weights.sum(axis=0), 1.0)
            useful, grows = weights > 1e-3, stage and acceptance < tuning.GROWTH_ACCEPTANCE
            self.fit_to(points[:, useful], weights[useful], 2 * grows)
            sweeps = tuning.LANE_SWEEPS * (acceptance < tuning.LANE_LOCAL_ACCEPTANCE)
            self._effort = Effort(tuning.FIRST_TRIES, sweeps)
            if stage == 0 or drifting(first, self._points):
                self.recentre()
            elif self._bands[0].steps_made >= tuning.LEAST_WARM_UP and (
                acceptance > tuning.GOOD_ACCEPTANCE or acceptance < 1.15 * before
            ):
                break
            before = acceptance
        if not sweeps:
            # The dearer the rest of a step, the more certain it should be to accept some try.
            rest = self._target.move_cost + tuning.STEP_NS * len(self._bands) / self._count
            accepted = math.log(2 + rest / self._target.cost)
            tries = int(np.clip(round(accepted / acceptance), 2, tuning.MAX_TRIES))
            self._effort = Effort(tries, 0)

    def work_harder(self) -> None:
        """Local moves reach the tails where independent proposals seldom land."""
        if self._effort.sweeps or self._count > WIDTH:
            self._thin *= 2
        self._effort = Effort(min(self._effort.tries, tuning.FIRST_TRIES), tuning.LANE_SWEEPS)

    def recentre(self) -> None:
        walkers = _joined([band.walkers for band in self._bands])
        found = recentred(self._target, walkers, self._rng)
        for band, own in zip(self._bands, _split(found, len(self._bands)), strict=True):
            band.walkers = own

    def empty_run(self, kept: Ints) -> Run:
        """It watches the flags on which the chains now agree least."""
        target, shape = self._target, (self._count, self.length)
        doubts = np.mean([band.walkers.hidden[target.flags].var(axis=1) for band in self._bands], 0)
        flags = np.argsort(-doubts)[: tuning.WATCHED_FLAGS]
        flags = flags[doubts[flags] > tuning.LEAST_DOUBT]
        return Run(
            np.empty((len(self._points), *shape)),
            np.empty((1 + len(flags), *shape)),
            np.empty(shape),
            np.empty((len(kept), target.kept_size)),
            kept,
            flags + (target.flags.start or 0),
            {},
        )

    def fill(self, run: Run, stretches: Sequence[Ints], stage: str) -> None:
        """Make new draws for these stretches of steps."""
        steps = sum(map(len, stretches)) * self._thin
        self._evaluate.progress.begin(stage, self._count * sum(self._effort) * steps)
        # Ctrl-C waits for the other threads' pieces.
        step_cost = self._count / len(self._bands) * self._thin * _step_cost(self._target)
        longest = math.ceil(tuning.LONGEST_PIECE_NS / step_cost)
        for stretch in stretches:
            tallies = []
            for first in range(0, len(stretch), longest):
                record = partial(self._record, run, stretch[first : first + longest])
                tallies += [each for found in self._in_bands(record) for each in found]
            if tallies:
                run.tallies[int(stretch[0])] = np.sum(tallies, axis=0)

    def log_evidence(self, run: Run) -> float:
        """NaN where the guess lies too far from the posterior for any bridge between them."""
        target, proposal, proposed = self._target, self._adapter.proposal, []
        sampled = (run.watched[0] - run.log_guesses).ravel()
        sampled -= proposal.log_density(run.points.reshape(len(run.points), -1))
        band = self._bands[0]
        for fresh in band.proposals(proposal, tuning.BRIDGE_DRAWS // self._count, self._count):
            hidden = target.guessed(self._count, self._rng)
            density = band.densities(fresh[:-1], hidden) - target.log_guess(hidden) - fresh[-1]
            proposed.append(np.fmax(density, -np.inf))
            if not proposed[0].max() > sampled.min() - tuning.WIDEST_BRIDGE:
                return math.nan
        return bridge_log_evidence(np.concatenate(proposed), sampled)

    def _in_bands(self, work: Callable[[ChainBand], Any]) -> list[Any]:
        return thread_map(work, self._bands, self._target.threads)

    def _tried_in(self, steps: int) -> Tried:
        """So many steps of all the chains, side by side."""
        proposal, effort = self._adapter.proposal, self._effort
        found = self._in_bands(lambda band: list(band.steps(steps, proposal, effort)))
        parts = zip(*(tried for each in found for tried in each), strict=True)
        return Tried(*(np.concatenate(each, axis=-1) for each in parts))

    def _record(self, run: Run, draws: Ints, band: ChainBand) -> list[Floats]:
        """These draws of one band. Gives their tallies."""
        tallies: list[Floats] = []
        size = self._count // len(self._bands)
        lanes = slice(first := size * self._bands.index(band), first + size)
        lane_of, draw_of = np.divmod(run.kept - first * self.length, self.length)
        draw_of[(lane_of < 0) | (lane_of >= size)] = -1
        steps = band.steps(len(draws) * self._thin, self._adapter.proposal, self._effort)
        for draw in draws:
            for _ in range(self._thin):
                next(steps)
            points, hidden, log_density, tally = band.walkers
            run.points[:, lanes, draw], run.watched[0, lanes, draw] = points, log_density
            run.watched[1:, lanes, draw] = hidden[run.flags]
            run.log_guesses[lanes, draw] = self._target.log_guess(hidden)
            now = np.flatnonzero(draw_of == draw)
            run.hidden[now] = hidden[: run.hidden.shape[1]].T[lane_of[now]]
            if tally is not None:
                tallies = [sum(tallies, tally)]
        return tallies


def _step_cost(target: ConditionalTarget) -> float:
    return tuning.FIRST_TRIES * target.cost + target.move_cost


def _bands_and_blocks(target: ConditionalTarget, draws: int) -> tuple[int, int]:
    """How many bands of chains there are, and how many blocks of lanes in each.

    More lanes share a step's fixed cost, or a machine's cores, but each needs its own warm-up.
    """
    most = max(min(draws // tuning.LEAST_LANE_DRAWS, tuning.MAX_LANES) // WIDTH, 1)
    best = math.sqrt(draws / tuning.LEAST_WARM_UP * tuning.STEP_NS / _step_cost(target))
    blocks = int(np.clip(best // WIDTH, 1, most))
    shortest, longest = tuning.BAND_STEP_NS
    if most > 1 and shortest < max(blocks // 2, 1) * WIDTH * _step_cost(target) < longest:
        return 2, max(blocks // 2, 1)
    return 1, blocks


def _split(walkers: Walkers, bands: int) -> list[Walkers]:
    parts = zip(*(np.hsplit(each, bands) for each in walkers[:3]), strict=True)
    return [Walkers(*map(np.ascontiguousarray, own)) for own in parts]


def _joined(bands: list[Walkers]) -> Walkers:
    if len(bands) == 1:
        return bands[0]
    points, hidden, log_density, tallies = zip(*bands, strict=True)
    tally = None if tallies[0] is None else np.sum(tallies, axis=0)
    return Walkers(np.hstack(points), np.hstack(hidden), np.hstack(log_density), tally)


def drifting(before: Floats, after: Floats) -> bool:
    """Whether the chains have moved together, which at equilibrium they do not."""
    changes = after - before
    error = changes.std(axis=1, ddof=1) / math.sqrt(changes.shape[1])
    return bool((np.abs(changes.mean(axis=1)) > tuning.DRIFT_ERRORS * error).any())
