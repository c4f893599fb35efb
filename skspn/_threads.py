"""Threads that do not fight BLAS."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")


def single_threaded_blas() -> AbstractContextManager[Any]:
    """Keep BLAS to one thread: our matrices are small, and results must not depend on cores."""
    return _controller().limit(limits=1, user_api="blas")


def map_threads(
    function: Callable[[Task], Result], tasks: Iterable[Task], n_jobs: int | None
) -> Iterator[Result]:
    """Yield the results in order. The kernels release the GIL."""
    tasks = list(tasks)
    if len(tasks) <= 1 or effective_n_jobs(n_jobs) == 1:
        yield from map(function, tasks)
        return
    with single_threaded_blas():
        parallel = Parallel(n_jobs, require="sharedmem", return_as="generator")
        yield from parallel(delayed(function)(task) for task in tasks)


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()
