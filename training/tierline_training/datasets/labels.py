"""Turn a book's target columns into labels, by the recipe's rule."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from tierline.inputs.names import find_column
from tierline.inputs.values import Notation, text_key
from tierline.runtime.arrays import Floats, Integers
from tierline_training.datasets.cells import read_amounts, read_categories, series_named
from tierline_training.recipes.columns import Column, ScorePart, Target
from tierline_training.recipes.document import BadRecipe

NOT_KNOWN, OPEN = -1, -2
_VALUES_SHOWN = 8


def label_rows(
    frame: pl.DataFrame,
    target: Target,
    notation: Notation,
    columns: Mapping[str, Column] | None = None,
    *,
    every_class: bool = True,
) -> Integers:
    """Return each row's class, `OPEN` or `NOT_KNOWN`. `columns` gives a rule its units and special codes."""
    if target.column:
        return _by_value(series_named(frame, target.column), target, notation, every_class)

    def amounts(name: str) -> Floats:
        described = (columns or {}).get(find_column(name, list(columns or {})) or name)
        return read_amounts(series_named(frame, name), described, notation)

    if target.worst_of:
        measure = np.fmax.reduce([amounts(name) for name in target.worst_of])
    else:
        risks = [
            np.clip((amounts(name) - part.range[0]) / (part.range[1] - part.range[0]), 0, 1)
            if part.range
            else _category_risks(series_named(frame, name), part, notation)
            for name, part in target.score.items()
        ]
        weights = [part.weight for part in target.score.values()]
        # Whole points, halves rounded up, so that bands such as 0-33 and 34-66 leave no gap.
        measure = np.floor(100 * np.average(risks, axis=0, weights=weights) + 0.5 + 1e-9)
    return np.where(np.isnan(measure), NOT_KNOWN, np.digitize(measure, target.bands or ())).astype(np.int8)


def _by_value(series: pl.Series, target: Target, notation: Notation, every_class: bool) -> Integers:
    named = [value for name in (*target.classes, "open", "unknown") for value in getattr(target, name)]
    found, cells = read_categories(series, notation, named)
    meanings = {text_key(value): NOT_KNOWN for value in target.unknown} | {text_key(it): OPEN for it in target.open}
    for label, name in enumerate(target.classes):
        meanings |= {text_key(value): label for value in getattr(target, name)}
    keys = {*map(text_key, found), *([""] if np.isnan(cells).any() else [])}
    for name in target.classes:
        listed = getattr(target, name)
        if every_class and listed and keys.isdisjoint(map(text_key, listed)):
            raise BadRecipe(
                f"No row of {target.column} has a value that [target] lists as {name}. Its values are {_list(found)}."
            )
    unlisted = [value for value in found if text_key(value) not in meanings]
    if target.bad and not target.good and len(unlisted) == 1:
        meanings[text_key(unlisted.pop())] = 0
    if unlisted:
        raise BadRecipe(
            f"{target.column} has values that [target] does not list: {_list(unlisted)}. Add each to "
            f"{', '.join([*target.classes, *['open'] * bool(target.bad)])} or, to set its rows aside, unknown. "
            "`init`, `import` and `validate` have options of those names."
        )
    table = np.array([*(meanings[text_key(value)] for value in found), meanings.get("", NOT_KNOWN)], np.int8)
    return table[np.nan_to_num(cells, nan=-1).astype(np.int64)]


def _category_risks(series: pl.Series, part: ScorePart, notation: Notation) -> Floats:
    found, cells = read_categories(series, notation, part.risk)
    risks = {text_key(value): risk for value, risk in part.risk.items()}
    if unlisted := [value for value in found if text_key(value) not in risks]:
        raise BadRecipe(f"The target's score gives no risk for {_list(unlisted)} in {series.name}. Add one for each.")
    table = np.array([*(risks[text_key(value)] for value in found), np.nan])
    return table[np.nan_to_num(cells, nan=-1).astype(np.int64)]


def _list(values: Sequence[str]) -> str:
    return abridged([repr(value) for value in values]) or "all empty"


def abridged(texts: Sequence[str]) -> str:
    """Join the first few texts for a message, and count the rest."""
    more = f" and {len(texts) - _VALUES_SHOWN:,} more" if len(texts) > _VALUES_SHOWN else ""
    return ", ".join(texts[:_VALUES_SHOWN]) + more
