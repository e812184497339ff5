"""Translate a fitted classifier into the probability of its second class."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import calibration, ensemble, linear_model, naive_bayes, neighbors, neural_network, pipeline, svm, tree
from sklearn.frozen import FrozenEstimator

from tierline.engine.additive import Additive, Pair, Step
from tierline.engine.averaged import Curve
from tierline.engine.knn import Knn
from tierline.engine.mlp import Mlp
from tierline.engine.trees import Tree
from tierline_training.importing.formats.boosters import libraries
from tierline_training.importing.formats.boosters.catboost import CatBoostDump
from tierline_training.importing.formats.boosters.lightgbm import LightGBMDump
from tierline_training.importing.formats.boosters.splits import BoosterDump, SplitSignals
from tierline_training.importing.formats.boosters.xgboost import XGBoostDump
from tierline_training.importing.formats.objects.steps import Signals, Trace, binned, transform
from tierline_training.importing.translation.scores import Forest, Opaque, Probability, Score
from tierline_training.importing.translation.signals import INVALID, Signal, below, unsupported
from tierline_training.learners.catalogue.naive_bayes import read_densities
from tierline_training.learners.catalogue.svm import read_machine
from tierline_training.learners.estimators import SAMPLED_REASONS
from tierline_training.learners.trees import read_nodes

_REMEDY = "Import one of the learners that the manual lists"


def unwrapped(model: Any) -> Any:
    """Return what a search or a frozen estimator holds."""
    while isinstance(model, FrozenEstimator) or hasattr(model, "best_estimator_"):
        model = model.estimator if isinstance(model, FrozenEstimator) else model.best_estimator_
    return model


def library_of(model: Any) -> str:
    return type(model).__module__.partition(".")[0]


def booster_dump(model: Any) -> BoosterDump | None:
    if library_of(model) == "xgboost":
        return XGBoostDump(bytes(model.get_booster().save_raw("json")))
    if library_of(model) == "lightgbm":
        return LightGBMDump(libraries.lightgbm_dump(model.booster_))
    if library_of(model) == "catboost":
        return CatBoostDump(libraries.catboost_dump(model), libraries.catboost_hashes)
    return None


def translate(model: Any, signals: Signals, trace: Trace) -> Probability:
    """For a learner that gives only a margin, this is the logistic function of that, which a calibrator undoes."""
    model = unwrapped(model)
    if isinstance(model, pipeline.Pipeline):
        for _, step in model.steps[:-1]:
            signals = transform(step, signals, trace)
        return translate(model.steps[-1][1], signals, trace)
    if dump := booster_dump(model):
        return _booster(model, dump, signals, trace)
    if library_of(model) == "optbinning":
        settings = {"metric_special": model._metric_special, "metric_missing": model._metric_missing}
        return translate(model.estimator_, binned(model.binning_process_, signals, trace, **settings), trace)
    if type(model).__name__ == "ExplainableBoostingClassifier":
        return _explainable(model, signals, trace)
    for kinds, read in _ESTIMATORS.items():
        if isinstance(model, kinds):
            return read(model, signals, trace)
    raise unsupported(f"a {type(model).__name__}", _REMEDY)


def _booster(model: Any, dump: BoosterDump, signals: Signals, trace: Trace) -> Probability:
    if isinstance(dump, XGBoostDump) and trace.is_sparse:
        signals = [signal.then("add", 0).lookup({0.0: None}) for signal in signals]
    if isinstance(dump, XGBoostDump) and not math.isnan(model.missing):
        signals = [
            signal if is_category else signal.then("float32").lookup({float(np.float32(model.missing)): None})
            for signal, is_category in zip(signals, dump.is_category, strict=True)
        ]
    boosted = dump.translate(signals, trace.book)
    trace.guards += boosted.inputs
    trace.categories |= boosted.categories
    trace.notes += dump.notes
    return boosted.probability


def _calibrated(model: Any, signals: Signals, trace: Trace) -> Probability:
    members, was_sparse = [], trace.is_sparse
    for fitted in model.calibrated_classifiers_:
        trace.is_sparse = was_sparse
        own, (calibrator,) = translate(fitted.estimator, signals, trace), fitted.calibrators
        has_margin = hasattr(fitted.estimator, "decision_function")
        if fitted.method == "isotonic":
            curve = Curve(knots=np.column_stack([calibrator.X_thresholds_, calibrator.y_thresholds_]))
        elif fitted.method == "sigmoid":
            curve = Curve(-float(calibrator.a_), -float(calibrator.b_))
        else:
            # A margin m becomes the logits -m and m, and a probability the logs of it and its complement.
            curve, has_margin = Curve(float(calibrator.beta_) * (1 + has_margin)), True
        member = Probability(((own.log_odds, curve),)) if has_margin and own.log_odds else None
        if (member := member if has_margin else own.through(curve)) is None:
            raise unsupported(f"{fitted.method} calibration of this learner's output", "Calibrate it with sigmoid")
        members.append((1.0, member))
    return Probability.mean(members)


def _linear(model: Any, signals: Signals, trace: Trace) -> Probability:
    if getattr(model, "loss", None) == "modified_huber":
        raise unsupported("an SGDClassifier with the loss modified_huber", _REMEDY)
    trace.guards += [signal.then("add", 0).filled(INVALID) for signal in signals]
    terms = tuple(zip(np.ravel(model.coef_).tolist(), signals, strict=True))
    return Probability.of_log_odds(Score(float(np.ravel(model.intercept_)[0]), terms))


def _narrowed(signals: Signals, trace: Trace) -> Signals:
    trace.guards += (narrowed := [signal.then("float32") for signal in signals])
    return narrowed


def _forest(model: Any, signals: Signals, trace: Trace) -> Probability:
    members = [member.tree_ for member in getattr(model, "estimators_", [model])]
    trees = [read_nodes(nodes, nodes.value[:, 0, 1] / len(members)) for nodes in members]
    signals = [signal.filled(INVALID) for signal in signals] if trace.is_sparse else signals
    return Probability.of_share(Score.of(Forest(trees, _narrowed(signals, trace))))


def _gradient_boosting(model: Any, signals: Signals, trace: Trace) -> Probability:
    if model.init not in (None, "zero") or model.loss != "log_loss":
        raise unsupported("a GradientBoostingClassifier with its own init or loss")
    trees = [read_nodes(it.tree_, it.tree_.value[:, 0, 0] * model.learning_rate) for it in model.estimators_[:, 0]]
    intercept = float(model._raw_predict_init(np.zeros((1, len(signals)), np.float32))[0, 0])
    forest = Forest(trees, _narrowed([signal.filled(INVALID) for signal in signals], trace))
    return Probability.of_log_odds(Score.of(forest, intercept))


def _histogram_boosting(model: Any, signals: Signals, trace: Trace) -> Probability:
    if (is_category := model.is_categorical_) is not None:
        chosen = [signal for signal, it in zip(signals, is_category, strict=True) if it]
        codes = transform(model._preprocessor.named_transformers_["encoder"], chosen, trace)
        signals = codes + [signal for signal, it in zip(signals, is_category, strict=True) if not it]
    trace.guards += (signals := [signal.then("add", 0) for signal in signals])
    splits, trees = SplitSignals(signals), []
    for (predictor,) in model._predictors:
        nodes = predictor.nodes
        features, thresholds = nodes["feature_idx"].astype(np.int64), nodes["num_threshold"].copy()
        for at in np.flatnonzero(nodes["is_categorical"] & ~nodes["is_leaf"].astype(bool)):
            bits = np.unpackbits(
                predictor.raw_left_cat_bitsets[nodes["bitset_idx"][at]].view(np.uint8), bitorder="little"
            )
            features[at] = splits.of_set(features[at], signals[features[at]], np.flatnonzero(bits).tolist(), 0)
            thresholds[at] = 0.5
        left, right = (np.where(nodes["is_leaf"], -1, nodes[side].astype(np.int64)) for side in ("left", "right"))
        trees.append(
            Tree(features, thresholds, left, right, nodes["missing_go_to_left"], nodes["count"], nodes["value"])
        )
    return Probability.of_log_odds(Score.of(Forest(trees, splits.signals), float(model._baseline_prediction[0, 0])))


def _explainable(model: Any, signals: Signals, trace: Trace) -> Probability:
    """Each axis of each term is a signal that gives the position in the term's table."""
    axes: dict[tuple[int, int], Signal] = {}

    def axis(feature: int, order: int, size: int) -> int:
        level = min(order, len(model.bins_[feature])) - 1
        if (feature, level) not in axes:
            bins, signal = model.bins_[feature][level], signals[feature]
            if isinstance(bins, dict):
                axes[feature, level] = signal.lookup(bins, size - 1).filled(0)
            else:
                axes[feature, level] = signal.choose(list(map(below, bins.tolist())), range(1, size)).filled(0)
        return list(axes).index((feature, level))

    steps, pairs = [], []
    for term, scores, cover in zip(model.term_features_, model.term_scores_, model.bin_weights_, strict=True):
        if len(term) > 2:
            raise unsupported("an explainable boosting machine's terms of three features or more")
        read = [axis(feature, len(term), size) for feature, size in zip(term, scores.shape, strict=True)]
        edges = [np.arange(0.5, size - 1) for size in scores.shape]
        # The engine's tables end in a bin for a missing feature, which these never are.
        table = np.pad(scores, (0, 1))[..., None]
        if len(term) == 1:
            steps.append(Step(read[0], edges[0], table))
        else:
            pairs.append(Pair((read[0], read[1]), (edges[0], edges[1]), table, np.pad(cover, (0, 1))))
    compiled = Additive(model.intercept_, len(axes), steps=steps, pairs=pairs)
    return Probability.of_log_odds(Score.of(Opaque(list(axes.values()), lambda _: compiled, exact=True)))


def _bayes(model: Any, signals: Signals, trace: Trace) -> Probability:
    return Probability.of_log_odds(Score.of(Opaque(signals, lambda _: read_densities(model), (-1.0, 1.0), exact=True)))


def _network(model: Any, signals: Signals, trace: Trace) -> Probability:
    trace.notes.append(SAMPLED_REASONS)
    network = Opaque(signals, lambda draw: Mlp(model.coefs_, model.intercepts_, model.activation, draw()))
    return Probability.of_log_odds(Score.of(network))


def _support_vectors(model: Any, signals: Signals, trace: Trace) -> Probability:
    if getattr(model, "_probA", np.empty(0)).size or not isinstance(model.kernel, str) or model._sparse:
        raise unsupported("an SVC with its own probabilities, kernel or sparse rows", "Use CalibratedClassifierCV")
    trace.notes += ["The bundle holds training rows as support vectors. They are personal data.", SAMPLED_REASONS]
    return Probability.of_log_odds(Score.of(Opaque(signals, lambda draw: read_machine(model, [-1.0], [0.0], draw()))))


def _neighbours(model: Any, signals: Signals, trace: Trace) -> Probability:
    powers = {"manhattan": 1, "euclidean": 2, "chebyshev": math.inf, "minkowski": model.p}
    if model.weights != "uniform" or model.effective_metric_ not in powers or model.metric_params or trace.is_sparse:
        raise unsupported("a KNeighborsClassifier with weights, sparse rows or its own metric")
    trace.notes += [
        "The bundle holds all the training rows and their classes. They are personal data.",
        SAMPLED_REASONS,
    ]
    settings = model._fit_X, model._y, 2, model.n_neighbors, powers[model.effective_metric_]
    return Probability.of_share(Score.of(Opaque(signals, lambda draw: Knn(*settings, draw()), (0.0, 1.0))))


_ESTIMATORS: dict[Any, Callable[[Any, Signals, Trace], Probability]] = {
    calibration.CalibratedClassifierCV: _calibrated,
    (linear_model.LogisticRegression, linear_model.SGDClassifier, linear_model.RidgeClassifier, svm.LinearSVC): _linear,
    (tree.DecisionTreeClassifier, ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier): _forest,
    ensemble.GradientBoostingClassifier: _gradient_boosting,
    ensemble.HistGradientBoostingClassifier: _histogram_boosting,
    naive_bayes.GaussianNB: _bayes,
    neural_network.MLPClassifier: _network,
    svm.SVC: _support_vectors,
    neighbors.KNeighborsClassifier: _neighbours,
}
