"""Write a scorecard as a PMML 4.4 Scorecard, with its derived features, its reason codes and its PD."""

import re
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from tierline.bundle.contents import Bundle
from tierline.errors import TierlineError
from tierline.inputs.derived import DAYS_PER_MONTH, stand_ins
from tierline.inputs.schema import Derived, Field, Schema
from tierline.policy.document import Policy
from tierline_training.exporting.card import Characteristic, read_card
from tierline_training.importing.formats.pmml.models import SCALE_EXTENSION

_TYPES = {"number": "double", "category": "string", "date": "date"}
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def pmml(bundle: Bundle, policy: Policy) -> bytes:
    card, schema, scale = read_card(bundle), bundle.schema, bundle.scale
    score, pd = (_unused(name, schema) for name in ("score", "pd"))
    inputs = [_element("DataField", name=it.name, **_typed(_TYPES[it.kind])) for it in schema.scored]
    odds = _apply("exp", _apply("/", _apply("-", _field(score), scale.offset), scale.factor))
    codes = {name: wording.code for name, wording in policy.reasons.items() if wording.code}
    model = _element(
        "Scorecard",
        _element("MiningSchema", *(_element("MiningField", name=it.name) for it in schema.scored)),
        _element(
            "Output",
            _element("OutputField", name=score, feature="predictedValue", **_typed("double")),
            _element(
                "OutputField",
                _apply("/", 1, _apply("+", 1, odds)),
                name=pd,
                feature="transformedValue",
                **_typed("double"),
            ),
            *(
                _element(
                    "OutputField",
                    name=_unused(f"reason_{rank}", schema),
                    feature="reasonCode",
                    rank=rank,
                    **_typed("string"),
                )
                for rank in range(1, 5)
            ),
        ),
        _element(
            "LocalTransformations",
            *(
                _element("DerivedField", _formula(it, schema), name=it.name, **_typed("double"))
                for it in schema.derived
            ),
        ),
        _element("Characteristics", *(_characteristic(it, codes.get(it.factor.name)) for it in card.characteristics)),
        modelName=bundle.name,
        functionName="regression",
        initialScore=card.base_points,
        baselineMethod="mean",
    )
    stated = (_element("Extension", name=SCALE_EXTENSION + name, value=value) for name, value in scale)
    header = _element("Header", *stated, _element("Application", name="Tierline"))
    root = _element(
        "PMML", header, _element("DataDictionary", *inputs), model, xmlns="http://www.dmg.org/PMML-4_4", version="4.4"
    )
    ElementTree.indent(root)
    if _NOT_XML.search(ElementTree.tostring(root, "unicode")):
        raise TierlineError("A name or a category holds a control character, which XML cannot. Export it as a table.")
    return ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n"


def _element(tag: str, *children: Element, text: str | None = None, **attributes: Any) -> Element:
    element = Element(tag, {name: str(value) for name, value in attributes.items()})
    element.extend(children)
    element.text = text
    return element


def _typed(kind: str) -> dict[str, Any]:
    return {"optype": {"string": "categorical", "date": "ordinal"}.get(kind, "continuous"), "dataType": kind}


def _unused(name: str, schema: Schema) -> str:
    return _unused(f"tierline_{name}", schema) if name in schema.columns else name


def _field(name: str) -> Element:
    return _element("FieldRef", field=name)


def _apply(function: str, *arguments: Element | float | None) -> Element:
    def written(argument: Element | float | None) -> Element:
        if argument is None:
            return _element("Constant", dataType="double", missing="true")
        return (
            argument
            if isinstance(argument, Element)
            else _element("Constant", text=repr(float(argument)), dataType="double")
        )

    return _element("Apply", *map(written, arguments), function=function)


def _characteristic(each: Characteristic, code: str | None) -> Element:
    name = each.factor.name
    tests = [(_element("SimplePredicate", field=name, operator="isMissing"), each.missing)]
    for points, values in each.values.items():
        alike = [_element("SimplePredicate", field=name, operator="equal", value=value) for value in values]
        tests.append((_element("CompoundPredicate", *alike, booleanOperator="or") if alike[1:] else alike[0], points))
    for start, points in zip(each.starts, each.ranges, strict=False):
        tests.append((_element("SimplePredicate", field=name, operator="lessThan", value=repr(start)), points))
    tests.append((_element("True"), each.ranges[-1] if each.ranges else each.others))
    attributes = (_element("Attribute", test, partialScore=points) for test, points in tests)
    return _element(
        "Characteristic", *attributes, name=name, reasonCode=code or name, baselineScore=round(each.average, 6)
    )


def _source(name: str, derived: Derived, schema: Schema) -> Element:
    """A source's value, or what stands in for it where it is null or a special code."""
    factor, value = schema.factors[schema.columns[name]], _field(name)
    if not isinstance(factor, Field):
        return value
    if factor.kind == "date":
        return _apply(
            "*",
            _element(
                "Apply", value, _element("Constant", text="1970", dataType="integer"), function="dateDaysSinceYear"
            ),
            1,
        )
    for_null, for_code = stand_ins(factor) if derived.fills_unknown else (None, None)
    for codes, stand_in in ((factor.unknown_codes, for_code), (factor.none_codes, None)):
        value = _apply("if", _apply("isIn", _field(name), *codes), stand_in, value) if codes else value
    return _apply("if", _apply("isMissing", _field(name)), for_null, value)


def _formula(derived: Derived, schema: Schema) -> Element:
    first, second, *_ = sources = [_source(name, derived, schema) for name in derived.sources]
    if derived.operation == "months_between":
        result = _apply("round", _apply("/", _apply("-", second, first), DAYS_PER_MONTH))
    elif derived.operation != "ratio":
        result = _apply("-" if derived.operation == "difference" else derived.operation, *sources)
    elif derived.bounds is None:
        result = _apply("if", _apply("equal", second, 0), None, _apply("/", first, second))
    else:
        low, high = derived.bounds
        at_a_bound = _apply(
            "if", _apply("greaterThan", first, 0), high, _apply("if", _apply("lessThan", first, 0), low, 0)
        )
        result = _apply("if", _apply("greaterThan", second, 0), _apply("/", first, second), at_a_bound)
        result = _apply("min", _apply("max", result, low), high)
    return _apply("if", _apply("or", *(_apply("isMissing", source) for source in sources)), None, result)
