"""A methods paragraph for a paper, made from the model that was fitted."""

from __future__ import annotations

from collections.abc import Iterator

from inlier._version import __version__
from inlier.model.model import SAMPLED_RELATION
from inlier.results.result import Result
from inlier.results.widening import weighting
from inlier.text import counted

# Each is listed if the paragraph has its key.
_REFERENCES = {
    "Copas 1988": "Copas, J. B. (1988). Binary regression models for contaminated data. Journal of "
    "the Royal Statistical Society B 50, 225–265.",
    "Gelman 2008": "Gelman, A. (2008). Scaling regression inputs by dividing by two standard "
    "deviations. Statistics in Medicine 27, 2865–2873.",
    "Hogg, Bovy": "Hogg, D. W., Bovy, J. & Lang, D. (2010). Data analysis recipes: Fitting a model "
    "to data. arXiv:1008.4686.",
    "Hausman 1978": "Hausman, J. A. (1978). Specification tests in econometrics. Econometrica 46, "
    "1251–1271.",
    "Kelly 2007": "Kelly, B. C. (2007). Some aspects of measurement error in linear regression of "
    "astronomical data. The Astrophysical Journal 665, 1489–1506.",
    "Lange, Little": "Lange, K. L., Little, R. J. A. & Taylor, J. M. G. (1989). Robust statistical "
    "modeling using the t distribution. Journal of the American Statistical Association 84, "
    "881–896.",
    "Robotham &": "Robotham, A. S. G. & Obreschkow, D. (2015). Hyper-Fit: Fitting linear models to "
    "multidimensional data with multivariate Gaussian uncertainties. Publications of the "
    "Astronomical Society of Australia 32, e033.",
    "Vehtari et al. 2021": "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B. & Bürkner, P.-C. "
    "(2021). Rank-normalization, folding, and localization: An improved R-hat for assessing "
    "convergence of MCMC. Bayesian Analysis 16, 667–718.",
}


def methods(result: Result, threshold: float) -> tuple[str, list[str]]:
    """The paragraph and its references."""
    paragraph = " ".join(
        [*_model(result), *_sampling(result), *_noise(result), *_findings(result, threshold)]
    )
    return paragraph, [reference for key, reference in _REFERENCES.items() if key in paragraph]


def _model(result: Result) -> Iterator[str]:
    model, dropped = result.model, result.dropped
    left_out = f" (leaving out {dropped:,} with missing values)" if dropped else ""
    yield (
        f"We fitted {model.title} to {result.n:,} rows{left_out} with inlier {__version__}, "
        f"using {model.distribution.summary}, and {model.contamination.summary}."
    )
    density, variance, *details = model.sentences()
    yield f"The likelihood of a row is {density}, where {variance}."
    yield from (each if each.endswith(".") else f"Here {each}." for each in details)
    if meaning := model.predictors.meaning:
        yield meaning
    priors = "; ".join(f"{name} ~ {prior}" for name, prior in model.prior_rows())
    source = " (scaled as in Gelman 2008)" if result.spec.gelman else ""
    yield f"The priors{source} were: {priors}."


def _sampling(result: Result) -> Iterator[str]:
    health, (_, chains, draws) = result.record.diagnostics, result.record.draws.shape
    yield (
        f"We drew {counted(chains, 'Markov chain')} of {draws:,} draws (seed "
        f"{result.spec.seed}). The largest rank-normalised split R-hat was {health.rhat.max():.3f} "
        f"and the smallest bulk effective sample size {health.ess_bulk.min():.0f} (Vehtari et al. "
        "2021)."
    )
    if not result.converged:
        yield "The chains did not converge."


def _noise(result: Result) -> Iterator[str]:
    record = result.record
    if len(record.noise) > 1:
        label, probability = record.noise[0]
        yield (
            "We averaged over kinds of noise by their evidence. The likeliest, with a probability "
            f"of {probability:.2f}, was: {label}."
        )
    if SAMPLED_RELATION in record.unreported and result.model.relation.symmetric:
        yield (
            "A sandwich estimate of the variance of the relation's direction widened its "
            f"intervals by a factor of up to {record.widening:.2f}."
        )
    elif SAMPLED_RELATION in record.unreported:
        yield (
            "The relation estimates the mean of the good rows; where their noise is skewed or "
            "heaped, it was taken by least squares on them. Any excess of a sandwich estimate of "
            "its variance over the model's was added to the draws, which changed the intervals by "
            f"a factor of up to {record.widening:.2f}."
        )
    if record.noise and weighting.LABEL in record.noise[0][0]:
        yield (
            "The estimate depended on the weights by more than chance (Hausman 1978), so the "
            "draws span the weighted and the unweighted fit."
        )


def _findings(result: Result, threshold: float) -> Iterator[str]:
    yield "We quote posterior medians, with errors from the central 68% interval."
    if len(result.solutions) > 1:
        yield f"The posterior has {len(result.solutions)} distinct solutions, which we quote apart."
    if result.has_outliers:
        count = len(result.flagged_rows(threshold))
        rows = {0: "No row has", 1: "One row has"}.get(count, f"{count:,} rows have")
        yield (
            f"{rows} a posterior probability of at least {threshold:g} of being an outlier; "
            "no row was removed on that account."
        )
