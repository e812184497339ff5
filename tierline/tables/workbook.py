"""Read a sheet of an Excel workbook."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from xml.etree.ElementTree import ParseError

import fastexcel
import polars as pl

from tierline.tables.grid import read_grid
from tierline.tables.header import CELL_BREAK, HEAD_ROWS, count_names
from tierline.tables.names import find_column
from tierline.tables.options import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES
from tierline.tables.rows import Chunk, Request
from tierline.tables.sheet_facts import SheetFacts, survey_xls, survey_xlsx
from tierline.tables.source import Source

# With an exponent, no notation takes the point for thousands.
_EXPONENT = (r"^[^e]+$", "${0}e0")
_UNREADABLE = (
    *(fastexcel.FastExcelError, pl.exceptions.PanicException),
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, KeyError, ParseError),
)


def read_workbook(request: Request) -> Iterator[Chunk]:
    source = request.source
    content = source.content(MAX_WORKBOOK_BYTES)
    try:
        facts = _survey(source, content)
        cells = _choose_sheet(request, fastexcel.read_excel(content), facts)
    except _UNREADABLE:
        raise source.error(
            "it is not a workbook that can be opened",
            "If it is a zip archive, unzip it; if it has a password or is damaged, save it again",
        ) from None
    source.n_lines = cells.height
    joined = pl.concat_str(pl.all().fill_null(""), separator=CELL_BREAK)
    return read_grid(request, enumerate(cells.select(joined).to_series() if cells.width else [], start=1))


def _survey(source: Source, content: bytes) -> dict[str, SheetFacts]:
    if not content.startswith(b"PK"):
        try:
            return survey_xls(content)
        except Exception as problem:  # On a damaged file xlrd raises whatever it trips over.
            raise RuntimeError from problem
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        unzipped = sum(member.file_size for member in archive.infolist())
        source.check_size(unzipped, min(MAX_WORKBOOK_BYTES, source.max_bytes))
        facts = survey_xlsx(archive)
    source.check_size(sum(it.area for it in facts.values()), MAX_SHEET_CELLS, "cells, counting empty ones between")
    return facts


def _choose_sheet(request: Request, workbook: fastexcel.ExcelReader, facts: dict[str, SheetFacts]) -> pl.DataFrame:
    """The named sheet, or else the one with the most expected columns. A tie is never guessed."""
    names = workbook.sheet_names
    if request.options.sheet is not None:
        if (name := find_column(request.options.sheet, names)) is None:
            raise request.source.error(f"it has no sheet {request.options.sheet}", f"Choose from {', '.join(names)}")
        names = [name]
    if len(names) > 1:
        ranks = {name: _rank(request, _load(workbook, name, "string", HEAD_ROWS).to_polars()) for name in names}
        names = [name for name in names if ranks[name] == max(ranks.values())]
        if len(names) > 1 and any(ranks[names[0]]):
            cause = f"the sheets {' and '.join(names)} could each be the table"
            raise request.source.error(cause, "Name one with `sheet` in the recipe (--sheet)")
        request.findings.sheet = names[0]
        request.findings.remarks.append(f"Read the sheet {names[0]}, and no other.")
    return _texts(workbook, names[0], facts.get(names[0], SheetFacts())) if names else pl.DataFrame()


def _rank(request: Request, head: pl.DataFrame) -> tuple[int, bool, bool]:
    rows = [[cell or "" for cell in row] for row in head.iter_rows()]
    return max((count_names(row, request.expected) for row in rows), default=0), head.width > 2, head.width > 0


def _load(
    workbook: fastexcel.ExcelReader, name: str, dtype: fastexcel.DType, n_rows: int | None = None
) -> fastexcel.ExcelSheet:
    return workbook.load_sheet(name, header_row=None, skip_rows=0, n_rows=n_rows, dtypes=dtype)


def _texts(workbook: fastexcel.ExcelReader, name: str, facts: SheetFacts) -> pl.DataFrame:
    """Every cell as text, as a CSV file would hold it."""
    sheet = _load(workbook, name, "string")
    texts = sheet.to_polars()
    if texts.select(pl.any_horizontal(False, pl.all().str.contains(r"^-?\d+\.\d+$").any())).item():
        # Text is coerced to a float but never to a boolean, which tells a stored number from a typed one.
        numbers, truths = (_load(workbook, name, dtype).to_polars() for dtype in ("float", "boolean"))
        texts = pl.DataFrame(list(map(_exact, texts, numbers, truths)))
    for series, info in zip(texts.get_columns(), sheet.selected_columns, strict=False):
        if rows := [row for row in facts.percentages[info.absolute_index] if row < len(series)]:
            texts = texts.with_columns(series.scatter(rows, _as_percent(series.gather(rows))))
        if found := facts.errors[info.absolute_index]:
            texts = texts.with_columns(series.scatter(list(found), list(found.values())))
    return texts.select(pl.all().str.strip_suffix(" 00:00:00"))


def _exact(text: pl.Series, number: pl.Series, truth: pl.Series) -> pl.Series:
    """fastexcel's own text rounds to nine places."""
    fractional = (truth.is_not_null() & (number != number.floor())).fill_null(False)
    return number.cast(pl.String).str.replace(*_EXPONENT).zip_with(fractional, text)


def _as_percent(fractions: pl.Series) -> pl.Series:
    # Rounded, since 0.07 times 100 is not quite 7.
    return (fractions.cast(pl.Float64, strict=False) * 100).round(11).cast(pl.String).str.replace(*_EXPONENT) + "%"
