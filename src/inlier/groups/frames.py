"""The result of `fit_groups`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from inlier.arrays import Floats, Ints
from inlier.errors import InputError
from inlier.groups.chunks import Outcome
from inlier.groups.keys import key_texts
from inlier.results.outliers import verdicts
from inlier.text import counted, printable, quoted, unused_name


@dataclass(frozen=True, eq=False, repr=False)
class GroupFits:
    """One fit for each group, as tidy frames in the order of the keys.

    Attributes
    ----------
    parameters
        A row for each group and parameter: `group`, `parameter`, the columns of `Fit.summary`,
        `converged` and `reason`. A group that could not be fitted has one row, with the reason.
    points
        A row for each input row, in order: `group` and the columns of `Fit.points`. For a Dask
        DataFrame it is one too.
    groups
        A row for each group: `n`, `converged`, `solutions`, `log_evidence`, `reason`, `warnings`.
    draws
        With `keep_draws`, `{key: {parameter: array (chain, draw)}}`; else empty.
    warnings
        What needs attention, in a few sentences.
    """

    parameters: pd.DataFrame
    points: Any
    groups: pd.DataFrame
    draws: dict[Any, dict[str, Floats]]
    warnings: list[str]

    @property
    def converged(self) -> bool:
        """Whether every group that could be fitted converged."""
        return bool((self.groups["converged"] | self.groups["reason"].notna()).all())

    @property
    def headline(self) -> str:
        return f"Fitted {self.groups['reason'].isna().sum():,} of {len(self.groups):,} groups."

    def __repr__(self) -> str:
        return "\n".join([self.headline, *(f"Warning: {message}" for message in self.warnings)])


def assemble(keys: pd.DataFrame, outcome: Outcome, points: Any, unkeyed: int) -> GroupFits:
    """`outcome` numbers its groups by their rows in `keys`."""
    groups, parameters = (_by_group(outcome[table]) for table in ("groups", "parameters"))
    of_parameter, draws = parameters.pop("group"), groups.pop("draws")
    del groups["group"]
    parameters |= {name: groups[name][of_parameter] for name in ("converged", "reason")}
    each = np.arange(len(keys))
    overview = _keyed(keys, each, groups)
    if overview["reason"].notna().all():
        raise InputError(f"No group could be fitted. {_first(overview, 'reason')}")
    whole_keys = keys.iloc[:, 0] if keys.shape[1] == 1 else keys.itertuples(index=False, name=None)
    return GroupFits(
        _keyed(keys, of_parameter, parameters),
        points,
        overview,
        {key: found for key, found in zip(whole_keys, draws, strict=True) if found},
        list(_concerns(overview, unkeyed)),
    )


def points_frame(
    keys: pd.DataFrame, of_row: Ints, outcome: Outcome, threshold: float
) -> pd.DataFrame:
    """For every row, whose group is in `of_row`."""
    kept, groups = outcome["points"]["row"], outcome["groups"]
    columns: dict[str, Any] = {"p_outlier": None, "verdict": None}
    for name in ("p_outlier", "fitted", "residual"):
        columns[name] = np.full(len(of_row), np.nan)
        columns[name][kept] = outcome["points"][name]
    columns["verdict"] = verdicts(columns["p_outlier"], kept, threshold)
    columns["verdict"][np.isin(of_row, groups["group"][groups["n"] == 0])] = "failed"
    return _keyed(keys, of_row, columns)


def _by_group(columns: dict[str, Any]) -> dict[str, Any]:
    order = np.argsort(columns["group"], kind="stable")
    return {name: values[order] for name, values in columns.items()}


def _keyed(keys: pd.DataFrame, groups: Ints, columns: dict[str, Any]) -> pd.DataFrame:
    """The columns, after the key of each row's group; −1 stands for none."""
    named = {"group": keys.iloc[:, 0]}
    if keys.shape[1] > 1:
        named["group"] = pd.Series([", ".join(key) for key in key_texts(keys)], dtype="string")
        for name, key in keys.items():
            named[unused_name(str(name), {*named, *columns})] = key
    if (groups < 0).any():  # whole numbers must not become floats to make room for NaN
        named = {n: k.convert_dtypes() if k.dtype.kind in "biu" else k for n, k in named.items()}
    frame = {name: key.array.take(groups, allow_fill=True) for name, key in named.items()}
    for name, values in columns.items():
        frame[name] = pd.array(values, dtype=_text_type()) if values.dtype == object else values
    return pd.DataFrame(frame, copy=False)


def _text_type() -> Any:
    """The type that this version of pandas gives to text, even where all of it is missing."""
    return pd.Series([""]).dtype


def _concerns(groups: pd.DataFrame, unkeyed: int) -> Iterator[str]:
    def share(which: pd.Series) -> str:
        return f"{which.sum():,} of {len(groups):,} groups"

    failed = groups["reason"].notna()
    if unkeyed:
        yield f"Left out {counted(unkeyed, 'row')} with a missing key."
    if failed.any():
        yield f"{share(failed)} could not be fitted. {_first(groups, 'reason')}"
    if (stuck := ~groups["converged"] & ~failed).any():
        yield f"{share(stuck)} did not converge. Do not publish their numbers; more draws may help."
    if (warned := groups["warnings"].notna()).any():
        yield f"There are warnings for {share(warned)}. {_first(groups, 'warnings')}"


def _first(groups: pd.DataFrame, column: str) -> str:
    first = groups.iloc[int(groups[column].notna().argmax())]
    return printable(f"In group {quoted(first['group'])}: {first[column]}")
