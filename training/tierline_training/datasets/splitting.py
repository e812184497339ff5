"""Choose the test rows and the folds, keeping one borrower's loans, and copies of one row, on the same side."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tierline.inputs.readers import EPOCH
from tierline.inputs.values import NULL_WORDS
from tierline.runtime.arrays import Floats, Integers
from tierline_training.datasets.dataset import Dataset
from tierline_training.recipes.document import BadRecipe, Recipe

# Among the training and the test rows. On fewer, a model ranks by chance, and no test would show it.
_FEWEST_OF_WORST, _FEWEST_OF_ANY = (20, 5), (2, 1)
# Identical rows are not copies if they match by coincidence more often than this, as in a book of a few categories.
_MOST_COPIES = 50
_COINCIDENCE = 0.01


@dataclass(frozen=True)
class RowSplit:
    training: Integers
    test: Integers
    description: str
    set_aside: dict[str, int] = field(default_factory=dict)


def split_rows(recipe: Recipe, labels: Integers, groups: Integers | None, dates: Floats | None) -> RowSplit:
    if recipe.out_of_time and dates is not None:
        split = _by_time(recipe, groups, dates)
        remedy = 'Set another test_from under [split], or by = "random".'
    else:
        held = _shuffled_positions(labels, groups, recipe.seed) < recipe.split.test
        description = f"{recipe.split.test:.0%} of each class, at random with seed {recipe.seed}"
        split = RowSplit(np.flatnonzero(~held), np.flatnonzero(held), description)
        needed = max(_FEWEST_OF_WORST[0] / (1 - recipe.split.test), _FEWEST_OF_WORST[1] / recipe.split.test)
        remedy = (
            f"Use a book with at least {np.ceil(needed):.0f} of each, such as one that goes further back, "
            "or check which values the [target] lists."
        )
    if groups is not None:
        remedy += " Rows with one id or borrower stay together, so check those columns too."
    check_classes(recipe, [labels[split.training], labels[split.test]], remedy)
    return split


def check_classes(recipe: Recipe, labels: Sequence[Integers | None], remedy: str) -> None:
    """Refuse training and test rows that have too few of a class. A side that is None is not used."""
    sides = zip(("training", "test"), labels, _FEWEST_OF_WORST, _FEWEST_OF_ANY, strict=True)
    for side, own, fewest, fewest_of_any in sides:
        if own is None:
            continue
        counts = np.bincount(own, minlength=len(recipe.target.classes))
        if min(counts[-1], counts[:-1].sum()) < fewest or counts.min() < fewest_of_any:
            found = ", ".join(f"{count:,} {name}" for count, name in zip(counts, recipe.target.classes, strict=True))
            raise BadRecipe(
                f"The {side} rows would be {found}, which is too few of one class. There must be {fewest} that are "
                f"{recipe.target.classes[-1]} and {fewest} that are not, and {fewest_of_any} of every class. {remedy}"
            )


def assign_folds(dataset: Dataset) -> Integers:
    """Return each training row's fold, counting from 0."""
    rows, recipe = dataset.training, dataset.recipe
    positions = _shuffled_positions(rows.labels, rows.groups, recipe.seed + 1)
    folds = np.unique((positions * recipe.split.folds).astype(np.int8), return_inverse=True)[1].astype(np.int8)
    for label, name in enumerate(dataset.classes):
        if np.ptp(folds[rows.labels == label]) == 0:
            raise BadRecipe(
                f"The {name} training rows come from too few borrowers to cross-validate. Use a larger book, "
                'or check the column with role = "borrower".'
            )
    return folds


def _shuffled_positions(labels: Integers, groups: Integers | None, seed: int) -> Floats:
    """Spread each class at random over 0 to 1. A group's rows share one position, in the class of the worst of them."""
    groups = np.arange(len(labels)) if groups is None else np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(groups)
    worst = np.zeros(len(sizes), labels.dtype)
    np.maximum.at(worst, groups, labels)
    order = np.random.default_rng(seed).permutation(len(sizes))
    positions = np.empty(len(sizes))
    for label in np.unique(worst):
        members = order[worst[order] == label]
        ends = np.cumsum(sizes[members])
        positions[members] = (ends - sizes[members] / 2) / ends[-1]
    return positions[groups]


def _by_time(recipe: Recipe, groups: Integers | None, dates: Floats) -> RowSplit:
    days, counts = np.unique(dates[~np.isnan(dates)], return_counts=True)
    if len(days) < 2:
        raise BadRecipe(
            f"A split by time needs at least two different dates in {recipe.column_for('date')}. "
            'Set by = "random" under [split].'
        )
    if recipe.split.test_from:
        start = recipe.split.test_from.toordinal() - EPOCH
    else:
        # A date is never divided, so take the one that comes closest to the share.
        later = 1 - np.cumsum(counts)[:-1] / counts.sum()
        start = int(days[1 + np.abs(later - recipe.split.test).argmin()])
    earlier, held = dates < start, dates >= start
    returning = np.zeros_like(held) if groups is None else held & np.isin(groups, groups[earlier])
    set_aside = {
        "they have no date": int(np.isnan(dates).sum()),
        "they are in the test period, and their borrower is among the training rows": int(returning.sum()),
    }
    description = f"out of time, from {date.fromordinal(start + EPOCH)} on"
    return RowSplit(np.flatnonzero(earlier), np.flatnonzero(held & ~returning), description, set_aside)


def first_with_same_key(keys: pl.Series) -> Integers:
    """Return, for each row, the first row with the same key. A row without a key gets its own number."""
    if keys.dtype == pl.String:
        keys = keys.str.strip_chars().str.to_lowercase().replace(list(NULL_WORDS), None)
    elif keys.dtype.is_float():
        keys = keys.fill_nan(None)
    row = pl.col("row")
    first = pl.when(pl.col("key").is_null()).then(row).otherwise(row.min().over("key"))
    return keys.alias("key").to_frame().with_row_index("row").select(first).to_series().to_numpy().astype(np.int64)


def first_copy(frame: pl.DataFrame) -> Integers:
    """Return, for each row, the first row that it repeats in every column, or its own number."""
    rows = np.arange(frame.height)
    firsts = first_with_same_key(frame.hash_rows())
    # So many alike, as with applicants who have no bureau record, are not copies. In one fold they would distort it.
    firsts = np.where(np.bincount(firsts)[firsts] > max(_MOST_COPIES, frame.height / 100), rows, firsts)
    if (firsts == rows).all():
        return rows
    distinct = pl.Series(firsts == rows)
    expected_matches = float(distinct.sum())
    for series in frame.iter_columns():
        counts = series.filter(distinct).hash().unique_counts().to_numpy()
        expected_matches *= float(((counts / counts.sum()) ** 2).sum())
        if expected_matches < _COINCIDENCE:
            return firsts
    return rows


def join_groups(links: list[Integers]) -> Integers | None:
    """Number the sets of rows that the links connect. Return None if no two rows are connected."""
    rows = np.arange(len(links[0]))
    if all((link == rows).all() for link in links):
        return None
    starts, ends = np.tile(rows, len(links)), np.concatenate(links)
    graph = coo_array((np.ones(len(starts), bool), (starts, ends)), shape=(len(rows), len(rows)))
    return connected_components(graph, directed=False)[1]
