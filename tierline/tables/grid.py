"""Turn the records of a text file or a sheet into frames, setting aside the lines that are not loans."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import polars as pl

from tierline.tables.header import CELL_BREAK, HEAD_ROWS, PROSE, Layout, Record, find_layout, is_figure, split_cells
from tierline.tables.rows import Chunk, Request

_BLANK = f" \t\n\xa0{CELL_BREAK}"
_TOTAL = re.compile(r"((grand |sub-?)?totals?|sum|summe|gesamt|totaal|totale|average):?", re.IGNORECASE)
_FOOTER_ROWS = 10


def read_grid(request: Request, records: Iterator[Record]) -> Iterator[Chunk]:
    records = _without_blanks(request, records)
    head = list(islice(records, max(HEAD_ROWS, request.options.header_row or 0)))
    if not head:
        raise request.source.error("it is empty", "Export it again")
    layout = find_layout(request, head)
    request.findings.columns = layout.names
    records = chain(head[layout.first_data :], records)
    size = request.chunk_rows(len(layout.names))
    # The footer is held back, so that it is in the last chunk wherever the chunks happen to end.
    batch = list(islice(records, size + _FOOTER_ROWS))
    while following := list(islice(records, size)):
        yield _chunk(request, layout, batch[:size])
        batch = batch[size:] + following
    yield _chunk(request, layout, _without_totals(request, batch))


def _without_blanks(request: Request, records: Iterator[Record]) -> Iterator[Record]:
    for record in records:
        if record[1].strip(_BLANK):
            yield record
        else:
            request.findings.skip(record[0], "blank")


def _without_totals(request: Request, batch: list[Record]) -> list[Record]:
    body, footer = batch[:-_FOOTER_ROWS], batch[-_FOOTER_ROWS:]
    for record in footer:
        cells = split_cells(record[1])
        words = [cell for cell in cells if cell and not is_figure(cell)]
        is_total = len(words) == 1 and _TOTAL.fullmatch(words[0])
        # Where the word fills the same column of other rows, it is a category.
        if is_total and sum(words[0] in split_cells(other) for _, other in batch[-HEAD_ROWS:]) == 1:
            request.findings.skip(record[0], "a total")
        else:
            body.append(record)
    return body


def _chunk(request: Request, layout: Layout, batch: Sequence[Record]) -> Chunk:
    width = len(layout.names)
    lines = pl.Series("line", [line for line, _ in batch], pl.Int64)
    records = pl.Series("record", [record for _, record in batch], pl.String)
    counts = records.str.count_matches(CELL_BREAK, literal=True) + 1
    parts = records.str.splitn(CELL_BREAK, width + 1).struct.unnest()
    overflows = parts[:, width].str.strip_chars(_BLANK).fill_null("") != ""
    ragged = ~counts.is_in(list(layout.widths)) | overflows
    ends_early = records.str.strip_chars_end(_BLANK).str.count_matches(CELL_BREAK, literal=True) < 2
    odd = ragged | ends_early | records.eq_missing(layout.header)

    skipped: list[int] = []
    problems = {}
    for row in odd.arg_true():
        line, record = batch[row]
        if reason := _reason_to_skip(layout, record):
            request.findings.skip(line, reason)
            skipped.append(row)
        elif ragged[row]:
            problems[row - len(skipped)] = (
                f"line {line} has {counts[row]} cells where the table has {width}; "
                "complete it, or put quotes round any cell that holds the separator"
            )
    kept = [pl.nth(at).replace("", None).alias(name) for at, name in enumerate(layout.names) if request.keeps(name)]
    frame = parts.select(kept)
    if skipped:
        wanted = pl.repeat(True, len(batch), eager=True).scatter(skipped, False)
        frame, lines = frame.filter(wanted) if kept else frame, lines.filter(wanted)
    return Chunk(frame, lines, problems)


def _reason_to_skip(layout: Layout, record: str) -> str | None:
    if record == layout.header:
        return "the header again"
    cells = split_cells(record)
    filled, width = sum(map(bool, cells)), len(layout.names)
    if len(cells) in layout.widths:
        # A spreadsheet pads a heading to full width, and then it may be an applicant with nothing filled in.
        too_bare = filled <= 1 + cells[0].endswith(":") and width > 2 and not layout.starts_with_words
    else:
        too_bare = filled == 1 or (filled == 2 and width > 4 and not layout.starts_with_words)
    return "a heading or a footnote" if too_bare and PROSE.search(cells[0]) else None
