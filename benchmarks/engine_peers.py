"""Time XGBoost and ONNX Runtime for `benchmarks.engine`, in their own environment, and print the results as JSON."""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import xgboost
from onnx import TensorProto, helper

from benchmarks.engine_timing import ROWS_ALONE, ROWS_EXPLAINED, measure, one_by_one


def onnx_session(dump: dict, n_features: int) -> onnxruntime.InferenceSession:
    """The trees as one operator that gives the margins, so that ONNX Runtime does no more work than the engine."""
    model = dump["gradient_booster"]["model"]
    nodes, leaves = [], []
    for number, (tree, output) in enumerate(zip(model["trees"], model["tree_info"], strict=True)):
        columns = ("split_indices", "split_conditions", "left_children", "right_children", "default_left")
        for node, (feature, value, left, right, missing) in enumerate(zip(*map(tree.get, columns), strict=True)):
            mode = "LEAF" if left < 0 else "BRANCH_LT"
            nodes.append((number, node, mode, feature, float(value), max(left, 0), max(right, 0), int(missing)))
            if left < 0:
                leaves.append((number, node, output, float(value)))
    of_nodes = ("treeids", "nodeids", "modes", "featureids", "values", "truenodeids", "falsenodeids")
    names = [f"nodes_{name}" for name in (*of_nodes, "missing_value_tracks_true")]
    names += [f"target_{name}" for name in ("treeids", "nodeids", "ids", "weights")]
    attributes = dict(zip(names, [*zip(*nodes, strict=True), *zip(*leaves, strict=True)], strict=True))
    base = [float(value) for value in json.loads(dump["learner_model_param"]["base_score"])]
    operator = helper.make_node(
        "TreeEnsembleRegressor", ["x"], ["y"], domain="ai.onnx.ml", n_targets=len(base), base_values=base, **attributes
    )
    rows = helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, n_features])
    margins = helper.make_tensor_value_info("y", TensorProto.FLOAT, [None, len(base)])
    graph = helper.make_graph([operator], "trees", [rows], [margins])
    versions = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    onnxruntime.disable_telemetry_events()
    packed = helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString()
    return onnxruntime.InferenceSession(packed, options, providers=["CPUExecutionProvider"])


def main(folder: Path, threads: int) -> None:
    rows = np.load(folder / "rows.npy")
    booster = xgboost.Booster({"nthread": 1}, model_file=folder / "model.json")
    session = onnx_session(json.loads((folder / "model.json").read_text())["learner"], rows.shape[1])
    alone, explained = one_by_one(rows, ROWS_ALONE), rows[:ROWS_EXPLAINED]

    def predict(batch: np.ndarray) -> np.ndarray:
        return booster.inplace_predict(batch, predict_type="margin", validate_features=False)

    def explain(matrix: xgboost.DMatrix) -> np.ndarray:
        return booster.predict(matrix, pred_contribs=True, validate_features=False)[:, :, :-1]

    matrices = [xgboost.DMatrix(row) for row in one_by_one(rows, ROWS_EXPLAINED)]
    results = {
        "one prediction": measure(lambda row: session.run(["y"], {"x": row})[0], alone, len(alone)),
        "batch prediction": measure(predict, [rows], len(rows)),
        "one row's reasons": measure(explain, matrices, len(matrices)),
        "batch reasons": measure(explain, [xgboost.DMatrix(explained)], len(explained)),
    }
    booster.set_param({"nthread": threads})
    results["batch prediction, every core"] = measure(predict, [rows], len(rows))
    peers = dict.fromkeys(results, f"XGBoost {xgboost.__version__}")
    peers["one prediction"] = f"ONNX Runtime {onnxruntime.__version__}"
    json.dump({path: {**result, "peer": peers[path]} for path, result in results.items()}, sys.stdout)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
