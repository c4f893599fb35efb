import contextlib
import itertools
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import joblib
import pytest
from threadpoolctl import ThreadpoolController

from skspn import MSPNDensityEstimator
from skspn._utils import _threads
from skspn._utils._threads import (
    Jobs,
    checkpoint,
    count_threads,
    map_threads,
    single_threaded_blas,
    spare_threads,
)


def test_the_last_job_inherits_the_threads_of_the_others():
    looked = threading.Event()

    def outlast():
        before, deadline = spare_threads(), time.monotonic() + 30
        looked.set()
        while spare_threads() == before and time.monotonic() < deadline:
            time.sleep(0.001)
        return before, spare_threads()

    assert Jobs(4).run([looked.wait, outlast]) == [True, (2, 4)]


@pytest.mark.parametrize(
    "config", [{"prefer": "processes"}, {"backend": "multiprocessing"}], ids=str
)
def test_joblibs_settings_change_no_result(config, table):
    model = MSPNDensityEstimator(structure="learnspn", n_estimators=2, random_state=0)
    expected = model.fit(table).score_samples(table)
    with joblib.parallel_config(**config):
        assert (model.set_params(n_jobs=-1).fit(table).score_samples(table) == expected).all()


@pytest.mark.parametrize("config", [{}, {"backend": "threading"}, {"backend": "loky"}], ids=str)
def test_no_n_jobs_means_that_of_joblibs_settings(config):
    assert count_threads(None) == 1
    with joblib.parallel_config(n_jobs=3, **config):
        assert (count_threads(None), count_threads(2)) == (3, 2)


def test_joblibs_n_jobs_runs_jobs_and_tasks_side_by_side():
    both = threading.Barrier(2, timeout=30)
    with joblib.parallel_config(n_jobs=2):
        assert sorted(Jobs(None).run([both.wait] * 2)) == [0, 1]
        assert sorted(map_threads(lambda _: both.wait(), range(2), None)) == [0, 1]


def test_all_cores_are_a_workers_share_of_them(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert count_threads(-1) == joblib.cpu_count()
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        assert joblib.Parallel(2)([joblib.delayed(count_threads)(-1)]) == [1]


def endless(fails):
    deadline = time.monotonic() + 30
    while not fails and time.monotonic() < deadline:
        checkpoint()
    raise ZeroDivisionError if fails else TimeoutError


@pytest.mark.parametrize("failing", [0, 1])
def test_a_failed_job_stops_the_others_and_leaves_no_thread(failing):
    before, started = set(threading.enumerate()), []
    tasks = [partial(endless, i == failing) for i in range(2)] + [partial(started.append, 1)]
    with pytest.raises(ZeroDivisionError):
        Jobs(2).run(tasks)
    assert not started
    assert set(threading.enumerate()) <= before


def test_short_tasks_raise_the_error_of_the_first_whichever_fails_sooner():
    later_has_failed = threading.Event()

    def fail(i):
        if i == 0:
            later_has_failed.wait(30)
        later_has_failed.set()
        raise ValueError(f"task {i}")

    with pytest.raises(ValueError, match="task 0"):
        list(map_threads(fail, range(2), 2))


def test_a_failed_member_ends_the_fit_with_its_own_error(table):
    def broken(*_):
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        MSPNDensityEstimator(row_splitter=broken, n_jobs=2, random_state=0).fit(table)


def test_threads_work_after_the_main_thread_has_ended():
    script = """
import threading, skspn
def late():
    threading.main_thread().join()
    table = skspn.datasets.make_mixed_table(300, random_state=0)
    model = skspn.MSPNDensityEstimator(n_jobs=2, random_state=0).fit(table)
    print(len(model.score_samples(table.sample(20_000, replace=True))))
threading.Thread(target=late).start()
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "20000"


@pytest.mark.parametrize("leaving", [(0, 1), (1, 0)])
def test_overlapping_limits_give_blas_its_threads_back(leaving):
    blas = ThreadpoolController().select(user_api="blas")

    def counts():
        return {library.num_threads for library in blas.lib_controllers}

    # In threads that live on, of which none has a limit of the user's in force.
    with ThreadPoolExecutor(1) as setter:
        limit = setter.submit(blas.limit, limits=2).result()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        threads, fits = (one, other), (single_threaded_blas(), single_threaded_blas())
        for thread, fit in zip(threads, fits):
            thread.submit(fit.__enter__).result()
            assert thread.submit(counts).result() == {1}
        for i in leaving:
            threads[i].submit(fits[i].__exit__, None, None, None).result()
        after = counts()
    with limit:  # which ends by restoring what the test found
        assert after == {2}


@pytest.mark.parametrize("n_lines", range(8))
def test_an_interrupt_on_any_line_of_a_job_stops_no_later_work(n_lines):
    lines = itertools.count()

    def interrupt(frame, event, _):
        if event == "line" and next(lines) == n_lines:
            raise KeyboardInterrupt
        return interrupt if frame.f_code.co_name == "_as_job" else None

    earlier = sys.gettrace()
    sys.settrace(interrupt)
    try:
        with contextlib.suppress(KeyboardInterrupt):
            _threads.Jobs(1).run([int])
    finally:
        sys.settrace(earlier)
    assert _threads._running.get() is None
