"""The model as a lender would hand it to a server: a scikit-learn pipeline, then the learner's own library."""

import os
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder


class Pipeline:
    def __init__(self, predictor: Any, fitted: Any, applicants: pd.DataFrame) -> None:
        schema, features = predictor.schema, predictor.plan.features
        categories = {field.name: list(field.categories) for field in schema.scored}
        numbers, coded, one_hot = (
            list(dict.fromkeys(feature.factor for feature in features if feature.kind == kind))
            for kind in ("number", "lookup", "indicator")
        )
        ordinal = OrdinalEncoder(
            categories=[categories[name] for name in coded], handle_unknown="use_encoded_value", unknown_value=np.nan
        )
        indicators = OneHotEncoder(
            categories=[categories[name] for name in one_hot], handle_unknown="ignore", sparse_output=False
        )
        self.encoder = ColumnTransformer(
            [("numbers", "passthrough", numbers), ("coded", ordinal, coded), ("one_hot", indicators, one_hot)]
        ).fit(applicants)
        made = [(name, None) for name in (*numbers, *coded)]
        made += [(name, position) for name in one_hot for position in range(len(categories[name]))]
        self.order = [made.index((feature.factor, getattr(feature, "match", None))) for feature in features]
        self.fields = [feature.factor for feature in features]
        self.fitted = fitted
        link = predictor.link
        self.scale, self.offsets = link.scale, np.array(link.offsets or 0.0)
        self.smoothing = link.smoothing if link.kind in ("probability", "cumulative") else 0.0

    def features(self, frame: pd.DataFrame) -> np.ndarray:
        return np.asarray(self.encoder.transform(frame), np.float32)[:, self.order]

    def calibrated(self, probabilities: np.ndarray) -> np.ndarray:
        return softmax(self.scale * np.log(probabilities + self.smoothing) + self.offsets, axis=1)

    def predict_proba(self, frame: pd.DataFrame) -> np.ndarray:
        return self.calibrated(self.fitted.probabilities(self.features(frame)))


def model_folder() -> Path:
    return Path(os.environ["BENCHMARK_MODEL"])


def load_pipeline() -> Pipeline:
    return pickle.loads((model_folder() / "pipeline.pickle").read_bytes())
