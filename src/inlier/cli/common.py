"""What the commands share: reading the file, and reporting."""

from __future__ import annotations

import json
import warnings
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import click

from inlier.cli.options import FILE_OPTIONS
from inlier.errors import FitWarning, InputError
from inlier.text import printable, quoted

if TYPE_CHECKING:
    from inlier.data.table import Table


BAD_INPUT = 2
NOT_CONVERGED = 3
CLOSED_PIPE = 141  # what a shell reports for any program that a closed pipe has stopped


def read_data(file: str, given: dict[str, Any]) -> Table:
    """The file's table, with its rows numbered from 1."""
    from dataclasses import replace

    from inlier.data.files import read_source
    from inlier.data.table import Table

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FitWarning)
        layout = {name: given.pop(name) for name in FILE_OPTIONS}
        source = read_source(file, **layout | {"header": _header(layout["header"])})
    echo_warnings(str(each.message) for each in caught if each.category is FitWarning)
    return Table(replace(source, index=range(1, len(source.index) + 1)))


def _header(text: str | None) -> Any:
    if text is None or text.lower() == "none":
        return "auto" if text is None else None
    if not text.isdecimal():
        raise InputError(f"--header takes a line's number or none, not {quoted(text)}.")
    return int(text)


def source_of(file: str) -> str:
    """The path that no output may replace."""
    return "/dev/stdin" if file == "-" else file


def write_each(writers: Iterable[Callable[[], object]]) -> None:
    """An output that cannot be written does not cost the others."""
    failures = []
    for write in writers:
        try:
            write()
        except InputError as error:
            failures.append(str(error))
    if failures:
        raise InputError(" ".join(dict.fromkeys(failures)))


def echo_json(document: Any) -> None:
    click.echo(json.dumps(document, allow_nan=False))


def echo_warnings(messages: Iterable[str]) -> None:
    for message in messages:
        click.echo(f"Warning: {printable(message)}", err=True)
