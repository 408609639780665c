"""Telling apart the tables of a text file or a sheet that holds several."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from inlier.data.files.grid import Grid, Row, extent, has_values, is_rule, is_value, is_word
from inlier.data.files.header import numbers_are_names
from inlier.data.files.reading import BLOCK, HEADER, ReadOptions, notify
from inlier.errors import InputError
from inlier.text import counted

_FEWEST_ROWS = 3  # that a line can be fitted to
_SAMPLE = 20


@dataclass
class _Block:
    """Rows with values, and the rows of words that lead up to them, by position in the grid."""

    start: int
    end: int
    above: list[Row]
    data: list[Row]

    @cached_property
    def numeric(self) -> set[int]:
        rows = self.data[-_SAMPLE:]
        found = Counter(at for row in rows for at, cell in enumerate(row.cells) if is_value(cell))
        return {at for at, count in found.items() if 2 * count >= len(rows)}

    @cached_property
    def header(self) -> Row | None:
        first, width = self.data[0], extent(self.data[-1].cells)
        is_series = numbers_are_names(first, self.data[1:_SAMPLE])
        if is_series and first.after_gap:
            return first
        for row in self.above[:-5:-1]:
            names = [cell for cell in row.cells if is_word(cell)]
            is_remark = is_rule(row) or (row.comment and extent(row.cells) != width)
            if len(set(names)) >= max(min(width, 2), 0.6 * width) and not is_remark:
                return row
        return first if is_series else None

    def has_full_header(self) -> bool:
        """Whether every column has a name, but perhaps for the first."""
        width = extent(self.data[-1].cells)
        names = self.header.cells[:width] if self.header else []
        differ = len({*names[1:]}) > 1 or len(names) < 3
        return len(names) >= max(width - 1, 1) and all(names[1:]) and differ

    def is_table(self) -> bool:
        """Whether a line could be fitted to it."""
        if len(self.data) < _FEWEST_ROWS or not self.numeric:
            return False
        repeats = len({row.cells[0] for row in self.data}) < len(self.data)
        return 0 in self.numeric or (self.may_be_table() and (len(self.numeric) > 1 or repeats))

    def may_be_table(self) -> bool:
        """Whether it is more than a title, a note or a list of an instrument's settings."""
        is_named = self.header is not None and (0 in self.numeric or self.has_full_header())
        return is_named and (len(self.data) >= _FEWEST_ROWS or len(self.numeric) > 1)

    def continues(self, other: _Block) -> bool:
        """Whether these are more rows of that block, after a gap, a remark or a bad row."""
        set_apart = any(row.after_gap for row in (*self.above, self.data[0]))
        same_width = len(self.data[0].cells) in {len(row.cells) for row in other.data[-_SAMPLE:]}
        alike = self.numeric == other.numeric or (same_width and self.numeric <= other.numeric)
        if self.header is None:
            cells = self.data[0].cells
            is_title = len(self.data) == 1 and 0 in other.numeric and is_word(cells[0])
            return not set_apart or (
                not is_title and (alike or (same_width and len(other.data) >= _FEWEST_ROWS))
            )
        before = other.header.cells if other.header else []
        if self.header.cells == before:  # as when files are joined end to end
            return not set_apart and len(self.above) <= len(other.above)
        if {*self.header.cells} & {*before} - {""}:
            return False
        if self.header.comment:
            return alike and not (set_apart and other.header and other.header.comment)
        # Words may be a bad row of data, but seldom in every column of a table of numbers.
        is_new = not other.has_full_header() or (self.is_table() and {0, 1} <= self.numeric)
        return alike and not set_apart and not (is_new and self.has_full_header())


def choose_block(grid: Grid, options: ReadOptions) -> Grid:
    """The part of the grid that holds the wanted table, with its titles and notes."""
    header = options.header if isinstance(options.header, int) else None
    if header and options.block is None:
        grid = replace(grid, rows=[row for row in grid.rows if row.line >= header])
    blocks = _blocks(grid.rows)
    possible = [block for block in blocks if block.is_table() or block.may_be_table()]
    tables = [block for block in possible if block.is_table()] or possible
    if options.block is not None and options.block > max(len(tables), 1):
        count = counted(max(len(tables), 1), "table")
        raise InputError(f"It has {count}, so there is no block {options.block}.")
    if not tables:
        return grid
    if options.block is not None:
        chosen = tables[options.block - 1]
    elif header:
        chosen = possible[0]
    elif len(tables) > 1:
        places = [grid.place(each.header or each.data[0]) for each in tables[:6]]
        raise InputError(
            f"It holds {len(tables):,} tables, from {', '.join(places)}"
            f"{' and so on' if len(tables) > 6 else ''}. Choose one with {BLOCK}, counting from 1."
        )
    else:
        (chosen,) = tables
        for other in [block.header for block in possible if block is not chosen][:1]:
            assert other is not None
            notify(f"The table on {grid.place(other)} was left out. Read it with {HEADER}.")
    before = [b.end for b in (blocks if chosen.header else possible) if b.end <= chosen.start]
    is_last = chosen is possible[-1]
    rows = grid.rows[0 if header else max(before, default=0) : None if is_last else chosen.end]
    has_bulk = rows[0].line <= grid.bulk_after < rows[-1].line
    return replace(grid, rows=rows) if has_bulk else Grid(rows, grid.separator)


def _blocks(rows: list[Row]) -> list[_Block]:
    blocks: list[_Block] = []
    for run in _runs(rows):
        # A line such as "Day 2" may lie between two parts of a table.
        back = 2 if len(blocks) > 1 and not run.header and len(blocks[-1].data) == 1 else 1
        if blocks and run.continues(blocks[-back]):
            del blocks[len(blocks) - back + 1 :]
            blocks[-1].end = run.end
            blocks[-1].data += run.data
        else:
            blocks.append(run)
    return blocks


def _runs(rows: list[Row]) -> Iterator[_Block]:
    """Each stretch of rows with values that no gap or row of words interrupts."""
    start = 0
    valued = [*map(has_values, rows), False]
    for end in range(1, len(rows) + 1):
        if valued[end - 1] and (not valued[end] or rows[end].after_gap):
            first = valued.index(True, start)
            yield _Block(start, end, rows[start:first], rows[first:end])
            start = end
