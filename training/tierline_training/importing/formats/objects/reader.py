"""Translate a fitted object, which then answers for itself in the check of parity."""

import sys
import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from tierline.prediction.points import Scale
from tierline.runtime.arrays import Floats
from tierline_training.importing.formats.boosters.libraries import LibraryFailure, first_line
from tierline_training.importing.formats.inputs import Columns, NamedInputs
from tierline_training.importing.formats.objects.estimators import booster_dump, library_of, translate, unwrapped
from tierline_training.importing.formats.objects.steps import Trace
from tierline_training.importing.translation.book import BookColumns
from tierline_training.importing.translation.scores import Translation
from tierline_training.importing.translation.signals import BadModel, unsupported
from tierline_training.recipes.imported import ImportSettings


def read_object(model: Any, book: BookColumns, settings: ImportSettings) -> Translation:
    model = last = unwrapped(model)
    while isinstance(last, Pipeline):
        last = unwrapped(last.steps[-1][1])
    is_scorecard = library_of(model) == "optbinning"
    classes = _classes(getattr(model, "estimator_", model) if is_scorecard else model)
    if is_scorecard:
        names = list(model.binning_process_.variable_names)
    else:
        dump = booster_dump(model)
        names = list(dump.names if dump else getattr(model, "feature_names_in_", ()))
    inputs, trace = NamedInputs(names, len(names) or model.n_features_in_, settings.features, book), Trace(book)
    probability = translate(model, inputs.signals, trace)

    def original(columns: Columns) -> Floats:
        with_none = {
            name: np.where(columns[name] != columns[name], np.array(None), columns[name]) for name in trace.null_as_none
        }
        frame = inputs.frame({**columns, **with_none}, trace.categories)
        try:
            with warnings.catch_warnings(action="ignore"):
                return np.asarray(model.predict_proba(frame), np.float64)[:, 1]
        except Exception as problem:  # It is the user's own object, and may raise anything.
            raise LibraryFailure(f"its library says: {first_line(problem)}") from None

    if is_scorecard and (_scale(model) is None or model.rounding):
        trace.notes.append("A decision's score is worked out from its PD, and is not the scorecard's own points.")
    package = library_of(model)
    return Translation(
        type(last).__name__ + " pipeline" * (last is not model),
        probability,
        classes,
        _scale(model) if is_scorecard else None,
        trace.guards,
        original=original,
        library=f"{package} {getattr(sys.modules[package], '__version__', '')}".replace("sklearn", "scikit-learn"),
        notes=[*inputs.notes, *dict.fromkeys(trace.notes)],
    )


def _classes(model: Any) -> tuple[Any, Any]:
    if not hasattr(model, "predict_proba"):
        raise BadModel(
            f"A {type(model).__name__} gives no probabilities. Give the path of a model's file, or a fitted classifier "
            "that has predict_proba, such as a CalibratedClassifierCV."
        )
    try:
        if library_of(model) in ("sklearn", "imblearn"):
            check_is_fitted(model)
        first, second, *others = np.asarray(model.classes_).tolist()
    except (NotFittedError, AttributeError, ValueError, TypeError):
        raise BadModel(f"The {type(model).__name__} has not been fitted to two classes. Fit it first.") from None
    if others:
        raise unsupported("a model of more than two classes", "Import a model of good and bad loans")
    return first, second


def _scale(scorecard: Any) -> Scale | None:
    if scorecard.scaling_method != "pdo_odds" or scorecard.reverse_scorecard:
        return None
    stated = scorecard.scaling_method_params
    return Scale(base_score=stated["scorecard_points"], base_odds=stated["odds"], pdo=stated["pdo"])
