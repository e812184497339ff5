"""Models of the German Credit loans that sklearn2pmml exported, with their pipelines' own PDs.

    python -m tests.support.pmml_exports

writes them again. It needs sklearn2pmml and Java, and a release of scikit-learn that sklearn2pmml takes.
"""

import gzip
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from tierline_cli.demo.german import german_book

FOLDER = Path(__file__).parents[1] / "training" / "importing" / "exports"
NUMBERS, CATEGORIES = ["amount", "duration_months", "age"], ["purpose", "checking_account", "savings"]
CHECKED_ROWS = 150


def german_loans():
    """The book has no nulls, so some are made."""
    book = german_book()
    frame = pd.DataFrame(book.select(NUMBERS + CATEGORIES).to_dict(as_series=False))
    gaps = np.random.default_rng(0).random(len(frame))
    frame["age"], frame["savings"] = frame["age"].mask(gaps < 0.1), frame["savings"].mask(gaps > 0.9)
    return frame.assign(bad=(book["outcome"] == "bad").to_numpy().astype(int))


def _pipelines():
    from lightgbm import LGBMClassifier
    from sklearn import ensemble, preprocessing
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.compose import make_column_transformer as columns
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline as chain
    from sklearn2pmml.decoration import CategoricalDomain, ContinuousDomain
    from sklearn2pmml.preprocessing import ExpressionTransformer
    from xgboost import XGBClassifier

    def usual(scaler):
        encoder = chain(SimpleImputer(strategy="constant"), preprocessing.OneHotEncoder(handle_unknown="ignore"))
        return columns((chain(SimpleImputer(), scaler), NUMBERS), (encoder, CATEGORIES), sparse_threshold=0)

    def native():
        listed = [(CategoricalDomain(dtype="category"), [name]) for name in CATEGORIES]
        return columns((ContinuousDomain(), NUMBERS), *listed).set_output(transform="pandas")

    formulas = columns(
        (ExpressionTransformer("X[0] / X[1]"), ["amount", "duration_months"]),
        (preprocessing.FunctionTransformer(np.log), ["amount"]),
        (ExpressionTransformer("1 if X[0] > 24 else 0"), ["duration_months", "amount"]),
        (chain(SimpleImputer(), preprocessing.Binarizer(threshold=25)), ["age"]),
    )
    return {
        "logistic": (usual(preprocessing.PowerTransformer()), LogisticRegression()),
        "binned": (usual(preprocessing.KBinsDiscretizer(4, encode="onehot-dense")), LogisticRegression()),
        "formulas": (formulas, LogisticRegression(max_iter=1000)),
        "forest": (usual(preprocessing.StandardScaler()), ensemble.RandomForestClassifier(4, max_depth=5)),
        "boosted": (usual(preprocessing.MinMaxScaler()), ensemble.GradientBoostingClassifier(n_estimators=8)),
        "xgboost": (native(), XGBClassifier(n_estimators=8, max_depth=4, enable_categorical=True)),
        "lightgbm": (native(), LGBMClassifier(n_estimators=8, num_leaves=10, min_data_per_group=9, verbose=-1)),
        "sigmoid": (usual(None), CalibratedClassifierCV(XGBClassifier(n_estimators=4, max_depth=3), cv=2)),
        "isotonic": (usual(None), CalibratedClassifierCV(LogisticRegression(), cv=2, method="isotonic")),
    }


def main():
    from sklearn2pmml import sklearn2pmml
    from sklearn2pmml.pipeline import PMMLPipeline

    loans, pds = german_loans(), {}
    rows = loans.drop(columns="bad").astype(dict.fromkeys(NUMBERS, float))
    for name, (steps, learner) in _pipelines().items():
        pipeline = PMMLPipeline([("columns", steps), ("learner", learner)]).fit(rows, loans["bad"])
        with tempfile.TemporaryDirectory() as folder:
            sklearn2pmml(pipeline, path := f"{folder}/model.pmml")
            (FOLDER / f"{name}.pmml.gz").write_bytes(gzip.compress(Path(path).read_bytes(), mtime=0))
        pds[name] = pipeline.predict_proba(rows)[:CHECKED_ROWS, 1]
    pd.DataFrame(pds).to_csv(FOLDER / "pds.csv", index=False, float_format="%.9f")


if __name__ == "__main__":
    main()
