"""Fitting the groups of a Dask DataFrame where its partitions are.

Rows are numbered, shuffled so that each group lies in one partition, and fitted there. Only the
groups' summaries come back; the points return to the partitions that their rows came from.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.callbacks import Callback

from inlier.arrays import Ints
from inlier.data.extracts import used_columns
from inlier.data.frame_units import UnitAsRead, checked, sizes_of, stated_units
from inlier.data.names import resolve
from inlier.data.replicates import Replicates
from inlier.data.table import as_table
from inlier.errors import InputError
from inlier.groups.chunks import Chunk, Job, Outcome, cut, fit_chunk, merged
from inlier.groups.faults import EarlyStop
from inlier.groups.frames import assemble, points_frame
from inlier.groups.keys import Grouping, key_order, key_texts
from inlier.groups.results import GroupFits
from inlier.groups.tables import NO_GROUPS, extract_columns, labels_of, with_index_keys
from inlier.groups.workers import count_workers, for_workers, is_client
from inlier.progress import Progress

_ROW, _LABEL = "__inlier_row__", "__inlier_label__"
_PARTITIONS_FOR_A_WORKER = 4


@dataclass(frozen=True)
class _Summary:
    """What comes back from a partition."""

    keys: pd.DataFrame
    outcome: Outcome  # without points
    unkeyed: int


def fit_partitions(
    job: Job, frame: Any, by: Sequence[str], executor: Any, progress: Progress
) -> GroupFits:
    job.spec.map_arrays(_refuse_array)
    executor = _default_client() if executor is None else executor
    names = [*map(str, with_index_keys(frame._meta, by).columns)]
    if Replicates.named_in(job.spec.formula, names):
        raise InputError("A Dask DataFrame needs one column for the response. Use its melt().")
    by, used = [resolve(name, names) for name in by], used_columns(job.spec, names)
    workers = count_workers(executor, job.spec.threads)
    stated = stated_units(frame._meta)
    whole, frame = frame, frame.rename(columns=str)
    frame = frame[[name for name in dict.fromkeys([*by, *used]) if name in frame.columns]]

    progress.begin("Counting rows")
    starts = np.cumsum([0, *frame.map_partitions(len).compute(scheduler=executor)])
    units = _units(frame, stated, executor)
    unknown = _unknown_categories(frame)
    blank = _numbered(frame._meta, by, unknown, starts, {"number": 0})
    numbered = frame.map_partitions(
        _numbered, by, unknown, starts, meta=blank, enforce_metadata=False
    )
    count = max(frame.npartitions, _PARTITIONS_FOR_A_WORKER * workers)
    # Of Dask's methods, this one works on every scheduler, and outlives a worker.
    gathered = numbered.shuffle(on=by, npartitions=count, shuffle_method="tasks")
    rows, job = FrameRows(job, whole, frame, by, units), for_workers(job)
    fit = dask.delayed(partial(_fit_partition, units=units), pure=False)
    tasks = [fit(job, part, by) for part in gathered.to_delayed()]

    watch = EarlyStop(job.spec, used)

    def see(summary: _Summary) -> None:
        watch.see(summary.outcome)
        progress.advance(1)

    progress.begin(f"Fitting {len(tasks):,} partitions", len(tasks))
    summaries, points = (_on_cluster if is_client(executor) else _here)(tasks, executor, see)
    blank = _fit_partition(job, blank, by, units)[1]
    points = _in_input_order(points, blank, starts, _index_name(job, frame))
    return assemble(*_combined(summaries), points, sum(each.unkeyed for each in summaries), rows)


@dataclass(frozen=True)
class FrameRows:
    """The `GroupRows` of a Dask DataFrame."""

    job: Job
    whole: Any
    frame: Any  # with only the columns in use
    by: list[str]
    units: Mapping[str, Any]
    path: None = None

    def chunk(self, groups: Ints, keys: pd.DataFrame) -> Chunk:
        wanted = key_texts(keys.iloc[groups])
        part = self.frame.map_partitions(_rows_with, self.by, set(wanted), meta=self.frame._meta)
        part = with_index_keys(part.compute(), self.by)
        part = part.astype(dict.fromkeys(_unknown_categories(self.frame), object))
        part.attrs = {"units": self.units}
        table = as_table(part)
        _, extract = extract_columns(self.job, table, labels_of(self.job.spec, part, table))
        grouping = Grouping.of(table, self.by)
        found = {key: position for position, key in enumerate(key_texts(grouping.keys))}
        return Chunk.of(np.array([found[key] for key in wanted]), grouping, extract)

    def fitted(self, job: Job, progress: Progress) -> GroupFits:
        return fit_partitions(job, self.whole, self.by, None, progress)


def _unknown_categories(frame: Any) -> list[str]:
    """Each partition may order such categories in its own way."""
    return [n for n, t in frame.dtypes.items() if t == "category" and not frame[n].cat.known]


def _rows_with(part: pd.DataFrame, by: list[str], keys: set[tuple[str, ...]]) -> pd.DataFrame:
    grouping = Grouping.of(as_table(with_index_keys(part, by)), by)
    groups = [position for position, key in enumerate(key_texts(grouping.keys)) if key in keys]
    return part[np.isin(grouping.of_row, groups)]


def _units(frame: Any, stated: Mapping[str, Any], executor: Any) -> dict[str, Any]:
    """The columns' units, checked against all partitions at once so that they cannot disagree."""
    units = {name: stated[name] for name in frame.columns if name in stated}
    read = [name for name, unit in units.items() if isinstance(unit, UnitAsRead)]
    tasks = [[dask.delayed(sizes_of)(part) for part in frame[name].to_delayed()] for name in read]
    for name, sizes in zip(read, dask.compute(*tasks, scheduler=executor), strict=True):
        units[name] = checked(units[name], np.concatenate(sizes))
    return units


def _refuse_array(option: str, array: Any) -> None:
    raise InputError(f"With a Dask DataFrame, {option} must be a column's name or a scalar.")


def _default_client() -> Any:
    try:
        from distributed import default_client

        return default_client()
    except (ImportError, ValueError):
        return None


def _index_name(job: Job, frame: Any) -> Any:
    return frame.index.name if job.spec.label is None else "label"


def _numbered(
    part: pd.DataFrame, by: list[str], plain: list[str], starts: Ints, partition_info: Any = None
) -> pd.DataFrame:
    rows = starts[partition_info["number"]] + np.arange(len(part))
    part = pd.DataFrame(with_index_keys(part, by)).astype(dict.fromkeys(plain, object))
    return part.assign(**{_ROW: rows, _LABEL: part.index}).reset_index(drop=True)


def _fit_partition(
    job: Job, part: pd.DataFrame, by: list[str], units: Mapping[str, Any]
) -> tuple[_Summary, pd.DataFrame]:
    part = part.sort_values(_ROW).set_index(_LABEL)
    part.attrs = {"units": units}  # a shuffle drops them
    table, rows = as_table(part), part[_ROW].to_numpy()
    labels = labels_of(job.spec, part, table)
    counts_rows = job.spec.label is None and labels.dtype.kind == "i"
    job, extract = extract_columns(job, table, pd.RangeIndex(len(rows)) if counts_rows else labels)
    grouping, extract = Grouping.of(table, by), replace(extract, rows=rows)
    pieces = cut(np.arange(len(grouping)), grouping, 1)
    outcome = merged([fit_chunk(job, Chunk.of(piece, grouping, extract)) for piece in pieces])

    outcome["points"]["row"] = np.searchsorted(rows, outcome["points"]["row"])
    points = points_frame(grouping.keys, grouping.of_row, outcome, job.threshold)
    # Whether a partition has missing keys must not decide the type of its columns.
    for position, name in enumerate(by, len(by) > 1):
        keys = part[name].convert_dtypes() if part[name].dtype.kind in "biu" else part[name]
        points.isetitem(position, keys.where(grouping.of_row >= 0).array)
    summary = _Summary(
        grouping.keys, outcome | {"points": merged([])["points"]}, int((grouping.of_row < 0).sum())
    )
    return summary, points.assign(**{_ROW: rows, _LABEL: labels.array})


def _on_cluster(
    tasks: list[Any], client: Any, see: Callable[[_Summary], None]
) -> tuple[list[_Summary], list[Any]]:
    from distributed import as_completed, futures_of

    parts = client.persist([task[which] for which in (0, 1) for task in tasks])
    summaries = []
    for future in as_completed(futures_of(parts[: len(tasks)]), loop=client.loop):
        summaries.append(future.result())
        see(summaries[-1])
    return summaries, parts[len(tasks) :]


def _here(
    tasks: list[Any], executor: Any, see: Callable[[_Summary], None]
) -> tuple[list[_Summary], list[Any]]:
    """On one of Dask's schedulers for one machine."""
    keys = {task.key for task in tasks}

    def after(key: Any, result: Any, *_: Any) -> None:
        if key in keys:
            see(result[0])

    with Callback(posttask=after):
        results = dask.compute(*tasks, scheduler=executor, optimize_graph=False)
    return [summary for summary, _ in results], [dask.delayed(part) for _, part in results]


def _combined(summaries: list[_Summary]) -> tuple[pd.DataFrame, Outcome]:
    """All keys in order, and the outcome with its groups numbered to match."""
    summaries = [each for each in summaries if len(each.keys)]
    if not summaries:
        raise InputError(NO_GROUPS)
    keys = pd.concat([each.keys for each in summaries], ignore_index=True)
    order = key_order(keys)
    numbers = np.split(np.argsort(order), np.cumsum([len(each.keys) for each in summaries]))
    outcomes = [
        each.outcome
        | {
            table: each.outcome[table] | {"group": new[each.outcome[table]["group"]]}
            for table in ("groups", "parameters")
        }
        for each, new in zip(summaries, numbers, strict=False)
    ]
    return keys.iloc[order].reset_index(drop=True), merged(outcomes)


def _in_input_order(parts: list[Any], blank: pd.DataFrame, starts: Ints, name: Any) -> Any:
    points = dd.from_delayed(parts, meta=blank, verify_meta=False)
    divisions = [*np.unique(starts)[:-1].tolist(), int(starts[-1]) - 1]
    points = points.set_index(_ROW, divisions=divisions, shuffle_method="tasks")
    return points.map_partitions(
        _relabelled, name, meta=_relabelled(points._meta, name), clear_divisions=True
    )


def _relabelled(part: pd.DataFrame, name: Any) -> pd.DataFrame:
    return part.sort_index().set_index(_LABEL).rename_axis(name)
