"""Read a recipe's books, each in its own notation, and put their rows end to end under the recipe's names."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tierline.bundle.evidence import BookFile
from tierline.errors import BadTable
from tierline.inputs.frames import as_written
from tierline.inputs.names import find_column
from tierline.inputs.outcomes import SELECTION_COLUMN, ExportColumns
from tierline.runtime.arrays import Integers
from tierline.runtime.progress import Progress
from tierline.tables.reader import Table, read_table
from tierline_training.datasets.cells import BadCells, Mask, series_named
from tierline_training.datasets.labels import abridged
from tierline_training.recipes.columns import Target
from tierline_training.recipes.document import BadRecipe, PooledBook, Recipe, RecipeFile
from tierline_training.recipes.timing import EndDates

_MOST_SELECTIONS = 20
_LONGEST_SELECTION = 500

Result = TypeVar("Result")


@dataclass(frozen=True)
class LoadedBook:
    path: Path
    table: Table
    target: Target
    dates: EndDates

    def __len__(self) -> int:
        return self.table.frame.height

    @cached_property
    def selections(self) -> list[str]:
        """What an export says of the applicants whom it lacks. Any other book says nothing."""
        if (header := find_column(SELECTION_COLUMN, self.table.frame.columns)) is None:
            return []
        said = self.table.frame[header].cast(pl.String).drop_nulls().unique(maintain_order=True)
        return [text[:_LONGEST_SELECTION] for text in said.head(_MOST_SELECTIONS)]


class Pool:
    def __init__(self, books: Sequence[LoadedBook]) -> None:
        self.books = books
        self.first = books[0].table
        self.starts = np.cumsum([0, *map(len, books)])

    def __len__(self) -> int:
        return int(self.starts[-1])

    def each(self, read: Callable[[LoadedBook, slice], Result]) -> list[Result]:
        """Call `read` with each book and its rows in the pool. A fault is reported by that book's line."""
        results = []
        for book, start, end in zip(self.books, self.starts, self.starts[1:], strict=False):
            try:
                results.append(read(book, slice(start, end)))
            except BadCells as problem:
                raise BadTable(problem.at(f"In line {book.table.lines[problem.rows[0]]:,} of {book.path}")) from None
            except BadRecipe as problem:
                raise BadRecipe(f"In {book.path}: {problem}" if len(self.books) > 1 else str(problem)) from None
        return results

    def joined(self, read: Callable[[LoadedBook, slice], NDArray[Any]]) -> NDArray[Any]:
        parts = self.each(read)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def cells(self, name: str, read: Callable[[pl.Series, Table, Mask], NDArray[Any]], needed: Mask) -> NDArray[Any]:
        return self.joined(lambda book, rows: read(series_named(book.table.frame, name), book.table, needed[rows]))

    @cached_property
    def frame(self) -> pl.DataFrame:
        """The rows as they were written: as text, if the books are several, since their types may differ."""
        if len(self.books) == 1:
            return self.first.frame
        frames = [book.table.frame for book in self.books]
        shared = [
            name for name in frames[0].columns if all(name in it and not it[name].dtype.is_nested() for it in frames)
        ]
        return pl.concat(pl.DataFrame([as_written(it[name]).cast(pl.String) for name in shared]) for it in frames)

    @property
    def positions(self) -> Integers:
        starts = np.cumsum([0, *(it.rows for it in self.files)])
        return np.concatenate([book.table.positions + start for book, start in zip(self.books, starts, strict=False)])

    @cached_property
    def files(self) -> tuple[BookFile, ...]:
        return tuple(
            BookFile(
                file=book.path.name,
                sha256=book.table.fingerprint,
                rows=len(book) + len(book.table.ragged_lines),
                exported=bool(book.selections),
            )
            for book in self.books
        )

    @property
    def fingerprint(self) -> str:
        prints = [book.table.fingerprint for book in self.books]
        return prints[0] if len(prints) == 1 else hashlib.sha256("".join(prints).encode()).hexdigest()


def used_columns(recipe: Recipe) -> list[str]:
    names = [name for name, column in recipe.columns.items() if column.role != "excluded"]
    others = [*recipe.target.reads, *recipe.timing.reads]
    others += [recipe.present_score.column] if recipe.present_score else []
    return list(dict.fromkeys([*names, *map(recipe.as_listed, others)]))


def read_books(recipe_file: RecipeFile, progress: Progress) -> Pool:
    recipe = recipe_file.recipe
    used, ragged = used_columns(recipe), recipe.book.set_aside_ragged
    origin = recipe_file.book if recipe_file.frame is None else recipe_file.frame
    table = read_table(origin, recipe.book, expected=used, required=used, set_aside_ragged=ragged, progress=progress)
    books = [LoadedBook(recipe_file.book, table, recipe.target, recipe.timing)]
    for path, pooled in zip(recipe_file.books[1:], recipe.pool, strict=True):
        books.append(book := read_pooled_book(recipe, path, pooled, progress))
        if lacking := lacking_columns(recipe, book):
            raise BadRecipe(
                f"{path} lacks {abridged(lacking)}. If it has another name for one, say so in its `names` under "
                "[[pool]]. Otherwise exclude the column, since a model can only score what every book has."
            )
        if any(book.table.fingerprint == other.table.fingerprint for other in books[:-1]):
            raise BadRecipe(f"{path} is in the recipe twice. Remove one from [[pool]].")
        books[-1] = replace(book, table=replace(book.table, frame=_with_stand_ins(recipe, book.table.frame)))
    return Pool(books)


def read_pooled_book(recipe: Recipe, path: Path, pooled: PooledBook, progress: Progress) -> LoadedBook:
    own = [*pooled.names.values(), *pooled.reads, *(pooled.target.reads if pooled.target else ())]
    options = pooled.model_copy(update={"missing": pooled.missing or recipe.book.missing})
    expected = [*(name for name in used_columns(recipe) if name not in pooled.names), *own]
    table = read_table(
        path, options, expected=expected, required=own, set_aside_ragged=pooled.set_aside_ragged, progress=progress
    )
    headers, names = table.frame.columns, {recipe.as_listed(name): own for name, own in pooled.names.items()}
    target, closed, as_of = recipe.target, recipe.timing.closed, recipe.timing.as_of
    if find_column(SELECTION_COLUMN, headers):
        target, closed, as_of, usual = as_exported(recipe, headers)
        names = usual | names
    frame = table.frame.with_columns(series_named(table.frame, own).alias(name) for name, own in names.items())
    # The first book's date of export is its own, and so is any column of it that this one lacks.
    inherited = as_of if isinstance(as_of, str) and find_column(as_of, frame.columns) else None
    dates = EndDates(
        closed=(pooled.closed or [name for name in closed if find_column(name, frame.columns)]) * recipe.has_hazards,
        as_of=pooled.as_of or inherited,
        lag=pooled.lag,
    )
    if (pooled.target or target).kind != recipe.target.kind:
        raise BadRecipe(f"{path} holds good and bad loans, and the recipe's target is tiers. Remove it from [[pool]].")
    return LoadedBook(path, replace(table, frame=frame), pooled.target or target, dates)


def as_exported(recipe: Recipe, headers: list[str]) -> tuple[Target, tuple[str, ...], str, dict[str, str]]:
    """Return the target of a book that the service exported, its end dates, its date of export and its own names."""
    export = ExportColumns.among(headers)
    usual = {recipe.column_for("id"): export.application_id, recipe.column_for("date"): export.booked_on}
    names = {name: own for name, own in usual.items() if name and name not in headers}
    target = Target(column=export.outcome, bad=("bad",), good=("good",), open=("open",))
    return target, (export.closed_on,), export.status_as_of, names


def lacking_columns(recipe: Recipe, book: LoadedBook) -> list[str]:
    needed = [*recipe.scored, *filter(None, [recipe.column_for("date")]), *book.target.reads]
    return [name for name in dict.fromkeys(needed) if not find_column(name, book.table.frame.columns)]


def _with_stand_ins(recipe: Recipe, frame: pl.DataFrame) -> pl.DataFrame:
    """Add the columns that a further book may lack: a weight of 1, and otherwise nulls."""
    weight = recipe.column_for("weight")
    absent = [name for name in used_columns(recipe) if not find_column(name, frame.columns)]
    return frame.with_columns(pl.lit("1" if name == weight else None, pl.String).alias(name) for name in absent)
