"""Each applicant is one JSON string, which MLServer decodes faster than a tensor for each field."""

import orjson
import pandas as pd
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceRequest, InferenceResponse

from benchmarks.serving.peers.pipeline import load_pipeline


class Runtime(MLModel):
    async def load(self) -> bool:
        self.pipeline = load_pipeline()
        return True

    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        frame = pd.DataFrame([orjson.loads(text) for text in payload.inputs[0].data])
        output = NumpyCodec.encode_output("probabilities", self.pipeline.predict_proba(frame))
        return InferenceResponse(model_name=self.name, outputs=[output])
