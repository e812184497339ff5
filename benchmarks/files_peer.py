"""Time pandas, a scikit-learn pipeline and XGBoost for `benchmarks.files`, in their own environment."""

import json
import pickle
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost
from scipy.special import softmax

from benchmarks.engine_timing import measure


class UsualWay:
    def __init__(self, folder: Path) -> None:
        parts = pickle.loads((folder / "peer.pickle").read_bytes())
        self.encoder, self.order, self.scale, self.offsets, fields = parts
        self.names = np.array(list(dict.fromkeys(fields)))
        self.membership = np.array(fields)[:, None] == self.names
        self.model = xgboost.XGBClassifier()
        self.model.load_model(folder / "model.json")

    def predict(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        features = np.asarray(self.encoder.transform(frame), np.float32)[:, self.order]
        return features, softmax(self.scale * np.log(self.model.predict_proba(features)) + self.offsets, axis=1)

    def score_file(self, path: Path, output: Path) -> None:
        # Categories that are written as numbers must stay text.
        categories = [name for step, _, names in self.encoder.transformers_ if step != "numbers" for name in names]
        frame = pd.read_csv(path, dtype=dict.fromkeys(categories, str))
        features, probabilities = self.predict(frame)
        tiers = (probabilities.cumsum(axis=1) < 0.5).sum(axis=1)
        # Like Tierline, it explains only what it does not approve.
        rows = np.flatnonzero(tiers)
        by_class = self.model.get_booster().predict(xgboost.DMatrix(features[rows]), pred_contribs=True)[:, :, :-1]
        adverse = (by_class[np.arange(len(rows)), tiers[rows]] - by_class[:, 0]) @ self.membership
        result = pd.DataFrame(probabilities, columns=["p_low", "p_medium", "p_high"])
        result["ID"], result["tier"] = frame["ID"], np.array(["low", "medium", "high"])[tiers]
        reasons = pd.DataFrame(self.names[np.argsort(-adverse)[:, :4]], index=rows).add_prefix("reason_")
        result.join(reasons).to_csv(output, index=False)


def main(folder: Path) -> None:
    usual = UsualWay(folder)
    started = time.perf_counter()
    usual.score_file(folder / "sample.csv", folder / "theirs.csv")
    seconds = time.perf_counter() - started
    usual.model.set_params(n_jobs=1)
    records = json.loads((folder / "records.json").read_text())
    one = measure(lambda record: usual.predict(pd.DataFrame([record]))[1], records, len(records))
    json.dump({"version": xgboost.__version__, "file_seconds": seconds, "record": one}, sys.stdout)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
