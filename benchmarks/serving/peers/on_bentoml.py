import os
from typing import Any

import bentoml
import pandas as pd

from benchmarks.serving.peers.pipeline import load_pipeline

BATCH = int(os.environ["BENCHMARK_BATCH"])


@bentoml.service(workers=1, logging={"access": {"enabled": False}}, metrics={"enabled": False})
class Scoring:
    def __init__(self) -> None:
        self.pipeline = load_pipeline()

    @bentoml.api(**({"batchable": True, "max_batch_size": BATCH} if BATCH else {}))
    def score(self, applicants: list[dict[str, Any]]) -> list[list[float]]:
        return self.pipeline.predict_proba(pd.DataFrame(applicants)).tolist()
