"""Where scoring runs, so that the event loop never waits long.

Applications that arrive together share one kernel call on the loop, with no timer. Anything slow goes to threads,
in which the kernels release the interpreter.
"""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar
from weakref import WeakKeyDictionary

from app.errors import Unavailable
from app.registry.live import Serving
from tierline.decision import Decision
from tierline.inputs.records import Applicant
from tierline.scoring.model import Model

_SLOW_MICROSECONDS = 1000
_ROWS_PER_CALL = 64
_MOST_WAITING_JOBS = 256

T = TypeVar("T")


class Overloaded(Unavailable):
    pass


class Scheduler:
    """Use it from one event loop."""

    def __init__(self) -> None:
        self._waiting: dict[Serving, list[tuple[Applicant, asyncio.Future[Decision]]]] = {}
        self._slow: WeakKeyDictionary[Model, bool] = WeakKeyDictionary()
        threads = min(os.cpu_count() or 1, 8)
        # Apart, so that long batches cannot hold up single applications.
        self.singles = Lane(threads, "scorer")
        self.batches = Lane(threads, "batch")
        self._screening = Lane(1, "screener")

    async def decide(self, serving: Serving, applicant: Applicant) -> Decision:
        model = serving.model
        if self._is_slow(model):
            # An approval has no reasons, so it need not queue behind those of other applications.
            decision = await self._screening.run(lambda: _unexplained(serving, applicant))
            if decision.action == "approve":
                return decision
            return await self.singles.run(lambda: model.decide([applicant], stopped=serving.stopped)[0])
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._decide_waiting)
        future = loop.create_future()
        self._waiting.setdefault(serving, []).append((applicant, future))
        return await future

    def close(self) -> None:
        for lane in (self.singles, self.batches, self._screening):
            lane.close()

    def _is_slow(self, model: Model) -> bool:
        slow = self._slow.get(model)
        if slow is None:
            slow = self._slow[model] = model.predictor.form.explaining_cost > _SLOW_MICROSECONDS
        return slow

    def _decide_waiting(self) -> None:
        serving, waiting = next(iter(self._waiting.items()))
        group = waiting[:_ROWS_PER_CALL]
        del waiting[:_ROWS_PER_CALL]
        if not waiting:
            del self._waiting[serving]
        if self._waiting:
            asyncio.get_running_loop().call_soon(self._decide_waiting)
        try:
            decisions = serving.model.decide([applicant for applicant, _ in group], stopped=serving.stopped)
        except Exception as error:
            for _, future in group:
                if not future.done():
                    future.set_exception(error)
        else:
            for (_, future), decision in zip(group, decisions, strict=True):
                if not future.done():
                    future.set_result(decision)


class Lane:
    """Threads with a bounded queue."""

    def __init__(self, threads: int, name: str) -> None:
        self._threads = ThreadPoolExecutor(threads, name)
        self._jobs = 0

    async def run(self, job: Callable[[], T]) -> T:
        if self._jobs >= _MOST_WAITING_JOBS:
            raise Overloaded("This worker has too much scoring waiting, and made no decision. Try again shortly.")
        self._jobs += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, job)
        finally:
            self._jobs -= 1

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


def _unexplained(serving: Serving, applicant: Applicant) -> Decision:
    assessment = serving.model.assess_applicants([applicant], stopped=serving.stopped, explain=False)
    return serving.model.decisions(assessment, [applicant])[0]
