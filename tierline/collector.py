"""Settings for Python's garbage collector in Tierline's own processes. The library leaves its host's alone."""

import atexit
import gc

_ALLOCATIONS_BETWEEN_COLLECTIONS = 20_000


def collect_seldom() -> None:
    """Otherwise a fifth of a short command goes on walking the imported modules, as they load and again at exit."""
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
