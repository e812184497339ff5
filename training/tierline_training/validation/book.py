"""Read another book as a bundle's recipe read its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl
import pydantic

from tierline.bundle.contents import Bundle
from tierline.files.documents import describe
from tierline.inputs.names import find_column
from tierline.inputs.outcomes import SELECTION_COLUMN
from tierline.inputs.schema import Schema
from tierline.runtime.progress import Progress
from tierline.tables.options import Reading
from tierline.tables.reader import Table, TableStream
from tierline_training.datasets.books import LoadedBook, Pool, as_exported
from tierline_training.datasets.cells import BadCells, series_named
from tierline_training.datasets.labels import abridged
from tierline_training.drafting.target import TargetValues, draft_target
from tierline_training.drafting.timing import TimingOptions
from tierline_training.recipes.columns import Column, Target
from tierline_training.recipes.document import BadRecipe, Recipe, RecipeFile
from tierline_training.recipes.timing import Timing


@dataclass(frozen=True)
class OtherBook:
    """Whatever is left out is as in the bundle's recipe."""

    path: Path
    frame: pl.DataFrame | None = None
    target: str | None = None
    target_values: TargetValues = field(default_factory=TargetValues)
    date: str | None = None
    timing: TimingOptions = field(default_factory=TimingOptions)
    names: Mapping[str, str] = field(default_factory=dict)
    """This book's name for each column that the model calls something else."""
    reading: Reading = field(default_factory=Reading)


def read_other_book(
    bundle: Bundle, book: OtherBook, progress: Progress, also: Sequence[str] = ()
) -> tuple[Recipe, Schema, Pool]:
    """Return the recipe and the schema as far as this book has their columns. It must `also` have some others."""
    if not bundle.recipe:
        raise BadRecipe("The bundle holds no recipe, so nothing says how to read a book for it. Train it again.")
    recipe = RecipeFile.parse(bundle.recipe, subject="The bundle's recipe").recipe
    needed = [*(it.name for it in bundle.schema.scored), *also]
    table = _read(recipe, book, needed, progress)
    headers, target, timing = table.frame.columns, recipe.target, recipe.timing
    # The day on which the first book was exported says nothing of this one.
    as_of = timing.as_of if isinstance(timing.as_of, str) and find_column(timing.as_of, headers) else None
    closed = timing.closed
    if SELECTION_COLUMN in headers and not book.target:
        target, closed, as_of, names = as_exported(recipe, headers)
        table = _renamed(table, names)
    if lacking := [name for name in needed if not find_column(name, table.frame.columns)]:
        raise BadRecipe(
            f"{book.path} lacks {abridged(lacking)}, which the model reads. If it has another name for one, "
            "say so (--column MODEL_NAME=BOOK_NAME)."
        )
    target = _target(target, book, table)
    columns = _columns(recipe, bundle.schema, table.frame.columns, book.date)
    closed = book.timing.closed or tuple(name for name in closed if find_column(name, headers))
    model = bundle.predictor.hazard_model
    if model and not (closed and any(it.role == "date" for it in columns.values())):
        raise BadRecipe(
            f"This is a model of monthly hazards, so {book.path} must say when each loan began and when it ended or "
            "was last paid. Name those columns (--date and --closed)."
        )
    timing = Timing(
        closed=closed if model else (),
        as_of=(book.timing.as_of or as_of) if model else None,
        lag=model.lag if model else None,
        **timing.model_dump(include={"term", "term_unit", "horizon"}),
    )
    present = recipe.present_score and find_column(recipe.present_score.column, headers)
    changes: dict[str, Any] = {"target": target, "timing": timing, "columns": columns, "pool": ()}
    recipe = recipe.model_copy(update=changes | ({} if present else {"present_score": None}))
    schema = Schema(
        fields=[it for it in bundle.schema.fields if it.name in columns],
        derived=bundle.schema.derived,
        id_column=recipe.column_for("id"),
        notation=table.notation,
    )
    return recipe, schema, Pool([LoadedBook(book.path, table, target, timing)])


def _read(recipe: Recipe, book: OtherBook, needed: Sequence[str], progress: Progress) -> Table:
    named = [*needed, *recipe.columns, *recipe.target.reads, *recipe.timing.reads]
    expected = [*(book.names.get(name, name) for name in named), *filter(None, [book.target, book.date])]
    origin = book.path if book.frame is None else book.frame
    table = TableStream(origin, book.reading, expected=expected, usual=recipe.book).whole(progress)
    if unknown := [name for name in book.names if not find_column(name, list(dict.fromkeys(named)))]:
        raise BadRecipe(f"The model has no column {unknown[0]}. In --column, its own name comes first.")
    return _renamed(table, {recipe.as_listed(name): own for name, own in book.names.items()})


def _renamed(table: Table, names: Mapping[str, str]) -> Table:
    if absent := [own for own in names.values() if not find_column(own, table.frame.columns)]:
        raise BadRecipe(f"The book has no column {absent[0]}. Check its spelling.")
    columns = (series_named(table.frame, own).alias(name) for name, own in names.items())
    return replace(table, frame=table.frame.with_columns(columns))


def _target(own: Target, book: OtherBook, table: Table) -> Target:
    values, column = book.target_values, book.target or own.column
    if lacking := [
        name for name in ([book.target] if book.target else own.reads) if not find_column(name, table.frame.columns)
    ]:
        raise BadRecipe(f"{book.path} has no column {lacking[0]}. Name its column of outcomes (--target and --bad).")
    try:
        if values == TargetValues():
            return Target.model_validate(own.model_dump() | {"column": column})
        if column is None or bool(values.tiers) != (own.kind == "tiers"):
            raise BadRecipe(
                f"The model predicts {'tiers' if own.kind == 'tiers' else 'good or bad'}. Give a --target of those."
            )
        values = values if values.tiers or values.bad else replace(values, bad=tuple(map(str, own.bad)))
        lists = draft_target(series_named(table.frame, column), values, table.notation).lists
        return Target.model_validate(
            {"column": column} | {name: [it.value for it in each] for name, each in lists.items()}
        )
    except BadCells as problem:
        raise BadRecipe(problem.at(f"In line {table.lines[problem.rows[0]]:,} of {book.path}")) from None
    except pydantic.ValidationError as problem:
        raise BadRecipe(f"The target needs correcting: {describe(problem)}.") from None


def _columns(recipe: Recipe, schema: Schema, headers: list[str], date: str | None) -> dict[str, Column]:
    fields = {it.name for it in schema.fields}
    columns = {
        name: column
        for name, column in recipe.columns.items()
        if (name in fields or column.role in ("id", "borrower", "date", "weight")) and find_column(name, headers)
    }
    if date is None or (date := recipe.as_listed(date)) == recipe.column_for("date"):
        return columns
    if not find_column(date, headers):
        raise BadRecipe(f"The book has no column {date}. Correct --date.")
    undated = {name: it if it.role != "date" else Column(type="date") for name, it in columns.items()}
    return undated | {date: Column(role="date")}
