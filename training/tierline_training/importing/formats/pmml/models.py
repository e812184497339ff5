"""Translate PMML's scorecards, regressions, trees and their sums, averages and chains."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from xml.etree.ElementTree import Element

from tierline.prediction.points import Scale
from tierline_training.importing.formats.pmml.document import child, children, number, parse, text
from tierline_training.importing.formats.pmml.expressions import as_log_odds, evaluate_field
from tierline_training.importing.formats.pmml.predicates import as_signal, predicate_of
from tierline_training.importing.formats.pmml.scope import Document, Scope
from tierline_training.importing.formats.pmml.trees import TreeReader
from tierline_training.importing.formats.pmml.values import Value, arithmetic, cast, linear
from tierline_training.importing.translation.book import BookColumns
from tierline_training.importing.translation.scores import Probability, Score, Translation
from tierline_training.importing.translation.signals import INVALID, BadModel, Signal, combine, key_of, unsupported

SCALE_EXTENSION = "tierline.scale."
_NOT_MODELS = ("Header", "MiningBuildTask", "DataDictionary", "TransformationDictionary")
_MEANS = ("average", "weightedAverage", "majorityVote", "weightedMajorityVote")


@dataclass(frozen=True)
class _Result:
    value: Score | Probability
    """Of a classifier, the probability of the second class."""
    classes: tuple[str, str] | None = None
    reason_codes: list[tuple[str, Signal]] = field(default_factory=list)

    def chance_of(self, label: str) -> Probability:
        if not (self.classes and isinstance(self.value, Probability) and key_of(label) in map(key_of, self.classes)):
            raise ValueError(f"it reads the probability of {label[:40]}, which is no class of that model")
        return self.value if key_of(label) == key_of(self.classes[1]) else self.value.complement()


def read_pmml(content: bytes, book: BookColumns, higher_is: str) -> Translation:
    document = Document(root := parse(content), book)
    models = [it for it in children(root) if it.tag not in _NOT_MODELS]
    if len(models) != 1:
        raise ValueError(f"it holds {len(models)} models, and not one")
    result = _model(model := models[0], Scope(document))
    counted = (
        "riskier" if any(it.get("reasonCodeAlgorithm") == "pointsAbove" for it in root.iter("Scorecard")) else "safer"
    )
    if result.reason_codes and counted != higher_is:
        raise BadModel(f"The scorecard's reason codes take higher points to be {counted}. Give --higher-is {counted}.")
    stated = {
        it.get("name", "").removeprefix(SCALE_EXTENSION): it.get("value") for it in root.findall("Header/Extension")
    }
    scale = {name: stated[name] for name in Scale.model_fields if name in stated}
    unread = [
        text(it, "name")
        for it in model.findall("Output/OutputField")
        if it.get("feature") in ("transformedValue", "decision")
    ]
    return Translation(
        f"PMML {model.tag}",
        result.value,
        result.classes,
        Scale.model_validate(scale) if len(scale) == len(Scale.model_fields) else None,
        document.guards,
        document.dead_ends,
        result.reason_codes,
        notes=[f"Its own prediction is imported, and not what it works out from that: {', '.join(unread)[:300]}."]
        * bool(unread),
    )


def _model(model: Element, outer: Scope, votes: bool = False) -> _Result:
    """Its outputs are defined in the outer scope, for the rest of a chain. With `votes`, a leaf is its class alone."""
    readers = {
        "Scorecard": _scorecard,
        "RegressionModel": _regression,
        "TreeModel": partial(_tree, votes=votes),
        "MiningModel": _ensemble,
    }
    if model.tag not in readers or (votes and model.tag != "TreeModel"):
        raise unsupported(f"PMML's {model.tag[:40]}", f"Export it as one of {', '.join(readers)}")
    if text(model, "functionName") not in ("classification", "regression") or model.get("isScorable") == "false":
        raise unsupported(f"a PMML model for {text(model, 'functionName')[:40]}, or one that is not to be scored")
    scope = outer.of_model(model)
    result = readers[model.tag](model, scope)  # type: ignore[operator]
    for target in model.findall("Targets/Target") if result.classes is None else ():
        if limits := sorted({"min", "max", "castInteger"} & set(target.attrib)):
            raise unsupported(f"a PMML Target with {limits[0]}")
        rescaled = linear(
            [(number(target, "rescaleFactor", 1), Value(result.value))], number(target, "rescaleConstant", 0)
        )
        result = _Result(rescaled, None, result.reason_codes)
    for output in model.findall("Output/OutputField"):
        scope.define(name := text(output, "name"), partial(_output, output, result, scope))
        outer.define(name, partial(scope.__getitem__, name))
    return result


def _output(output: Element, result: _Result, scope: Scope) -> Value:
    feature = output.get("feature", "predictedValue")
    if feature == "transformedValue":
        return evaluate_field(output, scope)
    if "segmentId" not in output.attrib:
        if feature == "predictedValue" and result.classes is None:
            return cast(Value(result.value), output.get("dataType"))
        if feature == "probability" and "value" in output.attrib:
            return Value(result.chance_of(text(output, "value")))
    raise unsupported(f"a chain that passes on the {feature[:40]} of a model or of one segment")


def _two(labels: list[str]) -> tuple[str, str]:
    distinct = list({key_of(label): label for label in labels}.values())
    if len(distinct) != 2:
        raise unsupported(f"a model of {len(distinct)} classes", "Import a model of good and bad loans")
    return distinct[0], distinct[1]


def _regression(model: Element, scope: Scope) -> _Result:
    tables, method = model.findall("RegressionTable"), model.get("normalizationMethod", "none")
    if method not in ("none", "logit", "softmax"):
        raise unsupported(f"PMML's normalizationMethod {method[:40]}")
    terms = [(list(_terms(table, scope)), number(table, "intercept")) for table in tables]
    classes = None
    if model.get("functionName") == "classification":
        second, first = _two([text(table, "targetCategory") for table in tables])
        classes = first, second
        if method == "softmax":
            (own, intercept), (other, others_intercept) = terms
            terms = [([*own, *((-weight, value) for weight, value in other)], intercept - others_intercept)]
    own, intercept = terms[0]
    if method == "none":
        value = linear(own, intercept)
        return _Result(Probability.of_share(value) if classes and isinstance(value, Score) else value, classes)
    return _Result(as_log_odds(Score.total([(weight, it.score) for weight, it in own], intercept)), classes)


def _terms(table: Element, scope: Scope) -> Any:
    for term in children(table):
        if term.tag == "PredictorTerm":
            signals = [scope[text(it, "field")].signal for it in term.findall("FieldRef")]
            product = signals[0]
            for signal in signals[1:]:
                product = arithmetic("*", product, signal)
            yield number(term, "coefficient"), Value(product)
            continue
        value = scope[text(term, "name")]
        if term.tag == "CategoricalPredictor":
            # A missing category adds nothing.
            value = Value(value.signal.lookup({value.literal(text(term, "value")): 1.0}, 0.0).filled(0.0))
        elif (exponent := number(term, "exponent", 1)) != 1:
            value = Value(value.signal.then("power", exponent))
        yield number(term, "coefficient"), value


def _tree(model: Element, scope: Scope, votes: bool) -> _Result:
    if model.get("functionName") == "regression":
        forest = TreeReader(model, scope, lambda it: number(it, "score") if "score" in it.attrib else None).read()
        return _Result(Score.of(forest))
    classes = _classes(model, scope)

    def share(node: Element) -> float | None:
        found = node.findall("ScoreDistribution")
        if votes or not found:
            return (
                float(key_of(text(node, "score")) == key_of(classes[1])) if votes and "score" in node.attrib else None
            )
        measure = "probability" if "probability" in found[0].attrib else "recordCount"
        amounts = {key_of(text(it, "value")): number(it, measure) for it in found}
        total = 1.0 if measure == "probability" else sum(amounts.values())
        return amounts.get(key_of(classes[1]), 0.0) / total if total else None

    return _Result(Probability.of_share(Score.of(TreeReader(model, scope, share).read())), classes)


def _classes(tree: Element, scope: Scope) -> tuple[str, str]:
    labels = {it.get("value") for it in tree.iter("ScoreDistribution")} or {it.get("score") for it in tree.iter("Node")}
    if len(labels := labels - {None}) < 2:
        # One tree of a forest may never meet the other class.
        root = scope.document.root
        targets = {
            it.get("name")
            for it in root.findall("*/MiningSchema/MiningField")
            if it.get("usageType") in ("target", "predicted")
        }
        labels |= {
            it.get("value") for own in root.iter("DataField") if own.get("name") in targets for it in own.iter("Value")
        }
    return _two(sorted(map(str, labels)))


def _ensemble(model: Element, scope: Scope) -> _Result:
    segmentation = child(model, "Segmentation")
    method, segments = text(segmentation, "multipleModelMethod").removeprefix("x-"), segmentation.findall("Segment")
    if method not in ("sum", "weightedSum", "modelChain", *_MEANS):
        raise unsupported(f"a PMML MiningModel that combines its segments by {method[:40]}")
    results = []
    for segment in segments:
        if predicate_of(segment, scope) is not True:
            raise unsupported("a PMML Segment that applies only on a condition")
        inner = next(it for it in children(segment) if it.tag != "True")
        results.append(_model(inner, scope, method.endswith("Vote")))
    if method == "modelChain":
        return results[-1]
    weights = [number(it, "weight", 1) if method.startswith("weighted") else 1.0 for it in segments]
    weights = [weight / sum(weights) for weight in weights] if method in _MEANS else weights
    if (classes := results[0].classes) is None:
        return _Result(linear([(weight, Value(it.value)) for weight, it in zip(weights, results, strict=True)], 0.0))
    if method not in _MEANS:
        raise unsupported(f"the {method} of classifiers")
    chances = [result.chance_of(classes[1]) for result in results]
    return _Result(Probability.mean(list(zip(weights, chances, strict=True))), classes)


def _scorecard(model: Element, scope: Scope) -> _Result:
    terms, reason_codes = [], []
    for characteristic in child(model, "Characteristics").findall("Characteristic"):
        attributes = characteristic.findall("Attribute")
        truths = [as_signal(predicate_of(it, scope)) for it in attributes]
        chosen = combine(lambda *it: INVALID if INVALID in it or True not in it else it.index(True), *truths)
        scores = [
            number(it, "partialScore")
            if (own := it.find("ComplexPartialScore")) is None
            else evaluate_field(own, scope).content
            for it in attributes
        ]
        if any(isinstance(it, Score | Probability) for it in scores):
            raise unsupported("a ComplexPartialScore of several fields")
        points = combine(lambda at, *own: INVALID if at is INVALID or own[at] is None else own[at], chosen, *scores)
        terms.append((1.0, Value(points)))
        if model.get("useReasonCodes", "true") == "true" and isinstance(points, Signal):
            baseline = number(characteristic if "baselineScore" in characteristic.attrib else model, "baselineScore")
            lost = points.then("add", -baseline)
            lost = lost if model.get("reasonCodeAlgorithm") == "pointsAbove" else lost.then("multiply", -1)
            by_code = defaultdict(list)
            for at, attribute in enumerate(attributes):
                by_code[text(attribute if "reasonCode" in attribute.attrib else characteristic, "reasonCode")].append(
                    at
                )
            for code, places in by_code.items():
                reason_codes.append(
                    (code, combine(lambda at, it, places=places: it if at in places else 0.0, chosen, lost))
                )
    return _Result(linear(terms, number(model, "initialScore", 0)), None, reason_codes)
