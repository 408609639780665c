"""Fitting the groups of a table that is in memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from inlier.arrays import Ints, Mask
from inlier.data.cells import Cells
from inlier.data.extracts import Extract, used_columns
from inlier.data.observations import stated_covariance
from inlier.data.replicates import stacked
from inlier.data.spec import Spec
from inlier.data.table import Table, as_table
from inlier.errors import InputError
from inlier.groups.checkpoint import fingerprint, open_checkpoint
from inlier.groups.chunks import Chunk, Job, Outcome, cut, merged
from inlier.groups.faults import EarlyStop
from inlier.groups.frames import assemble, points_frame
from inlier.groups.keys import Grouping
from inlier.groups.results import GroupFits
from inlier.groups.workers import count_workers, fit_pieces
from inlier.outputs import PathName
from inlier.progress import Progress
from inlier.text import unused_name

NO_GROUPS = "There are no groups: no row of the table has a whole key."


def fit_table(
    job: Job,
    data: Any,
    by: Sequence[str],
    executor: Any,
    checkpoint: PathName | None,
    progress: Progress,
) -> GroupFits:
    given = as_table(with_index_keys(data, by))
    spec, table = stacked(job.spec, given)
    job = replace(job, spec=spec)
    labels = labels_of(spec, data, table) if table is given else pd.Index(table.index, name="label")
    job, extract = extract_columns(job, table, labels)
    grouping = Grouping.of(table, [table.resolve(name) for name in by])
    if not len(grouping):
        raise InputError(NO_GROUPS)
    rows = TableRows(job, table.path, grouping, extract, labels)
    return rows.fitted(job, progress, executor, checkpoint)


@dataclass(frozen=True)
class TableRows:
    """The `GroupRows` of a table that is in memory."""

    job: Job
    path: str | None
    grouping: Grouping
    extract: Extract
    labels: pd.Index

    def chunk(self, groups: Ints, keys: pd.DataFrame) -> Chunk:
        labelled = replace(self.extract, index=self.labels.to_numpy())
        return Chunk.of(groups, self.grouping, labelled)

    def fitted(
        self, job: Job, progress: Progress, executor: Any = None, checkpoint: PathName | None = None
    ) -> GroupFits:
        keys, of_row = self.grouping.keys, self.grouping.of_row
        outcomes = _outcomes(job, self.grouping, self.extract, executor, checkpoint, progress)
        outcome = merged(list(outcomes))
        points = points_frame(keys, of_row, outcome, job.threshold).set_axis(self.labels)
        return assemble(keys, outcome, points, int((of_row < 0).sum()), self)


def with_index_keys(data: Any, by: Sequence[str]) -> Any:
    """As in pandas, a key may be a level of the index."""
    if not isinstance(data, pd.DataFrame):
        return data
    levels = [name for name in by if name in data.index.names and name not in data.columns]
    return data.assign(**{n: data.index.get_level_values(n) for n in levels}) if levels else data


def labels_of(spec: Spec, data: Any, table: Table) -> pd.Index:
    if spec.label is None:
        return data.index if isinstance(data, pd.DataFrame) else pd.Index(table.index)
    column = isinstance(spec.label, str)
    labels = table.raw(spec.label) if column else table.option_cells(spec.label, "label").native()
    return pd.Index(labels, name="label", tupleize_cols=False)


def extract_columns(job: Job, table: Table, labels: pd.Index) -> tuple[Job, Extract]:
    """The used columns, with each array-valued option as one more, and a job that names them."""
    spec = replace(job.spec, label=None)
    if spec.ycov is not None:
        spec = replace(spec, ycov=stated_covariance(spec, table))
    arrays: dict[str, Cells] = {}

    def as_column(option: str, array: Any) -> str:
        name = unused_name(option, {*table.names, *arrays, *(spec.start or ())})
        arrays[name] = table.option_cells(array, option)
        return name

    own = Extract.of(table, used_columns(spec, table.names))
    spec = spec.map_arrays(as_column)
    index = range(len(table)) if isinstance(labels, pd.RangeIndex) else labels.to_numpy()
    return replace(job, spec=spec), replace(own, columns={**own.columns, **arrays}, index=index)


def _outcomes(
    job: Job,
    grouping: Grouping,
    extract: Extract,
    executor: Any,
    path: PathName | None,
    progress: Progress,
) -> Iterator[Outcome]:
    """Each group once: from the checkpoint, else fitted now."""
    workers = count_workers(executor, job.spec.threads)
    watch = EarlyStop(job.spec, list(extract.columns), len(grouping))
    waiting: Mask = np.ones(len(grouping), dtype=bool)
    with ExitStack() as stack:
        checkpoint = None
        if path is not None:
            run = fingerprint(job, grouping, extract)
            checkpoint = stack.enter_context(open_checkpoint(path, run))
            for outcome in checkpoint.outcomes():
                if waiting[groups := outcome["groups"]["group"]].all():  # two runs may overlap
                    waiting[groups] = False
                    yield outcome
        progress.begin(f"Fitting {len(grouping):,} groups", len(grouping))
        progress.advance(int((~waiting).sum()))

        pieces = cut(np.flatnonzero(waiting), grouping, workers)
        chunk_of = partial(Chunk.of, grouping=grouping, extract=extract)
        fitting = fit_pieces(job, pieces, chunk_of, executor, workers)
        for outcome in stack.enter_context(closing(fitting)):
            watch.see(outcome)
            if checkpoint:
                checkpoint.add(outcome)
            progress.advance(len(outcome["groups"]["group"]))
            yield outcome
