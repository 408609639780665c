"""A fit in one screen of plain text."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from inlier.results.derived import NOTHING, Derivations
from inlier.results.noise_kinds import remarks
from inlier.results.outliers import INVESTIGATE, OUTLIER
from inlier.results.result import Result
from inlier.text import counted, printable
from inlier.views.answer import answer_tables
from inlier.views.estimates import Estimate, estimates
from inlier.views.layout import WIDTH, table, wrap
from inlier.views.levels import level_sentences
from inlier.views.method_bias import bias_rows
from inlier.views.numbers import probability
from inlier.views.rows import row_names

_MOST_ROWS = 18


def fit_text(
    result: Result,
    threshold: float = OUTLIER,
    wanted: Derivations = NOTHING,
    *,
    warnings: bool = True,
) -> str:
    blocks = [[_heading(result)]]
    for number, solution in enumerate(result.solutions):
        values = estimates(result, number)
        blocks.append([*_relation(result, values), *_tables(result, number, wanted)])
        if len(result.solutions) > 1:
            blocks[-1].insert(0, f"Solution {number + 1}, probability {solution.probability:.2f}")
    if bias := bias_rows(result):
        blocks.append(table(bias))
    levels = [line for text in level_sentences(result, threshold) for line in wrap(text)]
    blocks += [[*_flags(result, threshold), *levels], list(_footer(result))]
    if warnings:
        blocks.append([line for text in result.warnings for line in wrap(f"Warning: {text}")])
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks if block)


def _heading(result: Result) -> str:
    counts = [counted(result.n, "row")]
    if limits := np.count_nonzero(result.observations.response.side):
        counts.append(counted(int(limits), "limit"))
    if result.dropped:
        counts.append(f"{result.dropped:,} dropped")
    if not result.model.link.is_plain:
        law = [result.model.distribution.family_name, f"{result.model.link.name} link"]
        counts[:0] = filter(None, law)
    return f"{result.model.title}   ({result.spec.model} model, {', '.join(counts)})"


def _relation(result: Result, values: list[Estimate]) -> list[str]:
    relation, observations = result.model.relation, result.observations
    right = relation.equation(observations, [each.text for each in values[: len(relation.names)]])
    left = result.model.link.applied_to(result.model.mean_name)
    return [f"  {left} = {right}", ""] if right else []


def _tables(result: Result, solution: int, wanted: Derivations) -> list[str]:
    (heading, *parameters), *others = answer_tables(result, solution, wanted)
    heading = ["" if cell in ("parameter", "unit") else cell for cell in heading]
    lines = table([heading, *parameters])
    return lines + [line for rows in others for line in ("", *table(rows))]


def _flags(result: Result, threshold: float) -> Iterator[str]:
    if not result.has_outliers:
        yield f"The {result.spec.model} model does not judge which rows are outliers."
        return
    flagged = result.flagged_rows(threshold)
    if len(flagged):
        false = result.expected_false_flags(threshold)
        expected = "under 0.01" if false < 0.01 else f"{false:.2f}"
        yield f"Outliers (p ≥ {threshold:g}): {len(flagged):,}; expected false flags: {expected}"
        yield from _rows(result, flagged, _MOST_ROWS)
    else:
        yield f"Outliers (p ≥ {threshold:g}): none"
    doubtful = result.doubtful_rows(threshold)
    if len(doubtful):
        yield f"To investigate (p ≥ {INVESTIGATE:g}): {len(doubtful):,}"
        yield from _rows(result, doubtful, _MOST_ROWS // 3)


def _rows(result: Result, rows: np.ndarray, most: int) -> Iterator[str]:
    if len(rows) == most + 1:  # "and 1 more" would take as much room
        most += 1
    shown = np.sort(rows[np.argsort(-result.p_outlier[rows], kind="stable")[:most]])
    pairs = list(
        zip(row_names(result, shown), map(probability, result.p_outlier[shown]), strict=True)
    )
    width = max(len(name) for name, _ in pairs)
    cells = [f"{name:<{width}} {chance:>6}" for name, chance in pairs]
    across = max(1, (WIDTH + 2) // (width + 11))
    for first in range(0, len(cells), across):
        yield "  " + "    ".join(cells[first : first + across])
    if len(rows) > most:
        yield f"  and {len(rows) - most:,} more, in points() or --points"


def _footer(result: Result) -> Iterator[str]:
    for remark in remarks(result):
        yield from wrap(remark)
    health = result.record.diagnostics
    evidence = "" if np.isnan(result.log_evidence) else f" Log evidence {result.log_evidence:.1f}."
    yield (
        f"{'Converged' if result.converged else 'NOT CONVERGED'}: R-hat {health.rhat.max():.3f}, "
        f"ESS {health.ess_bulk.min():.0f} bulk and {health.ess_tail.min():.0f} tail.{evidence}"
    )
