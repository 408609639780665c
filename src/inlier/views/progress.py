"""A progress bar that appears only once work has gone on for a while."""

from __future__ import annotations

import html
import importlib
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any

from inlier.progress import Progress

_DELAY = 0.7  # seconds
_State = tuple[str, int | None, int]  # the stage, its units if known, and those done


@contextmanager
def shown_progress(wanted: bool | None) -> Iterator[Progress]:
    """`None` shows it on a terminal or in a notebook."""
    if wanted is None:
        wanted = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    if not wanted:
        yield Progress()
        return
    from numba.core.event import install_listener

    bar = _Bar()
    # A notebook finds the cell that an output belongs to in the context.
    drawing = threading.Thread(target=copy_context().run, args=[bar.draw], daemon=True)
    drawing.start()
    try:
        with install_listener("numba:compile", _compile_listener(bar)):
            yield bar
    finally:
        bar.finished.set()
        drawing.join()


class _Bar(Progress):
    def __init__(self) -> None:
        self.finished = threading.Event()
        self.compiling = 0
        self.begin("Preparing")

    def begin(self, stage: str, total: int | None = None) -> None:
        self._stage, self._total, self._done = stage, total, 0

    def advance(self, units: int) -> None:
        self._done += units

    def draw(self) -> None:
        if self.finished.wait(_DELAY):
            return
        from rich.console import Console

        console = Console(stderr=True)
        if console.is_jupyter:
            _draw_in_notebook(self._states())
        else:
            _draw_in_terminal(self._states(), console)

    def _states(self) -> Iterator[_State]:
        while True:
            if self.compiling:
                yield "Compiling (once for each kind of fit)", None, 0
            else:
                yield self._stage, self._total, self._done
            if self.finished.wait(0.1):
                return


def _draw_in_terminal(states: Iterator[_State], console: Any) -> None:
    from rich import progress

    with progress.Progress(
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        console=console,
        transient=console.is_terminal,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        for stage, total, done in states:
            for task in bar.task_ids:
                bar.remove_task(task)
            bar.add_task(stage, total=total, completed=done)


def _draw_in_notebook(states: Iterator[_State]) -> None:
    """rich would need ipywidgets here. A display that is updated in place needs nothing."""
    display = importlib.import_module("IPython.display").display
    handle = display({"text/plain": ""}, raw=True, display_id=True)
    for stage, total, done in states:
        amount = f' max="{total}" value="{done}"' if total else ""
        bar = f"<label>{html.escape(stage)} <progress{amount}></progress></label>"
        handle.update({"text/html": bar, "text/plain": stage}, raw=True)
    handle.update({"text/plain": ""}, raw=True)


def _compile_listener(bar: _Bar) -> Any:
    from numba.core.event import Listener

    class Compiling(Listener):  # type: ignore[misc]
        def on_start(self, event: Any) -> None:
            bar.compiling += 1

        def on_end(self, event: Any) -> None:
            bar.compiling -= 1

    return Compiling()
