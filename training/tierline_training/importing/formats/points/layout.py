"""Find the table of points in a file: its header, its rows, its base points and its scale."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from tierline.inputs.values import Notation, notation_shown
from tierline.tables.delimited import split_lines
from tierline.tables.options import Reading
from tierline.tables.rows import Request, Row, split_cells
from tierline.tables.source import Source
from tierline.tables.workbook import read_sheets
from tierline_training.importing.translation.signals import BadModel

MAX_TABLE_BYTES = 5 * 2**20
MAX_TABLE_ROWS = 10_000
MAX_LABEL_LENGTH = 20_000
# In order of preference, since "Attribute" and "Score" each mean two things.
_HEADINGS = {
    "points": "points, point, partial score, score points, scorecard points, scaled points, score, pts",
    "bin": "bin, bins, band, range, interval, attribute, attributes, category, categories, group, class, value, values",
    "field": "field, column, characteristic, variable, feature, predictor, factor, attribute",
    "from": "from, min, minimum, lower, lower bound, low",
    "to": "to, max, maximum, upper, upper bound, high",
    "code": "reason code, reason, adverse action code",
    "count": "count",
}
_SETTINGS = {
    "base_points": r"base( ?points?)?|intercept|const(ant)?|(initial|start|starting) (score|points)",
    "base_score": r"(base|target|reference|anchor) ?score",
    "base_odds": r"((base|target|reference|anchor) ?)?odds( good bad| good to bad)?",
    "precision": "precision",
    "pdo": r"pdo|points to double( the)? odds( pdo)?",
}
_BEFORE_VALUE = re.compile(r"(?<=\D)[:=]|(?<=[a-zA-Z]) (?=[+-]?\d[\d.,:]*$)")


@dataclass(frozen=True)
class PointsRow:
    line: int
    field: str
    cells: dict[str, str]
    """By the keys of `_HEADINGS`."""


@dataclass
class Layout:
    rows: list[PointsRow] = field(default_factory=list)
    settings: dict[str, tuple[int, str]] = field(default_factory=dict)
    """By the keys of `_SETTINGS`: the line, and the value as it is written."""
    is_float32: bool = False
    """Whether values and edges are compared as float32, as in a scorecard that Tierline exported."""
    notation: Notation = field(default_factory=Notation)
    signs: dict[str, str] = field(default_factory=dict)
    """For "from" and "to", where the heading says whether that end is included."""


def read_layout(content: bytes, name: str, usual: Notation) -> Layout:
    """`usual` is the book's notation, for a table that shows none of its own."""
    source, layout, tables = Source(content, name), Layout(), []
    source.check_size(len(content), MAX_TABLE_BYTES, "bytes for a table of points")
    for sheet, rows in _sheets(source):
        header = next((at for at, (_, row) in enumerate(rows) if _columns(row)), len(rows))
        for line, row in rows[:header]:
            # On another sheet, such a row is likelier to be the regression's own.
            if header < len(rows) or not {"intercept", "constant"} & set(map(_words, row)):
                _note_settings(layout, line, row)
        if header < len(rows):
            tables.append(sheet)
            _read_rows(layout, rows[header][1], rows[header + 1 :])
    if len(tables) > 1:
        raise BadModel(f"Cannot import {name}: the sheets {' and '.join(tables)} each hold points. Keep one.")
    if not layout.rows:
        raise BadModel(
            f"Cannot import {name}: it is not PMML, a model of XGBoost, LightGBM or CatBoost, or a table of points. "
            "Such a table has columns headed Characteristic, Bin and Points, with a row for each bin."
        )
    layout.is_float32 = layout.settings.pop("precision", (0, ""))[1] == "float32"
    written = [row.cells["points"] for row in layout.rows] + [value for _, value in layout.settings.values()]
    # A comma in a bin may only part its ends, so bins are evidence for the point alone.
    bins = " ".join(row.cells.get(kind, "") for row in layout.rows for kind in ("bin", "from", "to"))
    written += re.findall(r"(?<![\d.])\d+\.\d+(?![\d.])", bins)
    shown = {str(notation_shown(it)) for it in written} & {"point", "comma"}
    layout.notation = Notation(decimal={"point": ".", "comma": ","}[shown.pop()] if len(shown) == 1 else usual.decimal)
    return layout


def _sheets(source: Source) -> Iterator[tuple[str, list[tuple[int, Row]]]]:
    if source.format == "workbook":
        sheets = {name: list(enumerate(rows, 1)) for name, rows in read_sheets(source).items()}
    else:
        names = [name for listed in _HEADINGS.values() for name in listed.split(", ")]
        request = Request(source, Reading(), names, False, (), Reading(), 1)
        sheets = {"": [(line, split_cells(record)) for line, record in split_lines(request, source.lines(None))]}
    for name, rows in sheets.items():
        filled = [(line, [cell.strip() for cell in row]) for line, row in rows if any(row)]
        source.check_size(len(filled), MAX_TABLE_ROWS, "rows for a table of points")
        source.check_size(
            max((len(it) for _, row in filled for it in row), default=0), MAX_LABEL_LENGTH, "characters in a cell"
        )
        yield name, filled


def _words(cell: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", cell.casefold()))


def _heading(cell: str) -> str:
    return re.sub(r" (name|(in|ex)cl(usive|uded|uding)?)$", "", _words(cell))


def _columns(row: Row) -> dict[str, int]:
    """Return where each kind of column is, if this row is the header."""
    free, found = {_heading(cell): at for at, cell in reversed(list(enumerate(row)))}, {}
    for kind, names in _HEADINGS.items():
        if name := next((name for name in names.split(", ") if name in free), None):
            found[kind] = free.pop(name)
    if "field" not in found and "bin" in found and _words(row[found["bin"]]) == "attribute":
        found["field"] = found.pop("bin")
        if name := next((name for name in _HEADINGS["bin"].split(", ") if name in free), None):
            found["bin"] = free[name]
    return found if {"points", "field"} <= set(found) and ("bin" in found or {"from", "to"} <= set(found)) else {}


def _setting(cell: str) -> str | None:
    return next((name for name, pattern in _SETTINGS.items() if re.fullmatch(pattern, _words(cell))), None)


def _note_settings(layout: Layout, line: int, row: Row) -> bool:
    """Take each setting that is named in one cell with its value in the next, or as in "PDO = 20"."""
    items = [part.strip() for cell in row for part in _BEFORE_VALUE.split(cell, maxsplit=1) if part.strip()]
    found = {name: value for label, value in pairwise(items) if (name := _setting(label)) and re.search(r"\d", value)}
    # An absent scale is noticed later. Absent base points would shift every score unseen.
    if "base_points" not in found and any(_setting(it) == "base_points" and _words(it) != "base" for it in items):
        raise BadModel(f"Line {line} of the table names base points, with no number beside them. Fill that in.")
    for name, value in found.items():
        if layout.settings.setdefault(name, (line, value))[1] != value:
            raise BadModel(
                f"Lines {layout.settings[name][0]} and {line} of the table both give its {name.replace('_', ' ')}. "
                'If one is added to every score, call it "Base points"; "Base score" is that at the base odds.'
            )
    return bool(found)


def _described_bins(header: Row, columns: dict[str, int], rows: list[Row]) -> dict[str, int]:
    """Where the column of bins only numbers them, return another that says what they hold."""

    def is_worded(at: int) -> bool:
        scored = (row for row in rows if max(at, columns["points"]) < len(row) and not _columns(row))
        return any(row[at] and not row[at].isdigit() and not _setting(row[at]) for row in scored)

    if "bin" not in columns or is_worded(columns["bin"]):
        return {}
    others = (at for at, cell in enumerate(header) if _heading(cell) in _HEADINGS["bin"].split(", "))
    return next(({"bin": at} for at in others if at not in columns.values() and is_worded(at)), {})


def _read_rows(layout: Layout, header: Row, rows: list[tuple[int, Row]]) -> None:
    columns, name = _columns(header), ""
    columns |= _described_bins(header, columns, [row for _, row in rows])
    for end, sign in (("from", ">"), ("to", "<")):
        heading = header[columns[end]].casefold() if end in columns else ""
        if said := re.search(r"incl|[<>]=|[≤≥]|(excl|[<>])", heading):
            layout.signs[end] = sign if said[1] else sign + "="
    for line, row in rows:
        cells = {kind: row[at] if at < len(row) else "" for kind, at in columns.items()}
        if cells.get("bin", "").isdigit() and (cells.get("from") or cells.get("to")):
            cells["bin"] = ""  # It only numbers the bin.
        label = cells["field"] or cells.get("bin", "")
        has_bin = any(re.search(r"\w", cells.get(kind, "")) for kind in ("bin", "from", "to"))
        if _columns(row):
            continue
        if _setting(label) and not (has_bin and _words(label) == "base"):
            _note_settings(layout, line, [label, cells["points"]] if cells["points"] else row)
        elif (cells["points"] or not _note_settings(layout, line, row)) and not any(
            re.fullmatch("(sub ?)?totals?", _words(it)) for it in (label, cells.get("bin", ""))
        ):
            # A characteristic is often named once, in a merged cell or on a line of its own.
            name = cells["field"] or name
            if has_bin or cells["points"]:
                layout.rows.append(PointsRow(line, name.removeprefix("'"), cells))
