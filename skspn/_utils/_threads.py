"""Parallel work that fights neither BLAS nor an outer search, and stops when its caller does."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import cache, partial
from multiprocessing import parent_process
from threading import Lock, Thread
from typing import TypeVar, cast

from joblib import Parallel, cpu_count, delayed
from joblib.parallel import ThreadingBackend, get_active_backend
from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")


@dataclass
class Jobs:
    """Long tasks, such as the circuits of a mixture, on joblib's backend: by default, threads."""

    n_jobs: int | None
    stopped: bool = False
    n_threads: int = 1
    n_unfinished: int = 1
    within: Jobs | None = None  # whose stop is also a stop for these

    def map(self, tasks: Sequence[Callable[[], Result]]) -> Iterator[Result | None]:
        """Yield the results in order, and None for each task that was stopped, as by a failure."""
        self.n_threads = count_threads(self.n_jobs)
        self.n_unfinished = len(tasks)
        backend = get_active_backend(prefer="threads")[0]
        if len(tasks) <= 1 or isinstance(backend, ThreadingBackend):
            yield from _in_threads(self._run, tasks, self.n_threads, self)
        else:
            return_as = "generator" if backend.supports_return_generator else "list"
            yield from Parallel(self.n_jobs, return_as=return_as)(map(delayed(self._run), tasks))

    def run(self, tasks: Sequence[Callable[[], Result]]) -> list[Result]:
        """Return all results. If one task fails or the caller is interrupted, the others stop."""
        try:
            return cast(list[Result], list(self.map(tasks)))
        finally:
            self.stopped = True

    def _run(self, task: Callable[[], Result]) -> Result | None:
        try:
            with suppress(CancelledError):
                return _as_job(self, lambda task: task(), task)
            return None
        except BaseException:
            self.stopped = True
            raise
        finally:
            self.n_unfinished -= 1


_running: ContextVar[Jobs | None] = ContextVar("running", default=None)


def checkpoint() -> None:
    """End the current job if its fit was interrupted; only the main thread hears Ctrl-C."""
    jobs = _running.get()
    while jobs:
        if jobs.stopped:
            raise CancelledError
        jobs = jobs.within


@contextmanager
def lending_threads(n_jobs: int | None) -> Iterator[None]:
    """Make these the `spare_threads` of the work between a fit's jobs."""
    token = _running.set(Jobs(n_jobs, n_threads=count_threads(n_jobs), within=_running.get()))
    try:
        yield
    finally:
        _running.reset(token)


def spare_threads() -> int:
    """Return how many threads the current job may use itself; more as the others finish."""
    jobs = _running.get()
    return max(jobs.n_threads // max(jobs.n_unfinished, 1), 1) if jobs else 1


def count_threads(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does, for this process alone."""
    n_jobs = n_jobs or get_active_backend()[1] or 1
    if n_jobs > 0:
        return n_jobs
    n_threads = max(cpu_count() + 1 + n_jobs, 1)
    # That is how joblib tells each worker of an outer search its share of the cores.
    share = os.environ.get("OMP_NUM_THREADS", "") if parent_process() else ""
    return min(n_threads, int(share) or 1) if share.isdecimal() else n_threads


def map_threads(
    function: Callable[[Task], Result], tasks: Iterable[Task], n_jobs: int | None
) -> Iterator[Result]:
    """Yield the results of short tasks in order. The kernels release the GIL."""
    tasks = list(tasks)
    if len(tasks) <= 1 or (n_threads := count_threads(n_jobs)) == 1:
        return map(function, tasks)
    jobs = Jobs(n_jobs, within=_running.get())
    return _in_threads(partial(_as_job, jobs, function), tasks, n_threads, jobs)


def _as_job(jobs: Jobs, function: Callable[[Task], Result], task: Task) -> Result:
    # In a context of its own: Ctrl-C can skip a `finally`, and all later work would be stopped.
    context = copy_context()
    context.run(_running.set, jobs)
    with single_threaded_blas():
        context.run(checkpoint)
        return context.run(function, task)


def _in_threads(
    function: Callable[[Task], Result], tasks: Sequence[Task], n_threads: int, jobs: Jobs
) -> Iterator[Result]:
    # joblib looks for results every 10 ms, which is longer than most queries take, and
    # ThreadPoolExecutor takes no work once the main thread has ended.
    if min(n_threads, len(tasks)) <= 1:
        yield from map(function, tasks)
        return
    futures = deque(Future[Result]() for _ in tasks)
    waiting = deque(zip(futures, tasks))
    threads = [Thread(target=_work, args=(function, waiting)) for _ in tasks[:n_threads]]
    with single_threaded_blas():
        try:
            for thread in threads:
                thread.start()
            while futures:
                if wait([futures[0]], timeout=0.1).done:  # on Windows, Ctrl-C ends no wait
                    yield futures.popleft().result()
        except BaseException:
            jobs.stopped = True
            raise
        finally:
            waiting.clear()
            for thread in filter(Thread.is_alive, threads):
                thread.join()


def _work(function: Callable[[Task], Result], waiting: deque[tuple[Future[Result], Task]]) -> None:
    with suppress(IndexError):  # when none is left
        while True:
            future, task = waiting.popleft()
            try:
                future.set_result(function(task))
            except BaseException as error:
                waiting.clear()
                future.set_exception(error)


_blas_lock = Lock()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS to one thread: our matrices are small, and results must not depend on cores.

    A limit may belong to the process. A thread that finds one set leaves it alone, or it would
    bring that limit back after the thread that set it has lifted it.
    """
    blas = _blas()
    with _blas_lock:
        threaded = [
            library.filepath for library in blas.lib_controllers if library.num_threads != 1
        ]
        limit = blas.select(filepath=threaded).limit(limits=1)
    with limit:
        yield


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
