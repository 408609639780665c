"""`Fit`: what a user gets, and all that a user sees of it."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from inlier.arrays import Floats, Ints, Mask, usual_errors
from inlier.data.observations import observe
from inlier.data.replicates import stacked
from inlier.data.spec import Spec
from inlier.data.table import Table, as_table
from inlier.errors import FitWarning, InputError
from inlier.family import Family
from inlier.options import PER_ROW_OPTIONS
from inlier.outputs import PathName, replacing
from inlier.results import export, method_bias, pipeline, prediction
from inlier.results.checks import unbounded
from inlier.results.curve_levels import all_levels
from inlier.results.derived import (
    Categories,
    Derivations,
    DerivedValue,
    contrast_values,
    derived_values,
)
from inlier.results.levels import named_group
from inlier.results.outliers import OUTLIER
from inlier.results.result import Result, labels_at
from inlier.results.summary import as_frame
from inlier.text import encodable, printable
from inlier.views.model_text import model_text
from inlier.views.progress import shown_progress
from inlier.views.terminal import fit_text

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from inlier.storage.fits import UserCode


class _Deriving:
    """What can be derived from all of a fit's draws, or from one solution's."""

    _result: Result
    _solution: int | None = None

    def derive(self, /, **formulas: str) -> pd.DataFrame:
        """`summary()` of arithmetic on the parameters, as in `derive(half_life="log(2)/rate")`.

        A value that the data do not bound has no mean or median, and an infinite end.
        """
        return _told(usual_errors(derived_values)(self._result, formulas, self._solution))

    def contrasts(
        self, category: str, *, reference: Any = None, by: str | None = None
    ) -> pd.DataFrame:
        """`summary()` of the difference between each pair of a category's levels.

        Parameters
        ----------
        reference
            A level with which each of the others is compared, in place of all pairs.
        by
            Another category, within each level of which they are compared. Without it, a
            difference is averaged over whatever the category interacts with.
        """
        find = usual_errors(contrast_values)
        found = find(self._result, category, self._solution, reference=reference, by=by)
        return _told(found).rename_axis("contrast")


def _told(values: list[DerivedValue]) -> pd.DataFrame:
    """Their frame. Their warnings are raised at the line that called this function's caller."""
    for message in filter(None, (each.warning for each in values)):
        warnings.warn(message, FitWarning, stacklevel=3)
    table, names = np.array([each.row for each in values]), [each.name for each in values]
    return as_frame(names, table, [each.name for each in values if each.unbounded])


class FitSolution(_Deriving):
    """One of the distinct relations that the data support, with its `probability`."""

    def __init__(self, result: Result, number: int) -> None:
        self._result, self._solution, self._own = result, number, result.solutions[number]
        self.probability = self._own.probability

    def __repr__(self) -> str:
        return repr(self._own)

    def __reduce__(self) -> tuple[Any, ...]:
        return _solution_of, (Fit(self._result), self._solution)

    @usual_errors
    def summary(self) -> pd.DataFrame:
        """As `Fit.summary`, over this solution's draws."""
        return as_frame(self._own.names, self._own.table, unbounded(self._result))


def _solution_of(fit: Fit, number: int) -> FitSolution:
    return fit.solutions[number]


class Fit(_Deriving):
    """A posterior for a relation, and for each row's being an outlier. Print it for the answer."""

    def __init__(self, result: Result, source: str | None = None) -> None:
        self._result = result
        self._source = source  # the file that the data came from, which no output may replace

    @usual_errors
    def __str__(self) -> str:
        return encodable(fit_text(self._result))

    __repr__ = __str__

    @usual_errors
    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled as it is saved, with any code of the user's: the model itself holds closures."""
        from inlier.storage.fits import UserCode, contents_of

        result = self._result
        return _unpickled, (contents_of(result), UserCode.of(result.spec), self._source)

    @usual_errors
    def _repr_html_(self) -> str:
        from inlier.views.report import notebook_html

        return notebook_html(self._result)

    @property
    def draws(self) -> dict[str, Floats]:
        """For each parameter, a read-only array (chain, draw) in the data's units."""
        return dict(self._result.draws)

    @property
    def p_outlier(self) -> Floats:
        """For each input row, read-only. NaN for a dropped row, or in a model with no outliers."""
        return self._result.p_outlier

    @property
    @usual_errors
    def solutions(self) -> list[FitSolution]:
        """The distinct relations that the data support, likeliest first."""
        return [FitSolution(self._result, each) for each in range(len(self._result.solutions))]

    @property
    @usual_errors
    def log_evidence(self) -> float:
        """The log marginal likelihood of y, in its own units, given x."""
        return self._result.log_evidence

    @property
    def noise(self) -> pd.DataFrame:
        """The kinds of noise that were weighed, likeliest first, with the `probability` of each."""
        import pandas as pd

        kinds = dict(self._result.record.noise or [("as stated", 1.0)])
        return pd.DataFrame({"probability": kinds.values()}, pd.Index(kinds, name="kind"))

    @property
    def converged(self) -> bool:
        """Whether the chains met the targets for R-hat and effective sample size."""
        return self._result.converged

    @property
    def warnings(self) -> list[str]:
        """What needs your attention."""
        return list(self._result.warnings)

    @property
    def n(self) -> int:
        """How many rows were fitted."""
        return self._result.n

    def describe(self) -> str:
        """The likelihood and the priors, as text."""
        return encodable(model_text(self._result.model))

    @usual_errors
    def summary(self, *, standardised: bool = False) -> pd.DataFrame:
        """Each parameter's mean, sd, median, central 95% interval and diagnostics.

        With `standardised`, in the centred and scaled units that the priors are stated in.
        If the data do not bound some parameter, a last column `unbounded` marks it.
        """
        result = self._result
        table = result.standardised_summary_table() if standardised else result.summary_table
        return as_frame(result.model.names, table, unbounded(result))

    @usual_errors
    def points(self, threshold: float = OUTLIER) -> pd.DataFrame:
        """`p_outlier`, `verdict`, `fitted` and `residual` for each input row, indexed by label."""
        return self._result.points(threshold)

    @usual_errors
    def levels(self, group: str | None = None) -> pd.DataFrame:
        """The effects of a pooled group, by level and term: `median`, `lower` and `upper`.

        They are departures from the relation's own coefficients. `p_outlier` is the probability
        that the level as a whole is an outlier. `group` may be left out where there is one.

        For a curve with `per` or `pool` they are the parameters' own values. One that is unbounded
        has no median, and its open ends are infinite.
        """
        return named_group(all_levels(self._result), group).frame()

    def outliers(self, threshold: float = OUTLIER) -> list[Any]:
        """The labels of the rows whose `p_outlier` is at least `threshold`."""
        return labels_at(self._result.observations.labels, self.flagged_rows(threshold))

    def flagged_rows(self, threshold: float = OUTLIER) -> Ints:
        """The positions of `outliers` among the input rows, from 0."""
        return self._result.flagged_rows(threshold)

    def expected_false_flags(self, threshold: float = OUTLIER) -> float:
        """How many of `outliers` the model expects to be inliers after all."""
        return self._result.expected_false_flags(threshold)

    @usual_errors
    def flags(self) -> Mask:
        """Posterior draws of the outlier flags, (chain, draw, input row); False if dropped."""
        return self._result.flags()

    @usual_errors
    def predict(
        self, new: Any, *, yerr: Any = None, trials: Any = None, exposure: Any = None
    ) -> pd.DataFrame:
        """The relation's mean and 95% interval at each row of `new`, and that of a new inlier.

        The new inlier's interval covers scatter, and its error bar if `new` has the fit's `yerr`
        column or `yerr` is given here. The same goes for `trials` and `exposure`, without which
        the numbers are proportions or rates.
        """
        return prediction.predict(
            self._result, as_table(new), yerr, trials=trials, exposure=exposure
        )

    @usual_errors
    def classify(self, new: Any, threshold: float = OUTLIER, **options: Any) -> pd.DataFrame:
        """`points()` for new measurements, without a refit. `options` replace the per-row ones."""
        table, result = as_table(new), self._result
        spec, table = stacked(self._spec_for(table, options), table)
        observations = observe(spec, table, like=result.observations)
        return prediction.classify(result, observations, threshold)

    @usual_errors
    def bias(self, levels: Any = None) -> pd.DataFrame:
        """Where x and y are two methods: y − x at each level of x, with its 95% interval.

        The levels are by default the fit's `decision_levels`, or three that span the data.
        """
        return method_bias.bias(self._result, levels)

    def invert(
        self,
        y: Any,
        by: Any = None,
        *,
        x: str | None = None,
        within: tuple[float | None, float | None] | None = None,
        exact: bool = False,
        dilution: Any = None,
        yerr: Any = None,
        trials: Any = None,
        exposure: Any = None,
    ) -> pd.DataFrame:
        """Read x from y: each unknown's `median`, 95% interval (`lower`, `upper`) and `status`.

        The interval covers the unknown's own noise and the doubt about the relation. An unknown
        that is "below", "above" or "ambiguous" has limits, and no median.

        Parameters
        ----------
        y
            Readings as they were measured, before any transform in the formula. A matrix has a
            row of replicates for each unknown. A table has the response and any other predictors.
        by
            A column, a list of columns, or a label for each reading. Readings that agree in it are
            replicates, of which a wild one is left out.
        x
            The predictor to read, where several could be.
        within
            The range of x to search. By default it is that of the fitted rows.
        exact
            Whether y holds levels of the relation itself, as for the dose that kills a half.
        dilution
            A factor on each result.
        yerr, trials, exposure
            Those of the readings, if the table lacks the fit's own columns.
        """
        from inlier.results.inversion import invert

        options = {"dilution": dilution, "yerr": yerr, "trials": trials, "exposure": exposure}
        found = usual_errors(invert)(
            self._result, y, by, x=x, within=within, exact=exact, **options
        )
        for message in found.warnings:
            warnings.warn(message, FitWarning, stacklevel=2)
        return found.frame

    @usual_errors
    def detection_limits(
        self, *, cv: float = 0.1, replicates: int = 1, x: str | None = None
    ) -> pd.DataFrame:
        """The `value` and `definition` of the limits of detection and of quantification.

        `cv` is the relative sd with which x counts as quantified, from the mean of `replicates`.
        """
        from inlier.results.inversion import detection_limits

        return detection_limits(self._result, x, cv, replicates)

    @usual_errors
    def recoveries(self, threshold: float = OUTLIER, *, x: str | None = None) -> pd.DataFrame:
        """Each standard read back as `invert` would, with its `recovery` in percent."""
        from inlier.results.inversion import recoveries

        return recoveries(self._result, x, threshold)

    def refit(self, data: Any, **options: Any) -> Fit:
        """The same model and options on other data. `options` replace some of them."""
        table = as_table(data)
        return warned(run(self._spec_for(table, options), table))

    @usual_errors
    def sensitivity(self) -> pd.DataFrame:
        """How the coefficients and flags move under other outlier models and other priors."""
        from inlier.results.sensitivity import sensitivity

        return sensitivity(self._result)

    def plot(
        self,
        ax: Axes | None = None,
        threshold: float = OUTLIER,
        *,
        xscale: str | None = None,
        yscale: str | None = None,
        fold: bool | float | None = None,
    ) -> Axes:
        """Draw the relation over the data. `inlier.plots` has the other pictures.

        `xscale` and `yscale` are "linear" or "log". `fold` is True, False, or the period to fold
        on. By default a curve gets whichever suits its data.
        """
        from inlier.views.plots import plot_fit

        return usual_errors(plot_fit)(
            self._result, ax, threshold=threshold, xscale=xscale, yscale=yscale, fold=fold
        )

    @usual_errors
    def report(
        self,
        path: PathName,
        threshold: float = OUTLIER,
        *,
        derive: Mapping[str, str] | None = None,
        contrasts: Categories | None = None,
    ) -> None:
        """Write one self-contained HTML file: the answer, pictures, checks and methods.

        `derive` is `{name: expression}`. `contrasts` is a category, a list of them, or
        `{category: reference level}`. Their values join the answer.
        """
        from inlier.views.report import report_html

        wanted = Derivations.asked_for(derive, contrasts)
        with replacing(path, self._source) as partial:
            partial.write_text(report_html(self._result, threshold, wanted), encoding="utf-8")

    @usual_errors
    def to_dict(
        self,
        threshold: float = OUTLIER,
        *,
        derive: Mapping[str, str] | None = None,
        contrasts: Categories | None = None,
    ) -> dict[str, Any]:
        """What `inlier fit --json` prints. `derive` and `contrasts` are as for `report`."""
        return export.to_dict(self._result, threshold, Derivations.asked_for(derive, contrasts))

    @usual_errors
    def to_arviz(self) -> Any:
        """An xarray DataTree for ArviZ, with the pointwise log likelihood."""
        from inlier.results.arviz import to_datatree

        return to_datatree(self._result)

    @usual_errors
    def save(self, path: PathName) -> None:
        """Write one file that `inlier.load` opens, in this release and in every later one."""
        from inlier.storage.fits import write

        with replacing(path, self._source) as partial:
            write(self._result, partial)

    def _spec_for(self, table: Table, options: Mapping[str, Any]) -> Spec:
        """An array belongs to the rows it came with, so other rows need a column in its place."""

        def column_for(name: str, array: Any) -> str | None:
            if name in table.names or name == "label":
                return name if name in table.names else None
            raise InputError(
                f"This fit took {name} as an array, which belongs to its own rows. Give the new "
                f"data a column '{name}', or pass {name.removesuffix('_lower')}= again."
            )

        lacks_errors = options.get("ycov") is None and options.get("yerr") is None
        if self._result.spec.ycov is not None and lacks_errors:
            raise InputError("This fit's ycov belongs to its own rows. Give yerr or ycov again.")
        cleared = {name: None for name in options if name in PER_ROW_OPTIONS} | {"ycov": None}
        return self._result.spec.with_options(cleared).map_arrays(column_for).with_options(options)


def result_of(fit: Fit) -> Result:
    """What the package's own views and commands work on."""
    if not isinstance(fit, Fit):
        raise InputError(f"This takes a fit, not {type(fit).__name__}.")
    return fit._result


def results_of(fits: Mapping[str, Fit]) -> dict[str, Result]:
    if not (isinstance(fits, Mapping) and fits and all(isinstance(f, Fit) for f in fits.values())):
        raise InputError("Give the fits with their names, as {'name': fit, ...}.")
    return {name: fit._result for name, fit in fits.items()}


@usual_errors
def run(spec: Spec, table: Table) -> Fit:
    """Fit, without raising the fit's warnings."""
    spec = spec.map_arrays(lambda name, array: copy.copy(array))  # the caller may change it
    spec, table = stacked(spec, table)
    with shown_progress(spec.progress) as progress:
        return Fit(pipeline.run(spec, observe(spec, table), progress), table.path)


def warned(fit: Fit) -> Fit:
    """Raise the fit's warnings, at the line that called this function's caller."""
    for message in fit.warnings:
        warnings.warn(printable(message), FitWarning, stacklevel=3)
    return fit


@usual_errors
def load(
    path: PathName,
    *,
    function: Callable[..., Any] | None = None,
    family: Family | Callable[..., Any] | None = None,
) -> Fit:
    """Open a saved fit.

    Code is never stored. To evaluate its model, a fit from `fit_curve` needs its `function` again,
    and one with a `Family` needs that `family`, or its `logpdf`.
    """
    from inlier.storage.fits import UserCode, read

    return Fit(
        read(path, UserCode(function, family.logpdf if isinstance(family, Family) else family))
    )


@usual_errors
def _unpickled(contents: dict[str, Any], code: UserCode, source: str | None) -> Fit:
    from inlier.storage.fits import rebuild

    return Fit(rebuild(contents, code), source)


def compare(fits: Mapping[str, Fit]) -> pd.DataFrame:
    """Rank fits of the same rows by how well they predict a row left out, best first.

    Needs the `arviz` extra. docs/guides/comparing.md explains the columns.
    """
    from inlier.results.comparison import comparison

    frame, messages = usual_errors(comparison)(results_of(fits))
    for message in messages:
        warnings.warn(message, FitWarning, stacklevel=2)
    return frame
