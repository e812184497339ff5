"""A report's table as plain text, for a terminal."""

import textwrap

from tierline.report.page import Grid


def grid_text(grid: Grid) -> str:
    rows = [list(grid.columns), *([str(cell) for cell in row] for row in grid.cells)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    layout = [f"{'>' if numeric else '<'}{width}" for numeric, width in zip(grid.numeric, widths, strict=True)]
    lines = ["  ".join(map(format, row, layout)).rstrip() for row in rows]
    return "\n  ".join([grid.title, *lines, *textwrap.wrap(grid.note, 110)])
