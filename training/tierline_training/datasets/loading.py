"""Label a recipe's loans, split them, and only then learn anything about their features."""

from dataclasses import replace

import numpy as np
import polars as pl

from tierline.inputs.derived import Deriver
from tierline.inputs.names import find_column
from tierline.inputs.schema import Derived, Field, Schema
from tierline.inputs.values import Notation, text_key
from tierline.runtime.arrays import Floats, Integers
from tierline.runtime.progress import Progress, silent
from tierline.stats.groups import default_bands
from tierline.tables.reader import Table
from tierline_training.datasets.books import Pool, read_books, used_columns
from tierline_training.datasets.cells import (
    BadCells,
    Mask,
    list_categories,
    read_amounts,
    read_cells,
    series_named,
    unit_of,
)
from tierline_training.datasets.dataset import Dataset, Provenance, Rows
from tierline_training.datasets.frozen import FrozenRows
from tierline_training.datasets.labels import abridged
from tierline_training.datasets.outcomes import read_outcomes, with_follow_up
from tierline_training.datasets.seen import measure_schema
from tierline_training.datasets.splitting import (
    RowSplit,
    check_classes,
    first_copy,
    first_with_same_key,
    join_groups,
    split_rows,
)
from tierline_training.recipes.columns import DIRECTIONS, Column
from tierline_training.recipes.directions import resolve_directions
from tierline_training.recipes.document import BadRecipe, Recipe, RecipeFile

_AS_IN_THE_RECIPE = {"special_codes", "none_codes", "refer_on_null", "source", "minimum", "maximum", "bands"}
_LATER_EXPORT = 'Use a later export, or under [split] set by = "random". Under [timing], check as_of and the horizon.'


def load_dataset(recipe_file: RecipeFile, progress: Progress = silent) -> Dataset:
    return assemble_dataset(recipe_file.recipe, read_books(recipe_file, progress), progress)


def assemble_dataset(
    recipe: Recipe, pool: Pool, progress: Progress = silent, frozen: FrozenRows | None = None, measure: bool = False
) -> Dataset:
    """`frozen` rows are not split, and their schema stays as it is, unless it is to `measure` what they show."""
    progress("Labelling and splitting the rows")
    outcomes = read_outcomes(recipe, pool)
    outcomes.set_aside["they are ragged"] = sum(len(book.table.ragged_lines) for book in pool.books)
    if (weights := _weights(recipe, pool, outcomes.usable)) is not None:
        outcomes.leave_out(~(weights > 0), "their weight is 0")
    if frozen:
        frozen.leave_out_refused(outcomes)
    files, usable, labels, dates = pool.files, outcomes.usable, outcomes.labels.clip(0), outcomes.booked
    if not usable.any():
        raise BadRecipe(f"No row of {files[0].file} has a known outcome and a weight above 0. Check the [target].")
    groups, notes = find_groups(recipe, pool.frame, usable)
    kept = np.flatnonzero(usable)
    if frozen:
        split, notes = RowSplit(kept, kept, "every row, since none is needed for fitting"), []
        check_classes(recipe, [None, labels[kept]], "Use a larger book, or check which values are good and bad.")
        schema, values, protected = _frozen_fields(frozen, kept, measure)
    else:
        split = split_rows(
            recipe, labels[kept], None if groups is None else groups[kept], None if dates is None else dates[kept]
        )
        split = replace(split, training=kept[split.training], test=kept[split.test])
        schema, values, protected = _read_fields(recipe, pool, split, usable, progress)
    present_score = _present_score(recipe, pool, usable)
    if weights is not None:
        weights = weights / weights[split.training].mean()
    ids = series_named(pool.frame, schema.id_column) if schema.id_column else None
    only_derived_from = schema.derivation_dates
    no_values = np.empty((len(labels), 0))
    book = Rows(no_values, labels, pool.positions, weights, dates, groups, protected, present_score, ids)
    places = split.training, split.test
    sides, follow_up = [replace(book.take(rows), values=own) for rows, own in zip(places, values, strict=True)], None
    if outcomes.ages:
        follow_up, sides = with_follow_up(recipe, schema, outcomes.ages, list(zip(sides, places, strict=True)))
        check_classes(recipe, [None if frozen else sides[0].labels, sides[1].labels], _LATER_EXPORT)
    dataset = Dataset(
        recipe=recipe,
        schema=schema,
        factors=tuple(name for name in schema.columns if name not in only_derived_from),
        training=sides[0],
        test=sides[0 if frozen else 1],
        provenance=Provenance(
            file=abridged([it.file for it in files]),
            sha256=pool.fingerprint,
            rows=sum(it.rows for it in files),
            split=split.description,
            set_aside={reason: rows for reason, rows in (outcomes.set_aside | split.set_aside).items() if rows},
            excluded=_excluded(recipe, pool.first.frame.columns, frozen is not None),
            notes=(*(note for book in pool.books for note in book.table.notes), *notes, *outcomes.notes),
            open_set_aside=outcomes.seem_open,
            pooled=files if len(files) > 1 else (),
            selections=tuple(dict.fromkeys(text for book in pool.books for text in book.selections)),
        ),
        follow_up=follow_up,
    )
    if frozen:
        return dataset
    # Left in, a field that the book began to record after the split would flag or ignore every real value.
    empty = [name for name, column in schema.columns.items() if np.isnan(values[0][:, column]).all()]
    return dataset.without(dict.fromkeys(empty, "Empty in every training row."))


def _frozen_fields(frozen: FrozenRows, kept: Integers, measure: bool) -> tuple[Schema, list[Floats], dict[str, Floats]]:
    schema, cells = frozen.schema, frozen.matrix()[kept]
    if measure:
        fields = [_with_bands(it, frozen.cells[it.name][kept]) for it in schema.fields]
        schema, _ = measure_schema(schema.changed(fields=fields), cells)
    return schema, [Deriver(schema).complete(cells)] * 2, {it.name: frozen.cells[it.name] for it in schema.protected}


def _with_bands(field: Field, cells: Floats) -> Field:
    if not field.protected or field.kind == "category" or field.bands:
        return field
    return field.model_copy(update={"bands": default_bands(cells[~np.isin(cells, field.special_codes)])})


def _read_fields(
    recipe: Recipe, pool: Pool, split: RowSplit, usable: Mask, progress: Progress
) -> tuple[Schema, list[Floats], dict[str, Floats]]:
    """Return the schema, the training and test values matrices, and each protected field's cells for the whole book."""
    scored = {name: position for position, name in enumerate(recipe.scored)}
    names = [name for name, column in recipe.columns.items() if name in scored or column.role == "protected"]
    matrices = [np.empty((len(rows), len(scored))) for rows in (split.training, split.test)]
    in_training = pl.repeat(False, len(usable), eager=True).scatter(split.training, True)
    fields, protected, notation = [], {}, pool.first.notation
    for done, name in enumerate(names):
        progress("Reading the columns", done, len(names))
        # A unit is told in one notation, which is the first book's.
        series = series_named(pool.frame if recipe.columns[name].kind == "category" else pool.first.frame, name)
        known = series.filter((in_training if name in scored else pl.Series(usable))[: len(series)])
        field = describe_field(name, recipe.columns[name], known, notation, name in scored)
        cells = _cells(pool, field, usable)
        if field.scored:
            for matrix, rows in zip(matrices, (split.training, split.test), strict=True):
                matrix[:, scored[name]] = cells[rows]
        if field.protected:
            protected[name] = cells
        fields.append(_with_bands(field, cells[split.training]))
    directions = resolve_directions(recipe.columns, recipe.derived).signs
    derived = [
        Derived(
            name=name,
            label=it.label or "",
            operation=it.operation,
            sources=it.of,
            direction=directions.get(name, 0),
            # A typical date recedes as time moves on, so an unknown span takes its own typical value.
            fills_unknown=recipe.preprocessing.missing == "typical" and it.operation != "months_between",
            concept=it.concept or "",
        )
        for name, it in recipe.derived.items()
    ]
    schema = Schema(fields=fields, derived=derived, id_column=recipe.column_for("id"), notation=notation)
    schema, training = measure_schema(schema, matrices[0])
    return schema, [training, Deriver(schema).complete(matrices[1])], protected


def describe_field(name: str, column: Column, known: pl.Series, notation: Notation, scored: bool = False) -> Field:
    """`known` has the rows that categories may be learnt from."""
    categories = list_categories(known, notation, column.not_missing) if column.kind == "category" else ()
    spellings = {text_key(category): category for category in categories}
    return Field(
        name=name,
        label=column.label or "",
        kind=column.kind,
        scored=scored,
        protected=column.role == "protected",
        categories=categories,
        order=[spellings[key] for key in map(text_key, column.order) if key in spellings],
        unit=unit_of(known, column, notation) if column.kind == "number" else None,
        direction=DIRECTIONS[column.monotone],
        concept=column.concept or "",
        null_means_none=column.null_means == "none",
        date_format=column.date_format,
        placeholders=column.placeholders,
        **column.model_dump(include=_AS_IN_THE_RECIPE),
    )


def _cells(pool: Pool, field: Field, usable: Mask) -> Floats:
    return pool.cells(
        field.name, lambda series, table, needed: read_cells(series, field, table.notation, needed), usable
    )


def _weights(recipe: Recipe, pool: Pool, usable: Mask) -> Floats | None:
    if (name := recipe.column_for("weight")) is None:
        return None

    def read(series: pl.Series, table: Table, needed: Mask) -> Floats:
        weights = read_cells(
            series, describe_field(name, recipe.columns[name], series, table.notation), table.notation, needed
        )
        if len(rows := np.flatnonzero(needed & ~(weights >= 0))):
            raise BadCells(rows.tolist(), f"{name} is a weight, so it must be a number of 0 or more")
        return weights

    return pool.cells(name, read, usable)


def _present_score(recipe: Recipe, pool: Pool, usable: Mask) -> Floats | None:
    if (present := recipe.present_score) is None:
        return None
    column = recipe.columns.get(name := recipe.as_listed(present.column))
    scores = pool.cells(
        name, lambda series, table, needed: read_amounts(series, column, table.notation, needed), usable
    )
    return scores if present.higher_is == "riskier" else -scores


def find_groups(recipe: Recipe, frame: pl.DataFrame, usable: Mask) -> tuple[Integers | None, list[str]]:
    used, id_column = set(used_columns(recipe)), recipe.column_for("id")
    # Row numbers and links differ between copies too, whatever the recipe calls them.
    compared = [
        series.name
        for series in frame.iter_columns()
        if series.name != id_column and (series.name in used or series.n_unique() < frame.height)
    ]
    links = {"repeat another row, apart from any id": first_copy(frame.select(compared))}
    for name in filter(None, (id_column, recipe.column_for("borrower"))):
        links[f"share their {name} with an earlier row"] = first_with_same_key(series_named(frame, name))
    repeats = {what: int((link != np.arange(frame.height))[usable].sum()) for what, link in links.items()}
    notes = [f"Rows that {what}: {rows:,}. No split or fold parts them." for what, rows in repeats.items() if rows]
    return join_groups(list(links.values())), notes


def _excluded(recipe: Recipe, headers: list[str], is_frozen: bool) -> dict[str, str]:
    # Another book is read through only part of the recipe.
    unlisted = "The model does not read it." if is_frozen else "No role in the recipe."
    reasons: dict[str, str | None] = dict.fromkeys(headers, unlisted)
    stated = {name: column.reason for name, column in recipe.columns.items()}
    if present := recipe.present_score:
        stated.setdefault(recipe.as_listed(present.column), "It is the present score, to compare the model with.")
    for name, reason in [*stated.items(), *((name, "Used to make the target.") for name in recipe.withheld)]:
        if header := find_column(name, headers):
            reasons[header] = reason
    return {name: reason for name, reason in reasons.items() if reason}
