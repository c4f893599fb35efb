"""Chains and networks as parallel tasks."""

from collections.abc import Callable, Sequence
from typing import cast

from skspn._threads import Jobs, Result


def run_jobs(tasks: Sequence[Callable[[], Result]], n_jobs: int | None) -> list[Result]:
    """Return all results. If one task fails or the caller is interrupted, the others stop."""
    jobs = Jobs(n_jobs)
    try:
        return cast(list[Result], list(jobs.map(tasks)))
    finally:
        jobs.stopped = True
