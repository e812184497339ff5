"""Resolve a PMML field's name to its value: through the data dictionary, the mining schema and derived fields."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial, reduce
from xml.etree.ElementTree import Element

from tierline_training.importing.formats.pmml.document import number, text
from tierline_training.importing.formats.pmml.expressions import evaluate_field
from tierline_training.importing.formats.pmml.values import NUMBER_TYPES, Value, cast, within
from tierline_training.importing.translation.book import BookColumns
from tierline_training.importing.translation.fields import WholeNumber
from tierline_training.importing.translation.signals import INVALID, KEEP, Signal, below, combine, unsupported, where


@dataclass
class Document:
    """What all the models of one file share."""

    root: Element
    book: BookColumns
    guards: list[Signal] = field(default_factory=list)
    dead_ends: list[list[Signal]] = field(default_factory=list)


class Scope:
    """Each name is worked out once, when it is first read, so that an unused field needs no column and no support."""

    def __init__(self, document: Document, parent: "Scope | None" = None) -> None:
        self.document, self._parent = document, parent
        self._definitions: dict[str, Callable[[], Value]] = {}
        self._values: dict[str, Value] = {}

    def define(self, name: str, definition: Callable[[], Value]) -> None:
        self._definitions[name] = definition

    def __getitem__(self, name: str) -> Value:
        if name not in self._values:
            # Taken out first, so that a field that reads itself is not found.
            if definition := self._definitions.pop(name, None):
                self._values[name] = definition()
            elif self._parent:
                return self._parent[name]
            else:
                raise ValueError(f"it reads the field {name[:80]}, which it does not define")
        return self._values[name]

    def inner(self) -> "Scope":
        return Scope(self.document, self)

    def of_model(self, model: Element) -> "Scope":
        scope, root = self.inner(), self.document.root
        derived = model.findall("LocalTransformations/DerivedField")
        is_outermost = self._parent is None
        declared = {text(it, "name"): it for it in root.findall("DataDictionary/DataField")} if is_outermost else {}
        for mining in model.findall("MiningSchema/MiningField"):
            name = text(mining, "name")
            if mining.get("usageType", "active") == "active":
                read = partial(self._input, declared[name], mining) if is_outermost else partial(self.__getitem__, name)
                scope.define(name, lambda read=read, mining=mining: _treated(read(), mining))  # type: ignore[misc]
        for element in derived + (root.findall("TransformationDictionary/DerivedField") if is_outermost else []):
            scope.define(text(element, "name"), partial(evaluate_field, element, scope))
        return scope

    def _input(self, declared: Element, mining: Element) -> Value:
        (name,) = self.document.book.require([text(declared, "name")])
        kind, is_continuous = text(declared, "dataType"), declared.get("optype") == "continuous"
        signal, typed = Signal(name), Value(None, kind)
        listed: dict[str, list[str]] = {"valid": [], "invalid": [], "missing": []}
        for each in declared.findall("Value"):
            listed[each.get("property", "valid")].append(text(each, "value"))
        if kind in NUMBER_TYPES and (is_continuous or not listed["valid"]):
            signal = cast(Value(signal.as_number()), "float" if kind == "float" else None).content
            if kind == "integer":
                self.document.guards.append(WholeNumber(name, ()))
        elif kind == "boolean":
            signal = signal.lookup({"true": True, "false": False, "1": True, "0": False}, INVALID)
        elif kind not in (*NUMBER_TYPES, "string"):
            cast(Value(signal), kind)
        signal = signal.lookup(dict.fromkeys(listed["missing"])) if listed["missing"] else signal
        if listed["valid"]:
            signal = signal if kind == "boolean" else signal.lookup({it: typed.literal(it) for it in listed["valid"]})
            valid = signal.lookup(dict.fromkeys(map(typed.literal, listed["valid"]), True), False)
        else:
            spans = [
                within(
                    signal,
                    text(it, "closure"),
                    number(it, "leftMargin", -math.inf),
                    number(it, "rightMargin", math.inf),
                )
                for it in declared.findall("Interval")
            ]
            valid = (
                reduce(lambda a, b: combine(lambda x, y: x or y, a, b), spans) if spans else signal.map(lambda _: True)
            )
        if listed["invalid"]:
            valid = where(signal.lookup(dict.fromkeys(listed["invalid"], False), True), valid, False)
        treatments = {"returnInvalid": INVALID, "asMissing": None, "asIs": signal}
        if "invalidValueReplacement" in mining.attrib:
            treatments["asValue"] = treatments["asIs"] = typed.literal(text(mining, "invalidValueReplacement"))
        return Value(where(valid, signal, treatments[mining.get("invalidValueTreatment", "returnInvalid")]), kind)


def _treated(value: Value, mining: Element) -> Value:
    """Apply a mining field's rules for outliers and for missing values."""
    outliers, refuses = mining.get("outliers", "asIs"), mining.get("missingValueTreatment") == "returnInvalid"
    if outliers == "asIs" and not refuses and "missingValueReplacement" not in mining.attrib:
        return value
    signal, low, high = value.signal, number(mining, "lowValue", -math.inf), number(mining, "highValue", math.inf)
    if outliers == "asExtremeValues":
        signal = signal.clipped(low, high)
    elif outliers == "asMissingValues":
        signal = signal.choose([below(low), high], [None, KEEP, None])
    elif outliers != "asIs":
        raise unsupported(f"the treatment of outliers {outliers}")
    if refuses or "missingValueReplacement" in mining.attrib:
        signal = signal.filled(INVALID if refuses else value.literal(text(mining, "missingValueReplacement")))
    return Value(signal, value.type)
