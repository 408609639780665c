"""`Fit`, and how one is made."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Unpack

from inlier.data.observations import observe
from inlier.data.spec import PER_ROW_OPTIONS, Options, Spec
from inlier.data.table import Table, as_table
from inlier.errors import FitWarning, InputError
from inlier.models.posterior import Posterior
from inlier.outputs import PathName, replacing
from inlier.parallel import serial_blas
from inlier.results import export, prediction
from inlier.results.checks import concerns
from inlier.results.inference import infer
from inlier.results.outliers import OUTLIER
from inlier.results.result import Result
from inlier.text import printable
from inlier.views.model_text import model_text
from inlier.views.progress import shown_progress
from inlier.views.terminal import fit_text

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from inlier.results.storage import SavedRecord


class Fit(Result):
    """A posterior for a relation, and for each row's being an outlier. Print it for the answer."""

    source: str | None = None  # the file that the data came from, which no output may replace

    def __str__(self) -> str:
        return fit_text(self)

    __repr__ = __str__

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled as it is saved, with any function: the posterior itself holds closures."""
        from inlier.results.storage import contents_of, own_function

        return _unpickled, (contents_of(self), own_function(self)), {"source": self.source}

    def describe(self) -> str:
        """The likelihood and the priors, as text."""
        return model_text(self.posterior)

    def to_dict(self, threshold: float = OUTLIER) -> dict[str, Any]:
        """What `inlier fit --json` prints."""
        return export.to_dict(self, threshold)

    def plot(self, ax: Axes | None = None, threshold: float = OUTLIER) -> Axes:
        """Draw the relation over the data. `inlier.plots` has the other pictures."""
        from inlier.views.plots import plot_fit

        return plot_fit(self, ax, threshold=threshold)

    def report(self, path: PathName, threshold: float = OUTLIER) -> None:
        """Write one self-contained HTML file: the answer, pictures, checks and methods."""
        from inlier.views.report import report_html

        with replacing(path, self.source) as partial:
            partial.write_text(report_html(self, threshold), encoding="utf-8")

    def _repr_html_(self) -> str:
        from inlier.views.report import notebook_html

        return notebook_html(self)

    def save(self, path: PathName) -> None:
        """Write one file that `inlier.load` opens, in this release and in every later one."""
        from inlier.results.storage import write

        with replacing(path, self.source) as partial:
            write(self, partial)

    def to_arviz(self) -> Any:
        """An xarray DataTree for ArviZ, with the pointwise log likelihood."""
        from inlier.results.arviz import to_datatree

        return to_datatree(self)

    def sensitivity(self) -> pd.DataFrame:
        """How the coefficients and flags move under other outlier models and other priors."""
        from inlier.results.sensitivity import sensitivity

        return sensitivity(self)

    def predict(self, new: Any, *, yerr: Any = None) -> pd.DataFrame:
        """The relation's mean and 95% interval at each row of `new`, and that of a new inlier.

        The new inlier's interval covers scatter, and its error bar if `new` has the fit's `yerr`
        column or `yerr` is given here.
        """
        return prediction.predict(self, as_table(new), yerr)

    def classify(
        self, new: Any, threshold: float = OUTLIER, **options: Unpack[Options]
    ) -> pd.DataFrame:
        """`points()` for new measurements, without a refit. `options` replace the per-row ones."""
        table = as_table(new)
        observations = observe(self._spec_for(table, options), table, like=self.observations)
        p_outlier = prediction.outlier_probabilities_of(self, observations)
        return self._points(observations, p_outlier, self.relation_at(observations.x), threshold)

    def refit(self, data: Any, **options: Unpack[Options]) -> Fit:
        """The same model and options on other data. `options` replace some of them."""
        table = as_table(data)
        return warned(run(self._spec_for(table, options), table))

    def _spec_for(self, table: Table, options: Options) -> Spec:
        """An array belongs to the rows it came with, so other rows need a column in its place."""

        def column_for(name: str, array: Any) -> str | None:
            if name in table.names or name == "label":
                return name if name in table.names else None
            raise InputError(
                f"This fit took {name} as an array, which belongs to its own rows. Give the new "
                f"data a column '{name}', or pass {name.removesuffix('_lower')}= again."
            )

        cleared = {name: None for name in options if name in PER_ROW_OPTIONS}
        return self.spec.with_options(cleared).map_arrays(column_for).with_options(options)


def run(spec: Spec, table: Table) -> Fit:
    """Fit, without raising the fit's warnings."""
    with shown_progress(spec.progress) as progress, serial_blas():
        posterior = Posterior(spec, observe(spec, table))
        fit = Fit(*infer(posterior, progress))
        fit.warnings = concerns(fit)
    fit.source = table.path
    return fit


def load(path: PathName, *, function: Callable[..., Any] | None = None) -> Fit:
    """Open a saved fit. Code is never stored, so a fit from `fit_curve` needs its `function`."""
    from inlier.results.storage import read

    return _reopened(*read(path, function))


def _unpickled(contents: dict[str, Any], function: Callable[..., Any] | None) -> Fit:
    from inlier.results.storage import rebuild

    return _reopened(*rebuild(contents, function))


def _reopened(posterior: Posterior, record: SavedRecord, messages: list[str]) -> Fit:
    fit = Fit(posterior, record)
    vars(fit).update(record.results)  # saved results are never worked out again
    fit.warnings = messages
    return fit


def warned(fit: Fit) -> Fit:
    """Raise the fit's warnings, at the line that called this function's caller."""
    for message in fit.warnings:
        warnings.warn(printable(message), FitWarning, stacklevel=3)
    return fit
