"""The same work done the usual way: FastAPI, a pipeline, XGBoost's contributions and a commit for each request."""

import hashlib
import json
import os
import sqlite3
import threading
from typing import Annotated, Any

import numpy as np
import pandas as pd
import pydantic
from fastapi import FastAPI, Header, HTTPException
from xgboost import DMatrix

from benchmarks.serving.peers.pipeline import load_pipeline

pipeline = load_pipeline()
booster = pipeline.fitted.estimator.get_booster()
Applicant: Any = pydantic.create_model(
    "Applicant", **dict.fromkeys(pipeline.encoder.feature_names_in_, (float | str | None, ...))
)
database = sqlite3.connect("decisions.db", check_same_thread=False)
database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE decisions (record, hash)")
writing = threading.Lock()
app = FastAPI()


class Application(pydantic.BaseModel):
    applicant: Applicant


@app.post("/score")
def score(application: Application, authorization: Annotated[str, Header()]) -> dict[str, Any]:
    if authorization != f"Bearer {os.environ['BENCHMARK_KEY']}":
        raise HTTPException(401)
    applicant = application.applicant.model_dump()
    features = pipeline.features(pd.DataFrame([applicant]))
    probabilities = pipeline.calibrated(pipeline.fitted.probabilities(features))[0]
    tier = int(np.searchsorted(np.cumsum(probabilities), 0.5))
    reasons = []
    # Like Tierline, it explains only what it does not approve.
    if tier:
        by_class = booster.predict(DMatrix(features, nthread=1), pred_contribs=True)[0]
        by_field: dict[str, float] = {}
        for field, contribution in zip(pipeline.fields, by_class[tier, :-1] - by_class[0, :-1], strict=True):
            by_field[field] = by_field.get(field, 0.0) + contribution
        reasons = sorted(by_field, key=by_field.__getitem__, reverse=True)[:4]
    answer = {"tier": tier, "probabilities": probabilities.tolist(), "reasons": reasons}
    record = json.dumps([applicant, answer])
    with writing, database:
        database.execute("INSERT INTO decisions VALUES (?, ?)", (record, hashlib.sha256(record.encode()).hexdigest()))
    return answer
