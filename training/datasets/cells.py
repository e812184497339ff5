"""Read a book's columns with the functions that read an applicant, so that a value means the same in both."""

import numpy as np
import polars as pl

from tierline.arrays import Floats
from tierline.errors import BadTable, BadValue
from tierline.inputs.frames import find_column, read_column
from tierline.inputs.readers import reader
from tierline.inputs.schema import Field
from tierline.inputs.values import Notation
from tierline.policy.rules import suggestion
from training.recipes.document import BadRecipe

MAX_CATEGORIES = 20_000


def series_named(frame: pl.DataFrame, name: str) -> pl.Series:
    header = find_column(name, frame.columns)
    if header is None:
        hint = suggestion(name, frame.columns) or " Correct the name, or remove it from the recipe."
        raise BadRecipe(f"The recipe names the column {name}, which the book does not have.{hint}")
    return frame[header].alias(name)


def read_cells(series: pl.Series, field: Field, notation: Notation, needed: np.ndarray | None = None) -> Floats:
    """The column's cells. One that cannot be read is an error, unless its row is not `needed`."""
    column = read_column(series, field, notation)
    if rows := sorted(row for row in column.problems if needed is None or needed[row]):
        others = f", and {len(rows) - 1:,} more of its rows have a problem too" if len(rows) > 1 else ""
        raise BadTable(
            f"In the book's data row {rows[0] + 1:,}, {field.name} {column.problems[rows[0]]}{others}. "
            "Correct the book, or the column's type, bounds or special codes in the recipe."
        )
    return column.cells


def list_categories(series: pl.Series, notation: Notation) -> tuple[str, ...]:
    """Each category once, in its commonest spelling: numbers by size, then the rest by alphabet."""
    counted = series.alias("value").value_counts(name="rows")
    if counted.height > MAX_CATEGORIES:
        raise BadRecipe(
            f"{series.name} has {counted.height:,} different values, over the limit of {MAX_CATEGORIES:,} categories. "
            'If it is an amount, give it type = "number"; if it is an id or free text, exclude it.'
        )
    read = reader(Field(name=series.name, kind="category"), notation)
    spellings: dict[str, str] = {}
    for value, _ in sorted(counted.iter_rows(), key=lambda row: (-row[1], str(row[0]))):
        try:
            key = read(None if value != value else value)
        except BadValue:
            # Reading the cells reports it, with its row.
            continue
        if isinstance(key, str):
            as_written = isinstance(value, str) and value.strip().casefold() == key
            spellings.setdefault(key, value.strip() if as_written else key)
    return tuple(spellings[key] for key in sorted(spellings, key=_natural_order))


def read_categories(series: pl.Series, notation: Notation) -> tuple[tuple[str, ...], Floats]:
    categories = list_categories(series, notation)
    return categories, read_cells(series, Field(name=series.name, kind="category", categories=categories), notation)


def _natural_order(key: str) -> tuple[float, str]:
    try:
        return float(np.nan_to_num(float(key))), key
    except ValueError:
        return np.inf, key
