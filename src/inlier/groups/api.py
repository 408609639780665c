"""`fit_groups`"""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

from inlier.data.functions import start_values
from inlier.data.sources import is_a
from inlier.data.spec import Spec
from inlier.errors import FitWarning, InputError
from inlier.family import Family
from inlier.groups.checkpoint import Checkpoint
from inlier.groups.chunks import Job
from inlier.groups.results import GroupFits
from inlier.groups.tables import fit_table
from inlier.options import takes_options
from inlier.outputs import PathName, check_destination
from inlier.results.derived import Categories, Derivations
from inlier.results.outliers import OUTLIER, checked_threshold
from inlier.views.progress import shown_progress

ESS = 400  # the bulk ESS of each coefficient, unless the user sets the draws
_DRAWS = 896  # in all chains, which seldom falls short of it


@takes_options
def fit_groups(
    formula: str,
    data: Any,
    by: str | Sequence[str],
    executor: Any = None,
    *,
    function: Callable[..., Any] | None = None,
    threshold: float = OUTLIER,
    keep_draws: bool = False,
    checkpoint: PathName | None = None,
    derive: Mapping[str, str] | None = None,
    contrasts: Categories | None = None,
    **options: Any,
) -> GroupFits:
    """Fit the same formula separately to each group of rows.

    A group's result depends only on its rows, its key and the seed. A group that cannot be fitted
    is reported with the reason, and does not stop the others. Unless you set `draws`, each group
    gets enough draws for an effective sample size of about 400 on every coefficient.

    Parameters
    ----------
    formula : str
        The relation to fit, as for `inlier.fit`.
    data : table, path or Dask DataFrame
        Anything that `inlier.fit` accepts. A Dask DataFrame is fitted without being collected.
    by : str or list of str
        The columns or index levels whose values identify the groups.
    executor : Dask client or concurrent.futures.Executor, optional
        Where the fits run. By default a large job is spread over `threads` worker processes.
    function : callable, optional
        A curve `f(x, a, b, ...)`, as for `inlier.fit_curve`. The formula then only names the
        columns of the response and the predictors.
    threshold : float, default 0.95
        The probability at or above which a row's verdict is "outlier".
    keep_draws : bool, default False
        Whether to keep the posterior draws of every group, in the result's `draws`.
    checkpoint : path, optional
        A file in which finished groups are recorded, so that the same call can resume after an
        interruption. It cannot be used with a Dask DataFrame or a `function`.
    derive : dict, optional
        Values to compute from each group's parameters, as `{name: expression}`.
    contrasts : str, list of str or dict, optional
        The categories whose levels to compare within each group. Use `{category: reference level}`
        to compare each level with one reference.

    Returns
    -------
    GroupFits
        Tables of the parameters, rows and groups, with methods to rank, plot and report them.

    Raises
    ------
    InputError
        If the formula or an option cannot be used, or if no group can be fitted.
    """
    spec = Spec(formula).with_options(options)
    checked_threshold(threshold)
    if "draws" not in options:
        spec = replace(spec, draws=max(2 * math.ceil(_DRAWS / 2 / spec.chains), 100))
    if function is not None:
        spec = _with_function(spec, function)
    if isinstance(family := spec.family, Family):
        spec = replace(spec, family=replace(family, logpdf=_portable(family.logpdf)))
    wanted = Derivations.asked_for(derive, contrasts)
    job = Job(spec, keep_draws, 0 if "draws" in options else ESS, threshold, wanted)
    by = _key_names(by)
    if checkpoint is not None and not isinstance(checkpoint, Checkpoint):
        checkpoint = check_destination(
            checkpoint, data if isinstance(data, str | PathLike) else None
        )

    with shown_progress(spec.progress) as progress:
        if not is_a(data, "dask.dataframe", "DataFrame"):
            fits = fit_table(job, data, by, executor, checkpoint, progress)
        elif spec.ycov is not None:
            raise InputError("ycov needs a table in memory, not a Dask DataFrame.")
        elif checkpoint is None:
            from inlier.groups.partitions import fit_partitions

            fits = fit_partitions(job, data, by, executor, progress)
        else:
            raise InputError("A checkpoint needs a table in memory, not a Dask DataFrame.")
    for message in fits.warnings:
        warnings.warn(message, FitWarning, stacklevel=2)
    return fits


def _key_names(by: Any) -> list[str]:
    names = list(by) if isinstance(by, list | tuple) else [by]
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError("by must be a column's name, or a list of names.")
    return list(dict.fromkeys(names))


def _portable(function: Callable[..., Any]) -> Any:
    """The wrapper takes a lambda through any executor's pickle."""
    from joblib import wrap_non_picklable_objects

    return wrap_non_picklable_objects(function)


def _with_function(spec: Spec, function: Callable[..., Any]) -> Spec:
    start, curve = start_values(function, spec.start), _Curve(_portable(function))
    return replace(spec, formula=f"{spec.formula} + 0", function=curve, start=start)


@dataclass(frozen=True)
class _Curve:
    """Gives one predictor as (n,), whatever its name."""

    function: Callable[..., Any]

    def __call__(self, x: Any, *parameters: Any) -> Any:
        return self.function(x[0] if x.ndim == 2 and len(x) == 1 else x, *parameters)
