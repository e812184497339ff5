"""Prepare a learner's sample: from all the training rows, or from each fold with a plan of its own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tierline.prediction.plan import Plan
from tierline.runtime.arrays import Integers
from tierline_training.datasets.dataset import Dataset, Rows
from tierline_training.datasets.splitting import assign_folds
from tierline_training.learners.interface import Learner, Sample
from tierline_training.preparation.oversampling import oversample
from tierline_training.preparation.plans import PreprocessingSteps, describe_features, fit_plan


@dataclass(frozen=True)
class Prepared:
    plan: Plan
    sample: Sample
    """With SMOTE's rows after the real ones, if the recipe asks for them."""


@dataclass(frozen=True)
class Fold(Prepared):
    held: Sample
    """The rows that neither the plan nor the sample has seen, in their natural class mix."""
    held_rows: Integers
    """Their positions among the dataset's training rows."""


def prepare(dataset: Dataset, learner: Learner, rows: Rows | None = None) -> Prepared:
    """Fit a plan on these rows, by default all the training rows, and apply it to them."""
    rows = dataset.training if rows is None else rows
    recipe = dataset.recipe
    steps = PreprocessingSteps.resolve(recipe, learner)
    plan = fit_plan(dataset, rows.values, steps)
    info = describe_features(plan, steps, recipe.monotone)
    features, labels = plan.apply(rows.values), rows.labels
    if recipe.preprocessing.smote:
        features, labels = oversample(features, labels, recipe.preprocessing.smote_neighbours, recipe.seed)
    return Prepared(plan, Sample(features, labels, len(dataset.classes), info, rows.fitting_weights))


def prepare_folds(dataset: Dataset, learner: Learner) -> Iterator[Fold]:
    """Yield the recipe's folds of the training rows one at a time, so that a large book holds only one in memory."""
    folds = assign_folds(dataset)
    for fold in range(folds.max() + 1):
        held_rows = np.flatnonzero(folds == fold)
        prepared = prepare(dataset, learner, dataset.training.take(np.flatnonzero(folds != fold)))
        rows = dataset.training.take(held_rows)
        features = prepared.plan.apply(rows.values)
        held = replace(prepared.sample, features=features, labels=rows.labels, weights=rows.fitting_weights)
        yield Fold(prepared.plan, prepared.sample, held, held_rows)
