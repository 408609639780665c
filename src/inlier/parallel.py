"""Running independent pieces of work on threads."""

from __future__ import annotations

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from inlier.simd import WIDTH

Item = TypeVar("Item")
Result = TypeVar("Result")

SHORTEST_TILE_NS = 8e5  # below this, handing work to a thread costs more than it saves
_LONGEST_TILE_NS = 3e7  # Ctrl-C and the progress bar wait for a tile
_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_AT_WORK = ContextVar("at_work", default=False)  # if so, the other threads are busy too


def available_cores() -> int:
    """Those that this process may run on, or as many as its container's quota can keep busy."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([allowed or 1, *_cpu_quotas(_CGROUPS, _OWN_CGROUPS)])


@cache
def _cpu_quotas(root: Path, memberships: Path) -> list[int]:
    """In cores, for the process's control group and each above it.

    joblib reads the topmost, but importing it would add a tenth to a small command's time.
    """
    folders = []
    with suppress(OSError):  # not Linux
        for line in memberships.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                own = Path(name.lstrip("/"))
                folders += [
                    root / ("cpu" if controllers else "") / each for each in (own, *own.parents)
                ]
    quotas = []
    for folder, names in product(folders, (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])):
        with suppress(OSError, ValueError):  # the other version's files, or "max" for no limit
            quota, period = map(
                int, " ".join((folder / name).read_text() for name in names).split()
            )
            if quota > 0:
                quotas.append(math.ceil(quota / period))
    return quotas


def tiles(count: int, cost: float, shortest: float = SHORTEST_TILE_NS) -> list[slice]:
    """Cut `count` parameter vectors, each costing `cost` nanoseconds, into pieces for threads.

    The cuts do not depend on the number of threads, so neither does any rounding.
    """
    if count * cost < 1.5 * shortest:
        return [slice(0, count)]
    pieces, start = [], 0
    while start < count:
        # They shrink towards the end, so that the threads finish together.
        work = min(count * cost / 20, (count - start) * cost / 5, _LONGEST_TILE_NS)
        size = math.ceil(max(work, shortest) / (cost * WIDTH)) * WIDTH
        pieces.append(slice(start, start + size))
        start += size
    return pieces


def thread_map(
    function: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> list[Result]:
    """`function` of each item, in order.

    The calling thread takes its share, so it sees Ctrl-C between items and stops the others.
    """
    if min(threads, len(items)) <= 1 or _AT_WORK.get():
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = deque(enumerate(items))

    def work() -> None:
        at_work = _AT_WORK.set(True)
        try:
            while True:
                try:
                    position, item = waiting.popleft()
                except IndexError:
                    return
                results[position] = function(item)
        finally:
            waiting.clear()
            _AT_WORK.reset(at_work)

    # Each takes the caller's context, which holds NumPy's handling of overflow.
    contexts = [copy_context() for _ in range(min(threads, len(items)) - 1)]
    helpers = [_pool(os.getpid()).submit(each.run, work) for each in contexts]
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return results


def in_background(function: Callable[[], Result]) -> Callable[[], Result]:
    """Start it, and give what waits for its result. It does not hold up a process that ends."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=[run], daemon=True).start()
    return future.result


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process: a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(max(available_cores(), 4), thread_name_prefix="inlier")


class _SerialBlas:
    """Holds BLAS to one thread while any fit runs.

    Its threads would spin on the cores that the kernels need, and their number would change the
    rounding, and so the draws, for one seed.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limiter: Any = None

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._limiter = _on_new_thread(lambda: _blas().limit(limits=1))
            self._users += 1
        try:
            with _blas().limit(limits=1):  # some libraries have a limit for each thread
                yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    _on_new_thread(self._limiter.restore_original_limits)


def _on_new_thread(function: Callable[[], Result]) -> Result:
    """While the thread that set a limit lives, threadpoolctl lets no other undo it."""
    results = []
    thread = threading.Thread(target=lambda: results.append(function()))
    thread.start()
    thread.join()
    return results[0]


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


serial_blas = _SerialBlas()
