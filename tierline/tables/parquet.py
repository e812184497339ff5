"""Read Parquet, whose columns keep their own types."""

from collections.abc import Iterator

import polars as pl

from tierline.tables.names import respell
from tierline.tables.options import MAX_COLUMNS, MAX_ROWS
from tierline.tables.rows import Chunk, Request


def read_parquet(request: Request) -> Iterator[Chunk]:
    source = request.source
    try:
        scan = pl.scan_parquet(source.origin, glob=False, hive_partitioning=False)
        headers = scan.collect_schema().names()
        source.check_size(len(headers), MAX_COLUMNS, "columns")
        source.n_lines = n_rows = scan.select(pl.len()).collect().item()
        source.check_size(n_rows, MAX_ROWS, "rows")
        request.findings.columns = names = respell([header.strip() for header in headers], request.expected)
        kept = [pl.nth(at).alias(name) for at, name in enumerate(names) if request.keeps(name)]
        scan = scan.select(kept).with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))
        size = request.chunk_rows(len(kept))
        for start in range(0, max(n_rows, 1), size):
            frame = scan.slice(start, size).collect()
            yield Chunk(frame, pl.int_range(start + 1, start + frame.height + 1, eager=True).alias("line"))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise source.error("the Parquet file is damaged or cut short", "Copy or export it again") from None
