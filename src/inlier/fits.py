"""`Fit`: what a user gets, and all that a user sees of it."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from inlier.arrays import Floats, Ints, Mask, usual_errors
from inlier.data.observations import observe
from inlier.data.replicates import stacked
from inlier.data.spec import Spec
from inlier.data.table import Table, as_table
from inlier.errors import FitWarning, InputError
from inlier.family import Family
from inlier.options import PER_ROW_OPTIONS
from inlier.outputs import PathName, replacing
from inlier.results import classification, export, method_bias, pipeline, prediction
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
from inlier.results.reported import reported_rows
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
        """Compute functions of the parameters, with their uncertainty.

        Each expression is evaluated for every posterior draw, so its interval allows for the errors
        of the parameters and for their correlation.

        Parameters
        ----------
        **formulas : str
            Each keyword names a value and gives its expression, as in `half_life="log(2)/rate"`. An
            expression may use the parameters, any that were `fixed`, and the values before it.

        Returns
        -------
        pandas.DataFrame
            One row for each value, with the columns of `summary`. A value that the data do not
            bound has no mean, sd or median, and the open end of its interval is infinite.
        """
        return _told(usual_errors(derived_values)(self._result, formulas, self._solution))

    def contrasts(
        self, category: str, *, reference: Any = None, by: str | None = None
    ) -> pd.DataFrame:
        """Estimate the difference between each pair of a category's levels.

        Each interval is a 95% interval by itself, with no correction for multiple comparisons.

        Parameters
        ----------
        category : str
            The categorical column whose levels to compare.
        reference : optional
            A level with which to compare each of the others. The default is to compare all pairs,
            as the later level minus the earlier.
        by : str, optional
            Another category, within each level of which the comparison is made. Without it, each
            difference is averaged over the terms that interact with the category.

        Returns
        -------
        pandas.DataFrame
            One row for each difference, with the columns of `summary`.
        """
        find = usual_errors(contrast_values)
        found = find(self._result, category, self._solution, reference=reference, by=by)
        return _told(found).rename_axis("contrast")


def _told(values: list[DerivedValue]) -> pd.DataFrame:
    """Their frame. Their warnings are raised at the line that called this function's caller."""
    for message in filter(None, (each.warning for each in values)):
        warnings.warn(message, FitWarning, stacklevel=3)
    return as_frame({each.name: each.row for each in values})


class FitSolution(_Deriving):
    """One of the distinct relations that the data support: a mode of the posterior.

    Attributes
    ----------
    probability : float
        The share of the posterior that belongs to this solution.
    """

    def __init__(self, result: Result, number: int) -> None:
        self._result, self._solution, self._own = result, number, result.solutions[number]
        self.probability = self._own.probability

    def __repr__(self) -> str:
        return repr(self._own)

    def __reduce__(self) -> tuple[Any, ...]:
        return _solution_of, (Fit(self._result), self._solution)

    @usual_errors
    def summary(self) -> pd.DataFrame:
        """Summarise each parameter over the draws of this solution alone.

        Returns
        -------
        pandas.DataFrame
            One row for each parameter, with the columns of `Fit.summary`.
        """
        return as_frame(reported_rows(self._result, self._own.table))


def _solution_of(fit: Fit, number: int) -> FitSolution:
    return fit.solutions[number]


class Fit(_Deriving):
    """A fitted relation, with its uncertainty and each row's probability of being an outlier.

    It is returned by `inlier.fit`, `fit_line`, `fit_curve` and `load`. Printing it shows each
    parameter's median ± half of its central 68% interval, the 95% interval, the flagged rows, the
    kind of noise and the convergence. Check `converged` and `warnings` before you quote a result.

    Fitted values, residuals and predictions are on the scale of the formula's left side, so they
    are logarithms for `log10(y) ~ x`. A `link` does not change their scale.
    """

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
        """The posterior draws, as a dict from each parameter's name to an array.

        Each array has the shape `(chains, draws)`, is in the units of the data, and is read-only.
        """
        return dict(self._result.draws)

    @property
    def p_outlier(self) -> Floats:
        """Each input row's probability of being an outlier, as a read-only array.

        It is NaN for a row that was dropped, and for every row under the "student" and "normal"
        models.
        """
        return self._result.p_outlier

    @property
    @usual_errors
    def solutions(self) -> list[FitSolution]:
        """The distinct relations that the data support, most probable first.

        This is a list of `FitSolution`, which usually has one entry.
        """
        return [FitSolution(self._result, each) for each in range(len(self._result.solutions))]

    @property
    @usual_errors
    def log_evidence(self) -> float:
        """The log marginal likelihood of the response given the predictors, in the data's units.

        It depends on the width of the priors, and the built-in priors take their scale from the
        data, so treat it as a guide. It is NaN if a fit has too many levels or correlated rows for
        it to be estimated.
        """
        return self._result.log_evidence

    @property
    def noise(self) -> pd.DataFrame:
        """The kinds of noise that the fit weighed, most probable first.

        This is a DataFrame with the column `probability`. A fit that weighed no alternatives has
        the single row "as stated".
        """
        import pandas as pd

        kinds = dict(self._result.record.noise or [("as stated", 1.0)])
        return pd.DataFrame({"probability": kinds.values()}, pd.Index(kinds, name="kind"))

    @property
    def converged(self) -> bool:
        """Whether the Markov chains met the targets for R-hat and effective sample size."""
        return self._result.converged

    @property
    def warnings(self) -> list[str]:
        """The messages about anything in this result that needs attention, as a list."""
        return list(self._result.warnings)

    @property
    def n(self) -> int:
        """The number of rows that were fitted, including outliers but not dropped rows."""
        return self._result.n

    def describe(self) -> str:
        """Describe the likelihood and the priors of this fit, in the units of the data.

        Returns
        -------
        str
        """
        return encodable(model_text(self._result.model))

    @usual_errors
    def summary(self, *, standardised: bool = False) -> pd.DataFrame:
        """Summarise the posterior of each parameter.

        With few rows, scales and slopes have long tails, so prefer the median and the interval to
        the mean and sd.

        Parameters
        ----------
        standardised : bool, default False
            Whether to use the centred and scaled units in which the built-in priors are defined.

        Returns
        -------
        pandas.DataFrame
            One row for each parameter. The columns are `mean`, `sd`, `median`, the central 95%
            interval from `lower` to `upper`, and the diagnostics `ess_bulk`, `ess_tail` and `rhat`.
            If the data do not bound some parameter, a last column `unbounded` marks it. It then has
            no mean, sd or median, and the open end of its interval is infinite.
        """
        result = self._result
        table = result.standardised_summary_table() if standardised else result.summary_table
        return as_frame(reported_rows(result, table))

    @usual_errors
    def points(self, threshold: float = OUTLIER) -> pd.DataFrame:
        """Tabulate the verdict, fitted value and residual of each row.

        Parameters
        ----------
        threshold : float, default 0.95
            The probability at or above which a row is flagged as an outlier.

        Returns
        -------
        pandas.DataFrame
            One row for each input row, indexed by its label, with the columns `p_outlier`,
            `verdict`, `fitted` and `residual`. The verdict is "outlier" from `threshold`,
            "investigate" from 0.25, and otherwise "inlier". It is "dropped" if the row lacks a
            needed value. `fitted` is the posterior mean of the most probable solution.
        """
        return self._result.points(threshold)

    @usual_errors
    def levels(self, group: str | None = None) -> pd.DataFrame:
        """Tabulate the random effects of a pooled group, or a curve's parameters in each level.

        For a term such as `(x | group)`, the values are departures from the relation's own
        coefficients. For a curve with `per` or `pool`, they are the parameters themselves.

        Parameters
        ----------
        group : str, optional
            The grouping column. It may be left out if the fit has only one.

        Returns
        -------
        pandas.DataFrame
            One row for each level and term, with its `median` and its 95% interval from `lower` to
            `upper`. `p_outlier` is the probability that the whole level is outlying. A value that
            the data do not bound has no median, and its open ends are infinite.
        """
        return named_group(all_levels(self._result), group).frame()

    def outliers(self, threshold: float = OUTLIER) -> list[Any]:
        """List the labels of the rows that are flagged as outliers.

        Parameters
        ----------
        threshold : float, default 0.95
            The probability at or above which a row is flagged as an outlier.

        Returns
        -------
        list
            Values of the `label` column, or else of the table's index. Data without an index are
            numbered from 0.
        """
        return labels_at(self._result.observations.labels, self.flagged_rows(threshold))

    def flagged_rows(self, threshold: float = OUTLIER) -> Ints:
        """Find the positions of the rows that are flagged as outliers.

        Parameters
        ----------
        threshold : float, default 0.95
            The probability at or above which a row is flagged as an outlier.

        Returns
        -------
        numpy.ndarray
            Positions among the input rows, counted from 0.
        """
        return self._result.flagged_rows(threshold)

    def expected_false_flags(self, threshold: float = OUTLIER) -> float:
        """Estimate how many of the flagged rows are really inliers.

        Parameters
        ----------
        threshold : float, default 0.95
            The probability at or above which a row is flagged as an outlier.

        Returns
        -------
        float
            The sum of 1 − `p_outlier` over the flagged rows.
        """
        return self._result.expected_false_flags(threshold)

    @usual_errors
    def flags(self) -> Mask:
        """Draw which rows are outliers, once for each posterior draw.

        Use this for joint questions, such as the probability that two rows are both outliers.

        Returns
        -------
        numpy.ndarray
            Booleans of shape `(chains, draws, input rows)`, at most 2 billion in all. A row that
            was dropped is always False.
        """
        return self._result.flags()

    @usual_errors
    def predict(
        self, new: Any, *, yerr: Any = None, trials: Any = None, exposure: Any = None
    ) -> pd.DataFrame:
        """Predict the response at new values of the predictors, which are taken as exact.

        Parameters
        ----------
        new : table or path
            A table with the predictors' columns. Columns in other units are converted to those of
            the fit.
        yerr : str, array or float, optional
            The error bars of the new measurements, for the predictive interval. The default is the
            fit's own `yerr` column if `new` has it. Without either, the interval covers only the
            scatter.
        trials, exposure : str, array or float, optional
            Those of the new rows, with the same default. Without either, the predictions are
            proportions or rates, and the predictive interval is for a row of the median size.

        Returns
        -------
        pandas.DataFrame
            One row for each row of `new`. `mean`, `lower` and `upper` are the relation and its 95%
            interval. `predictive_lower` and `predictive_upper` are the 95% interval of a new
            inlier.

        Notes
        -----
        With more than 200 new rows, the relation at each is taken to be Gaussian, provided that
        this agrees with the draws to within their Monte Carlo error on a sample of the rows.
        """
        return prediction.predict(
            self._result, as_table(new), yerr, trials=trials, exposure=exposure
        )

    @usual_errors
    def classify(self, new: Any, threshold: float = OUTLIER, **options: Any) -> pd.DataFrame:
        """Judge whether new measurements are outliers, without fitting again.

        Parameters
        ----------
        new : table or path
            A table with the response, the predictors and any columns that the fit's options name.
        threshold : float, default 0.95
            The probability at or above which a row is flagged as an outlier.
        **options
            Replacements for options that have a value for each row, such as `yerr`. If the fit took
            one as an array, pass it again or give `new` a column with the option's name.

        Returns
        -------
        pandas.DataFrame
            One row for each row of `new`, with the columns of `points`.
        """
        table, result = as_table(new), self._result
        spec, table = stacked(self._spec_for(table, options), table)
        observations = observe(spec, table, like=result.observations)
        return classification.classify(result, observations, threshold)

    @usual_errors
    def bias(self, levels: Any = None) -> pd.DataFrame:
        """Estimate the bias y − x, where x and y are two methods that measure the same quantity.

        Parameters
        ----------
        levels : float or sequence of float, optional
            The values of x at which to give the bias. The default is the fit's `decision_levels`,
            or else three values that span the data.

        Returns
        -------
        pandas.DataFrame
            One row for each level. `median`, `lower` and `upper` give the bias and its 95%
            interval. `percent`, `percent_lower` and `percent_upper` give them as percentages of the
            level.
        """
        return method_bias.bias(self._result, levels)

    def invert(
        self,
        y: Any,
        by: Any = None,
        *,
        x: str | None = None,
        within: tuple[Any, Any] | None = None,
        exact: bool = False,
        dilution: Any = None,
        yerr: Any = None,
        trials: Any = None,
        exposure: Any = None,
    ) -> pd.DataFrame:
        """Read x from y, as unknown samples are read from a standard curve (inverse prediction).

        The interval covers both the noise of the unknown's readings and the uncertainty of the
        relation.

        Parameters
        ----------
        y : float, array, table or path
            The readings as they were measured, before any transform in the formula. A matrix has
            one row of replicates for each unknown. A table has the response and any other
            predictors.
        by : str, list of str or array, optional
            A column, several columns, or a label for each reading. Readings with the same value are
            replicates of one unknown. A replicate that is far from the others is left out.
        x : str, optional
            The predictor to read, if there are several that could be. The default is the only
            numeric predictor, or the only one that the table lacks.
        within : (low, high), optional
            The range of x to search, with `None` for an end that you leave as it is. The default is
            the range of the fitted rows. Use it to choose a branch or to allow extrapolation.
        exact : bool, default False
            Whether `y` holds noiseless levels of the relation itself, as when finding an LD50.
        dilution : str, array or float, optional
            A factor by which to multiply each result. Replicates must share it.
        yerr : str, array or float, optional
            The readings' error bars. The default is the fit's own column if the table has it, or
            else the error bars of the standards with a similar response.
        trials, exposure : str, array or float, optional
            Those of the readings, if the table lacks the fit's own column.

        Returns
        -------
        pandas.DataFrame
            One row for each unknown, with its `median`, its 95% interval from `lower` to `upper`,
            and its `status`. The status is "ok", "below", "above", "ambiguous" or "missing", and
            only "ok" has a median. With replicates, `n` and `left_out` count the readings that were
            used and rejected.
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
        """Compute the limits of detection and quantification of a standard curve.

        Parameters
        ----------
        cv : float, default 0.1
            The relative standard deviation within which x counts as quantified.
        replicates : int, default 1
            The number of readings that are averaged for an unknown.
        x : str, optional
            The predictor to read, if there are several that could be.

        Returns
        -------
        pandas.DataFrame
            The rows `lod`, `loq` and `upper_loq`, each with its `value` and its `definition` in
            words. A value is NaN if no x in the range of the standards meets the definition. A fit
            with categories has these rows for each combination of levels.
        """
        from inlier.results.inversion import detection_limits

        return detection_limits(self._result, x, cv, replicates)

    @usual_errors
    def recoveries(self, threshold: float = OUTLIER, *, x: str | None = None) -> pd.DataFrame:
        """Read each standard back from the curve, as if it were an unknown.

        Parameters
        ----------
        threshold : float, default 0.95
            The probability at or above which a row is flagged as an outlier. Flagged rows are left
            out, unless a standard has no others.
        x : str, optional
            The predictor to read, if there are several that could be.

        Returns
        -------
        pandas.DataFrame
            One row for each standard, with the columns of `invert`. `recovery` is the estimate as a
            percentage of the nominal x.
        """
        from inlier.results.inversion import recoveries

        return recoveries(self._result, x, threshold)

    def refit(self, data: Any, **options: Any) -> Fit:
        """Fit the same formula, with the same options, to other data.

        Parameters
        ----------
        data : table or path
            The new data.
        **options
            Options of `inlier.fit` that replace this fit's own. If this fit took an option as an
            array, pass it again or give `data` a column with the option's name.

        Returns
        -------
        Fit
        """
        table = as_table(data)
        return warned(run(self._spec_for(table, options), table))

    @usual_errors
    def sensitivity(self) -> pd.DataFrame:
        """Fit again under other outlier models and other priors, and tabulate what changes.

        The variants are each other `model` that suits the data, and built-in priors that are four
        times wider and four times narrower.

        Returns
        -------
        pandas.DataFrame
            One row for this fit and one for each variant. `shift` is the largest change in a
            coefficient's median, in units of this fit's σ. `outliers` counts the flagged rows, and
            `gained` and `lost` list the labels that differ. The other columns are `converged`, and
            each coefficient's median and sd.
        """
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
        """Draw the relation over the data, with each row's probability of being an outlier.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes on which to draw a single panel. By default a new figure gets a panel for each
            predictor and one for the residuals.
        threshold : float, default 0.95
            The probability at or above which a row is marked as an outlier.
        xscale, yscale : {"linear", "log"}, optional
            The scales of the axes. By default they are chosen to suit the data.
        fold : bool or float, optional
            Whether to fold x on the fitted period, or the period on which to fold. By default a
            curve is folded if it repeats more than six times.

        Returns
        -------
        matplotlib.axes.Axes
            The first panel. Save the picture with `fit.plot().figure.savefig(path)`.

        See Also
        --------
        inlier.plots : The other pictures.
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
        """Write a self-contained HTML report with the result, pictures, checks and methods.

        The report includes the table from `sensitivity`, which takes further fits.

        Parameters
        ----------
        path : str or path
            The file to write.
        threshold : float, default 0.95
            The probability at or above which a row is flagged as an outlier.
        derive : dict, optional
            Functions of the parameters to include, as `{name: expression}`. See `derive`.
        contrasts : str, list of str or dict, optional
            The categories whose contrasts to include. Use `{category: reference level}` to compare
            each level with one reference.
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
        """Return the result as plain Python values, as `inlier fit --json` prints it.

        Parameters
        ----------
        threshold : float, default 0.95
            The probability at or above which a row is flagged as an outlier.
        derive : dict, optional
            Functions of the parameters to include, as `{name: expression}`. See `derive`.
        contrasts : str, list of str or dict, optional
            The categories whose contrasts to include. Use `{category: reference level}` to compare
            each level with one reference.

        Returns
        -------
        dict
            Its main keys are `parameters`, `points`, `solutions`, `converged` and `warnings`. NaN
            is given as `None`, so the dict can be written as strict JSON.
        """
        return export.to_dict(self._result, threshold, Derivations.asked_for(derive, contrasts))

    @usual_errors
    def to_arviz(self) -> Any:
        """Export the fit for ArviZ. This needs the `arviz` extra.

        Returns
        -------
        xarray.DataTree
            It has the groups `posterior`, `observed_data` and `log_likelihood`, with the rows'
            labels along the dimension `row`. A large fit is thinned, with a warning.
        """
        from inlier.results.arviz import to_datatree

        return to_datatree(self._result)

    @usual_errors
    def save(self, path: PathName) -> None:
        """Write the fit to one file, which `inlier.load` opens in this and every later release.

        The file contains the columns that the fit used, so sharing it shares those data. It
        contains no code.

        Parameters
        ----------
        path : str or path
            The file to write. It appears only once it is complete.
        """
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
    """Open a fit that was written by `Fit.save` or `inlier fit --save`.

    Loading runs no code, because none is stored. A fit that used your own code opens without it,
    but needs it again to predict, plot or otherwise evaluate its model.

    Parameters
    ----------
    path : str or path
        The saved fit.
    function : callable, optional
        The function that was given to `fit_curve`. One that gives a different curve is refused.
    family : Family or callable, optional
        The `Family` that the fit used, or its `logpdf`.

    Returns
    -------
    Fit

    Raises
    ------
    InputError
        If the file is incomplete, is not a saved fit, or has a newer format than this release.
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
    """Rank fits by how well they predict a row that is left out. This needs the `arviz` extra.

    The score is leave-one-out cross-validation, estimated by Pareto-smoothed importance sampling
    (PSIS-LOO).

    Parameters
    ----------
    fits : dict
        The fits, as `{name: fit}`. They must have the same response on the same rows.

    Returns
    -------
    pandas.DataFrame
        One row for each fit, best first. `elpd_loo` is the score, for which higher is better, and
        `se` is its standard error. `elpd_diff` and `diff_se` give the difference from the best fit.
        `p_loo` is the effective number of parameters, and `high_pareto_k` counts the rows whose
        estimate is unreliable. The other columns are `log_evidence`, `outliers`, `converged`, and
        each coefficient's median and sd.
    """
    from inlier.results.comparison import comparison

    frame, messages = usual_errors(comparison)(results_of(fits))
    for message in messages:
        warnings.warn(message, FitWarning, stacklevel=2)
    return frame
