"""Calendar periods, from days counted since 1970."""

from datetime import date, timedelta
from typing import Literal, get_args

import numpy as np

from tierline.runtime.arrays import Integers
from tierline.stats.survival import months_of
from tierline_app.registry.records import today

_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_FIRST_MONDAY = 4
_MOST_SHOWN = 24

PeriodLength = Literal["day", "week", "month", "quarter", "year"]


def latest_day() -> date:
    """Return the last date that is not in the future. It is already tomorrow in the east."""
    return today() + timedelta(days=1)


def days_between(first: date, last: date) -> Integers:
    """Return every day from the first to the last, both included."""
    return np.arange(np.datetime64(first), np.datetime64(last) + 1).astype(np.int64)


def period_starts(days: Integers, step: PeriodLength) -> Integers:
    if step in ("day", "week"):
        return days if step == "day" else days - (days - _FIRST_MONDAY) % 7
    months = months_of(days)
    return (months - months % _MONTHS[step]).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def suitable_step(days: Integers, finest: PeriodLength = "day", most: int = _MOST_SHOWN) -> PeriodLength:
    steps: tuple[PeriodLength, ...] = get_args(PeriodLength)
    fitting = (step for step in steps[steps.index(finest) :] if len(np.unique(period_starts(days, step))) <= most)
    return next(fitting, "year")


def period_name(start: date, step: PeriodLength) -> str:
    """
    >>> [period_name(date(2026, 3, 30), step) for step in ("day", "week", "month", "quarter", "year")]
    ['2026-03-30', '2026-W14', '2026-03', '2026-Q1', '2026']
    """
    if step == "quarter":
        return f"{start.year}-Q{(start.month + 2) // 3}"
    return start.strftime({"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "year": "%Y"}[step])
