"""Run independent jobs on this machine's cores or, inside `on_cluster`, on a Dask cluster.

A job must be a pure function of its arguments: where it runs then cannot change its result, and a cluster may run it
again when it loses a worker.
"""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from tierline.errors import TierlineError

Job = TypeVar("Job")
Result = TypeVar("Result")

SECONDS_TO_CONNECT = 15
_SECONDS_TO_START_PROCESSES = 3.0
_JOBS_AHEAD_PER_THREAD = 4

_cluster: ContextVar[Any] = ContextVar("cluster", default=None)
_inside_job: ContextVar[bool] = ContextVar("inside_job", default=False)
_seconds_worked_here = 0.0
_processes_wanted = False


class ClusterError(TierlineError):
    """A cluster cannot be reached, or cannot do the work."""


def in_parallel(function: Callable[[Job], Result], jobs: Iterable[Job], *, long: bool = False) -> Iterator[Result]:
    """Yield `function(job)` for each job, in order, taking only a few jobs ahead.

    Starting processes takes seconds, so jobs run right here until they have taken as long, unless they are known
    to be `long`. A job that itself calls this runs its own jobs one by one.
    """
    global _seconds_worked_here, _processes_wanted
    jobs = iter(jobs)
    if _inside_job.get():
        yield from map(function, jobs)
        return
    if (client := _cluster.get()) is not None:
        yield from _on_workers(client, (partial(_run, function, job) for job in jobs))
        return
    if not (long or _processes_wanted):
        for job in jobs:
            started = time.perf_counter()
            result = _run(function, job)
            _seconds_worked_here += time.perf_counter() - started
            yield result
            if _seconds_worked_here >= _SECONDS_TO_START_PROCESSES:
                break
        else:
            return
    from joblib import Parallel, delayed

    _processes_wanted = True

    # Left to itself, joblib writes large arrays to a shared temporary folder, and these are applicants' data.
    pool = Parallel(n_jobs=-1, return_as="generator", batch_size=1, max_nbytes=None)
    yield from pool(delayed(_run)(function, job) for job in jobs)


def _run(function: Callable[[Job], Result], job: Job) -> Result:
    token = _inside_job.set(True)
    try:
        return function(job)
    finally:
        _inside_job.reset(token)


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Send the block's `in_parallel` jobs to the Dask scheduler at `address`. With None they stay on this machine."""
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise ClusterError('--cluster needs Dask. Install it with: pip install "tierline[cluster]"') from None
    try:
        client = Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError):
        raise ClusterError(
            f"No Dask scheduler answers at {address}. Give the address that `dask scheduler` printed, "
            "such as tcp://127.0.0.1:8786."
        ) from None
    token = _cluster.set(client)
    try:
        yield
    finally:
        _cluster.reset(token)
        client.close()


def _on_workers(client: Any, calls: Iterator[Callable[[], Result]]) -> Iterator[Result]:
    ahead = _JOBS_AHEAD_PER_THREAD * max(1, sum(client.nthreads().values()))
    waiting: deque[Any] = deque()
    for call in calls:
        waiting.append(client.submit(call, pure=False))
        if len(waiting) >= ahead:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()
