"""Show long work as a bar in a notebook, and elsewhere as the commands do."""

import html
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tierline.runtime.progress import Progress, silent
from tierline.runtime.progress_display import showing_progress

_SECONDS_BETWEEN_UPDATES = 0.1


@contextmanager
def progress_bar(wanted: bool) -> Iterator[Progress]:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if not wanted:
        yield silent
    elif getattr(shell, "kernel", None) is None:
        with showing_progress() as progress:
            yield progress
    else:
        # Plain HTML needs no widget extension.
        handle = sys.modules["IPython"].display.display({"text/plain": ""}, raw=True, display_id=True)
        shown = "", 0.0

        def show(step: str, done: int = 0, total: int | None = None) -> None:
            nonlocal shown
            if step != shown[0] or time.monotonic() - shown[1] > _SECONDS_BETWEEN_UPDATES:
                shown, amount = (step, time.monotonic()), f' value="{done}" max="{total}"' if total else ""
                handle.update({"text/html": f"<progress{amount}></progress> {html.escape(step)}"}, raw=True)

        try:
            yield show
        finally:
            handle.update({"text/plain": ""}, raw=True)
