"""Translate the expressions of PMML's derived fields."""

import math
import re
from collections.abc import Callable
from functools import partial, reduce
from itertools import pairwise
from typing import Any, Protocol, Self
from xml.etree.ElementTree import Element

from tierline.engine.averaged import Curve
from tierline.inputs.schema import Operation
from tierline_training.importing.formats.pmml.document import child, children, number, text
from tierline_training.importing.formats.pmml.values import (
    COMPARISONS,
    NUMBER_TYPES,
    Value,
    arithmetic,
    cast,
    linear,
    of_signal,
    threshold_of,
    within,
)
from tierline_training.importing.translation.scores import Probability, Score
from tierline_training.importing.translation.signals import (
    INVALID,
    KEEP,
    Chain,
    Signal,
    below,
    combine,
    unsupported,
    where,
)

_OF_TWO_FIELDS: dict[str, Operation] = {"/": "ratio", "-": "difference", "+": "sum", "min": "min", "max": "max"}
_OF_ONE: dict[str, Callable[[Signal], Signal]] = {
    "ln": lambda it: it.then("log"),
    "ln1p": lambda it: it.then("log1p"),
    "log10": lambda it: it.then("log").then("divide", math.log(10)),
    "sqrt": lambda it: it.then("power", 0.5),
    "exp": lambda it: it.then("exp"),
    "abs": Signal.absolute,
    "floor": lambda it: it.then("floor"),
    "ceil": lambda it: it.then("multiply", -1).then("floor").then("multiply", -1),
    "round": lambda it: it.then("add", 0.5).then("floor"),
}
_TESTS: dict[str, Callable[[Any], Any]] = {
    "isMissing": lambda it: it is None,
    "isNotMissing": lambda it: it is not None,
    "not": lambda it: None if it is None else not it,
}


class Names(Protocol):
    document: Any

    def __getitem__(self, name: str) -> Value: ...

    def define(self, name: str, definition: Callable[[], Value]) -> None: ...

    def inner(self) -> Self: ...


def evaluate_field(element: Element, names: Names) -> Value:
    """Evaluate a derived field, an output field or a function, which each hold one expression."""
    expression = next(
        it for it in children(element) if it.tag not in ("ParameterField", "Value", "Interval", "Decisions")
    )
    return cast(evaluate(expression, names, element.get("dataType")), element.get("dataType"))


def evaluate(element: Element, names: Names, kind: str | None = None) -> Value:
    """`kind` is the type of the field that the result goes to."""
    if element.tag == "Constant":
        return _constant(element)
    if element.tag == "Apply":
        return _apply(element, names)
    if element.tag == "MapValues":
        return _map_values(element, names, Value(None, element.get("dataType") or kind or "string"))
    if element.tag not in ("FieldRef", "NormDiscrete", "NormContinuous", "Discretize"):
        raise unsupported(f"PMML's {element.tag}")
    value = names[text(element, "field")]
    if element.tag == "NormDiscrete":
        value = of_signal(value.signal.lookup({value.literal(text(element, "value")): 1.0}, 0.0))
    elif element.tag == "NormContinuous":
        value = _interpolated(element, value)
    elif element.tag == "Discretize":
        return _discretized(element, value, Value(None, element.get("dataType") or kind or "string"))
    return _filled(value, element, "mapMissingTo")


def _constant(element: Element) -> Value:
    written = element.text or ""
    inferred = "integer" if re.fullmatch(r"\s*[+-]?\d+\s*", written) else "double"
    typed = Value(
        None, element.get("dataType") or (inferred if re.fullmatch(r"\s*[-+.\d][-+.\deE]*\s*", written) else "string")
    )
    is_missing = element.get("missing") == "true" or (not written and typed.type != "string")
    return Value(None if is_missing else typed.literal(written), typed.type)


def _filled(value: Value, element: Element, attribute: str) -> Value:
    if attribute not in element.attrib or isinstance(value.content, Score | Probability):
        return value
    return of_signal(value.signal.filled(value.literal(text(element, attribute))), value.type)


def _default(element: Element, typed: Value) -> Any:
    return typed.literal(text(element, "defaultValue")) if "defaultValue" in element.attrib else None


def _discretized(element: Element, value: Value, typed: Value) -> Value:
    result = _default(element, typed)
    for each in reversed(element.findall("DiscretizeBin")):
        span = child(each, "Interval")
        ends = number(span, "leftMargin", -math.inf), number(span, "rightMargin", math.inf)
        result = where(
            within(value.signal, text(span, "closure"), *ends), typed.literal(text(each, "binValue")), result
        )
    if "mapMissingTo" in element.attrib:
        missing = typed.literal(text(element, "mapMissingTo"))
        result = where(value.signal.map(_TESTS["isMissing"]), missing, result)
    return Value(result, typed.type)


def _map_values(element: Element, names: Names, typed: Value) -> Value:
    pair, *others = element.findall("FieldColumnPair")
    if others:
        raise unsupported("PMML's MapValues of several fields")
    value = names[text(pair, "field")]
    source, target = (name.rpartition(":")[2] for name in (text(pair, "column"), text(element, "outputColumn")))
    rows = [{cell.tag: cell.text or "" for cell in row} for row in child(element, "InlineTable").findall("row")]
    table = {value.literal(row[source]): typed.literal(row[target]) for row in reversed(rows)}
    missing = typed.literal(text(element, "mapMissingTo")) if "mapMissingTo" in element.attrib else None
    signal = value.signal
    return Value(
        where(signal.map(_TESTS["isMissing"]), missing, signal.lookup(table, _default(element, typed))), typed.type
    )


def _interpolated(element: Element, value: Value) -> Value:
    knots = [(number(it, "orig"), number(it, "norm")) for it in element.findall("LinearNorm")]
    outliers = element.get("outliers", "asIs")
    if len(knots) < 2 or any(first[0] >= second[0] for first, second in pairwise(knots)):
        raise ValueError("a NormContinuous needs two or more points, in rising order")
    if isinstance(value.content, Score | Probability) and outliers == "asExtremeValues":
        curve, given = Curve(knots=knots), value.content
        if calibrated := given.through(curve) if isinstance(given, Probability) else Probability(((given, curve),)):
            return Value(calibrated)
    signal, result = value.signal, None
    for (start, level), (end, next_level) in pairwise(knots):
        line = (
            signal.then("add", -start)
            .then("divide", end - start)
            .then("multiply", next_level - level)
            .then("add", level)
        )
        result = line if result is None else where(signal.ranks([start]), line, result)
    if outliers != "asIs":
        low, high = (knots[0][1], knots[-1][1]) if outliers == "asExtremeValues" else (None, None)
        result = where(signal.ranks([below(knots[0][0])]), where(signal.ranks([knots[-1][0]]), high, result), low)
    return of_signal(result)


def _apply(element: Element, names: Names) -> Value:
    function = text(element, "function").removeprefix("x-")
    if logistic := _logistic(element, names):
        return logistic
    arguments = [evaluate(it, names) for it in children(element)]
    defined = names.document.root.findall("TransformationDictionary/DefineFunction")
    if (own := next((it for it in defined if it.get("name") == function), None)) is not None:
        inner = names.inner()
        for parameter, argument in zip(own.findall("ParameterField"), arguments, strict=True):
            inner.define(text(parameter, "name"), partial(cast, argument, parameter.get("dataType")))
        result = evaluate_field(own, inner)
    else:
        result = _built_in(function, arguments, names)
    if "mapMissingTo" in element.attrib:
        for argument in arguments[: 1 if function == "if" else None]:
            missing = result.literal(text(element, "mapMissingTo"))
            result = of_signal(
                where(_plain(argument.signal.map(_TESTS["isMissing"])), missing, result.content), result.type
            )
    return _filled(result, element, "defaultValue")


def _plain(signal: Signal) -> Any:
    return of_signal(signal).content


def _logistic(element: Element, names: Names) -> Value | None:
    """Recognise 1 / (1 + exp(x)), which exporters write out in full."""

    def beside_one(parent: Element, function: str) -> Element | None:
        parts = list(children(parent))
        if parent.get("function") != function or len(parts) != 2:
            return None
        ones = [part.tag == "Constant" and _constant(part).content == 1 for part in parts]
        return parts[1] if ones[0] else parts[0] if ones[1] and function == "+" else None

    denominator = beside_one(element, "/")
    power = None if denominator is None else beside_one(denominator, "+")
    if power is None or power.get("function") != "exp":
        return None
    return Value(as_log_odds(linear([(-1.0, evaluate(next(children(power)), names))], 0.0)))


def as_log_odds(given: Score | Probability) -> Probability:
    """Log-odds that are a straight line in another model's probability are its calibration."""
    score = Value(given).score
    if len(score.terms) == 1 and isinstance(inner := score.terms[0][1], Probability):
        return inner.through(Curve(score.terms[0][0], score.intercept)) or Probability.of_log_odds(score)
    return Probability.of_log_odds(score)


def _built_in(function: str, arguments: list[Value], names: Names) -> Value:
    first, *rest = arguments
    if function in _OF_ONE:
        return of_signal(_OF_ONE[function](first.signal), "float" if first.type == "float" else "double")
    if function in _TESTS:
        return of_signal(first.signal.map(_TESTS[function]), "boolean")
    if function in ("and", "or"):
        logic = all if function == "and" else any
        result = combine(
            lambda *it: INVALID if INVALID in it else None if None in it else logic(it),
            *(_plain(it.signal) for it in arguments),
        )
        return Value(result, "boolean")
    if function == "if":
        branches = [*(_plain(it.signal) for it in rest), None]
        kinds = [it.type for it in rest]
        return Value(
            where(_plain(first.signal), *branches[:2]),
            "double" if len(set(kinds)) > 1 and set(kinds) <= set(NUMBER_TYPES) else kinds[0],
        )
    if function == "sum":
        return Value(linear([(1.0, it) for it in arguments], 0.0))
    if function in ("+", "-", "*", "/", "min", "max"):
        return reduce(partial(_of_two, function, names), arguments)
    if function not in ("equal", "notEqual", "isIn", "isNotIn", "pow", "threshold", *COMPARISONS):
        raise unsupported(f"PMML's function {function[:40]}")
    if any(isinstance(it.content, Signal | Score | Probability) for it in rest):
        raise unsupported(f"PMML's function {function} with anything but a constant after its first argument")
    constants = [it.content for it in rest]
    if function == "pow":
        return of_signal(first.signal.then("power", *constants))
    if function in COMPARISONS or function == "threshold":
        threshold, holds_above = threshold_of(function.replace("threshold", "greaterThan"), *constants)
        return of_signal(first.signal.choose([threshold], [not holds_above, holds_above]), "boolean")
    holds = function in ("equal", "isIn")
    return of_signal(first.signal.lookup(dict.fromkeys(constants, holds), not holds), "boolean")


def _of_two(function: str, names: Names, left: Value, right: Value) -> Value:
    kind = max((it.type if it.type in NUMBER_TYPES else "double" for it in (left, right)), key=NUMBER_TYPES.index)
    if function == "/" and kind == "integer":
        raise unsupported("a division of integers", "Declare one of them a double")
    varying = [it.content for it in (left, right) if isinstance(it.content, Signal | Score | Probability)]
    if (
        not all(isinstance(it, Signal) for it in varying)
        or len({it.field for it in varying if isinstance(it, Signal)}) > 1
    ):
        return _of_several_fields(function, names, left, right, kind)
    if function in ("min", "max"):
        if len(varying) > 1:
            raise unsupported(f"the {function} of two functions of one field")
        signal, limit = (left.signal, right.content) if varying == [left.content] else (right.signal, left.content)
        # Evaluators differ on whether a missing argument is passed over.
        signal = signal.filled(INVALID)
        return of_signal(signal.choose([limit], [limit, KEEP] if function == "max" else [KEEP, limit]), kind)
    return cast(of_signal(arithmetic(function, left.signal, right.signal)), "float" if kind == "float" else None)


def _of_several_fields(function: str, names: Names, left: Value, right: Value, kind: str) -> Value:
    both = [it.content for it in (left, right) if isinstance(it.content, Signal) and _is_as_sent(it.content)]
    if function in _OF_TWO_FIELDS and len(both) == 2 and kind != "float":
        first, second = both
        names.document.guards += [first, second.lookup({0.0: INVALID}) if function == "/" else second]
        derived = names.document.book.derive(_OF_TWO_FIELDS[function], first.field, second.field)
        return Value(derived.filled(INVALID) if function in ("min", "max") else derived, kind)
    constants = [it.content if isinstance(it.content, float) else None for it in (left, right)]
    if function in "+-":
        terms = [(sign, it) for sign, it in zip((1.0, float(f"{function}1")), (left, right), strict=True)]
        intercept = sum(sign * it.content for sign, it in terms if isinstance(it.content, float))
        return Value(linear([term for term in terms if not isinstance(term[1].content, float)], intercept))
    if function in "*/" and constants[1] is not None:
        return Value(linear([(constants[1] if function == "*" else 1 / constants[1], left)], 0.0))
    if function == "*" and constants[0] is not None:
        return Value(linear([(constants[0], right)], 0.0))
    raise unsupported(f"PMML's function {function} of two values that both vary")


def _is_as_sent(signal: Signal) -> bool:
    return (
        signal.edges is not None and {*signal.cells[:-1]} <= {Chain(), INVALID} and signal.cells[-1] in (None, INVALID)
    )
