"""Translate a pipeline's fitted transformers. Where it can, it asks the transformer itself what each value becomes."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import compose, impute, pipeline
from sklearn import preprocessing as pre
from sklearn.feature_selection import SelectorMixin

from tierline_training.importing.translation.book import BookColumns
from tierline_training.importing.translation.signals import (
    INVALID,
    KEEP,
    Cell,
    Signal,
    below,
    to_number,
    unsupported,
    where,
)

Signals = list[Signal]
_REMEDY = "Put what it gives in the book, and import the rest of the pipeline"
_FUNCTIONS: dict[Any, Callable[[Signal], Signal]] = {
    None: lambda it: it,
    np.log: lambda it: it.then("log"),
    np.log1p: lambda it: it.then("log1p"),
    np.sqrt: lambda it: it.then("power", 0.5),
    np.square: lambda it: it.then("power", 2),
    np.abs: Signal.absolute,
}


@dataclass
class Trace:
    """What is noticed on the way through a pipeline."""

    book: BookColumns
    guards: Signals = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    categories: dict[str, Sequence[Any]] = field(default_factory=dict)
    null_as_none: set[str] = field(default_factory=set)
    """The fields whose encoder learnt None, and not NaN."""
    is_sparse: bool = False
    """Whether the last step gave a sparse matrix, whose zeros XGBoost takes as missing."""


def transform(step: Any, signals: Signals, trace: Trace) -> Signals:
    if step is None or isinstance(step, str):
        return [] if step == "drop" else signals
    if hasattr(step, "fit_resample"):
        trace.notes.append(f"Its pipeline resampled the training rows with {type(step).__name__}, which moves PDs.")
        return signals
    if isinstance(step, pipeline.Pipeline):
        for _, inner in step.steps:
            signals = transform(inner, signals, trace)
        return signals
    if type(step) is compose.ColumnTransformer or type(step) is pipeline.FeatureUnion:
        return _side_by_side(step, signals, trace)
    if isinstance(step, SelectorMixin):
        return [signals[at] for at in step.get_support(indices=True)]
    if type(step).__module__.startswith("optbinning.") and hasattr(step, "get_binned_variable"):
        return binned(step, signals, trace)
    if type(step) not in _TRANSFORMERS:
        raise unsupported(f"the pipeline's {type(step).__name__}", _REMEDY)
    result = _TRANSFORMERS[type(step)](step, signals, trace)
    trace.guards += result
    return result


def _side_by_side(step: Any, signals: Signals, trace: Trace) -> Signals:
    result, was_sparse, any_sparse = [], trace.is_sparse, False
    is_union = isinstance(step, pipeline.FeatureUnion)
    for name, inner, *_ in step.transformer_list if is_union else step.transformers_:
        if chosen := signals if is_union else [signals[at] for at in step._transformer_to_input_indices[name]]:
            trace.is_sparse, weight = was_sparse, (step.transformer_weights or {}).get(name)
            own = transform(inner, chosen, trace)
            result += own if weight is None else [signal.then("multiply", weight) for signal in own]
            any_sparse |= trace.is_sparse
    trace.is_sparse = any_sparse if is_union else step.sparse_output_
    return result


def _with_gaps(signal: Signal, marker: Any) -> Signal:
    """Make the imputer's marker the missing value. It then has no result for a true null."""
    if pd.isna(marker):
        return signal
    return (signal if isinstance(marker, str) else signal.then("add", 0)).filled(INVALID).lookup({marker: None})


def _imputer(step: Any, signals: Signals, trace: Trace) -> Signals:
    pairs = zip(signals, step.statistics_.tolist(), strict=True)
    filled = [_with_gaps(signal, step.missing_values).filled(fill) for signal, fill in pairs if not pd.isna(fill)]
    return filled + (_missing_indicator(step.indicator_, signals, trace) if step.add_indicator else [])


def _missing_indicator(step: Any, signals: Signals, trace: Trace) -> Signals:
    if step.error_on_new:
        trace.guards += [signal.filled(INVALID) for at, signal in enumerate(signals) if at not in step.features_]
    return [_with_gaps(signals[at], step.missing_values).map(lambda it: float(it is None)) for at in step.features_]


def _encoder(step: Any, signals: Signals, trace: Trace) -> Signals:
    """One-hot, ordinal and target encoders alike, with their rare categories pooled and their first dropped."""
    widths = step._n_features_outs if isinstance(step, pre.OneHotEncoder) else [1] * len(signals)
    result, ends = [], np.cumsum(widths)

    def encoded(at: int, values: list[Any]) -> list[list[Cell]]:
        frame = pd.DataFrame(
            {it: pd.Series([own[0]] * len(values), dtype=own.dtype) for it, own in enumerate(step.categories_)}
        )
        frame[at] = pd.Series(values, dtype=object if step.categories_[at].dtype.kind in "OUS" else float)
        try:
            with warnings.catch_warnings(action="ignore"):
                rows = step.transform(frame.set_axis(getattr(step, "feature_names_in_", frame.columns), axis=1))
        except ValueError:
            return [[INVALID] * widths[at]] * len(values)
        own = sparse.csr_array(rows if sparse.issparse(rows) else np.asarray(rows, np.float64))
        return [list(map(to_number, row)) for row in own[:, ends[at] - widths[at] : ends[at]].toarray().tolist()]

    for at, (signal, listed) in enumerate(zip(signals, step.categories_, strict=True)):
        known = [category for category in listed.tolist() if not pd.isna(category)]
        null = None if None in listed.tolist() and len(known) == len(listed) - 1 else np.nan
        if null is None:
            trace.null_as_none.add(signal.field)
        novel = "\0" if any(isinstance(it, str) for it in known) else max(known, default=0) + 1
        rows, (unseen,), (missing,) = encoded(at, known), encoded(at, [novel]), encoded(at, [null])
        positions = signal.lookup({category: place for place, category in enumerate(known)}, len(known))
        for column in zip(*rows, unseen, missing, strict=True):
            result.append(positions.filled(-1).map(column.__getitem__))
    trace.is_sparse = getattr(step, "sparse_output", False)
    return result


def _rescaled(signals: Signals, *steps: tuple[str, Any]) -> Signals:
    """Each step is an operation with a number for each signal, or with None if the scaler leaves it out."""
    for operation, numbers in steps:
        if numbers is not None:
            signals = [it.then(operation, float(number)) for it, number in zip(signals, numbers, strict=True)]
    return signals


def _standard(step: Any, signals: Signals, trace: Trace) -> Signals:
    return _rescaled(signals, ("add", -step.mean_ if step.with_mean else None), ("divide", step.scale_))


def _robust(step: Any, signals: Signals, trace: Trace) -> Signals:
    return _rescaled(signals, ("add", -step.center_ if step.with_centering else None), ("divide", step.scale_))


def _min_max(step: Any, signals: Signals, trace: Trace) -> Signals:
    signals = _rescaled(signals, ("multiply", step.scale_), ("add", step.min_))
    return [signal.clipped(*step.feature_range) for signal in signals] if step.clip else signals


def _max_abs(step: Any, signals: Signals, trace: Trace) -> Signals:
    signals = _rescaled(signals, ("divide", step.scale_))
    return [signal.clipped(-1, 1) for signal in signals] if step.clip else signals


def _power(step: Any, signals: Signals, trace: Trace) -> Signals:
    def box_cox(signal: Signal, power: float) -> Signal:
        if abs(power) < np.spacing(1.0):
            return signal.then("log")
        return signal.choose([0.0], [INVALID, KEEP]).then("power", power).then("add", -1).then("divide", power)

    def yeo_johnson(signal: Signal, power: float) -> Signal:
        negative = box_cox(signal.then("multiply", -1).then("add", 1), 2 - power).then("multiply", -1)
        return where(signal.ranks([below(0.0)]), box_cox(signal.then("add", 1), power), negative)

    signals = list(map(box_cox if step.method == "box-cox" else yeo_johnson, signals, step.lambdas_.tolist()))
    return _standard(step._scaler, signals, trace) if step.standardize else signals


def _discretizer(step: Any, signals: Signals, trace: Trace) -> Signals:
    pairs = zip(signals, step.bin_edges_, strict=True)
    bins = [signal.filled(INVALID).ranks(list(map(below, edges[1:-1]))) for signal, edges in pairs]
    return bins if step.encode == "ordinal" else _encoder(step._encoder, bins, trace)


def _binarizer(step: Any, signals: Signals, trace: Trace) -> Signals:
    return [signal.filled(INVALID).ranks([step.threshold]) for signal in signals]


def _function(step: Any, signals: Signals, trace: Trace) -> Signals:
    if step.func not in _FUNCTIONS or step.kw_args:
        raise unsupported(f"the FunctionTransformer of {getattr(step.func, '__name__', 'a function')}", _REMEDY)
    return list(map(_FUNCTIONS[step.func], signals))


def binned(process: Any, signals: Signals, trace: Trace, **metrics: Any) -> Signals:
    """Translate an optbinning `BinningProcess`."""
    result = []
    for at in process.get_support(indices=True):
        name = process.variable_names[at]
        settings = metrics | (process.binning_transform_params or {}).get(name, {})
        result.append(_binned_variable(process.get_binned_variable(name), signals[at], settings))
    trace.guards += result
    return result


def _binned_variable(binning: Any, signal: Signal, settings: dict[str, Any]) -> Signal:
    if type(binning).__name__ != "OptimalBinning":
        raise unsupported(f"optbinning's {type(binning).__name__}", _REMEDY)
    codes = binning.special_codes if binning.special_codes is not None else []
    codes = [it for own in codes.values() for it in np.ravel(own).tolist()] if isinstance(codes, dict) else list(codes)

    def evidence(values: list[Any], dtype: type) -> list[float]:
        return binning.transform(np.array(values, dtype), **settings).tolist()

    if binning.dtype == "categorical":
        known = [*(category for group in binning.splits for category in np.array(group, object).tolist()), *codes]
        *own, unseen, null = evidence([*known, "\0", np.nan], object)
        return signal.lookup(dict(zip(known, own, strict=True)), unseen).filled(null)
    edges = list(map(below, binning.splits.tolist()))
    *own, null = evidence([*edges, np.inf, np.nan], float)
    special = dict(zip(codes, evidence(codes, float), strict=True)) if codes else {}
    number = signal.then("add", 0)
    return where(
        number.lookup(dict.fromkeys(codes, 1), 0), number.lookup(special, 0), number.choose(edges, own)
    ).filled(null)


_TRANSFORMERS: dict[type, Callable[[Any, Signals, Trace], Signals]] = {
    impute.SimpleImputer: _imputer,
    impute.MissingIndicator: _missing_indicator,
    pre.OneHotEncoder: _encoder,
    pre.OrdinalEncoder: _encoder,
    pre.TargetEncoder: _encoder,
    pre.StandardScaler: _standard,
    pre.RobustScaler: _robust,
    pre.MinMaxScaler: _min_max,
    pre.MaxAbsScaler: _max_abs,
    pre.PowerTransformer: _power,
    pre.KBinsDiscretizer: _discretizer,
    pre.Binarizer: _binarizer,
    pre.FunctionTransformer: _function,
}
