"""The piece of work that a worker gets: some groups, with only their rows and the used columns."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from inlier.arrays import Ints, usual_errors
from inlier.data.extracts import Extract
from inlier.data.observations import observe
from inlier.data.spec import Spec
from inlier.errors import InputError
from inlier.groups.independence import by_value, seed_of
from inlier.parallel import serial_blas
from inlier.progress import Progress
from inlier.results.derived import NOTHING, Derivations, DerivedValue
from inlier.results.outliers import OUTLIER
from inlier.results.pipeline import checked, choose, explore, sample_likely, weigh
from inlier.results.reported import reported_rows
from inlier.results.result import Result
from inlier.results.summary import COLUMNS, is_unbounded
from inlier.text import printable, unused_name

if TYPE_CHECKING:
    from inlier.groups.keys import Grouping

_ROWS_FOR_A_FIT = 200  # these cost about as much as a fit's fixed part
_MOST_FITS = 64  # in a chunk, which is the work that an interruption loses on each worker
_CHUNKS_FOR_A_WORKER = 8
_DRAWS_HELD = 2**14  # of all the groups that are sampled before any is summed up

Columns = dict[str, NDArray[Any]]
# The tables "groups", "parameters" and "points". Arrays, since a million small objects are costly.
Outcome = dict[str, Columns]

_TYPES: dict[str, dict[str, Any]] = {
    "groups": {
        "group": np.int64,
        "n": np.int64,
        "converged": bool,
        "solutions": np.int64,
        "log_evidence": float,
        "reason": object,
        "warnings": object,
        "outliers": np.int64,
        "underived": object,  # why it lacks a derived value that was asked for
        "draws": object,
    },
    "parameters": {"group": np.int64, "parameter": object}
    | dict.fromkeys(COLUMNS, float)
    | {"unbounded": bool, "role": np.int8},
    "points": {"row": np.int64} | dict.fromkeys(("p_outlier", "fitted", "residual"), float),
}


MESSAGE_BREAK = "\n"  # between a group's warnings


class Role(IntEnum):
    """Of a row of the table "parameters"."""

    NOISE = 0
    RELATION = 1
    DERIVED = 2


@dataclass(frozen=True)
class Job:
    """What all groups share. No option of `spec` is an array."""

    spec: Spec
    keep_draws: bool
    least_ess: float  # of each coefficient; a group that falls short gets more draws
    threshold: float = OUTLIER
    wanted: Derivations = NOTHING


@dataclass(frozen=True)
class Chunk:
    groups: Ints
    keys: list[tuple[str, ...]]
    sizes: Ints
    extract: Extract  # group after group

    @staticmethod
    def of(groups: Ints, grouping: Grouping, extract: Extract) -> Chunk:
        rows, sizes = grouping.rows_of(groups)
        return Chunk(groups, grouping.texts(groups), sizes, extract.take(rows))

    def take(self, places: Ints) -> Chunk:
        """Of some groups that stand together in it."""
        start, sizes = self.sizes[: places[0]].sum(), self.sizes[places]
        rows, keys = np.arange(start, start + sizes.sum()), [self.keys[each] for each in places]
        return Chunk(self.groups[places], keys, sizes, self.extract.take(rows))


def cut(groups: Ints, grouping: Grouping, workers: int) -> list[Ints]:
    """Share the groups among chunks of about equal cost."""
    if not len(groups):
        return []
    costs = 1 + np.diff(grouping.starts)[groups] / _ROWS_FOR_A_FIT
    size = min(costs.sum() / (_CHUNKS_FOR_A_WORKER * workers), _MOST_FITS)
    return np.split(groups, np.flatnonzero(np.diff((costs.cumsum() - costs) // size)) + 1)


@usual_errors
def fit_chunk(job: Job, chunk: Chunk) -> Outcome:
    groups: list[tuple[Any, ...]] = []
    parameters: list[tuple[Any, ...]] = []
    points = []
    parts = list(_parts(job, chunk))
    with serial_blas():
        results = _fit_each(job, chunk.keys, parts)
        for group, part, result in zip(chunk.groups, parts, results, strict=True):
            if isinstance(result, _Failure):
                groups.append((group, 0, False, 0, np.nan, result.reason, None, 0, None, None))
                parameters.append((group, None, *[np.nan] * len(COLUMNS), False, Role.NOISE))
                continue
            derived, underived = _derived(result, job.wanted)
            told = [each.warning for each in derived if each.warning]
            told += [f"A derived value is missing. {underived}"] * bool(underived)
            overview = *_overview(result, told), len(result.flagged_rows(job.threshold)), underived
            groups.append((group, *overview, result.draws if job.keep_draws else None))
            parameters += [(group, *row) for row in _values(result, derived)]
            points.append(_points(result, part))
    return {
        "groups": _columns("groups", groups),
        "parameters": _columns("parameters", parameters),
        "points": _joined("points", points),
    }


def results_of(job: Job, chunk: Chunk) -> Iterator[Result | None]:
    """The fits that `fit_chunk` sums up, one at a time; None for a group that fails."""
    for key, part in zip(chunk.keys, _parts(job, chunk), strict=True):
        yield _result_of(job, key, part)


@usual_errors
def _result_of(job: Job, key: tuple[str, ...], part: Extract) -> Result | None:
    with serial_blas():
        (result,) = _fit_each(job, [key], [part])
    return None if isinstance(result, _Failure) else result


def merged(outcomes: Sequence[Outcome]) -> Outcome:
    return {table: _joined(table, [each[table] for each in outcomes]) for table in _TYPES}


def reason_for(error: Exception) -> str:
    return printable(error if isinstance(error, InputError) else f"{type(error).__name__}: {error}")


def _parts(job: Job, chunk: Chunk) -> Iterator[Extract]:
    # A function may need its rows in order, as a convolution does.
    extract = chunk.extract if job.spec.function else by_value(chunk.extract, chunk.sizes)
    ends = chunk.sizes.cumsum()
    return map(extract.take, map(np.arange, ends - chunk.sizes, ends))


@dataclass(frozen=True)
class _Failure:
    reason: str


def _fit_each(
    job: Job, keys: Sequence[tuple[str, ...]], parts: Sequence[Extract]
) -> Iterator[Result | _Failure]:
    """Each step is taken for many groups in turn, to keep its code in the processor's caches."""
    specs = [replace(job.spec, seed=seed_of(key, job.spec.seed)) for key in keys]
    if (ycov := job.spec.ycov) is not None:  # of the whole table
        blocks = (ycov[part.rows][:, part.rows] for part in parts)
        specs = [replace(spec, ycov=block) for spec, block in zip(specs, blocks, strict=True)]
    tables = (_attempt(part.table) for part in parts)
    observed = [_attempt(observe, *pair) for pair in zip(specs, tables, strict=True)]
    chosen = [_attempt(choose, *pair) for pair in zip(specs, observed, strict=True)]
    explored = [_attempt(explore, each, Progress()) for each in chosen]
    step = max(_DRAWS_HELD // (job.spec.chains * job.spec.draws), 1)
    for first in range(0, len(explored), step):
        sampled = [_attempt(sample_likely, each, job.least_ess) for each in explored[first:][:step]]
        weighed = [_attempt(weigh, each) for each in sampled]
        yield from [_attempt(checked, each) for each in weighed]


def _attempt(step: Callable[..., Any], *arguments: Any) -> Any:
    """The step's result, unless it or an earlier one failed."""
    for argument in arguments:
        if isinstance(argument, _Failure):
            return argument
    try:
        return step(*arguments)
    except Exception as error:  # whatever it is, it must not cost the other groups
        return _Failure(reason_for(error))


def _derived(result: Result, wanted: Derivations) -> tuple[list[DerivedValue], str | None]:
    """A group may lack a level, and with it a parameter, that the others have."""
    try:
        return wanted.of(result).every, None
    except InputError as error:
        return [], reason_for(error)


def _values(result: Result, derived: list[DerivedValue]) -> Iterator[tuple[Any, ...]]:
    relation, taken = set(result.model.relation.names), set(result.model.names)
    for name, row in reported_rows(result).items():
        role = Role.RELATION if name in relation else Role.NOISE
        yield sys.intern(name), *row.tolist(), is_unbounded(row), role
    for each in derived:
        taken.add(name := sys.intern(unused_name(each.name, taken)))
        yield name, *each.row.tolist(), bool(each.unbounded), Role.DERIVED


def _overview(result: Result, told: list[str]) -> tuple[Any, ...]:
    # With errors in x, the evidence for y alone would take a second run of the sampler.
    evidence = np.nan if result.observations.x_errors else result.record.joint_log_evidence
    warnings = MESSAGE_BREAK.join(map(printable, [*result.warnings, *told])) or None
    return result.n, result.converged, result.record.solution.max() + 1, evidence, None, warnings


def _points(result: Result, part: Extract) -> Columns:
    """Of the rows that the fit kept."""
    assert part.rows is not None
    return {
        "row": part.rows[result.observations.kept],
        "p_outlier": result.record.p_outlier,
        "fitted": result.fitted,
        "residual": result.observations.response.y - result.fitted,
    }


def _columns(table: str, rows: list[tuple[Any, ...]]) -> Columns:
    columns = zip(_TYPES[table].items(), zip(*rows, strict=True), strict=True)
    return {name: np.array(values, dtype) for (name, dtype), values in columns}


def _joined(table: str, parts: Sequence[Columns]) -> Columns:
    return {
        name: np.concatenate([np.empty(0, dtype), *(part[name] for part in parts)])
        for name, dtype in _TYPES[table].items()
    }
