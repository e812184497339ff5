"""The timings that the engine and its peers both go through. The peers' environment has only NumPy in common."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

ROWS_ALONE, ROWS_EXPLAINED = 1000, 300
_ROUNDS, _SECONDS = 3, 0.5


def one_by_one(rows: np.ndarray, most: int) -> list[np.ndarray]:
    return [rows[at : at + 1].copy() for at in range(min(most, len(rows)))]


def measure(call: Callable[[Any], Any], batches: Sequence[Any], n_rows: int) -> dict[str, Any]:
    """The answers, and the microseconds for each row in the median pass over all the batches."""
    answers = np.concatenate([call(batch) for batch in batches])
    passes: list[float] = []
    while len(passes) < _ROUNDS or sum(passes) < _SECONDS:
        started = time.perf_counter()
        for batch in batches:
            call(batch)
        passes.append(time.perf_counter() - started)
    return {"answers": answers.tolist(), "microseconds": float(np.median(passes)) * 1e6 / n_rows}
