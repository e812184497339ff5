"""Split the lines of a CSV, TSV or space-separated file into records."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from tierline.errors import BadTable
from tierline.inputs.values import is_null_word
from tierline.tables.cells import is_figure, mostly
from tierline.tables.grid import read_grid
from tierline.tables.header import HEAD_ROWS, count_names
from tierline.tables.rows import CELL_BREAK, Chunk, Record, Request, Row
from tierline.tables.source import Source

# The rarer in ordinary text, the earlier: a file with semicolons may have a decimal comma on every line.
_SEPARATORS = ("\t", ";", "|", ",")
_QUOTE_REMEDY = 'Close it, or write a quote inside a cell as ""'


def read_delimited(request: Request, lines: Iterator[str]) -> Iterator[Chunk]:
    return read_grid(request, split_lines(request, lines))


def split_lines(request: Request, lines: Iterator[str]) -> Iterator[Record]:
    head = list(islice(lines, HEAD_ROWS))
    declared = re.fullmatch(r'"?sep=(.)"?\s*', head[0], re.IGNORECASE) if head else None
    separator = request.options.separator or (declared[1] if declared else _find_separator(request, head))
    request.findings.separator = separator
    return _records(request.source, chain(head, lines), separator)


def _find_separator(request: Request, head: Sequence[str]) -> str:
    """The separator that reveals the expected names, or else gives the most lines one width."""
    ranks: dict[str, tuple[int, int]] = {}
    for separator in (*_SEPARATORS, " "):
        rows, widths = [], Counter[int]()
        # The wrong separator, or the end of the sample, can leave a quote open.
        with suppress(BadTable):
            for _, record in _records(request.source, iter(head), separator, check=False):
                rows.append(row := record.split(CELL_BREAK))
                widths[len(row)] += (len(row) > 1) * (1 + record.count("\n"))
        regular = widths[max(widths, key=lambda width: width * widths[width], default=0)]
        if separator == " " and any(rank[1] * 2 >= regular for rank in ranks.values()):
            regular = 0
        names = max((count_names(row, request.expected) for row in rows), default=0)
        ranks[separator] = (names if separator != " " or regular else 0, regular)
    best = max(ranks, key=lambda separator: ranks[separator])
    return best if ranks[best][1] else ","


def _records(source: Source, lines: Iterator[str], separator: str, check: bool = True) -> Iterator[Record]:
    number = 0
    for line in lines:
        number += 1
        if '"' in line:
            cells, n_lines = _quoted_cells(source, line, lines, separator, number)
            if check and n_lines > 1 and _holds_rows(cells, separator):
                cause = f"a quote on line {number} runs on to line {number + n_lines - 1}, over what look like rows"
                raise source.error(cause, _QUOTE_REMEDY)
            yield number, CELL_BREAK.join(cells)
            number += n_lines - 1
        elif separator == " ":
            yield number, CELL_BREAK.join(line.split())
        else:
            yield number, line.rstrip("\n").replace(separator, CELL_BREAK)


def _quoted_cells(source: Source, line: str, rest: Iterator[str], separator: str, number: int) -> tuple[Row, int]:
    """Read a record that holds quotes, and count the lines that it takes."""
    line = (line.strip() if separator == " " else line.rstrip("\n")) + "\n"
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        if not cells[-1].endswith("\n"):
            return cells, 1
        # Strict, because a stray quote would otherwise swallow the rows after it.
        reader = csv.reader(chain([line], rest), delimiter=separator, skipinitialspace=True, strict=True)
        return next(reader), reader.line_num
    except csv.Error:
        cause = f"a quote on line {number} is not closed within {csv.field_size_limit():,} characters"
        raise source.error(cause, _QUOTE_REMEDY) from None


def _holds_rows(cells: Row, separator: str) -> bool:
    """Whether a second stray quote has closed the first: the lines are then whole rows, whose figures line up."""
    rows = [line.split(separator) for line in separator.join(cells).split("\n") if line]
    if len(rows) < 2 or any(len(row) != len(cells) or not any(map(is_figure, row)) for row in rows):
        return False
    columns = [column for column in zip(*rows, strict=True) if any(map(is_figure, column))]
    return mostly(lambda column: all(is_figure(cell) or is_null_word(cell) for cell in column), columns)
