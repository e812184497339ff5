"""Run independent jobs on this machine's cores or, inside `on_cluster`, on a Dask cluster.

A job must be a pure function of its arguments: where it runs then cannot change its result, and a cluster may run it
again when it loses a worker.
"""

import operator
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Generic, TypeVar

from tierline.errors import TierlineError

if TYPE_CHECKING:
    from tierline.cluster import Cluster

Job = TypeVar("Job")
Result = TypeVar("Result")

_SECONDS_TO_START_PROCESSES = 3.0

_cluster: ContextVar["Cluster | None"] = ContextVar("cluster", default=None)
_inside_job: ContextVar[bool] = ContextVar("inside_job", default=False)
_seconds_before_processes = _SECONDS_TO_START_PROCESSES


def in_parallel(function: Callable[[Job], Result], jobs: Iterable[Job], *, long: bool = False) -> Iterator[Result]:
    """Yield `function(job)` for each job, in order.

    Starting processes takes seconds, so jobs run right here until they have taken as long, unless they are known
    to be `long`. A job that itself calls this runs its own jobs one by one.
    """
    calls = (_Call(function, job) for job in jobs)
    if _inside_job.get():
        return map(function, jobs)
    if cluster := _cluster.get():
        return cluster.run(calls)
    return _on_this_machine(calls, long)


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Send the block's `in_parallel` jobs to the Dask scheduler at `address`. With None they stay on this machine."""
    if address is None:
        yield
        return
    try:
        from tierline.cluster import Cluster
    except ModuleNotFoundError:
        raise TierlineError("--cluster needs an extra. Install it with: pip install 'tierline[cluster]'") from None
    cluster = Cluster(address)
    token = _cluster.set(cluster)
    try:
        yield
    finally:
        _cluster.reset(token)
        cluster.close()


# No repr: a Dask worker logs that of a job that fails, and jobs hold applicants' data.
@dataclass(frozen=True, repr=False)
class _Call(Generic[Job, Result]):
    function: Callable[[Job], Result]
    job: Job

    def __call__(self) -> Result:
        token = _inside_job.set(True)
        try:
            return self.function(self.job)
        finally:
            _inside_job.reset(token)


def _on_this_machine(calls: Iterator[Callable[[], Result]], long: bool) -> Iterator[Result]:
    global _seconds_before_processes
    if long:
        _seconds_before_processes = 0.0
    for call in calls:
        if _seconds_before_processes <= 0:
            yield from _in_processes(chain([call], calls))
            return
        started = time.perf_counter()
        result = call()
        _seconds_before_processes -= time.perf_counter() - started
        yield result


def _in_processes(calls: Iterator[Callable[[], Result]]) -> Iterator[Result]:
    from joblib import Parallel, delayed
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    # Left to itself, joblib writes large arrays to a shared temporary folder, and these are applicants' data.
    pool = Parallel(n_jobs=-1, return_as="generator", batch_size=1, max_nbytes=None)
    try:
        yield from pool(delayed(operator.call)(call) for call in calls)
    except TerminatedWorkerError:
        raise TierlineError(
            "A worker process was killed, which usually means that memory ran out. "
            "Set LOKY_MAX_CPU_COUNT to run fewer at once, and try again."
        ) from None
