"""Read Parquet or a frame, whose columns keep their own types unless these would disguise an id."""

from collections.abc import Iterator

import polars as pl

from tierline.inputs.names import respell
from tierline.tables.options import MAX_COLUMNS, MAX_ROWS
from tierline.tables.rows import Chunk, Request

_UUID_GROUPS = r"^(.{8})(.{4})(.{4})(.{4})(.{12})$"


def read_parquet(request: Request) -> Iterator[Chunk]:
    source = request.source
    try:
        if source.frame is None:
            scan = pl.scan_parquet(source.origin, glob=False, hive_partitioning=False)
        else:
            scan = source.frame.lazy()
        headers = scan.collect_schema().names()
        source.check_size(len(headers), MAX_COLUMNS, "columns")
        source.n_lines = n_rows = scan.select(pl.len()).collect().item()
        source.check_size(n_rows, MAX_ROWS, "rows")
        request.findings.columns = names = respell([header.strip() for header in headers], request.expected)
        kept = [pl.nth(at).alias(name) for at, name in enumerate(names) if request.keeps(name)]
        scan = scan.select(kept)
        scan = scan.with_columns(_convert(scan, at, dtype) for at, dtype in enumerate(scan.collect_schema().dtypes()))
        size = request.chunk_rows(len(kept))
        for start in range(0, max(n_rows, 1), size):
            frame = scan.slice(start, size).collect()
            yield Chunk(frame, pl.int_range(start + 1, start + frame.height + 1, eager=True).alias("line"))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise source.error("the Parquet file is damaged or cut short", "Copy or export it again") from None


def _convert(scan: pl.LazyFrame, at: int, dtype: pl.DataType) -> pl.Expr:
    """Choose a column's type by all of its values, so that it is the same in every chunk."""
    column = pl.nth(at)
    if dtype.is_decimal():
        # Text keeps all 38 digits of an id. With an exponent, no notation takes a point for thousands.
        return column.cast(pl.String).str.replace(r"\.0*$", "").str.replace(r"(\.\d*[1-9])0*$", "${1}e0")
    if dtype.is_float():
        numbers, exact_up_to = column.fill_nan(None), 2**53 if dtype == pl.Float64 else 2**24
        whole = (numbers == numbers.floor()) & (numbers.abs() <= exact_up_to)
        return numbers.cast(pl.Int64) if _always(scan.head(100), whole) and _always(scan, whole) else column
    if dtype == pl.Binary:
        try:
            scan.select(column.cast(pl.String).str.len_bytes().max()).collect(engine="streaming")
        except pl.exceptions.ComputeError:
            return column.bin.encode("hex").str.replace(_UUID_GROUPS, "$1-$2-$3-$4-$5")
    return column.cast(pl.String) if dtype in (pl.Binary, pl.Categorical, pl.Enum) else column


def _always(scan: pl.LazyFrame, test: pl.Expr) -> bool:
    return scan.select(test.all()).collect(engine="streaming").item()
