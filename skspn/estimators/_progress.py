"""Report a fit's progress to a bar, and to scikit-learn's callbacks where it has them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

from tqdm.auto import tqdm

from skspn._utils import Jobs, Result

try:
    from sklearn.callback import CallbackSupportMixin, with_callbacks
except ImportError:  # before scikit-learn 1.9
    CallbackSupportMixin = object

    def with_callbacks(method: Any) -> Any:
        """Stand in for the decorator."""
        return method


class Progress:
    """Runs the circuits of one fit in parallel, as one subtask each."""

    def __init__(self, estimator: Any, X: Any) -> None:
        self._estimator = estimator
        self._hook = {"estimator": estimator, "X": X}
        self._context = None
        self._jobs = Jobs(estimator.n_jobs)
        if hasattr(estimator, "set_callbacks"):
            self._context = estimator._init_callback_context(max_subtasks=None)
            self._context.call_on_fit_task_begin(**self._hook)

    def run(self, tasks: Sequence[Callable[[], Result]]) -> Iterator[Result]:
        """Yield each task's result, until a callback asks to stop."""
        estimator = self._estimator
        name = type(self._estimator).__name__
        jobs = self._jobs
        results = self._jobs.map(tasks)
        try:
            for _ in tqdm(tasks, name, unit="circuit", disable=not estimator.verbose):
                if jobs.stopped:
                    break
                subtask = self._context and self._context.subcontext(task_name="circuit")
                if subtask:
                    subtask.call_on_fit_task_begin(**self._hook)
                yield cast(Result, next(results))
                if subtask and subtask.call_on_fit_task_end(**self._hook):
                    jobs.stopped = True
        except BaseException:
            jobs.stopped = True
            raise
        for _ in results:  # lets the threads end
            pass

    def finish(self) -> None:
        """Report the end, when the estimator is fitted."""
        if self._context:
            self._context.call_on_fit_task_end(**self._hook, reconstruction_attributes={})
