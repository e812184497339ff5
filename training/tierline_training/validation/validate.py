"""Measure a frozen bundle on another book, alone or beside a second bundle."""

from dataclasses import replace

import numpy as np

from tierline.bundle.contents import Bundle
from tierline.bundle.evidence import Comparator, Evidence
from tierline.inputs.derived import Deriver
from tierline.inputs.schema import Schema
from tierline.policy.document import parse_policy
from tierline.prediction.predictor import risk
from tierline.runtime.arrays import Floats
from tierline.runtime.progress import Progress, silent
from tierline.stats.bootstrap import estimate_gains
from tierline_training.datasets.frozen import FrozenRows
from tierline_training.datasets.loading import assemble_dataset
from tierline_training.evidence import performance
from tierline_training.recipes.document import BadRecipe
from tierline_training.train.frozen import Measured, measure_frozen
from tierline_training.validation.book import OtherBook, read_other_book

# What is true of the model on any book.
_KEPT = ("imported", "disclosures", "blockers", "leakage", "behaviour", "points_table")


def validate(bundle: Bundle, book: OtherBook, against: Bundle | None = None, progress: Progress = silent) -> Measured:
    """Return the bundle with this book's evidence in place of its own. It is for a report, and not to be saved."""
    if against and against.predictor.target != bundle.predictor.target:
        raise BadRecipe("One model predicts tiers and the other defaults, so they cannot be compared. Choose another.")
    theirs = Schema(fields=against.schema.scored, derived=against.schema.derived) if against else None
    recipe, schema, pool = read_other_book(bundle, book, progress, [it.name for it in theirs.fields] if theirs else ())
    rows = FrozenRows.read(schema, pool, progress)
    if theirs:
        other = FrozenRows.read(theirs, pool, progress, "the other model")
        rows = replace(rows, refused={**rows.refused, **other.refused})
    dataset = assemble_dataset(recipe, pool, progress, rows)
    seen_by = [it for it in (bundle, against) if it and _was_made_on(it, pool.fingerprint)]
    evidence = carried_over(bundle.evidence, basis="validation", seen_by=[it.name for it in seen_by])
    measured = measure_frozen(replace(bundle, evidence=evidence), dataset, progress)
    if not (against and theirs):
        return measured
    progress("Comparing the two models")
    values = Deriver(theirs).complete(other.matrix()[np.searchsorted(pool.positions, dataset.test.positions)])
    rival = _compare(measured, against, against.predictor.probabilities(values))
    evidence = measured.bundle.evidence
    evidence = evidence.model_copy(update={"rivals": (rival, *evidence.rivals)})
    return replace(measured, bundle=replace(bundle, evidence=evidence))


def carried_over(evidence: Evidence, **changes: object) -> Evidence:
    return Evidence.model_validate({name: getattr(evidence, name) for name in _KEPT} | changes)


def _was_made_on(bundle: Bundle, sha256: str) -> bool:
    data, imported = bundle.evidence.data, bundle.evidence.imported
    if data is None or (imported and not imported.fitted_on_book and bundle.evidence.basis == "import"):
        return False
    return sha256 in (data.sha256, *(it.sha256 for it in data.pooled))


def _compare(measured: Measured, against: Bundle, probabilities: Floats) -> Comparator:
    bundle, dataset = measured.bundle, measured.dataset
    own = performance.predictions_of(dataset, bundle, dataset.test, measured.test_probabilities)
    name = f"{against.name} ({against.learner})"
    if bundle.predictor.hazard_model:
        # These rows are judged at one month on book, for which the other model may have no PD.
        return performance.compare_present_score(own, "", risk(probabilities)).model_copy(update={"name": name})
    rival = performance.compare_challenger(
        own, "", replace(own, probabilities=probabilities), parse_policy(against.policy).cutoffs
    )
    gains = estimate_gains(own, probabilities)
    return rival.model_copy(
        update={"name": name, "gains": gains, "metrics": {key: rival.metrics[key] for key in gains}}
    )
