"""Write CSV in which users' text stays text when a spreadsheet opens it."""

import polars as pl

# A spreadsheet runs a cell that starts with one of these as a formula, unless it is only a number.
_FORMULA = r"^\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|^[\t\r]"
_NUMBER = r"^[+-]?\d+(\.\d+)?([eE][+-]?\d+)?$"


def csv_bytes(frame: pl.DataFrame, *, header: bool = True) -> bytes:
    """Return UTF-8 CSV, with an apostrophe before any text that would run as a formula.

    To stream, call it for each chunk, with `header` for the first only.

    >>> csv_bytes(pl.DataFrame({"id": ["=1+1", "-7"]}))
    b"id\\n'=1+1\\n-7\\n"
    """
    texts = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    safe = frame.with_columns(_defused(texts).name.keep())
    safe.columns = pl.select(_defused(pl.lit(pl.Series(frame.columns, dtype=pl.String)))).to_series().to_list()
    return safe.write_csv(include_header=header).encode()


def _defused(text: pl.Expr) -> pl.Expr:
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return pl.when(~runs).then(text).otherwise(text.str.replace("^", "'"))
