"""Carry a search's result into training: the fields and settings that won, and the tables that show why."""

import json
from dataclasses import replace

from tierline.bundle.evidence import Table
from tierline.progress import Progress
from training.datasets.rows import Dataset
from training.learners.interface import Learner
from training.preparation.folds import prepare_folds
from training.search.run import Found, search

_TRIALS_SHOWN = 20
_CAUTION = "The winner was chosen on these folds, so its figure here is optimistic. The test rows' figures are not."


def apply_search(dataset: Dataset, learner: Learner, progress: Progress) -> tuple[Dataset, Learner, tuple[Table, ...]]:
    recipe = dataset.recipe
    if recipe.search is None:
        return dataset, learner, ()
    found = search(recipe.search, learner, prepare_folds(dataset, learner), recipe.seed, progress)
    excluded = dict(dataset.source.excluded)
    if found.factors:
        offered, dataset = dataset.factors, dataset.keeping(found.factors)
        excluded |= {name: "Forward selection left it out." for name in offered if name not in dataset.schema.columns}
    source = replace(dataset.source, excluded=excluded, notes=(*dataset.source.notes, *found.notes))
    return replace(dataset, source=source), found.learner, _tables(found, recipe.search.metric)


def _tables(found: Found, metric: str) -> tuple[Table, ...]:
    steps = [(step.factor, size, abs(step.merit)) for size, step in enumerate(found.steps, 1)]
    best = sorted(found.trials, key=lambda trial: -trial.merit)[:_TRIALS_SHOWN]
    trials = [
        (", ".join(f"{name} = {json.dumps(value)}" for name, value in trial.settings.items()), abs(trial.merit))
        for trial in best
    ]
    tables = (
        Table(title="Forward selection", note=_CAUTION, columns=("Field added", "Fields", metric), rows=steps),
        Table(title="The grid's best settings", note=_CAUTION, columns=("Settings", metric), rows=trials),
    )
    return tuple(table for table in tables if table.rows)
