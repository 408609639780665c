"""Where chunks are fitted: here, in worker processes, or on the user's executor."""

from __future__ import annotations

import multiprocessing
import os
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from inlier.arrays import Ints
from inlier.data.sources import is_a
from inlier.errors import InputError
from inlier.fits import Fit
from inlier.groups.chunks import Chunk, Job, Outcome, fit_chunk, results_of
from inlier.parallel import available_cores

Done = TypeVar("Done")

_FITS_AT_ONCE, _MANY_ROWS = 8, 4000  # whole fits that are sent back together, unless they are large
WORTH_WORKERS = 3.0  # seconds that they must save; each has to import the libraries first
_FEWEST_IN_FLIGHT = 32  # so that a cluster that grows with demand sees some


def is_client(executor: Any) -> bool:
    return is_a(executor, "distributed", "Client")


def count_workers(executor: Any, threads: int | None) -> int:
    if executor is None:
        return threads or available_cores()
    if is_client(executor):
        return sum(executor.nthreads().values()) or 1
    if not hasattr(executor, "submit"):
        raise InputError(
            "executor must be a Dask client or a concurrent.futures executor, "
            f"not {type(executor).__name__}."
        )
    return int(getattr(executor, "_max_workers", None) or available_cores())


def for_workers(job: Job) -> Job:
    return replace(job, spec=replace(job.spec, threads=1))


def fit_pieces(
    job: Job, pieces: Sequence[Ints], chunk_of: Callable[[Ints], Chunk], executor: Any, workers: int
) -> Generator[Outcome]:
    """Outcomes as they finish. Chunks are made as they are needed, to hold few copies of rows."""
    if executor is not None:
        yield from _on_executor(for_workers(job), map(chunk_of, pieces), executor, workers)
        return
    yield from _here_or_in_processes(
        fit_chunk, job, pieces, chunk_of, workers, "generator_unordered"
    )


def refitted(job: Job, chunk: Chunk) -> Iterator[Fit | None]:
    """Each group's whole fit, in order. Of many, workers fit the next while the caller draws."""
    count, workers = len(chunk.groups), count_workers(None, job.spec.threads)
    step = 1 if chunk.sizes.max() > _MANY_ROWS else _FITS_AT_ONCE
    pieces = np.split(np.arange(count), np.arange(step, count, step))
    for fits in _here_or_in_processes(_whole_fits, job, pieces, chunk.take, workers, "generator"):
        yield from fits


def _whole_fits(job: Job, chunk: Chunk) -> list[Fit | None]:
    return [Fit(result) if result else None for result in results_of(job, chunk)]


def _here_or_in_processes(
    work: Callable[[Job, Chunk], Done],
    job: Job,
    pieces: Sequence[Ints],
    chunk_of: Callable[[Ints], Chunk],
    workers: int,
    return_as: str,
) -> Iterator[Done]:
    # Two short trials come first. The first tells little: it loads the kernels, or compiles them.
    trials = [part for first in pieces[:1] for part in np.split(first, [1, 9]) if len(part)]
    pieces = [*trials, *pieces[1:]]
    groups = sum(map(len, pieces))
    for done, piece in enumerate(pieces, 1):
        started = time.perf_counter()
        found = work(job, chunk_of(piece))
        left, groups = len(pieces) - done, groups - len(piece)
        seconds = (time.perf_counter() - started) * groups / len(piece)
        yield found
        if done > 1 and left and seconds * (1 - 1 / min(workers, left)) > WORTH_WORKERS:
            job = for_workers(job)
            tasks: Iterator[Any] = ((work, (job, chunk_of(each)), {}) for each in pieces[done:])
            yield from _in_processes(tasks, min(workers, left), return_as)
            return


def _in_processes(tasks: Iterator[Any], workers: int, return_as: str) -> Any:
    """Unlike multiprocessing, loky needs no `__main__` guard."""
    from joblib.parallel import LokyBackend, Parallel

    class Backend(LokyBackend):  # type: ignore[misc]
        def configure(self, *arguments: Any, **options: Any) -> Any:
            # `Parallel` itself takes an initializer only from joblib 1.5.
            options |= {"initializer": _exit_with_parent, "initargs": _parent_pipe(os.getpid())[:1]}
            return super().configure(*arguments, **options)

    return Parallel(workers, Backend(), return_as=return_as, batch_size=1, max_nbytes=None)(tasks)


@cache
def _parent_pipe(process: int) -> tuple[Any, Any]:
    """Nothing is sent on it. The system closes it when this process ends, however it ends."""
    return multiprocessing.Pipe(duplex=False)


def _exit_with_parent(pipe: Any) -> None:
    def watch() -> None:
        with suppress(EOFError, OSError):
            pipe.recv_bytes()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _on_executor(
    job: Job, chunks: Iterator[Chunk], executor: Any, workers: int
) -> Iterator[Outcome]:
    # A chunk travels inside its task, so Dask can run it again if its worker dies.
    executor = executor.get_executor(pure=False) if is_client(executor) else executor
    most = max(4 * workers, _FEWEST_IN_FLIGHT)
    running: set[Future[Outcome]] = set()
    try:
        while True:
            for chunk in islice(chunks, most - len(running)):
                running.add(executor.submit(fit_chunk, job, chunk))
            if not running:
                return
            finished, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in finished)
    finally:
        for future in running:
            future.cancel()
