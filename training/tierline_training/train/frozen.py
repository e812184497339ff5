"""Measure, and if asked recalibrate, a model that is not fitted here: an import, or a bundle on another book."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tierline.bundle.behaviour_evidence import Reversal
from tierline.bundle.contents import Bundle
from tierline.bundle.evidence import MODEL_READS_IT, Leak
from tierline.bundle.profile import Profile
from tierline.prediction.points import Scale
from tierline.prediction.predictor import Predictor
from tierline.runtime.arrays import Floats
from tierline.runtime.progress import Progress
from tierline.scoring.flags import NO_FLAG, Flagger
from tierline.stats.metrics import auc
from tierline.stats.rates import effective_counts
from tierline_training.datasets.dataset import Dataset
from tierline_training.datasets.leakage import find_suspects
from tierline_training.evidence.behaviour import measure_behaviour
from tierline_training.evidence.gather import gather_evidence
from tierline_training.recipes.document import BadRecipe
from tierline_training.train.fitting import OutOfFold

_FEWEST_TO_RECALIBRATE = 20


@dataclass(frozen=True)
class Measured:
    """A bundle, with the rows that its evidence is from."""

    bundle: Bundle
    dataset: Dataset
    """As the model saw it, with the bundle's schema."""
    test_probabilities: Floats


def measure_profile(dataset: Dataset, risks: Floats) -> Profile:
    rows = dataset.training
    if rows.weights is None:
        return Profile.measure(dataset.schema, rows.values, risks)
    # Live applicants resemble the weighted book, so rows are drawn by weight, as many as the weights are worth.
    ends = np.cumsum(rows.weights)
    n_drawn = round(effective_counts(rows.labels, rows.weights)[1])
    drawn = np.searchsorted(ends, (np.arange(n_drawn) + 0.5) * ends[-1] / n_drawn)
    return Profile.measure(dataset.schema, rows.values[drawn], risks[drawn])


def flagged_test_rows(dataset: Dataset) -> tuple[str, ...]:
    """Return a note on how many test rows would be referred for unfamiliar values, if any would."""
    flagged = Flagger(dataset.schema).find(dataset.test.values) != NO_FLAG
    if not flagged.any():
        return ()
    rows, commonest = flagged.any(axis=1), dataset.schema.factors[flagged.sum(axis=0).argmax()].name
    return (
        f"{rows.sum():,} of the test rows ({rows.mean():.2%}) would be referred for a missing or unfamiliar "
        f"value, most often in {commonest}.",
    )


def measure_frozen(
    bundle: Bundle, dataset: Dataset, progress: Progress, reversals: Sequence[Reversal] = ()
) -> Measured:
    """Replace the bundle's measurements with those on a whole book. `reversals` were found beforehand."""
    probabilities = bundle.predictor.probabilities(dataset.test.values)
    progress("Screening for leakage")
    leaks = {leak.column: leak for leak in bundle.evidence.leakage if leak.let_in_because}
    for suspect in find_suspects(dataset):
        because = leaks[suspect.column].let_in_because if suspect.column in leaks else MODEL_READS_IT
        leaks[suspect.column] = Leak(column=suspect.column, finding=suspect.finding, let_in_because=because)
    before = bundle.evidence.behaviour
    dataset = dataset.with_notes(*flagged_test_rows(dataset))
    if before:
        factors = tuple(name for name in dataset.factors if name not in before.without_effect)
        dataset = replace(dataset, factors=factors, without_effect=before.without_effect)
    evidence = gather_evidence(dataset, bundle, probabilities, probabilities, None, progress)
    progress("Trying worse and missing values")
    behaviour = measure_behaviour(dataset, bundle, before is None or before.keeps_directions, None)
    # An import's field loses the direction that it breaks, and cannot be tried again.
    tried = {it.field for it in behaviour.reversals if not it.withheld}
    free = {it.name for it in bundle.schema.scored if not it.direction} - tried
    earlier = [it for it in (before.reversals if before else ()) if it.field in free and not it.withheld]
    behaviour = behaviour.model_copy(update={"reversals": (*reversals, *earlier, *behaviour.reversals)})
    evidence = evidence.model_copy(update={"behaviour": behaviour, "leakage": tuple(leaks.values())})
    return Measured(replace(bundle, evidence=evidence), dataset, probabilities)


def recalibrated(predictor: Predictor, dataset: Dataset) -> tuple[Predictor, str]:
    """Fit the link afresh, which leaves the order of applicants as it is. Also say what that did."""
    rows, link = dataset.training, predictor.link
    if (fewest := int(np.bincount(rows.labels, minlength=link.n_classes).min())) < _FEWEST_TO_RECALIBRATE:
        raise BadRecipe(
            f"The book's rarest class has {fewest} loans, too few to recalibrate on. "
            f"Use a book with {_FEWEST_TO_RECALIBRATE} or more."
        )
    outputs = predictor.compiled.outputs(predictor.plan.apply(rows.values))
    before = predictor.probabilities(rows.values)[:, -1]
    if auc((rows.labels == link.n_classes - 1).astype(np.int8), before, rows.weights) <= 0.5:
        raise BadRecipe("The model ranks this book no better than chance, so it cannot be recalibrated. Check --bad.")
    plain = link.model_validate({"kind": link.kind, "n_classes": link.n_classes})
    moved = Predictor(predictor.plan, predictor.compiled, *OutOfFold(outputs, plain).calibration(dataset))
    means = (np.average(it, weights=rows.weights) for it in (before, moved.probabilities(rows.values)[:, -1]))
    what = "PD" if predictor.target == "outcome" else "probability of the high tier"
    text = "It was recalibrated to {}, which moved the mean {} on that book from {:.2%} to {:.2%}."
    return moved, text.format(dataset.provenance.file, what, *means)


def same_points(scale: Scale, before: Predictor, after: Predictor) -> Scale:
    """Return the scale on which a recalibrated scorecard's points are what they were."""
    first, second = (it.link.offsets[1] - it.link.offsets[0] if it.link.offsets else 0.0 for it in (before, after))
    slope = after.link.scale / before.link.scale
    # The new log-odds of bad are `slope` times the old, plus `shift`.
    shift = second - slope * first
    return Scale(
        base_score=scale.base_score,
        base_odds=math.exp(slope * math.log(scale.base_odds) - shift),
        pdo=scale.pdo / slope,
    )
