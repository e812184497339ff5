"""Read a book's columns with the functions that read an applicant, so that a value means the same in both."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tierline.errors import BadTable, BadValue
from tierline.inputs.frames import as_written, read_column
from tierline.inputs.names import find_column
from tierline.inputs.readers import reader
from tierline.inputs.schema import Field
from tierline.inputs.values import Notation, cased_key, category_key, period_in_name, text_key
from tierline.policy.rules import suggestion
from tierline.runtime.arrays import Floats
from tierline_training.datasets.kinds import are_percentages, guess_kind
from tierline_training.recipes.columns import Column
from tierline_training.recipes.document import BadRecipe
from tierline_training.vocabulary.patterns import are_place_codes, is_rate

MAX_CATEGORIES = 20_000

Mask = NDArray[np.bool_]


class BadCells(BadTable):
    """Some rows of a column cannot be used. `problem` is the first one's."""

    def __init__(self, rows: Sequence[int], problem: str) -> None:
        super().__init__(rows, problem)
        self.rows, self.problem = rows, problem

    def __str__(self) -> str:
        return self.at(f"In data row {self.rows[0] + 1:,}")

    def at(self, place: str) -> str:
        others = f" ({len(self.rows):,} rows of this column cannot be used)" if len(self.rows) > 1 else ""
        return f"{place}, {self.problem}{others}. Correct the book, or what the recipe says about the column."


def series_named(frame: pl.DataFrame, name: str) -> pl.Series:
    header = find_column(name, frame.columns)
    if header is None:
        hint = suggestion(name, frame.columns) or " Correct the name, or remove it from the recipe."
        raise BadRecipe(f"The recipe names the column {name}, which the book does not have.{hint}")
    return frame[header].alias(name)


def read_cells(series: pl.Series, field: Field, notation: Notation, needed: Mask | None = None) -> Floats:
    """Read a column's cells. One that cannot be read is an error, unless its row is not `needed`."""
    column = read_column(series, field, notation)
    if rows := sorted(row for row in column.problems if needed is None or needed[row]):
        raise BadCells(rows, f"{field.name} {column.problems[rows[0]]}")
    return column.cells


def unit_of(series: pl.Series, column: Column | None, notation: Notation) -> str | None:
    """Return the recipe's unit for a column of numbers, or else the one that the book writes or the name implies."""
    if column and column.unit is not None:
        return column.unit or None
    if unit := guess_kind(series, notation).unit or period_in_name(series.name):
        return unit
    if not is_rate(series.name):
        return None
    cells = read_column(series, Field(name=series.name, kind="number"), notation).cells
    return "%" if are_percentages(cells, column.special_codes if column else ()) else None


def read_amounts(series: pl.Series, column: Column | None, notation: Notation, needed: Mask | None = None) -> Floats:
    """Read the numbers of a column that is not a field, with its special codes as nulls."""
    field = Field(name=series.name, kind="number", unit=unit_of(series, column, notation))
    cells = read_cells(series, field, notation, needed)
    return np.where(np.isin(cells, column.special_codes if column else ()), np.nan, cells)


def list_categories(
    series: pl.Series, notation: Notation, not_missing: Iterable[object] | None, match_case: bool = False
) -> tuple[str, ...]:
    """List each category once, in its commonest spelling: numbers by size, then the rest by alphabet.

    `not_missing` has the words that usually mean no value and are categories here. If it is None, NA is a category only
    among country or region codes. With `match_case`, each letter case is a category of its own.
    """
    counted = as_written(series).alias("value").value_counts(name="rows")
    if counted.height > MAX_CATEGORIES:
        raise BadRecipe(
            f"{series.name} has {counted.height:,} different values, over the limit of {MAX_CATEGORIES:,} categories. "
            'If it is an amount, give it type = "number"; if it is an id or free text, exclude it.'
        )
    declared = {text_key(str(word)) for word in (["na"] if not_missing is None else not_missing)} - {""}
    read = reader(Field(name=series.name, kind="category", categories=sorted(declared)), notation)
    spellings: dict[str, str] = {}
    for value, _ in sorted(counted.iter_rows(), key=lambda row: (-row[1], str(row[0]))):
        try:
            text = read(None if value != value else value)
        except BadValue:
            # Reading the cells reports it, with its row.
            continue
        if isinstance(text, str) and (key := category_key(text, declared)) is not None:
            spellings.setdefault(
                cased_key(text) if match_case and key != "na" else key,
                text.strip() if text.strip().casefold() == key else key,
            )
    if not_missing is None and not are_place_codes(spellings.keys() - {"na"}):
        spellings.pop("na", None)
    return tuple(spellings[key] for key in sorted(spellings, key=_natural_order))


def read_categories(
    series: pl.Series, notation: Notation, not_missing: Iterable[object]
) -> tuple[tuple[str, ...], Floats]:
    categories = list_categories(series, notation, not_missing)
    return categories, read_cells(series, Field(name=series.name, kind="category", categories=categories), notation)


def _natural_order(key: str) -> tuple[float, str]:
    try:
        return float(np.nan_to_num(float(key))), key
    except ValueError:
        return np.inf, key
