"""Estimate a plan's statistics on the rows that a model is about to be fitted on, and on no others.

The steps are in a fixed order: encode categories, fill nulls, drop what does not vary, transform.

By default an unknown value is filled with the typical one, and marked by an indicator that may only raise risk. So for
every applicant, whatever else the model has learnt, leaving a value out scores no better than giving the typical one.
A learner that cannot keep to a direction gets no such indicator.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import optimize, special, stats

from tierline.inputs.schema import Derived, Field, Schema
from tierline.prediction.plan import BoxCox, Feature, Indicator, Lookup, Number, Plan
from tierline.runtime.arrays import Floats
from tierline_training.datasets.dataset import Dataset
from tierline_training.learners.interface import FeatureInfo, Learner
from tierline_training.recipes.document import BadRecipe, Recipe, Transform

# Rarer categories share the row of zeros. A postcode would otherwise add thousands of features.
MOST_INDICATORS = 64
_POWER_RANGE = (-2.0, 2.0)


@dataclass(frozen=True)
class PreprocessingSteps:
    """Holds the recipe's preprocessing, with whatever it leaves out chosen to suit the learner."""

    transform: Transform
    one_hot: bool
    positions: bool
    """Whether a category is its position, for a learner that bins raw values itself."""
    fill: bool
    flag_nulls: bool
    typical: bool
    """Whether the fill is the typical value, which an unknown one may not beat."""
    directed: bool
    """Whether the learner keeps to directions."""

    @classmethod
    def resolve(cls, recipe: Recipe, learner: Learner) -> Self:
        asked, preprocessing = recipe.preprocessing, learner.preprocessing
        smote = asked.smote or recipe.experiment.smote_before_split
        missing, directed = asked.missing, learner.keeps_directions(len(recipe.target.classes))
        typical = missing == "typical"
        if preprocessing.categories == "codes":
            fills = missing not in ("typical", "keep")
            if smote or fills or asked.categories == "one_hot" or asked.transform not in (None, "none"):
                raise BadRecipe(
                    f"The {learner.name} learner bins raw values itself, so it takes no transform, one-hot encoding, "
                    "filling or SMOTE. Remove [preprocessing], or choose another learner."
                )
            return cls("none", False, True, typical, typical, typical, directed)
        needs_fill = preprocessing.impute or smote
        if needs_fill and asked.missing == "keep":
            who = "SMOTE" if smote else f"The {learner.name} learner"
            raise BadRecipe(f'{who} cannot work with missing values. Remove missing = "keep" from [preprocessing].')
        # SMOTE's neighbours are by distance, which the largest unit would decide.
        transform = asked.transform or ("standard" if preprocessing.scale or smote else "none")
        flag_nulls = missing in ("typical", "median_and_flag")
        return cls(transform, asked.categories != "codes", False, missing != "keep", flag_nulls, typical, directed)

    def marks(self, unknown: bool) -> bool:
        """Tell whether a null or a code may have an indicator."""
        return self.directed or not (self.typical and unknown)


def fit_plan(dataset: Dataset, values: Floats, steps: PreprocessingSteps) -> Plan:
    schema = dataset.schema
    features: list[Feature] = []
    for name in dataset.factors:
        factor = schema.factors[schema.columns[name]]
        cells = np.ascontiguousarray(values[:, schema.columns[name]])
        if isinstance(factor, Field) and factor.kind == "category":
            encoded = _category(factor, cells, steps)
        else:
            encoded = _number(factor, cells, steps, schema.null_is_unknown(factor))
        features += [_scaled(feature, column, steps.transform) for feature, column in encoded if _varies(column)]
    if not features:
        raise BadRecipe("No feature varies among the training rows, so there is nothing to learn from. Add some.")
    return Plan(schema, tuple(features))


def _category(field: Field, cells: Floats, steps: PreprocessingSteps) -> Iterator[tuple[Feature, Floats]]:
    known = cells >= 0
    positions = np.where(known, cells, 0).astype(np.int64)
    counts = np.bincount(positions[known], minlength=len(field.categories))
    typical = field.seen.typical if steps.typical else float(counts.argmax()) if known.any() else None
    one_hot = steps.one_hot and not field.order
    if one_hot:
        for position in np.sort(np.argsort(-counts, kind="stable")[:MOST_INDICATORS]):
            stands_in = steps.typical and bool(position == typical)
            feature = Indicator(factor=field.name, match=position, or_unknown=stands_in)
            yield feature, (cells == position) | (~known & stands_in)
    elif known.any() and typical is not None:
        table = np.arange(len(counts), dtype=np.float64) if steps.positions else _codes(field)
        if field.order:
            # Whatever is off the scale lies at the typical category, or else in the middle, and has an indicator.
            middle = field.ranks.get(typical, len(field.order) // 2)
            table = np.array([field.ranks.get(position, middle) for position in range(len(counts))], np.float64)
        fill = float(table[int(typical)]) if steps.fill else None
        column = np.where(known, table[positions], np.nan if fill is None else fill)
        yield Lookup(factor=field.name, table=table.tolist(), fill=fill), column
        off_scale = [at for at in np.argsort(-counts, kind="stable") if at not in field.ranks and at != typical]
        for position in sorted(off_scale[:MOST_INDICATORS]) if field.order else ():
            yield Indicator(factor=field.name, match=position), cells == position
    if (one_hot or steps.flag_nulls) and steps.marks(not field.null_means_none):
        or_unseen = steps.typical and not field.null_means_none
        yield Indicator(factor=field.name, match=None, or_unknown=or_unseen), np.isnan(cells)


def _codes(field: Field) -> Floats:
    """Categories that are written as numbers stand for those numbers, and any others for their positions."""
    try:
        codes = np.array(field.categories, dtype=np.float64)
    except ValueError:
        codes = np.array([np.nan])
    return codes if np.isfinite(codes).all() else np.arange(len(field.categories), dtype=np.float64)


def _number(
    factor: Field | Derived, cells: Floats, steps: PreprocessingSteps, null_is_unknown: bool
) -> Iterator[tuple[Feature, Floats]]:
    codes, unknown_codes = (factor.special_codes, factor.unknown_codes) if isinstance(factor, Field) else ((), ())
    nulls = np.isnan(cells)
    ordinary = ~(nulls | np.isin(cells, codes))
    amounts = cells[ordinary]
    if len(amounts):
        fill = factor.seen.typical if steps.typical else float(np.median(amounts)) if steps.fill else None
        column = np.where(ordinary, cells, np.nan if fill is None else fill)
        box_cox = None
        if steps.transform in ("boxcox", "log") and _varies(amounts):
            box_cox = _box_cox(amounts, steps.transform)
            column = special.boxcox(column + box_cox.shift, box_cox.power)
        yield Number(factor=factor.name, fill=fill, box_cox=box_cox), column
    for code in codes:
        if steps.marks(code in unknown_codes):
            yield Indicator(factor=factor.name, match=code), cells == code
    if steps.flag_nulls and steps.marks(null_is_unknown):
        yield Indicator(factor=factor.name, match=None), nulls


def _box_cox(amounts: Floats, transform: Transform) -> BoxCox:
    lowest = amounts.min()
    shift = 0.0 if lowest > 0 else max(1.0, np.spacing(-lowest)) - lowest
    power = 0.0
    if transform == "boxcox":
        shifted = amounts + shift
        power = optimize.fminbound(lambda tried: -stats.boxcox_llf(tried, shifted), *_POWER_RANGE)
    return BoxCox(power=power, shift=shift, floor=(lowest + shift) / 2)


def _varies(column: Floats) -> bool:
    if column.dtype != bool and (missing := np.isnan(column)).any():
        return not missing.all()
    return bool((column != column[0]).any())


def _scaled(feature: Feature, column: Floats, transform: Transform) -> Feature:
    kind, _, reach = transform.partition("_")
    if kind not in ("standard", "minmax") or not (reach or isinstance(feature, Number)):
        return feature
    column = column.astype(np.float64, copy=False)
    column = column[~np.isnan(column)]
    centre, scale = (column.mean(), column.std()) if kind == "standard" else (column.min(), np.ptp(column))
    return feature.model_copy(update={"centre": float(centre), "scale": float(scale) or 1.0})


def describe_features(plan: Plan, steps: PreprocessingSteps, directions: Mapping[str, int]) -> tuple[FeatureInfo, ...]:
    """Describe a plan's features to the learner. `directions` are those that the factors must keep."""
    fills = {it.factor: it.fill for it in plan.features if isinstance(it, Number | Lookup)}
    described = []
    for feature in plan.features:
        info = _describe(feature, plan.schema, steps, directions.get(feature.factor, 0) * steps.directed)
        described.append(replace(info, fill=fills.get(feature.factor, 0.0) if steps.typical else None))
    return tuple(described)


def _describe(feature: Feature, schema: Schema, steps: PreprocessingSteps, direction: int) -> FeatureInfo:
    name = feature.factor
    factor = schema.factors[schema.columns[name]]
    if isinstance(feature, Indicator) and feature.match is None:
        unknown = steps.typical and schema.null_is_unknown(factor)
        return FeatureInfo(f"{name} is missing", name, "indicator", marks_null=True, monotone=int(unknown))
    if not isinstance(factor, Field):
        return FeatureInfo(name, name, monotone=direction)
    if isinstance(feature, Indicator) and feature.match is not None:
        is_category = factor.kind == "category"
        value = factor.categories[int(feature.match)] if is_category else f"{feature.match:.15g}"
        unknown = steps.typical and feature.match in factor.unknown_codes
        marks = value if is_category else f"code {value}"
        return FeatureInfo(f"{name} = {value}", name, "indicator", marks=marks, monotone=int(unknown))
    if isinstance(feature, Lookup) and not factor.order:
        return FeatureInfo(name, name, "codes", factor.categories) if steps.positions else FeatureInfo(name, name)
    return FeatureInfo(name, name, "date" if factor.kind == "date" else "number", factor.order, monotone=direction)
