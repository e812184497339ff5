"""Retrain each alternative that the quick search proposed, and those that constrain a proxy."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from joblib import cpu_count

from tierline.bundle.contents import Bundle
from tierline.bundle.fairness_evidence import Alternatives
from tierline.files.output import replacing
from tierline.inputs.schema import Field
from tierline.prediction.hazards import HazardModel
from tierline.runtime.arrays import Floats
from tierline.runtime.progress import Progress, silent
from tierline.stats.metrics import auc
from tierline_training.evidence.alternatives import MOST_DROPPED, AlternativeEvaluator, RecipeChange
from tierline_training.evidence.performance import predictions_of
from tierline_training.learners.interface import FitOptions
from tierline_training.recipes.columns import Monotone
from tierline_training.recipes.document import BadRecipe, RecipeFile
from tierline_training.train import Training, train
from tierline_training.train.fitting import OutOfFold, cross_validate, fit_uncalibrated


def train_with_alternatives(recipe_file: RecipeFile, progress: Progress = silent, threads: int | None = None) -> Bundle:
    """Train the recipe, then retrain and measure the alternatives that its evidence proposes."""
    recipe = recipe_file.recipe
    if not any(column.role == "protected" for column in recipe.columns.values()):
        raise BadRecipe(
            'The recipe has no column with role = "protected", so there is no disparity to measure. '
            "Give that role to the columns to watch, such as sex or age."
        )
    training = train(recipe_file, progress, threads)
    bundle = training.bundle
    proposed = bundle.evidence.alternatives
    if proposed is None or not proposed.tried:
        return bundle
    changes = [RecipeChange(each.dropped) for each in proposed.tried[1:]] + list(_constraints(training))
    evaluator = AlternativeEvaluator.of(
        bundle, predictions_of(training.dataset, bundle, training.dataset.training, training.out_of_fold), recipe_file
    )
    tried = [evaluator.alternative(RecipeChange(), evaluator.rows.pds)]
    for done, change in enumerate(changes):
        progress("Retraining the alternatives", done, len(changes))
        options = FitOptions(recipe.seed, threads or cpu_count())
        tried.append(evaluator.alternative(change, _out_of_fold(training, change, recipe_file, options)))
    searched = " with the settings and fields that its search chose" if recipe.search else ""
    method = f"Each recipe drops or constrains possible proxies, and was retrained{searched}. {evaluator.description}"
    retrained = Alternatives(
        method=method, retrained=True, focus=proposed.focus, groups=evaluator.groups, tried=tuple(tried)
    )
    return replace(bundle, evidence=bundle.evidence.model_copy(update={"alternatives": retrained}))


def write_recipes(alternatives: Alternatives, recipe_file: RecipeFile, folder: Path) -> list[Path]:
    """Write the recipes, numbered as in the report, each with a path to the book that works from `folder`."""
    recipe = recipe_file.recipe
    book, *pooled = (
        it.path if Path(it.path).is_absolute() else Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
        for it, path in zip((recipe.book, *recipe.pool), recipe_file.books, strict=True)
    )
    changes = {"book": {"path": book}, "pool": {at: {"path": path} for at, path in enumerate(pooled)} or None}
    paths = []
    for order, alternative in enumerate(alternatives.tried[1:], 1):
        paths.append(folder / f"alternative-{order}.toml")
        with replacing(paths[-1]) as file:
            file.write(RecipeFile.parse(alternative.recipe).edited(changes).text.encode())
    return paths


def _constraints(training: Training) -> Iterator[RecipeChange]:
    """Keep the numeric proxies, but let each push risk one way only, which stops it from singling out a range."""
    dataset = training.dataset
    proxies = sorted(
        (proxy for field in training.bundle.evidence.fairness for proxy in field.proxies), key=lambda proxy: -proxy.gap
    )
    bad = (dataset.training.labels == len(dataset.classes) - 1).astype(np.int8)
    directions: dict[str, Monotone] = {}
    for name in dict.fromkeys(proxy.factor for proxy in proxies if proxy.suspect):
        column = dataset.schema.columns[name]
        factor, cells = dataset.schema.factors[column], dataset.training.values[:, column]
        if name in dataset.recipe.monotone or (isinstance(factor, Field) and factor.kind != "number"):
            continue
        amounts = ~np.isnan(cells) & ~np.isin(cells, factor.special_codes if isinstance(factor, Field) else ())
        directions[name] = "increasing" if auc(bad[amounts], cells[amounts]) > 0.5 else "decreasing"
    if directions and training.learner.keeps_directions(2) and len(dataset.classes) == 2:
        yield RecipeChange(monotone=dict(list(directions.items())[:MOST_DROPPED]))


def _out_of_fold(training: Training, change: RecipeChange, recipe_file: RecipeFile, options: FitOptions) -> Floats:
    dataset, learner = training.dataset, training.learner
    kept = set(dataset.factors) - dataset.recipe.with_dependants(change.dropped)
    dataset = replace(dataset.keeping(kept), recipe=change.applied(recipe_file).recipe)
    if learner.validates_itself:
        fitted, predictor = fit_uncalibrated(dataset, learner, options)
        assert fitted.out_of_fold is not None
        found = OutOfFold(fitted.out_of_fold, predictor.link)
    else:
        found = cross_validate(dataset, learner, options)
    link, hazards = found.calibration(dataset)
    linked = link.probabilities(found.outputs)
    if hazards is None:
        return linked[:, -1]
    model = HazardModel(hazards, dataset.schema)
    return model.pds(model.scores(linked), model.terms.months(dataset.training.values))
