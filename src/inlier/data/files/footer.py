"""Where the data of a grid end, and totals or notes begin."""

from __future__ import annotations

from inlier.data.files.grid import Grid, Row, is_rule, is_value, label_of
from inlier.data.files.profile import SAMPLE, Profile
from inlier.data.files.reading import notify
from inlier.data.files.summaries import STATISTIC, TOTAL
from inlier.text import quoted


def count_data(grid: Grid, rows: list[Row], profile: Profile) -> int:
    """How many of the rows are data, before the notes and totals."""
    if not profile.numeric:
        return len(rows)
    start = len(rows)
    while start > 1 and rows[start - 1].line > grid.bulk_after:
        row = rows[start - 1]
        label = label_of(row)
        labelled = TOTAL.fullmatch(label) or STATISTIC.fullmatch(label) or label.endswith(":")
        if not labelled and (profile.is_data(row) or is_value(label)):
            break
        start -= 1
    # From here on no row is plainly data. Those that could be are kept, to be named if bad.
    end = next((at for at in range(start, len(rows)) if _ends_data(rows, at, profile)), len(rows))
    if end < len(rows) and not any(map(profile.values, rows[start:])):
        end = next(at for at in range(start, end + 1) if at == end or not profile.is_full(rows[at]))
    for row in rows[end:]:
        if profile.values(row) and (profile.fits(row) or TOTAL.fullmatch(label_of(row))):
            notify(f"The {quoted(label_of(row))} on {grid.place(row)} was left out as a summary.")
        elif profile.is_full(row) and not row.after_gap and not is_rule(row):
            notify(f"The {quoted(label_of(row))} on {grid.place(row)} was left out as a note.")
    return end


def _ends_data(rows: list[Row], at: int, profile: Profile) -> bool:
    """Whether a doubtful row near the end is a total or a note, as opposed to a bad row of data."""
    row, label = rows[at], label_of(rows[at])
    if TOTAL.fullmatch(label):  # unless it is a level, such as a rating of "average"
        return all(label not in other.cells for other in rows[max(0, at - SAMPLE) : at])
    if label.endswith(":") or is_rule(row):
        return True
    if profile.values(row):
        words = profile.words(row)
        set_apart = row.after_gap and (words > 0 or STATISTIC.fullmatch(label) is not None)
        return not profile.is_full(row) and (set_apart or words > profile.values(row))
    is_prose = any(cell.count(" ") > 1 or ": " in cell for cell in row.cells)
    if row.after_gap or not profile.fits(row) or (is_prose and not profile.is_full(row)):
        return True
    if len(profile.filled) == 1:
        return is_prose
    return profile.words(row) > (1 if profile.is_full(row) else 0)
