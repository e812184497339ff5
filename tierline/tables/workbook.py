"""Read a sheet of an Excel or OpenDocument workbook."""

import io
import zipfile
from collections.abc import Iterator

import fastexcel
import polars as pl

from tierline.tables.grid import read_grid
from tierline.tables.header import CELL_BREAK, HEAD_ROWS, count_names
from tierline.tables.names import find_column
from tierline.tables.options import MAX_WORKBOOK_BYTES
from tierline.tables.rows import Chunk, Request
from tierline.tables.source import Source


def read_workbook(request: Request) -> Iterator[Chunk]:
    source = request.source
    content = _checked_content(source)
    try:
        workbook = fastexcel.read_excel(content)
        cells = _choose_sheet(request, workbook)
    except (fastexcel.FastExcelError, pl.exceptions.PanicException):
        raise source.error(
            "it is not a workbook that can be opened",
            "If it is a zip archive, unzip it; if it has a password or is damaged, save it again",
        ) from None
    source.n_rows = cells.height
    records = cells.select(pl.concat_str(pl.all().fill_null(""), separator=CELL_BREAK)) if cells.width else cells
    return read_grid(request, enumerate(records.to_series() if cells.width else [], start=1))


def _checked_content(source: Source) -> bytes:
    limit = min(MAX_WORKBOOK_BYTES, source.max_bytes)
    if not isinstance(source.origin, bytes):
        source.check_size(source.origin.stat().st_size, limit)
    content = source.origin if isinstance(source.origin, bytes) else source.origin.read_bytes()
    if content.startswith(b"PK"):
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                source.check_size(sum(member.file_size for member in archive.infolist()), limit)
        except zipfile.BadZipFile:
            raise source.error("the workbook is damaged or cut short", "Copy or save it again") from None
    return content


def _choose_sheet(request: Request, workbook: fastexcel.ExcelReader) -> pl.DataFrame:
    """The named sheet, or else the one with the most expected columns. A tie is never guessed."""
    names = workbook.sheet_names
    if request.options.sheet is not None:
        if (name := find_column(request.options.sheet, names)) is None:
            raise request.source.error(f"it has no sheet {request.options.sheet}", f"Choose from {', '.join(names)}")
        names = [name]
    sheets = {name: _load(workbook, name) for name in names}
    ranks = {name: _rank(request, cells) for name, cells in sheets.items()}
    best = [name for name in names if ranks[name] == max(ranks.values())]
    if len(best) > 1 and sheets[best[0]].width:
        cause = f"the sheets {' and '.join(best)} could each be the table"
        raise request.source.error(cause, "Name one with `sheet` in the recipe (--sheet)")
    if len(names) > 1:
        request.findings.sheet = best[0]
        request.findings.remarks.append(f"Read the sheet {best[0]}, and none of the {len(names) - 1} others.")
    return sheets[best[0]]


def _rank(request: Request, cells: pl.DataFrame) -> tuple[int, bool, bool]:
    rows = [[cell or "" for cell in row] for row in cells.head(HEAD_ROWS).iter_rows()]
    names = max((count_names(row, request.expected) for row in rows), default=0)
    return names, cells.width > 2, cells.width > 0


def _load(workbook: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    """Every cell as text, with numbers exact: fastexcel's own text rounds them to nine places."""

    def load(dtype: fastexcel.DType) -> pl.DataFrame:
        return workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()

    texts = load("string")
    # Text is coerced to a float but never to a boolean, which tells a stored number from a typed one.
    columns = zip(texts, load("float"), load("boolean"), strict=True)
    return pl.DataFrame([_exact(text, number, truth.is_not_null()) for text, number, truth in columns])


def _exact(text: pl.Series, number: pl.Series, is_stored: pl.Series) -> pl.Series:
    fractional = (is_stored & (number != number.floor())).fill_null(False)
    # With an exponent, no notation can take the point for a thousands mark.
    return number.cast(pl.String).str.replace(r"^[^e]+$", "${0}e0").zip_with(fractional, text)
