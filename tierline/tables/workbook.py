"""Read a sheet of an Excel workbook, with its hidden rows and columns."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import xlrd

from tierline.errors import BadTable
from tierline.inputs.names import find_column
from tierline.tables.grid import read_grid
from tierline.tables.header import HEAD_ROWS, count_names
from tierline.tables.options import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES
from tierline.tables.rows import CELL_BREAK, Chunk, Request, Row
from tierline.tables.sheet_cells import formatter
from tierline.tables.source import Source
from tierline.tables.xlsx import Xlsx


class Xls:
    """The format before xlsx."""

    def __init__(self, content: bytes) -> None:
        book = xlrd.open_workbook(
            file_contents=content,
            formatting_info=True,
            ragged_rows=True,
            ignore_workbook_corruption=True,
            logfile=io.StringIO(),
        )
        self.sheets = {sheet.name: sheet for sheet in book.sheets()}
        formats = [book.format_map[style.format_key] for style in book.xf_list]
        self._formatters = [formatter(it.format_key, it.format_str, book.datemode) for it in formats]

    def rows(self, sheet: str) -> Iterator[tuple[int, Row]]:
        return enumerate((list(map(self._text, row)) for row in self.sheets[sheet].get_rows()), start=1)

    def _text(self, cell: xlrd.sheet.Cell) -> str:
        if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
            return self._formatters[cell.xf_index](float(cell.value))
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code.get(cell.value, "#VALUE!")
        return str(bool(cell.value)).lower() if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value


def read_workbook(request: Request) -> Iterator[Chunk]:
    source = request.source
    with _opened(source) as book:
        rows = _load(source, book.rows(_choose_sheet(request, book)))
    source.n_lines = len(rows)
    records = (CELL_BREAK.join([it.replace("\r\n", "\n").replace("\r", "\n") for it in row]) for row in _trim(rows))
    return read_grid(request, enumerate(records, start=1))


def read_sheets(source: Source) -> dict[str, list[Row]]:
    """Return every sheet's rows as they are, for a workbook that is not one table."""
    with _opened(source) as book:
        return {name: _load(source, book.rows(name)) for name in book.sheets}


@contextmanager
def _opened(source: Source) -> Iterator[Xlsx | Xls]:
    try:
        yield _open(source)
    except BadTable:
        raise
    except Exception:  # On a damaged file, zipfile and xlrd raise whatever they trip over.
        raise source.error(
            "it is not a workbook that can be opened",
            "If it is a zip archive, unzip it; if it is damaged, locked or in another format, save it again as xlsx",
        ) from None


def _open(source: Source) -> Xlsx | Xls:
    content = source.content(MAX_WORKBOOK_BYTES)
    if not content.startswith(b"PK"):
        return Xls(content)
    archive = zipfile.ZipFile(io.BytesIO(content))
    source.check_size(sum(it.file_size for it in archive.infolist()), min(MAX_WORKBOOK_BYTES, source.max_bytes))
    return Xlsx(archive)


def _choose_sheet(request: Request, book: Xlsx | Xls) -> str:
    """Take the named sheet, or else the only one that could be the table."""
    names = list(book.sheets)
    if request.options.sheet is not None:
        if (name := find_column(request.options.sheet, names)) is None:
            raise request.source.error(f"it has no sheet {request.options.sheet}", f"Choose from {', '.join(names)}")
        return name
    if len(names) == 1:
        return names[0]
    heads = {
        name: list(_trim(list(islice(filter(any, (row for _, row in book.rows(name))), HEAD_ROWS)))) for name in names
    }
    ranks = {name: _rank(request, head) for name, head in heads.items()}
    best = max(ranks.values())
    # A sheet that lacks only an optional column still holds applicants.
    names = [name for name, rank in ranks.items() if rank == best or (rank[0] and rank[1] * 2 > best[1])]
    if len(names) > 1 and any(best):
        cause = f"the sheets {' and '.join(names)} could each be the table"
        raise request.source.error(cause, "Name one with `sheet` in the recipe (--sheet)")
    request.findings.sheet = names[0]
    request.findings.remarks.append(f"Read the sheet {names[0]}, and no other.")
    return names[0]


def _rank(request: Request, head: list[Row]) -> tuple[bool, int, bool, bool]:
    """Rank a sheet by whether it has the required columns, by how many expected ones, and by its width."""
    required, expected = (
        max((count_names(row, list(names)) for row in head), default=0)
        for names in (request.required, request.expected)
    )
    return 0 < required == len(request.required), expected, bool(head) and len(head[0]) > 2, bool(head)


def _load(source: Source, numbered: Iterator[tuple[int, Row]]) -> list[Row]:
    """List the rows from the first to the last that holds a value."""
    rows: list[Row] = []
    width = 0
    for number, row in numbered:
        while row and not row[-1]:
            row.pop()
        if row:
            width = max(width, len(row))
            source.check_size(max(number, len(rows) + 1) * width, MAX_SHEET_CELLS, "cells, counting empty ones between")
            rows += [[]] * (number - 1 - len(rows))
            rows.append(row)
    return rows


def _trim(rows: list[Row]) -> Iterator[Row]:
    """Give every row one width, without the empty columns to the left of the table."""
    left = min((next(at for at, cell in enumerate(row) if cell) for row in rows if row), default=0)
    width = max(map(len, rows), default=0)
    return ((row + [""] * (width - len(row)))[left:] for row in rows)
