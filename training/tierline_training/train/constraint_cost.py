"""Measure what the directions and the treatment of unknown values cost, by fitting again without them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from tierline.bundle.behaviour_evidence import ConstraintCost
from tierline.inputs.schema import Field
from tierline.runtime.arrays import Floats
from tierline.runtime.tuning import one_blas_thread
from tierline.stats.bootstrap import estimate_auc_gain
from tierline_training.datasets.dataset import Dataset
from tierline_training.datasets.splitting import assign_folds
from tierline_training.learners.interface import FitOptions, Learner
from tierline_training.preparation.folds import prepare
from tierline_training.train.fitting import ModelFit

_MOST_ROWS = 100_000


def measure_cost(dataset: Dataset, learner: Learner, fit: ModelFit, options: FitOptions) -> ConstraintCost | None:
    """Return None if the recipe constrains nothing."""
    recipe, test = dataset.recipe, dataset.test
    has_unknown = any(it.seen.nulls or (isinstance(it, Field) and it.unknown_codes) for it in dataset.schema.factors)
    if not recipe.monotone and not (has_unknown and recipe.preprocessing.missing == "typical"):
        return None
    options.progress("Measuring what the constraints cost")
    missing = recipe.preprocessing.missing
    if missing == "typical":
        smote = recipe.preprocessing.smote or recipe.experiment.smote_before_split
        missing = "median_and_flag" if learner.preprocessing.impute or smote else "keep"
    factors = tuple(
        name for name in dataset.schema.columns if name in dataset.factors or name in dataset.without_effect
    )
    free = replace(dataset, recipe=recipe.unconstrained(missing), factors=factors)
    if learner.validates_itself:
        rows = np.sort(np.random.default_rng(0).permutation(len(dataset.training))[:_MOST_ROWS])
        folds, training = assign_folds(dataset)[rows], dataset.training.take(rows)

        def refit(each: Dataset) -> Floats:
            prepared = prepare(each, learner, training)
            sample = replace(prepared.sample.with_unit_weights(), folds=folds)
            fitted = learner.refit(fit.fitted, sample, FitOptions(options.seed))
            return fitted.probabilities(prepared.plan.apply(test.values))

        with one_blas_thread(), ThreadPoolExecutor(options.threads) as pool:
            constrained, unconstrained = pool.map(refit, (dataset, free))
        method = "The blend’s members were fitted again with and without them, on one fold"
        method += f" of {len(rows):,} of the training rows." if len(rows) < len(dataset.training) else "."
    else:
        prepared = prepare(free, learner)
        fitted = learner.fit(prepared.sample, FitOptions(options.seed, options.threads))
        unconstrained = fitted.probabilities(prepared.plan.apply(test.values))
        constrained = fit.fitted.probabilities(fit.predictor.plan.apply(test.values))
        method = "The learner was fitted again without them, with the same settings."
    change = estimate_auc_gain(test.labels, constrained, unconstrained, test.fitting_weights, borrowers=test.groups)
    return None if change is None else ConstraintCost(auc_change=change, method=method)
