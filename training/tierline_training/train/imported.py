"""Take a recipe with an [import] to a bundle. The model stays as it is; the book gives all that surrounds it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tierline.bundle.behaviour_evidence import Reversal
from tierline.bundle.contents import Bundle, ReasonCode
from tierline.bundle.evidence import MODEL_READS_IT, Evidence, Leak
from tierline.bundle.import_evidence import Imported, ParityCheck
from tierline.inputs.schema import Derived, Kind, Schema, Unscorable
from tierline.inputs.values import text_key
from tierline.policy.document import draft_policy
from tierline.prediction.baseline import Baseline
from tierline.prediction.plan import Plan
from tierline.prediction.points import Scale
from tierline.prediction.predictor import Predictor
from tierline.runtime.arrays import Floats
from tierline.runtime.progress import Progress, silent
from tierline.stats.cutoffs import CutoffTable
from tierline.stats.metrics import auc
from tierline.tables.reader import Table
from tierline_training.datasets.books import LoadedBook, Pool, read_books
from tierline_training.datasets.cells import read_amounts, series_named, unit_of
from tierline_training.datasets.dataset import Dataset
from tierline_training.datasets.frozen import FrozenRows
from tierline_training.datasets.labels import abridged
from tierline_training.datasets.loading import assemble_dataset, describe_field
from tierline_training.datasets.special_codes import find_special_codes
from tierline_training.drafting.draft import InitOptions, InitResult, draft_recipe, relative_path
from tierline_training.drafting.imported import ImportDraft, objection_in
from tierline_training.evidence.behaviour import find_reversals, rows_to_change
from tierline_training.importing.formats.reader import ModelSource, translate
from tierline_training.importing.parity import BookRows, check_library, check_scores
from tierline_training.importing.translation.book import BookColumns
from tierline_training.importing.translation.compiler import Compiler
from tierline_training.importing.translation.fields import InputField, describe_inputs
from tierline_training.importing.translation.scores import Probability, Score, Translation
from tierline_training.importing.translation.signals import BadModel
from tierline_training.recipes.columns import LEAK_REASON
from tierline_training.recipes.document import BadRecipe, Recipe, RecipeFile
from tierline_training.recipes.imported import ImportSettings
from tierline_training.train.frozen import Measured, measure_frozen, measure_profile, recalibrated, same_points


@dataclass(frozen=True)
class _Translated:
    source: ModelSource
    table: Table
    translation: Translation
    inputs: dict[str, InputField]
    derived: tuple[Derived, ...]

    @classmethod
    def of(cls, source: ModelSource, table: Table, settings: ImportSettings, progress: Progress) -> "_Translated":
        progress("Translating the model")
        book = BookColumns(table)
        with source.refusing_damage():
            translation = translate(source, book, settings)
            return cls(source, table, translation, *describe_inputs(translation, book))


def import_model(
    source: ModelSource,
    options: InitOptions,
    settings: ImportSettings,
    scale: Scale | None = None,
    folder: Path = Path(),
    progress: Progress = silent,
) -> tuple[Measured, InitResult]:
    """Draft a recipe for the model and the book, and import it. `folder` is where the recipe would be saved."""
    found = []

    def inputs(table: Table) -> dict[str, Kind]:
        found.append(_Translated.of(source, table, settings, progress))
        return {name: it.kind for name, it in found[0].inputs.items()}

    stated = settings.model_dump(mode="json", exclude_defaults=True)
    if source.is_file:
        stated["path"] = relative_path(Path(settings.path), folder)
    tables = {"import": stated} | ({"scale": scale.model_dump()} if scale else {})
    draft = draft_recipe(replace(options, imported=ImportDraft(tables, inputs)), folder, progress)
    recipe = draft.recipe_file.recipe
    pool = Pool([LoadedBook(options.book, found[0].table, recipe.target, recipe.timing)])
    return _import(draft.recipe_file, pool, found[0], progress), draft


def import_recipe(recipe_file: RecipeFile, progress: Progress = silent) -> Measured:
    settings = recipe_file.recipe.imported
    assert settings
    source = ModelSource.of(recipe_file.folder / settings.path)
    pool = read_books(recipe_file, progress)
    return _import(recipe_file, pool, _Translated.of(source, pool.first, settings, progress), progress)


def _import(recipe_file: RecipeFile, pool: Pool, model: _Translated, progress: Progress) -> Measured:
    recipe, translation = recipe_file.recipe, model.translation
    settings = recipe.imported
    assert settings
    rows = FrozenRows.read(_schema(recipe, model), pool, progress)
    dataset = assemble_dataset(recipe, pool, progress, rows, measure=True)
    stated = recipe.scale if "scale" in recipe.model_fields_set else translation.scale
    probability, bad_class = _of_default(translation, recipe, stated)
    places = np.searchsorted(pool.positions, dataset.test.positions)
    word = "line" if recipe_file.frame is None else "row"
    book = BookRows(dataset.test.values, lambda row: f"{word} {pool.first.lines[int(places[row])]:,}")
    with model.source.refusing_damage():
        progress("Compiling the model")
        compiler = Compiler(dataset.schema, model.inputs, book.values)
        predictor = compiler.compile(probability)
        codes = tuple(ReasonCode(code=code, points_lost=compiler.feature(it)) for code, it in translation.reason_codes)
        checks = []
        if translation.original:
            checks.append(check_library(translation, model.inputs, compiler, predictor, book, bad_class, progress))
    gives_points, scale = isinstance(translation.result, Score), stated or Scale()
    _check_direction(predictor, dataset, settings, gives_points, translation.classes or (0, 1), bad_class)
    if settings.scores:
        checks.append(_check_scores(pool, places, settings, predictor, book, stated, gives_points))
    elif model.source.fitted is None and translation.library.startswith("XGBoost"):
        _check_no_code_for_missing(dataset)
    disclosures = [*translation.notes, *_notes(model, dataset)]
    if gives_points and settings.higher_is == "riskier":
        disclosures.append(
            "Its points rise with risk. A decision's score is on Tierline's scale, where higher is safer."
        )
    keeps_points = settings.higher_is == "safer" if gives_points else bool(stated and predictor.link.kind == "logit")
    if settings.recalibrate:
        moved, said = recalibrated(predictor, dataset)
        if gives_points and not stated:
            said = f"It states no scale, so the odds of its points were fitted to {dataset.provenance.file}."
        predictor, scale = moved, same_points(scale, predictor, moved) if keeps_points else scale
        disclosures.append(said)
    probabilities = predictor.probabilities(book.values)
    cutoffs = CutoffTable.measure(dataset.test.labels, probabilities, dataset.test.weights).draft()
    objections = {
        name: objection_in(it.let_in_because) for name, it in recipe.columns.items() if it.let_in_because and it.scored
    }
    leaks = [
        Leak(column=name, finding=why.removeprefix(LEAK_REASON), let_in_because=MODEL_READS_IT)
        for name, why in objections.items()
        if why.startswith(LEAK_REASON)
    ]
    imported = Imported(
        kind=translation.kind,
        file=Path(model.source.name).name,
        sha256=model.source.sha256,
        checks=checks,
        reasons=_explained(probability, bool(codes)),
        fitted_on_book=settings.fitted_on_book,
        objections={name: why for name, why in objections.items() if not why.startswith(LEAK_REASON)},
    )
    progress("Measuring the average applicant")
    wording = {name: each for name, each in recipe.reasons.items() if name in dataset.schema.columns}
    bundle = Bundle(
        name=recipe.name,
        learner=f"imported {translation.kind}",
        predictor=predictor,
        baseline=Baseline.measure(predictor, book.values, dataset.test.weights),
        profile=measure_profile(dataset, probabilities[:, 1]),
        policy=draft_policy("outcome", cutoffs, wording),
        recipe=recipe_file.text,
        scale=scale,
        reason_codes=codes,
        evidence=Evidence(
            basis="recalibration" if settings.recalibrate else "import",
            imported=imported,
            disclosures=disclosures,
            leakage=leaks,
        ),
    )
    bundle, reversals = _without_broken_directions(bundle, book.values)
    return measure_frozen(bundle, replace(dataset, schema=bundle.schema), progress, reversals)


def _without_broken_directions(bundle: Bundle, values: Floats) -> tuple[Bundle, list[Reversal]]:
    """A direction also says which side can be a reason. Where the model goes against it, the true side must be."""
    schema, predictor = bundle.schema, bundle.predictor
    rows = np.random.default_rng(0).permutation(len(values))[: rows_to_change(bundle)]
    reversals = [it for it in find_reversals(bundle, values[rows, : len(schema.scored)]) if not it.withheld]
    broken = {it.field for it in reversals}
    fields = [it.model_copy(update={"direction": 0}) if it.name in broken else it for it in schema.fields]
    plan = Plan(schema.changed(fields=fields), predictor.plan.features)
    return replace(bundle, predictor=Predictor(plan, predictor.compiled, predictor.link)), reversals


def _schema(recipe: Recipe, model: _Translated) -> Schema:
    """Join what the recipe says of each column with what the model itself requires."""
    table, kinds = model.table, {name: recipe.columns[name].kind for name in recipe.scored}
    wanted = {name: it.kind for name, it in model.inputs.items()}
    if differing := [f"{name} as a {kind}" for name, kind in wanted.items() if kinds.get(name) != kind]:
        raise BadRecipe(f"The imported model reads {abridged(differing)}. List each so under [columns], to be scored.")
    if unread := [name for name in kinds if name not in wanted]:
        raise BadRecipe(f"The imported model does not read {abridged(unread)}. Exclude each, or delete its line.")
    fields, sources = [], {name for it in model.derived for name in it.sources}
    for name, column in recipe.columns.items():
        if name not in wanted and column.role != "protected":
            continue
        field = describe_field(name, column, series_named(table.frame, name), table.notation, name in wanted)
        if own := model.inputs.get(name):
            spellings = {text_key(it): it for it in own.categories}
            changes: dict[str, Any] = {
                "categories": tuple(own.categories),
                "order": [spellings[key] for key in map(text_key, column.order) if key in spellings],
                "match_case": own.kind == "category" and model.translation.match_case,
                "unscorable": None if own.unscorable == Unscorable() else own.unscorable,
            }
            # Tierline derives nothing from a special code, and the model does.
            changes |= {"special_codes": (), "none_codes": ()} if name in sources else {}
            field = field.changed(**changes)
        fields.append(field)
    return Schema(fields=fields, derived=model.derived, id_column=recipe.column_for("id"), notation=table.notation)


def _of_default(translation: Translation, recipe: Recipe, scale: Scale | None) -> tuple[Probability, int]:
    """Return the PD, and which of the model's two classes is bad."""
    result, settings = translation.result, recipe.imported
    assert settings
    if isinstance(result, Score):
        if not (scale or settings.recalibrate):
            raise BadModel(
                f"The {translation.kind} gives points, and does not say what odds they stand for. Give its scale "
                "(--base-score, --base-odds and --pdo), or fit one to the book (--recalibrate)."
            )
        return Probability.of_log_odds(result.scaled(*_to_log_odds(scale or Scale(), settings))), 1
    labels = [text_key(label) for label in translation.classes or (0, 1)]
    if settings.bad_class is not None:
        if text_key(settings.bad_class) not in labels:
            raise BadModel(f"The model's classes are {' and '.join(labels)}. Give one of those as --bad-class.")
        bad_class = labels.index(text_key(settings.bad_class))
    else:
        bad, good = (set(map(text_key, listed)) for listed in (recipe.target.bad, recipe.target.good))
        # Labels that the book does not use, such as 0 and 1 for words, are taken in the usual order.
        bad_class = 0 if labels[0] in bad and labels[1] in good else 1
    return result if bad_class else result.complement(), bad_class


def _to_log_odds(scale: Scale, settings: ImportSettings) -> tuple[float, float]:
    """Return the slope and the offset that take points to the log-odds of default."""
    slope = (-1 if settings.higher_is == "safer" else 1) / scale.factor
    return slope, -slope * scale.base_score - float(np.log(scale.base_odds))


def _check_direction(
    predictor: Predictor, dataset: Dataset, settings: ImportSettings, gives_points: bool, labels: Any, bad_class: int
) -> None:
    """A model that is taken the wrong way round would approve the worst applicants."""
    rows = dataset.test
    area = auc(rows.labels, predictor.compiled.outputs(predictor.plan.apply(rows.values))[:, -1], rows.weights)
    if area < 0.5 and (gives_points or settings.bad_class is None):
        other = "riskier" if settings.higher_is == "safer" else "safer"
        taken = f"higher points as {settings.higher_is}" if gives_points else f"its class {labels[bad_class]} as bad"
        remedy = f"--higher-is {other}" if gives_points else f"--bad-class {labels[1 - bad_class]}"
        raise BadModel(
            f"With {taken}, the model ranks the book backwards: its AUC is {area:.3f}. "
            f"Check --bad, or else give {remedy}."
        )


def _check_scores(
    pool: Pool,
    places: Any,
    settings: ImportSettings,
    predictor: Predictor,
    book: BookRows,
    scale: Scale | None,
    gives_points: bool,
) -> ParityCheck:
    def read(series: Any, table: Table, needed: Any) -> Floats:
        in_percent = unit_of(series.alias("scores"), None, table.notation) == "%"
        return read_amounts(series, None, table.notation, needed) / (100 if in_percent else 1)

    assert settings.scores
    scores = pool.cells(settings.scores, read, np.isin(np.arange(len(pool)), places))[places]
    points = None
    if gives_points:
        slope, offset = _to_log_odds(scale or Scale(), settings)
        points = (predictor.compiled.outputs(predictor.plan.apply(book.values))[:, 0] - offset) / slope
    return check_scores(settings.scores, scores, predictor.probabilities(book.values)[:, 1], points, scale, book)


def _check_no_code_for_missing(dataset: Dataset) -> None:
    """XGBoost's files leave out a setting such as `missing=-999`, so the library itself would misread them too."""
    for field, cells in zip(dataset.schema.scored, dataset.test.values.T, strict=False):
        if field.kind == "number" and (code := min(find_special_codes(cells), default=0)) <= -99:
            raise BadModel(
                f"{field.name} holds {code}, and an XGBoost file does not say whether the model takes that as missing. "
                "If it does, make those values null, here and in applications. If not, prove it with --scores."
            )


def _notes(model: _Translated, dataset: Dataset) -> Iterator[str]:
    schema, values = dataset.schema, dataset.test.values
    if refused := [it.name for it in schema.scored if it.unscorable and it.unscorable.null]:
        yield f"A null in {abridged(refused)} is refused, since the import has no result of the original’s for it."
    for column, field in enumerate(schema.scored):
        own = model.inputs[field.name]
        if own.blank is not None:
            yield f"The model has a blank category of {field.name}, so a null there is scored as that."
        unlisted = [it for it in own.unlisted if it in field.categories]
        named = {text_key(it) for it in field.categories if it not in unlisted}
        alike = [it for it in unlisted if text_key(it) in named]
        # In a scorecard or a regression, one that is not named is the usual way to write the reference level.
        if shown := alike or unlisted * bool(model.translation.original):
            n_rows = np.isin(values[:, column], [field.categories.index(it) for it in shown]).sum()
            how = (
                "differs from one of the model's categories only in letter case"
                if alike
                else "is no category that the model names"
            )
            yield f"In {n_rows:,} rows, {field.name} {how} ({abridged(shown)}). They are scored as the original would."


def _explained(probability: Probability, has_codes: bool) -> str:
    """Say on what scale the contributions add up."""
    if not (probability.log_odds or probability.share):
        return "the model’s score before its calibration" + ", as its members’ mean" * (len(probability.members) > 1)
    scale = "the probability of default" if probability.share else "the log-odds of default"
    return scale + ". The reasons are the scorecard’s own codes, in order of the points that each cost" * has_codes
