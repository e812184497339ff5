"""An imported model against the same model trained here, and against JPMML from Python.

    python -m benchmarks.imports --data DIR

Tierline's times are of `model.score`, which also validates the record and gives reasons. JPMML only scores, on each of
its backends in turn after a warm-up. It needs jpmml_evaluator and Java.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import tierline
from benchmarks.engine_timing import measure
from tierline.policy.document import parse_policy
from tierline.scoring.model import Model
from tierline_training.recipes.document import RecipeFile
from tierline_training.train import train

ROWS = 1000
BACKENDS = ("jpype", "pyjnius", "py4j")
PMML = {
    "audit_tree": ("audit.csv", "TARGET_Adjusted", 1),
    "housing_logistic": ("housing.csv", "true", True),
    "housing_boosted": ("housing.csv", "true", True),
    "pima_gbm": ("pima.csv", "type", "Yes"),
}
TAIWAN, TARGET = "taiwan_default.csv.gz", "default payment next month"
_WARM_UP_SECONDS = 5


def time_rows(model: Model, records: list[dict[str, Any]]) -> dict[str, Any]:
    return measure(lambda record: [model.score(record).probabilities["bad"]], records, len(records))


def against_training(data: Path, learner: str) -> None:
    """The learner's own booster is imported, so the trees are the very same."""
    book = pd.read_csv(data / TAIWAN)
    fields = [name for name in book if name not in ("ID", "SEX", "MARRIAGE", "AGE", TARGET)]
    columns = "\n".join(f'{name} = {{ type = "number" }}' for name in fields)
    recipe = f'name = "taiwan"\nbook.path = "{TAIWAN}"\ntarget = {{ column = "{TARGET}", bad = [1] }}\n'
    recipe += f'learner = {{ name = "{learner}", calibrate = false }}\n[columns]\n{columns}'
    training = train(RecipeFile.parse(recipe, data), threads=1)
    fitted: Any = training.fitted
    with tempfile.TemporaryDirectory() as folder:
        getattr(fitted.estimator, "booster_", fitted.estimator).save_model(path := f"{folder}/model.json")
        started = time.perf_counter()
        result = tierline.import_model(path, book, TARGET, 1, features=fields, progress=False)
        seconds = time.perf_counter() - started
    policy, records = parse_policy(training.bundle.policy), book[fields].head(ROWS).to_dict("records")
    models = [
        Model(bundle, policy.model_copy(update={"reasons": {}})) for bundle in (training.bundle, result.model.bundle)
    ]
    rounds = [[time_rows(model, records) for model in models] for _ in range(3)]
    own, imported = np.median([[it["microseconds"] for it in pair] for pair in rounds], axis=0)
    gap = np.abs(np.subtract(*(it["answers"] for it in rounds[0]))).max()
    frames = [
        measure(lambda rows, it=it: it.score_frame(rows)["score"], [book], len(book))["microseconds"] for it in models
    ]
    print(
        f"{learner}: imported in {seconds:.1f} s. A row takes {imported:.0f} µs, against {own:.0f} trained here "
        f"({own / imported:.2f}×); in a frame {frames[1]:.1f} against {frames[0]:.1f}. Largest gap {gap:.1e}."
    )


def against_jpmml(data: Path, name: str) -> None:
    file, target, bad = PMML[name]
    path, book = data / "pmml" / f"{name}.pmml", pd.read_csv(data / "pmml" / file)
    model = tierline.import_model(path, book, target, bad, progress=False).model
    records = json.loads(book[model.score_frame(book)["error"].isna()].head(ROWS).to_json(orient="records"))
    frame = pd.DataFrame(records)
    alone = time_rows(model, records)["microseconds"]
    together = measure(lambda rows: model.score_frame(rows)["score"], [frame], len(frame))["microseconds"]
    print(f"{name}: {alone:.0f} µs for a row alone, and {together:.1f} in a frame of {len(frame):,}.")
    for backend in BACKENDS:
        command = [sys.executable, "-m", "benchmarks.imports", "--jpmml", backend, str(path)]
        run = subprocess.run(command, input=json.dumps(records), capture_output=True, text=True, check=True)
        row, rows = map(float, run.stdout.split()[-2:])
        print(f"  JPMML by {backend}: {row:.0f} ({row / alone:.1f}×) and {rows:.1f} ({rows / together:.1f}×).")


def time_jpmml(backend: str, path: str) -> None:
    """Each backend starts a JVM of its own, so each needs a process."""
    import jpmml_evaluator

    evaluator = jpmml_evaluator.make_evaluator(path, backend=backend, lax=True)
    names = [field.getName() for field in evaluator.getInputFields()]
    records = [{name: record[name] for name in names} for record in json.load(sys.stdin)]
    until = time.perf_counter() + _WARM_UP_SECONDS
    while time.perf_counter() < until:
        for record in records:
            evaluator.evaluate(record)
    print(measure(lambda record: [len(evaluator.evaluate(record))], records, len(records))["microseconds"])
    frame = pd.DataFrame(records)
    print(measure(lambda rows: [len(evaluator.evaluateAll(rows, parallelism=1))], [frame], len(frame))["microseconds"])
    if backend == "py4j":
        evaluator.backend.destroyGateway()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, help="the folder with the public loan books and their pmml folder")
    parser.add_argument("--jpmml", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.jpmml:
        return time_jpmml(*options.jpmml)
    for learner in ("xgboost", "lightgbm"):
        against_training(options.data, learner)
    for name in PMML:
        against_jpmml(options.data, name)
    return None


if __name__ == "__main__":
    main()
