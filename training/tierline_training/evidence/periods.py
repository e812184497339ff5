"""Group loans by when they began."""

import numpy as np

from tierline.runtime.arrays import Floats, Integers
from tierline.stats.survival import months_of

_ROWS_PER_PERIOD = 100


def by_period(dates: Floats, most: int) -> dict[str, Integers]:
    """Return the rows of each month, quarter, half-year or year: the finest that gives a few of a useful size."""
    months = months_of(dates.astype(np.int64))
    most, distinct = int(np.clip(len(dates) // _ROWS_PER_PERIOD, 2, most)), np.unique(months)
    length = next((it for it in (1, 3, 6, 12, 24, 60) if len(np.unique(distinct // it)) <= most), 1200)
    starts = months // length * length
    return {_name(int(start), length): np.flatnonzero(starts == start) for start in np.unique(starts)}


def _name(start: int, length: int) -> str:
    year, month = 1970 + start // 12, start % 12
    names = {1: f"{year}-{month + 1:02}", 3: f"{year} Q{month // 3 + 1}", 6: f"{year} H{month // 6 + 1}", 12: f"{year}"}
    return names.get(length, f"{year}–{year + length // 12 - 1}")
