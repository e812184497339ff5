"""Validate a frame of applicants, column by column, with the functions that validate a record."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tierline.errors import BadTable, BadValue, FieldProblem
from tierline.inputs.names import find_column
from tierline.inputs.readers import DEAD_END, Clean, accepted_range, dead_ends, encoder, is_named_nan, reader
from tierline.inputs.schema import UNSEEN, Field
from tierline.inputs.values import Notation, is_nan_word
from tierline.runtime.arrays import Floats, Integers

_FEWEST_FRACTIONS = 20
SHEET_ERROR = re.compile(r"#([A-Z_]+[!?]|DIV/0!|GETTING_DATA)")


@dataclass(slots=True)
class Column:
    """One field of a frame. A row with a problem holds null."""

    cells: Floats
    """The field's column of the values matrix."""
    problems: dict[int, str]
    _distinct: tuple[list[Clean], Integers] | None = None

    def clean(self) -> list[Clean]:
        if self._distinct is None:
            return pl.Series(self.cells, nan_to_null=True).to_list()
        values, positions = self._distinct
        return [values[position] for position in positions.tolist()]


@dataclass(slots=True)
class Applicants:
    """A frame after validation: a column for each field, and the problems of each refused row."""

    columns: dict[str, Column]
    problems: dict[int, list[FieldProblem]]


def read_frame(
    frame: pl.DataFrame, fields: Sequence[Field], required: Collection[str], notation: Notation
) -> Applicants:
    present = frame.columns
    headers = {field.name: find_column(field.name, present) for field in fields}
    if absent := [name for name, header in headers.items() if header is None and name in required]:
        raise BadTable(f"The model needs columns that are not there: {', '.join(absent)}. Add or rename them.")
    applicants = Applicants({}, {})
    for field in fields:
        header = headers[field.name]
        if header is None:
            applicants.columns[field.name] = Column(np.full(frame.height, np.nan), {})
            continue
        column = applicants.columns[field.name] = read_column(frame[header], field, notation)
        for row, message in column.problems.items():
            applicants.problems.setdefault(row, []).append(FieldProblem(field.name, message))
    for name, rows in dead_end_rows(fields, {name: column.cells for name, column in applicants.columns.items()}):
        for row in np.flatnonzero(rows).tolist():
            applicants.problems.setdefault(row, [FieldProblem(name, DEAD_END)])
    return applicants


class FractionCheck:
    """Refuses a table that has fractions where the model takes percentages.

    Each would pass for a tiny percentage, which tends to be the safest kind. The verdict is on the whole table, so
    call `look` with each chunk and then `finish`.
    """

    def __init__(self, fields: Sequence[Field]) -> None:
        self._suspects = {field: set[float]() for field in fields if field.unit == "%" and field.seen.typical}
        """The fields that have had only tiny values so far, with some of those."""

    def look(self, frame: pl.DataFrame, notation: Notation) -> None:
        for field, tiny in list(self._suspects.items()):
            if (header := find_column(field.name, frame.columns)) is None:
                continue
            series = frame[header]
            cells = read_column(series, field, notation).cells
            amounts = cells[~np.isnan(cells) & ~np.isin(cells, field.special_codes)]
            has_sign = series.dtype == pl.String and series.str.contains("%", literal=True).any()
            if has_sign or np.abs(amounts).max(initial=0) >= (field.seen.typical or 0) / 10:
                del self._suspects[field]
            else:
                tiny.update(np.unique(amounts)[:_FEWEST_FRACTIONS].tolist())

    def finish(self) -> None:
        for field, tiny in self._suspects.items():
            if len(tiny) >= _FEWEST_FRACTIONS:
                raise BadTable(
                    f"{field.name} seems to hold fractions, where the model's book has percentages, typically "
                    f"{field.seen.typical:g}. Multiply it by 100, or write the % sign if they really are so small."
                )


def as_written(series: pl.Series) -> pl.Series:
    """Widen a narrow float to the shortest decimal that stands for it: 0.4, and not 0.4000000059."""
    if series.dtype == pl.Float16:
        # Polars would print it as a Float32.
        return pl.Series(series.name, series.to_numpy().astype(str).astype(np.float64))
    return series.cast(pl.String).cast(pl.Float64) if series.dtype == pl.Float32 else series


def read_column(series: pl.Series, field: Field, notation: Notation) -> Column:
    if series.dtype.is_float():
        series = as_written(series).fill_nan(None)
    if field.kind != "number" or not (series.dtype.is_numeric() or series.dtype == pl.String):
        return _read_distinct(series, field, notation)
    # Plain numbers within bounds mean what they say. Only the rest need the reader.
    cells = _plain_numbers(series, notation).to_numpy(writable=True)
    low, high = accepted_range(field)
    doubtful = ~((cells >= low) & (cells <= high))
    rest = np.flatnonzero((doubtful & series.is_not_null().to_numpy()) | unscorable_cells(field, cells))
    if not len(rest):
        return Column(cells, {})
    others = _read_distinct(series.gather(rest), field, notation)
    cells[rest] = others.cells
    return Column(cells, {int(rest[row]): message for row, message in others.problems.items()})


def dead_end_rows(fields: Sequence[Field], cells: Mapping[str, Floats]) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    """Mark the rows on each of an imported tree's dead ends, with the field that it has no branch for."""
    for name, path in dead_ends(fields):
        yield name, np.all([it.hold(cells[it.field]) for it in path], axis=0)


def unscorable_cells(field: Field, cells: Floats) -> NDArray[np.bool_]:
    """Mark the cells for which an imported model has no result."""
    if (unscorable := field.unscorable) is None:
        return np.zeros(len(cells), bool)
    found = (unscorable.null & np.isnan(cells)) | (unscorable.unseen & (cells == UNSEEN))
    found |= unscorable.fractions & (cells > np.floor(cells))
    for first, last in unscorable.ranges:
        found |= (cells >= first) & (cells <= last)
    return found


def _plain_numbers(series: pl.Series, notation: Notation) -> pl.Series:
    if series.dtype.is_decimal():
        # A direct cast divides two rounded floats, and can miss the nearest one.
        return series.cast(pl.String).cast(pl.Float64)
    if series.dtype == pl.String and notation.decimal == ",":
        series = series.str.extract(r"^ *(-?[0-9]+(?:,[0-9]+)?) *$").str.replace(",", ".", literal=True)
    numbers = series.cast(pl.Float64, strict=False)
    if series.dtype == pl.String and numbers.null_count() > series.null_count():
        return series.str.strip_chars(" ").cast(pl.Float64, strict=False)
    return numbers


def _read_distinct(series: pl.Series, field: Field, notation: Notation) -> Column:
    """Read each distinct value once."""
    raw: list[Any]
    if series.is_empty() or series.dtype.is_nested() or series.dtype in (pl.Object, pl.Null):
        raw, positions = series.to_list(), np.arange(len(series))
    else:
        distinct = series.unique()
        raw = distinct.to_list()
        positions = series.replace_strict(distinct, range(len(raw)), return_dtype=pl.Int64).to_numpy()
    read, encode = reader(field, notation), encoder(field)
    values: list[Clean] = []
    refused: dict[int, str] = {}
    for position, value in enumerate(raw):
        try:
            if isinstance(value, str) and SHEET_ERROR.fullmatch(value):
                _refuse_sheet_error(value, field, notation)
            values.append(read(None if _is_nan(value, field) else value))
        except BadValue as problem:
            values.append(None)
            refused[position] = str(problem)
    cells = np.array([encode(value) for value in values], dtype=np.float64)[positions]
    rows = np.flatnonzero(np.isin(positions, list(refused))).tolist() if refused else []
    return Column(cells, {row: refused[positions[row]] for row in rows}, (values, positions))


def _is_nan(value: object, field: Field) -> bool:
    return isinstance(value, str) and is_nan_word(value) and not is_named_nan(field, value)


def _refuse_sheet_error(text: str, field: Field, notation: Notation) -> None:
    """Refuse a value such as #REF!, unless the model learnt it as a category or as a word for missing."""
    if text not in field.categories and (field.kind == "category" or not notation.means_missing(text)):
        raise BadValue("holds a spreadsheet's error, or a formula with no saved result; recalculate it and save again")
