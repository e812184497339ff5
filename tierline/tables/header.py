"""Find a table's column names among the titles, export details and second headers above its data."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tierline.inputs.values import is_null_word
from tierline.tables.names import name_key, position_name, respell
from tierline.tables.options import MAX_COLUMNS
from tierline.tables.rows import Request

HEAD_ROWS = 200
# Cells travel joined by the unit separator, so that Polars can split a whole chunk at once.
CELL_BREAK = "\x1f"
Record = tuple[int, str]
"""A line number and the joined cells."""
Row = list[str]

PROSE = re.compile(r"^(```|#|\(?\d+ rows?\b)|:$|^\D+\s")
_FIGURE = re.compile(r"[-+($€£¥\s]*[.,]?\d[-+\d.,:/\seE]*[%)$€£]?")


@dataclass(frozen=True, slots=True)
class Layout:
    names: list[str]
    header: str | None
    """The header's record, which joined exports repeat."""
    first_data: int
    """A position in the head."""
    widths: frozenset[int]
    """How many cells a sound row has. Any beyond the names are empty, as after a trailing separator."""
    starts_with_words: bool
    """Whether the first column holds phrases, such as names, which then do not mark a heading."""


def split_cells(record: str) -> Row:
    return [cell.strip() for cell in record.split(CELL_BREAK)]


def is_figure(cell: str) -> bool:
    """Whether a cell looks like a number or a date, and so not like a name."""
    return len(cell) < 50 and _FIGURE.fullmatch(cell) is not None


def count_names(row: Row, names: Sequence[str]) -> int:
    wanted = {name_key(name) for name in names if not is_figure(name)}
    return len(wanted.intersection(name_key(cell) for cell in row[: MAX_COLUMNS + 1] if len(cell) < 300))


def find_layout(request: Request, head: Sequence[Record]) -> Layout:
    """`head` holds the first records that are not blank."""
    rows = [split_cells(record) for _, record in head]
    request.source.check_size(max(map(len, rows)), MAX_COLUMNS, "columns")
    at = _find_header(request, [line for line, _ in head], rows)
    first = _first_full(rows) if at is None else at + 1
    for line, _ in head[: first if at is None else at]:
        request.findings.skip(line, "above the table")
    if at is not None and _is_second_header(rows[first:]):
        request.findings.skip(head[first][0], "a second header or a row of units")
        first += 1
    header, data = [] if at is None else rows[at], rows[first:]
    usual_width = _usual_width(data) if data else len(header)
    # An unnamed last column counts only if most rows fill it; a row that alone does has slipped sideways.
    filled = sorted(_filled_width(row) for row in data) or [0]
    width = max(_filled_width(header), min(len(header), filled[len(filled) // 2])) if header else usual_width
    names = _name_columns(request, header[:width], width)
    widths = {len(names), len(header), usual_width if len(data) > 2 else 0}
    sound = frozenset(count for count in widths if count >= len(names))
    wordy = sum(bool(PROSE.search(row[0])) for row in data if sum(map(bool, row)) > 2) * 4 > len(data)
    return Layout(names, None if at is None else head[at][1], first, sound, wordy)


def _name_columns(request: Request, header: Row, width: int) -> list[str]:
    source, given = request.source, request.options.columns
    request.findings.headerless = not header
    if not header and not given and len(request.usual.columns) == width:
        given = request.usual.columns
    if given and count_names(header, given) * 2 <= len(given):
        if len(given) != width:
            cause = f"it has {width} columns, and `columns` names {len(given)}"
            raise source.error(cause, "Give one name for each column, in order")
        header = list(given)
    elif not header and request.usual.columns:
        cause = f"it has no header and {width} columns, where the model's book had {len(request.usual.columns)}"
        raise source.error(cause, "Add a header, or name the columns in order with --columns")
    elif not header:
        request.findings.remarks.append(f"Found no header, so the columns are column_1 to column_{width}.")
    cells = header or [""] * width
    names = respell([" ".join(cell.split()) or position_name(at) for at, cell in enumerate(cells)], request.expected)
    if repeated := [name for name, count in Counter(names).items() if count > 1 and request.keeps(name)]:
        raise source.error(f"more than one column is named {repeated[0]}", "Rename or remove one")
    return names


def _find_header(request: Request, lines: list[int], rows: list[Row]) -> int | None:
    options = request.options
    if options.header_row is not None:
        if options.header_row not in lines:
            raise request.source.error(f"line {options.header_row} holds no names", "Correct `header_row`")
        return lines.index(options.header_row)
    first = _first_full(rows)
    known = [*request.expected, *options.columns]
    # A title may hold a column's name too, so the fuller row wins a tie.
    ranks = [(count_names(row, known), sum(map(bool, row))) for row in rows]
    best = ranks.index(max(ranks))
    is_a_value = sum(names for names, _ in ranks[best:]) > 2
    if ranks[best][0] > 1 or (ranks[best][0] and best >= first and not is_a_value):
        return best
    figures = _figure_columns(rows[first + 1 :])
    counting = [str(number) for number in range(len(rows[first]) + 1)]
    if len(rows[first]) > 2 and rows[first] in (counting[:-1], counting[1:]):
        return first
    if not figures:
        return None if options.columns or any(map(is_figure, rows[first])) else first
    start = next((at for at in range(first, len(rows)) if _holds_figures(rows[at], figures)), len(rows))
    return max(range(first, start), key=lambda at: (len(set(rows[at]) - {""}), at), default=None)


def _first_full(rows: list[Row]) -> int:
    """The first row that is too full to be a title or an export detail."""
    fullest = max(sum(map(bool, row)) for row in rows)
    return next(at for at, row in enumerate(rows) if sum(map(bool, row)) > min(max(fullest / 2, 2), fullest - 1))


def _usual_width(rows: list[Row]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: width * counts[width])


def _filled_width(row: Row) -> int:
    return max((at + 1 for at, cell in enumerate(row) if cell), default=0)


def _figure_columns(rows: list[Row]) -> list[int]:
    filled, figures = Counter[int](), Counter[int]()
    for row in rows[:50]:
        filled.update(at for at, cell in enumerate(row) if not is_null_word(cell))
        figures.update(at for at, cell in enumerate(row) if is_figure(cell))
    return [at for at, count in figures.items() if count * 2 > filled[at]]


def _holds_figures(row: Row, columns: list[int]) -> bool:
    cells = [row[at] for at in columns if at < len(row) and not is_null_word(row[at])]
    return sum(map(is_figure, cells)) * 2 > len(cells)


def _is_second_header(rows: list[Row]) -> bool:
    """Whether the first row has words over the columns of figures, and nothing in common with the rest."""
    if len(rows) < 3 or any(map(is_figure, rows[0])):
        return False
    first, rest = rows[0], rows[1:]
    words = [first[at] for at in _figure_columns(rest) if at < len(first) and not is_null_word(first[at])]
    shared = any(cell and cell == other for row in rest for cell, other in zip(first, row, strict=False))
    # An id in its first cell makes it an applicant, however badly filled in.
    has_id = any(char.isdigit() for char in first[0]) and not is_figure(rest[0][0])
    return bool(words) and not shared and not has_id
