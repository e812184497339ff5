"""Move a bundle's PDs to a later book, and leave its order of applicants as it is."""

from dataclasses import replace

from tierline.bundle.contents import Bundle
from tierline.prediction.baseline import Baseline
from tierline.prediction.predictor import risk
from tierline.runtime.progress import Progress, silent
from tierline_training.datasets.frozen import FrozenRows
from tierline_training.datasets.loading import assemble_dataset
from tierline_training.train.frozen import Measured, measure_frozen, measure_profile, recalibrated, same_points
from tierline_training.validation.book import OtherBook, read_other_book
from tierline_training.validation.validate import carried_over

_POINTS_MODELS = ("scorecard", "imported table of points", "imported PMML Scorecard", "imported Scorecard")


def recalibrate(bundle: Bundle, book: OtherBook, progress: Progress = silent) -> Measured:
    """The book also becomes the average applicant, and the reference for drift."""
    recipe, schema, pool = read_other_book(bundle, book, progress)
    dataset = assemble_dataset(recipe, pool, progress, FrozenRows.read(schema, pool, progress))
    progress("Recalibrating")
    predictor, said = recalibrated(bundle.predictor, dataset)
    rows, scale = dataset.training, bundle.scale
    if bundle.learner in _POINTS_MODELS and predictor.target == "outcome" and not predictor.hazard_model:
        scale = same_points(scale, bundle.predictor, predictor)
    kept = [it for it in bundle.evidence.disclosures if not it.startswith("The probabilities are not calibrated")]
    refreshed = replace(
        bundle,
        predictor=predictor,
        baseline=Baseline.measure(predictor, rows.values, rows.weights),
        profile=measure_profile(dataset, risk(predictor.probabilities(rows.values))),
        scale=scale,
        evidence=carried_over(bundle.evidence, basis="recalibration", disclosures=(*kept, said)),
    )
    return measure_frozen(refreshed, dataset, progress)
