"""k-nearest neighbours.

Of rows at the same distance, the earlier one votes. scikit-learn's searches promise no order, so the search here is
over SciPy's distances, and `estimator` agrees with it only where there are no ties.
"""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier

from tierline.engine.compiled_model import CompiledModel
from tierline.engine.knn import MAX_NEIGHBOURS, Knn
from tierline.prediction.link import Link
from tierline.runtime.arrays import Features, Floats, Integers
from tierline_training.learners.estimators import MOST_ROWS, SAMPLED_REASONS, BackgroundSampler, LibraryLearner
from tierline_training.learners.interface import BadLearner, FitOptions, FittedModel, Sample, link_to

_DISTANCES_AT_ONCE = 2_000_000
_NAMED_POWERS = {"manhattan": 1.0, "euclidean": 2.0, "chebyshev": math.inf}
_QUICK_METRICS = {1.0: "cityblock", 2.0: "sqeuclidean", math.inf: "chebyshev"}


class Neighbours(LibraryLearner):
    staged_setting = "neighbours"

    neighbours: Annotated[int, Field(ge=1, le=MAX_NEIGHBOURS)] = 25
    metric: Literal["euclidean", "manhattan", "minkowski", "chebyshev"] = "euclidean"
    power: Annotated[float, Field(ge=1, le=8)] = 3.0

    def estimator(self, n_classes: int, seed: int, threads: int = 1) -> Any:
        return KNeighborsClassifier(self.neighbours, metric=self.metric, p=self.power, n_jobs=threads)

    def _fit(self, sample: Sample, options: FitOptions) -> FittedModel:
        if sample.weights is not None and np.ptp(sample.weights):
            raise BadLearner(
                "The knn learner gives every row one vote, so it takes no weights and no open loans. Choose another."
            )
        if len(sample.labels) > MOST_ROWS:
            raise BadLearner(f"The knn learner takes at most {MOST_ROWS:,} training rows. Choose another learner.")
        if self.neighbours > len(sample.labels):
            raise BadLearner(f"There are only {len(sample.labels):,} rows to fit on. Ask for fewer neighbours.")
        return FittedNeighbours(sample, self.neighbours, _NAMED_POWERS.get(self.metric, self.power), options.seed)


class FittedNeighbours(FittedModel):
    def __init__(self, sample: Sample, neighbours: int, power: float, seed: int) -> None:
        self.sample = sample
        self.neighbours = neighbours
        self.power = power
        self._background = BackgroundSampler(sample, seed)
        held = f"The bundle holds all {len(sample.labels):,} training rows and their classes. They are personal data."
        self.disclosures = (held, SAMPLED_REASONS)

    def probabilities(self, features: Features) -> Floats:
        return self.staged(features, [self.neighbours])[0]

    def staged(self, features: Features, sizes: Sequence[int]) -> list[Floats]:
        rows = self.sample.features.astype(np.float64)
        step = max(1, _DISTANCES_AT_ONCE // len(rows))
        chunks = (features[start : start + step] for start in range(0, len(features), step))
        nearest = np.concatenate([_nearest(self._distances(chunk, rows), max(sizes)) for chunk in chunks])
        votes = np.eye(self.sample.n_classes)[self.sample.labels[nearest]].cumsum(axis=1)
        return [votes[:, size - 1] / size for size in sizes]

    def _distances(self, queries: Features, rows: Floats) -> Floats:
        if self.power in _QUICK_METRICS:
            return cdist(queries, rows, _QUICK_METRICS[self.power])
        return cdist(queries, rows, "minkowski", p=self.power)

    def export(self) -> tuple[CompiledModel, Link]:
        sample = self.sample
        compiled = Knn(
            sample.features, sample.labels, sample.n_classes, self.neighbours, self.power, self._background.draw()
        )
        return compiled, link_to(sample.n_classes, "probability")


def _nearest(distances: Floats, count: int) -> Integers:
    furthest = np.partition(distances, count - 1, axis=1)[:, [count - 1]]
    queries, rows = np.nonzero(distances <= furthest)
    ordered = rows[np.lexsort((distances[queries, rows], queries))]
    return ordered[np.searchsorted(queries, np.arange(len(distances)))[:, None] + np.arange(count)]


LEARNER = Neighbours
