"""The least that can answer: a FastAPI route, hand-written encoding and ONNX Runtime, with no validation."""

import numpy as np
import orjson
from fastapi import FastAPI, Request, Response

from benchmarks.engine_peers import onnx_session
from benchmarks.serving.peers.pipeline import load_pipeline

pipeline = load_pipeline()
_, _, numbers = pipeline.encoder.transformers_[0]
_, encoder, one_hot = pipeline.encoder.transformers_[2]
columns = [(name, None) for name in numbers]
columns += [(name, category) for index, name in enumerate(one_hot) for category in encoder.categories_[index]]
columns = [columns[position] for position in pipeline.order]
session = onnx_session(orjson.loads(pipeline.fitted.estimator.get_booster().save_raw("json"))["learner"], len(columns))
app = FastAPI()


@app.post("/score")
async def score(request: Request) -> Response:
    applicant = orjson.loads(await request.body())["applicant"]
    row = [applicant[name] if category is None else applicant[name] == category for name, category in columns]
    logits = session.run(None, {"x": np.array([row], np.float32)})[0][0]
    odds = np.exp(pipeline.scale * logits + pipeline.offsets)
    return Response(orjson.dumps({"probabilities": (odds / odds.sum()).tolist()}), media_type="application/json")
