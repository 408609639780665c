"""The first sets of benchmarks/random_fits.py. Its `--only INDEX` shows one that fails."""

from dataclasses import replace

import pandas as pd
import pytest

from benchmarks import random_fits


@pytest.mark.parametrize("index", range(30))
def test_a_random_fit_has_no_fault(index):
    outcome = random_fits.trial(index)
    # A handful of rows with outliers among them can leave a long tail of doubt.
    may_be_wide = outcome.recipe.rows < 10
    assert outcome.fault in (None, "silently wide" if may_be_wide else None), outcome


def test_a_set_is_made_from_its_index_alone():
    first, other, again = map(random_fits.make_problem, (7, 8, 7))
    pd.testing.assert_frame_equal(first.data, again.data, check_exact=True)
    assert first.recipe == again.recipe != other.recipe


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"value": lambda truth: truth.value + 20 * truth.error}, "silently wrong"),
        ({"error": lambda truth: truth.error / 20}, "silently wide"),
    ],
)
def test_a_fit_is_judged_by_the_truth(changes, fault, monkeypatch):
    problem = random_fits.make_problem(0)
    problem = replace(problem, truth=problem.truth.assign(**changes))
    monkeypatch.setattr(random_fits, "make_problem", lambda index: problem)
    assert random_fits.trial(0).fault == fault


@pytest.mark.parametrize("index", [20719, 20898])
def test_near_misses_do_not_rule_out_every_start(index):
    assert random_fits.trial(index).fault is None


def test_a_relation_is_not_passed_over_for_the_start_of_its_background():
    assert random_fits.trial(23828).fault is None
