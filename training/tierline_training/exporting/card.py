"""Read a trained scorecard's bins and points off the model itself, so that an export is what is served."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from tierline.bundle.contents import Bundle
from tierline.errors import TierlineError
from tierline.inputs.schema import UNSEEN, Derived, Field
from tierline.prediction.plan import Number
from tierline.runtime.arrays import Floats
from tierline_training.importing.translation.signals import Signal, above


@dataclass(frozen=True)
class Characteristic:
    factor: Field | Derived
    missing: int
    average: float
    """The average applicant's points."""
    values: dict[int, list[str] | list[float]]
    """By their points: categories, or special codes."""
    others: int = 0
    """For a category that is not listed."""
    starts: tuple[float, ...] = ()
    """Where each range after the first begins."""
    ranges: tuple[int, ...] = ()


@dataclass(frozen=True)
class Card:
    base_points: int
    characteristics: list[Characteristic]


def read_card(bundle: Bundle) -> Card:
    predictor, table = bundle.predictor, bundle.evidence.points_table
    if imported := bundle.evidence.imported:
        raise TierlineError(f"Only a scorecard that was trained here is exported. Use the original, {imported.file}.")
    if bundle.learner != "scorecard" or table is None or predictor.hazard_model:
        what = (
            "monthly hazards"
            if predictor.hazard_model
            else "tiers"
            if bundle.learner == "scorecard"
            else bundle.learner
        )
        raise TierlineError(
            f"Only a scorecard of good and bad loans is a table of points, and this model is of {what}. "
            "Train one with --learner scorecard, on loans that have had their time."
        )
    found = [_characteristic(bundle, column) for column in range(len(bundle.schema.factors))]
    return Card(table.base_points, [it for it in found if any((it.missing, it.others, *it.values, *it.ranges))])


def _characteristic(bundle: Bundle, column: int) -> Characteristic:
    factor, predictor = bundle.schema.factors[column], bundle.predictor

    def points(cells: list[float] | Floats) -> list[int]:
        values = np.zeros((len(cells), len(bundle.schema.factors)))
        values[:, column] = cells
        contributions = predictor.contributions(values, predictor.plan.apply(values), 0)[:, column]
        return np.rint(-bundle.scale.factor * contributions).astype(np.int64).tolist()

    listed = () if isinstance(factor, Derived) else factor.categories or factor.special_codes
    is_category = isinstance(factor, Field) and factor.kind == "category"
    values: dict[int, list] = defaultdict(list)
    for value, own in zip(listed, points(np.array(range(len(listed)) if is_category else listed, float)), strict=True):
        values[own].append(value)
    missing, others = points([np.nan, UNSEEN])
    average = -bundle.scale.factor * bundle.baseline.mean[0][column]
    if is_category:
        return Characteristic(factor, missing, average, values, others)
    edges = _edges(bundle, factor.name)
    ranges = points([*edges, above(edges[-1]) if edges else 0.1])
    changes = [at for at in range(len(edges)) if ranges[at] != ranges[at + 1]]
    if changes and isinstance(factor, Field) and factor.kind == "date":
        raise TierlineError(f"Cannot export points for the date {factor.name}. Score it as months before another date.")
    starts = tuple(above(edges[at]) for at in changes)
    return Characteristic(factor, missing, average, values, 0, starts, (ranges[0], *(ranges[at + 1] for at in changes)))


def _edges(bundle: Bundle, name: str) -> tuple[float, ...]:
    """The model compares in float32. These are the last float64 numbers in each bin."""
    arrays, features = bundle.predictor.compiled.parts()[1], bundle.predictor.plan.features
    is_own = [isinstance(features[at], Number) and features[at].factor == name for at in arrays["features"]]
    thresholds = np.unique(arrays["edges"][np.repeat(is_own, arrays["n_edges"])])
    return Signal(name).then("float32").ranks(thresholds.astype(np.float64)).edges or ()
