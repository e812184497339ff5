"""Show long work on standard error: a bar on a terminal, and a plain line now and then in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tierline.runtime.progress import Progress

_SECONDS_BETWEEN_LINES = 5


@contextmanager
def showing_progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _Lines()
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (bars.SpinnerColumn(), bars.TextColumn("{task.description}", markup=False), bars.BarColumn())
    with bars.Progress(*columns, bars.TimeElapsedColumn(), console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)

        def show(step: str, done: int = 0, total: int | None = None) -> None:
            bar.tasks[0].total = total
            bar.update(task, description=_line(step, done, total), completed=done)

        yield show


class _Lines:
    def __init__(self) -> None:
        self._step = ""
        self._shown_at = 0.0

    def __call__(self, step: str, done: int = 0, total: int | None = None) -> None:
        if step != self._step or time.monotonic() - self._shown_at >= _SECONDS_BETWEEN_LINES:
            self._step, self._shown_at = step, time.monotonic()
            sys.stderr.write(_line(step, done, total) + "\n")


def _line(step: str, done: int, total: int | None) -> str:
    if total:
        return f"{step} ({done:,} of {total:,})"
    return f"{step} ({done:,})" if done else step
