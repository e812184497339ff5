"""Save the pipeline as an MLflow model in the current folder, and become its server."""

import os
import sys

import mlflow.pyfunc
import numpy as np
import pandas as pd

from benchmarks.serving.peers.pipeline import load_pipeline


class Scoring(mlflow.pyfunc.PythonModel):
    def load_context(self, context) -> None:
        self.pipeline = load_pipeline()

    def predict(self, context, model_input: pd.DataFrame) -> np.ndarray:
        return self.pipeline.predict_proba(model_input)


if __name__ == "__main__":
    mlflow.pyfunc.save_model("model", python_model=Scoring(), pip_requirements=[])
    serve = f"mlflow models serve -m model --env-manager local --workers 1 --host 127.0.0.1 --port {sys.argv[1]}"
    os.execvp("mlflow", serve.split())
