"""Train a recipe into a bundle. The test rows are used once, at the end, to measure the finished model.

training = train(read_recipe("cards.toml"))
write_bundle(training.bundle, "models/cards.tierline")
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from joblib import cpu_count

from tierline.bundle.contents import Bundle
from tierline.bundle.evidence import Evidence, Leak
from tierline.policy.document import draft_policy
from tierline.prediction.baseline import Baseline
from tierline.prediction.predictor import Predictor, risk
from tierline.runtime.arrays import Floats
from tierline.runtime.progress import Progress, silent
from tierline.stats.cutoffs import CutoffTable
from tierline_training.datasets.contradictions import without_contradictions
from tierline_training.datasets.dataset import Dataset
from tierline_training.datasets.leakage import without_suspects
from tierline_training.datasets.loading import load_dataset
from tierline_training.evidence.behaviour import measure_behaviour
from tierline_training.evidence.gather import Challenger, gather_evidence
from tierline_training.learners import make_learner
from tierline_training.learners.interface import FitOptions, FittedModel, Learner
from tierline_training.preparation.oversampling import oversample_before_splitting
from tierline_training.preparation.plans import PreprocessingSteps
from tierline_training.recipes.document import BadRecipe, Recipe, RecipeFile
from tierline_training.search.run import apply_search
from tierline_training.train.constraint_cost import measure_cost
from tierline_training.train.expected_scores import expected_probabilities
from tierline_training.train.fitting import ModelFit, OutOfFold, fit_model
from tierline_training.train.frozen import Measured, flagged_test_rows, measure_profile


@dataclass(frozen=True)
class Training(Measured):
    learner: Learner
    """With the settings that a search chose."""
    fitted: FittedModel
    """The library's own model."""
    out_of_fold: Floats


def run_recipe(recipe_file: RecipeFile, progress: Progress = silent) -> Measured:
    """Train the recipe, or import the model that it names."""
    if recipe_file.recipe.imported is None:
        return train(recipe_file, progress)
    from tierline_training.train.imported import import_recipe  # Training need not wait for the readers.

    return import_recipe(recipe_file, progress)


def train(recipe_file: RecipeFile, progress: Progress = silent, threads: int | None = None) -> Training:
    """Train the recipe. The same recipe and book give the same bundle, whatever the number of threads."""
    recipe = recipe_file.recipe
    if recipe.imported:
        raise BadRecipe("This recipe imports a model, so there is nothing to fit. Use `tierline train` on it.")
    learner = make_learner(recipe.learner.name, recipe.learner.settings)
    # A fault in the recipe must not wait for a large book to be read.
    PreprocessingSteps.resolve(recipe, learner)
    dataset, leaks = load_screened_dataset(recipe_file, progress)
    dataset, learner, searches = apply_search(dataset, learner, progress)
    options = FitOptions(recipe.seed, threads or cpu_count(), progress)
    fit = fit_model(dataset, learner, options)

    predictor, rows = fit.predictor, dataset.training
    unseen = predictor.linked(predictor.plan.apply(dataset.test.values))
    expected = expected_probabilities(predictor, rows, predictor.link.probabilities(fit.out_of_fold.outputs), unseen)
    test_probabilities = predictor.over_horizon(unseen, dataset.test.values)
    out_of_fold = predictor.over_horizon(expected, rows.values)
    cutoffs = CutoffTable.measure(rows.labels, out_of_fold, rows.weights).draft()
    wording = {name: each for name, each in recipe.reasons.items() if name in dataset.schema.columns}
    progress("Measuring the average applicant")
    bundle = Bundle(
        name=recipe.name,
        learner=learner.name,
        predictor=predictor,
        baseline=Baseline.measure(predictor, rows.values, rows.weights),
        profile=measure_profile(dataset, risk(out_of_fold)),
        policy=draft_policy(predictor.target, cutoffs, wording),
        recipe=recipe_file.text,
        scale=recipe.scale,
        evidence=Evidence(
            disclosures=disclosures(dataset, fit.fitted, leaks),
            blockers=blockers(recipe),
            leakage=leaks,
            searches=searches,
            **fit.fitted.evidence(),
        ),
    )
    dataset = dataset.with_notes(*flagged_test_rows(dataset), *_unused_wording(recipe))
    challenger = _challenger(dataset, fit, bundle.evidence)
    evidence = gather_evidence(dataset, bundle, out_of_fold, test_probabilities, challenger, progress)
    cost = measure_cost(dataset, learner, fit, options)
    progress("Trying worse and missing values")
    behaviour = measure_behaviour(dataset, bundle, learner.keeps_directions(len(dataset.classes)), cost)
    evidence = evidence.model_copy(update={"behaviour": behaviour})
    return Training(replace(bundle, evidence=evidence), dataset, test_probabilities, learner, fit.fitted, out_of_fold)


def load_screened_dataset(recipe_file: RecipeFile, progress: Progress = silent) -> tuple[Dataset, tuple[Leak, ...]]:
    """Load the dataset without the leakage suspects that the recipe has not let in. Also return all the suspects."""
    dataset = load_dataset(recipe_file, progress)
    progress("Screening for leakage")
    dataset, leaks = without_suspects(dataset)
    dataset = without_contradictions(dataset)
    if dataset.recipe.experiment.smote_before_split:
        dataset = oversample_before_splitting(dataset)
    return dataset, leaks


def _challenger(dataset: Dataset, fit: ModelFit, evidence: Evidence) -> Challenger | None:
    fitted = fit.fitted.challenger
    if fitted is None or fitted.out_of_fold is None:
        return None
    compiled, link = fitted.export()
    predictor = Predictor(fit.predictor.plan, compiled, *OutOfFold(fitted.out_of_fold, link).calibration(dataset))
    name = next(candidate.name for candidate in evidence.leaderboard if candidate.challenger)
    return Challenger(name, predictor.probabilities(dataset.test.values))


def disclosures(dataset: Dataset, fitted: FittedModel, leaks: Sequence[Leak]) -> tuple[str, ...]:
    """List what an approver must be told about how the model was trained."""
    recipe, schema = dataset.recipe, dataset.schema
    found = [
        f"The protected field {field.name} is scored: {recipe.columns[field.name].scored_because}"
        for field in schema.protected
        if field.scored
    ]
    found += [
        f"The leakage suspect {leak.column} was let in: {leak.let_in_because}"
        for leak in leaks
        if leak.let_in_because and leak.column in schema.columns
    ]
    if not recipe.learner.calibrate:
        found.append(
            "The probabilities are not calibrated"
            + (", and SMOTE has inflated those of the rarer classes." if recipe.preprocessing.smote else ".")
        )
    if not fitted.converged:
        found.append("The learner stopped at its bound on iterations before it had converged.")
    return (*found, *fitted.disclosures)


def _unused_wording(recipe: Recipe) -> tuple[str, ...]:
    """This is no error, so that a column's line can be deleted by itself."""
    unknown = [name for name in recipe.reasons if name not in recipe.columns and name not in recipe.derived]
    return tuple(f"[reasons] words {name}, which the recipe does not list. Check its spelling." for name in unknown)


def blockers(recipe: Recipe) -> tuple[str, ...]:
    """List the reasons why a bundle of this recipe may not be registered."""
    found = []
    if recipe.experiment.score_target_columns:
        found.append("It is a leakage experiment: the columns that its target is made from may be scored.")
    if recipe.experiment.smote_before_split:
        found.append("It is a leakage experiment: SMOTE ran before the split, so its test rows are not untouched.")
    return tuple(found)
