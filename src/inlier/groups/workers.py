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
from typing import Any

import numpy as np

from inlier.arrays import Ints
from inlier.data.sources import is_a
from inlier.errors import InputError
from inlier.groups.chunks import Chunk, Job, Outcome, fit_chunk
from inlier.parallel import available_cores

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
    # Two short trials come first. The first tells little: it loads the kernels, or compiles them.
    trials = [part for first in pieces[:1] for part in np.split(first, [1, 9]) if len(part)]
    pieces = [*trials, *pieces[1:]]
    groups = sum(map(len, pieces))
    for done, piece in enumerate(pieces, 1):
        started = time.perf_counter()
        yield fit_chunk(job, chunk_of(piece))
        left, groups = len(pieces) - done, groups - len(piece)
        seconds = (time.perf_counter() - started) * groups / len(piece)
        if done > 1 and left and seconds * (1 - 1 / min(workers, left)) > WORTH_WORKERS:
            chunks = map(chunk_of, pieces[done:])
            yield from _in_processes(for_workers(job), chunks, min(workers, left))
            return


def _in_processes(job: Job, chunks: Iterator[Chunk], workers: int) -> Iterator[Outcome]:
    """Unlike multiprocessing, loky needs no `__main__` guard."""
    from joblib.parallel import LokyBackend, Parallel, delayed

    class Backend(LokyBackend):  # type: ignore[misc]
        def configure(self, *arguments: Any, **options: Any) -> Any:
            # `Parallel` itself takes an initializer only from joblib 1.5.
            options |= {"initializer": _exit_with_parent, "initargs": _parent_pipe(os.getpid())[:1]}
            return super().configure(*arguments, **options)

    pool = Parallel(
        workers, Backend(), return_as="generator_unordered", batch_size=1, max_nbytes=None
    )
    outcomes: Iterator[Outcome] = pool(delayed(fit_chunk)(job, chunk) for chunk in chunks)
    return outcomes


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
