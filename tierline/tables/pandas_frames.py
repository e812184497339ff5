"""Take in a pandas frame, column by column, because `pl.from_pandas` needs PyArrow for anything but plain numbers."""

from collections import Counter
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from tierline.errors import BadTable


def from_pandas(name: str, column: Any) -> pl.Series:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(name, column.to_numpy())
    # As Python's floats, narrow ones in a nullable or categorical column would no longer be known for what they are.
    stored = getattr(column.dtype, "categories", column).dtype
    if stored.kind == "f":
        return pl.Series(name, column.to_numpy(getattr(stored, "numpy_dtype", stored), na_value=np.nan))
    items = column.astype(object).where(column.notna(), None).tolist()
    types = set(map(type, items)) - {type(None)}
    # A mixed column keeps each value's own type, so that `True` among numbers is refused as it is in JSON.
    return pl.Series(name, items, dtype=None if types in ({str}, {int}, {float}, {bool}) else pl.Object)


def as_book(frame: Any) -> pl.DataFrame:
    """Return a pandas or Polars frame as the reader of books takes one. An index that has a name is a column."""
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, pl.DataFrame):
        import pandas as pd

        if not isinstance(frame, pd.DataFrame):
            raise BadTable(f"A book is a pandas or Polars DataFrame, or a file's path, not a {type(frame).__name__}.")
        if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
            frame = frame.reset_index(named)
        names = [str(name) for name in frame.columns]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise BadTable(f"The frame has more than one column named {repeated[0]}. Drop or rename one.")
        frame = pl.DataFrame([from_pandas(name, frame.iloc[:, at]) for at, name in enumerate(names)])
    return frame.with_columns(_plain(series) for series in frame if series.dtype in (pl.Object, pl.Null))


def _plain(series: pl.Series) -> pl.Series:
    """Make dates of a column of them, and of any other mixture the text that a file would hold."""
    items = series.to_list()
    if any(items) and all(item is None or isinstance(item, date) for item in items):
        return pl.Series(series.name, [item and date(item.year, item.month, item.day) for item in items], pl.Date)
    return pl.Series(series.name, [None if item is None else str(item) for item in items], pl.String)
