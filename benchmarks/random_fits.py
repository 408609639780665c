"""Random fits with a known truth: how many raise, do not converge, or are wrong without a warning?

python -m benchmarks.random_fits [--sets N] [--start INDEX] [--jobs N]
python -m benchmarks.random_fits --only INDEX

Each set is made from its index alone. It is valid input, and its model is documented to suit it.
"""

import argparse
import warnings
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special

import inlier
from benchmarks.calibration import has_warning
from benchmarks.tables import print_table

MOST_SIGMAS = 5
MOST_WIDTH = 10  # over the error of least squares, given the good rows and their true noise
FAULTS = ["exception", "not converged", "silently wrong", "silently wide"]

# What each model is documented to withstand, and the largest share of rows that is spoilt.
_IN_Y = ["gross", "one-sided", "stand-ins", "cluster in y"]
CONTAMINATION = {
    "mixture": ([*_IN_Y, "far cluster"], 0.35),
    "hogg": (_IN_Y, 0.3),
    "student": (_IN_Y, 0.15),
    "normal": ([], 0.0),
}
# (origin, unit). Every power of x1 stays distinct from the lower ones in double precision.
X_SCALES = {
    "plain": (0.0, 1.0),
    "offset": (170.0, 10.0),
    "tiny": (0.0, 1e-12),
    "huge": (5e15, 1e15),
    "Julian years": (2459000.5, 1000.0),
    "Julian days": (2459000.5, 10.0),
}
Y_SCALES = {"plain": (0.0, 1.0), "offset": (4e7, 1.0), "tiny": (0.0, 1e-18), "huge": (0.0, 1e30)}
STAND_INS = [-999.0, -99.0, 0.0, 9999.0, 9.97e36]
LEVELS, CENTRE = "abcd", "the relation at the centre"


@dataclass(frozen=True)
class Recipe:
    model: str
    rows: int
    predictors: int
    degree: int  # of the polynomial in x1
    levels: int  # of a category; 1 for none
    x_law: str
    x_scale: str
    y_scale: str
    signal: float  # a typical coefficient, over the noise
    yerr: str | None
    uncertain: int  # how many of the predictors, counted from the last, have errors
    rho: bool
    scatter: str
    limits: str | None
    log: bool
    rounded: bool
    contamination: str | None
    share: float

    def features(self):
        size = "under 20" if self.rows < 20 else "20 to 199" if self.rows < 200 else "200 or more"
        values = {
            "model": self.model,
            "rows": size,
            "predictors": "several" if self.predictors > 1 else "one",
            "x": self.x_law,
            "scale of x": self.x_scale,
            "scale of y": self.y_scale,
            "yerr": self.yerr,
            "xerr": [None, "one predictor", "several predictors"][min(self.uncertain, 2)],
            "scatter": self.scatter,
            "limits": self.limits,
            "contamination": self.contamination or "none",
        }
        present = {
            "polynomial": self.degree > 1,
            "category": self.levels > 1,
            "rho": self.rho,
            "log response": self.log,
            "rounded": self.rounded,
        }
        named = [f"{name}: {value}" for name, value in values.items() if value]
        return named + [name for name, there in present.items() if there]


@dataclass(frozen=True)
class Problem:
    recipe: Recipe
    formula: str
    data: pd.DataFrame
    options: dict
    spoilt: np.ndarray
    centre: dict  # a row in the middle of the good ones, where the relation is judged too
    truth: pd.DataFrame  # the true `value` and the ideal `error` of coefficients and centre


@dataclass(frozen=True)
class Outcome:
    index: int
    recipe: Recipe
    fault: str | None
    detail: str = ""
    warned: bool = False


def _pick(rng, weights):
    chances = np.array(list(weights.values()), float)
    return list(weights)[rng.choice(len(weights), p=chances / chances.sum())]


def _log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def draw_recipe(rng):
    model = _pick(rng, {"mixture": 11, "hogg": 3, "student": 3, "normal": 3})
    predictors = _pick(rng, {1: 12, 2: 4, 3: 3, 5: 1})
    degree, levels = _pick(rng, {1: 16, 2: 3, 3: 1}), _pick(rng, {1: 16, 2: 2, 4: 2})
    fewest = max(8, 3 * (predictors + degree + levels - 1), 6 * levels)
    yerr = _pick(rng, {None: 4, "symmetric": 4, "asymmetric": 2})
    # A predictor with errors cannot stand in a power.
    uncertain = min(_pick(rng, {0: 14, 1: 3, 2: 2, 3: 1}), predictors - (degree > 1))
    x_scales = dict.fromkeys(X_SCALES, 1) | {"plain": 4, "Julian days": int(degree < 3)}
    kinds, most = CONTAMINATION[model]
    return Recipe(
        model=model,
        rows=round(fewest * (2000 / fewest) ** (rng.random() ** 2)),
        predictors=predictors,
        degree=degree,
        levels=levels,
        x_law=_pick(rng, {"normal": 3, "uniform": 3, "skewed": 2, "replicates": 2}),
        x_scale=_pick(rng, x_scales),
        y_scale=_pick(rng, dict.fromkeys(Y_SCALES, 1) | {"plain": 4}),
        signal=round(float(_log_uniform(rng, 0.1, 100)), 2),
        yerr=yerr,
        uncertain=uncertain,
        rho=bool(yerr and uncertain and rng.random() < 0.5),
        scatter=_pick(rng, {"present": 2, "fitted but zero": 1, "off": 1}) if yerr else "present",
        limits=_pick(rng, {None: 15, "upper": 3, "lower": 1, "both": 1}),
        log=rng.random() < 0.15,
        rounded=rng.random() < 0.2,
        contamination=_pick(rng, {None: 2} | dict.fromkeys(kinds, 1)),
        share=round(rng.uniform(0.1, 1) * most, 3),
    )


def _true_predictors(recipe, rng):
    """(row, predictor), each about 0 ± 1. The others are correlated with the first."""
    shape = recipe.rows, recipe.predictors
    x = {
        "normal": lambda: rng.normal(size=shape),
        "uniform": lambda: rng.uniform(-1.7, 1.7, shape),
        "skewed": lambda: rng.lognormal(0, 0.8, shape) - 1,
        "replicates": lambda: rng.choice(np.linspace(-1.5, 1.5, recipe.degree + 4), shape),
    }[recipe.x_law]()
    correlation = rng.choice([0, 0.5, 0.8])
    x[:, 1:] = correlation * x[:, :1] + np.sqrt(1 - correlation**2) * x[:, 1:]
    return x


def _levels(recipe, rng):
    """Each row's level. The levels differ in size, and have four rows or more."""
    sure = np.arange(4 * recipe.levels) % recipe.levels
    chances = rng.dirichlet(np.full(recipe.levels, 3))
    return rng.permutation(
        np.r_[sure, rng.choice(recipe.levels, recipe.rows - len(sure), p=chances)]
    )


def _spoilt_rows(recipe, level, rng):
    """A clear minority of the rows of each level, beyond those that the coefficients use up."""
    spoilt = np.zeros(recipe.rows, bool)
    for each in range(recipe.levels if recipe.contamination else 0):
        rows = np.flatnonzero(level == each)
        most = int(0.4 * (len(rows) - recipe.predictors - recipe.degree))
        size = min(int(np.ceil(recipe.share * len(rows))), max(most, 0))
        spoilt[rng.choice(rows, size, replace=False)] = True
    return spoilt


def _design(recipe, x, level):
    powers = x[:, :1] ** np.arange(recipe.degree + 1)
    return np.column_stack([powers, x[:, 1:], level[:, None] == np.arange(1, recipe.levels)])


def _to_data_units(recipe, size):
    """The matrix that takes coefficients of the standard predictors to those of the stored ones."""
    (origin, unit), matrix = X_SCALES[recipe.x_scale], np.eye(size)
    for power in range(recipe.degree + 1):
        for lower in range(power + 1):
            matrix[lower, power] = comb(power, lower) * (-origin) ** (power - lower) / unit**power
    return matrix


def _split_normal(z, lower, upper):
    """Errors of measurement from standard Normals: a reading falls short by the upper bar."""
    short, rank = upper / (lower + upper), special.ndtr(z)
    below = upper * special.ndtri(np.minimum(rank / short, 1) / 2)
    above = -lower * special.ndtri(np.minimum((1 - rank) / (1 - short), 1) / 2)
    return np.where(rank < short, below, above)


@dataclass(frozen=True)
class ResponseScale:
    """From units of the typical noise to the formula's response, and on to the stored column."""

    origin: float
    unit: float
    log: bool

    def stored(self, values):
        if self.log:
            return 10 ** (self.origin + (self.unit * values).clip(-9, 9))
        return self.origin + self.unit * values

    def stored_error(self, error, at):
        return self.unit * error * (np.log(10) * self.stored(at) if self.log else 1)


def _response_scale(recipe, relation, rng):
    origin, unit = Y_SCALES[recipe.y_scale]
    if not recipe.log:
        return ResponseScale(origin, unit, log=False)
    dex = min(rng.uniform(0.02, 0.12), 2.5 / np.abs(relation).max())
    return ResponseScale(np.log10(origin or unit), dex, log=True)


def _thresholds(recipe, y, rng):
    """Of detection and of saturation: a value beyond one is reported as a limit."""
    share = rng.uniform(0.05, 0.4) / (2 if recipe.limits == "both" else 1)
    low, high = np.quantile(y, [share, 1 - share])
    return (
        low if recipe.limits in ("upper", "both") else -np.inf,
        high if recipe.limits in ("lower", "both") else np.inf,
    )


def _outlying(recipe, relation, doubt, spoilt, rng):
    """A value for each row, 8 or more times `doubt` from the relation."""
    # A faint flux is within its error bar of zero, so no lower value would be an outlier.
    signs = np.ones(recipe.rows) if recipe.log else rng.choice([-1, 1], recipe.rows)
    if recipe.contamination in ("gross", "one-sided"):
        sizes = doubt * _log_uniform(rng, 8, _log_uniform(rng, 12, 1000), recipe.rows)
        return relation + sizes * (signs if recipe.contamination == "gross" else signs[0])
    edge = signs[0] * relation + doubt * _log_uniform(rng, 8, 60)
    place = edge[spoilt].max() if recipe.contamination == "far cluster" else edge.max()
    return signs[0] * place + rng.choice([0.05, 1]) * rng.normal(size=recipe.rows)


def _stand_in(recipe, lowest, highest, rng):
    """A code for "no value" that no good row could have, or None if there is none."""
    codes = [each for each in STAND_INS if not lowest <= each <= highest]
    codes = [each for each in codes if each > 0 or recipe.yerr or not recipe.log]
    return rng.choice(codes) if codes else None


def _rounded(recipe, y, step):
    """The values as they are printed, and the standard deviation that this adds."""
    if recipe.log:
        step = 10 ** (np.floor(np.log10(np.abs(y))) + np.floor(np.log10(step)))
    return step * np.round(y / step), step / np.sqrt(12)


def _attempt(recipe, rng):
    """A problem, or None if by chance its good rows do not determine the relation."""
    n = recipe.rows
    x, level = _true_predictors(recipe, rng), _levels(recipe, rng)
    spoilt = _spoilt_rows(recipe, level, rng)
    if recipe.contamination == "far cluster":
        place = x[:, 0].max() + _log_uniform(rng, 3, 30 / recipe.degree)
        x[spoilt, 0] = place + rng.choice([0.02, 0.5]) * rng.normal(size=spoilt.sum())
    design = _design(recipe, x, level)
    coefficients = recipe.signal * rng.normal(size=design.shape[1])
    coefficients[2 : recipe.degree + 1] /= 3
    relation = design @ coefficients
    scale = _response_scale(recipe, relation[~spoilt], rng)

    scatter = _log_uniform(rng, 0.3, 2) if recipe.scatter == "present" else 0.0
    bar = rng.uniform(0.5, 1.5, n) if recipe.yerr else np.zeros(n)
    if recipe.log:  # as with photon noise, faint rows have the larger relative errors
        bar *= np.sqrt(scale.stored(np.median(relation[~spoilt])) / scale.stored(relation))
    uncertain = np.arange(recipe.predictors - recipe.uncertain, recipe.predictors)
    x_bars = _log_uniform(rng, 0.03, 0.5) * rng.uniform(0.6, 1.4, (n, recipe.uncertain))
    slopes = coefficients[np.where(uncertain == 0, 1, recipe.degree + uncertain)]
    noise = np.sqrt(scatter**2 + bar**2 + x_bars**2 @ slopes**2)
    # One shared factor correlates the errors of y and of the predictors.
    loadings = rng.uniform(-0.9, 0.9, 1 + recipe.uncertain) * recipe.rho
    z = loadings * rng.normal(size=(n, 1)) + np.sqrt(1 - loadings**2) * rng.normal(
        size=(n, len(loadings))
    )
    x[:, uncertain] += x_bars * z[:, 1:]
    lean = np.ones(n)
    if recipe.yerr == "asymmetric":
        # Beside other noise the model's split law is approximate, so the lean must average out.
        alone = not (scatter or recipe.uncertain or recipe.log or recipe.rounded)
        lean = rng.uniform(1.05, 1.4, n) ** (1 if alone else rng.choice([-1, 1], n))
    y_bar = scale.stored_error(bar, relation)
    error = y_bar * _split_normal(z[:, 0], 1 / lean, lean)
    y = scale.stored(relation + scatter * rng.normal(size=n)) + error

    low, high = _thresholds(recipe, y[~spoilt], rng)
    measured = ~spoilt & (low <= y) & (y <= high)
    weighted = design[measured] / noise[measured, None]
    if len(weighted) < len(coefficients) + 3 or np.linalg.matrix_rank(weighted) < len(coefficients):
        return None
    root = np.linalg.inv(np.linalg.qr(weighted, mode="r"))  # of the ideal fit's covariance
    doubt = np.hypot(noise, np.linalg.norm(design @ root, axis=1))

    if spoilt.any() and recipe.contamination != "stand-ins":
        y[spoilt] = (scale.stored(_outlying(recipe, relation, doubt, spoilt, rng)) + error)[spoilt]
    # Outliers are never limits: censored, they could not be told from good rows.
    upper, lower, rounding = ~spoilt & (y < low), ~spoilt & (y > high), 0.0
    if recipe.rounded:
        step = rng.uniform(0.3, 1.5) * np.median(noise) * scale.unit
        y, rounding = _rounded(recipe, y, step)
    y = np.select([upper, lower], [low, high], y)
    if recipe.contamination == "stand-ins":
        lowest = np.min(scale.stored(relation - 8 * doubt) - 8 * y_bar * recipe.log)
        code = _stand_in(recipe, lowest, scale.stored(relation + 8 * doubt).max(), rng)
        if code is None:
            return None
        y[spoilt] = code

    bars = [np.hypot(each, rounding) for each in (y_bar / lean, y_bar * lean)]
    data, options = _as_given(recipe, x, level, y, bars, x_bars, loadings, (upper, lower))
    middle = np.median(x[measured], axis=0, keepdims=True), np.zeros(1, int)
    truth = _truth(recipe, scale, coefficients, root, _design(recipe, *middle))
    formula = f"{'log10(y)' if recipe.log else 'y'} ~ {' + '.join(_terms(recipe))}"
    return Problem(recipe, formula, data, options, spoilt, _columns(recipe, *middle), truth)


def _terms(recipe):
    powers = [f"x1^{power}" for power in range(2, recipe.degree + 1)]
    others = [f"x{j}" for j in range(2, recipe.predictors + 1)]
    return ["x1", *powers, *others, *["g"] * (recipe.levels > 1)]


def _columns(recipe, x, level):
    origin, unit = X_SCALES[recipe.x_scale]
    columns = {f"x{j}": column for j, column in enumerate(x.T, 1)}
    return columns | {"x1": origin + unit * x[:, 0], "g": np.array(list(LEVELS))[level]}


def _as_given(recipe, x, level, y, bars, x_bars, loadings, limits):
    """The table and the options that a user would pass."""
    data = pd.DataFrame(_columns(recipe, x, level) | {"y": y})
    options = {"model": recipe.model, "scatter": recipe.scatter != "off"}
    if recipe.yerr == "symmetric":
        data["sd"], options["yerr"] = bars[0], "sd"
    elif recipe.yerr:
        (data["minus"], data["plus"]), options["yerr"] = bars, ("minus", "plus")
    names = list(data)[recipe.predictors - recipe.uncertain : recipe.predictors]
    for name, bar in zip(names, x_bars.T, strict=True):
        data[f"{name}_sd"] = bar * (X_SCALES[recipe.x_scale][1] if name == "x1" else 1)
        options.setdefault("xerr", {})[name] = f"{name}_sd"
    if recipe.rho:
        of_y, *of_x = loadings.tolist()
        loading = dict(zip(names, of_x, strict=True))
        options["rho"] = {name: of_y * loading[name] for name in names}
        options["rho"] |= {(a, b): loading[a] * loading[b] for a, b in combinations(names, 2)}
    for name, marks in zip(("upper_limit", "lower_limit"), limits, strict=True):
        if marks.any():
            data[name], options[name] = marks, name
    return data, options


def _truth(recipe, scale, coefficients, root, centre):
    numeric = [term for term in _terms(recipe) if term != "g"]
    names = ["Intercept", *numeric, *(f"g[{each}]" for each in LEVELS[1 : recipe.levels]), CENTRE]
    matrix = scale.unit * np.vstack([_to_data_units(recipe, len(coefficients)), centre])
    value = matrix @ coefficients + scale.origin * np.isin(names, ["Intercept", CENTRE])
    return pd.DataFrame({"value": value, "error": np.linalg.norm(matrix @ root, axis=1)}, names)


def make_problem(index):
    rng, problem = np.random.default_rng(index), None
    while problem is None:
        problem = _attempt(draw_recipe(rng), rng)
    return problem


def fit_of(problem, seed):
    """A warning that is not the fit's own, such as NumPy's of an overflow, is raised."""
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", inlier.FitWarning)
        return inlier.fit(
            problem.formula, problem.data, seed=seed, threads=1, progress=False, **problem.options
        )


def compared(problem, fit):
    """The truth beside each estimate, whose σ is the printed one: half of the 68% interval."""
    found = {}
    for name in problem.truth.index.drop(CENTRE):
        low, median, high = np.quantile(fit.draws[name], special.ndtr([-1, 0, 1]))
        found[name] = median, (high - low) / 2
    low, high = fit.predict(problem.centre).iloc[0][["lower", "upper"]]
    found[CENTRE] = (low + high) / 2, (high - low) / (2 * special.ndtri(0.975))
    table = problem.truth.join(pd.DataFrame(found, ["estimate", "sigma"]).T)
    return table.assign(
        sigmas=(table.estimate - table.value).abs() / table.sigma, width=table.sigma / table.error
    )


def trial(index):
    problem = make_problem(index)
    try:
        fit = fit_of(problem, index)
        table = compared(problem, fit)
    except Exception as error:
        return Outcome(index, problem.recipe, "exception", f"{type(error).__name__}: {error}")
    fault, detail, warned = None, "", has_warning(fit)
    if not fit.converged:
        fault, detail = "not converged", fit.warnings[0].partition(". ")[0]
    elif not warned and not (table.sigmas <= MOST_SIGMAS).all():
        fault = "silently wrong"
        detail = f"{table.sigmas.idxmax()} is {table.sigmas.max():.3g}σ off"
    elif not warned and table.width.max() > MOST_WIDTH:
        fault = "silently wide"
        detail = f"{table.width.idxmax()} is {table.width.max():.3g} times too wide"
    return Outcome(index, problem.recipe, fault, detail, warned)


def report(outcomes):
    by_feature = defaultdict(list)
    for outcome in outcomes:
        for feature in outcome.recipe.features():
            by_feature[feature].append(outcome)

    def row(name, some):
        counts = [sum(each.fault == fault for each in some) for fault in FAULTS]
        counts.append(sum(each.warned for each in some))
        return name, len(some), *(f"{each} ({each / len(some):.1%})" for each in counts)

    rows = [row("All", outcomes), *(row(*each) for each in sorted(by_feature.items()))]
    print_table(["Feature", "Sets", *map(str.capitalize, FAULTS), "Any warning"], rows)
    rows = [
        (fault, each.index, each.detail, ", ".join(each.recipe.features()))
        for fault in FAULTS
        for each in outcomes
        if each.fault == fault
    ]
    print_table(["Fault", "Set", "Detail", "Features"], rows)


def show(index):
    problem = make_problem(index)
    print(problem.recipe, problem.formula, problem.options, sep="\n")
    print(problem.data.assign(spoilt=problem.spoilt))
    fit = fit_of(problem, index)
    print(fit, *fit.warnings, compared(problem, fit).to_string(), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--sets", type=int, default=5000, help="how many sets to fit")
    parser.add_argument("--start", type=int, default=0, help="the index of the first")
    parser.add_argument("--jobs", type=int, default=-1, help="processes; by default one a core")
    parser.add_argument("--only", type=int, metavar="INDEX", help="print one set's recipe and fit")
    arguments = parser.parse_args()
    if arguments.only is None:
        indices = range(arguments.start, arguments.start + arguments.sets)
        report(Parallel(arguments.jobs)(delayed(trial)(index) for index in indices))
    else:
        show(arguments.only)
