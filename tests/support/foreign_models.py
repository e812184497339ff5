"""Fit small models with seeded, random settings, as other people's code would."""

import random
import warnings

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from sklearn import ensemble, linear_model, preprocessing, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

from tests.support.imports import CATEGORIES, NUMBERS, loans


def _some(chance, **choices):
    return {name: chance.choice(values) for name, values in choices.items()}


def _layout(chance, ways):
    """Return a function that lays a book out for the model."""
    way, listed = chance.choice(ways), {name: sorted(loans()[name].dropna().unique()) for name in CATEGORIES}

    def laid_out(frame):
        typed = frame[NUMBERS + CATEGORIES].astype({name: pd.CategoricalDtype(own) for name, own in listed.items()})
        if way == "text":
            return frame[[*NUMBERS, "housing"]].assign(delinquencies=frame["delinquencies"].astype(str))
        return {"numbers": frame[NUMBERS], "native": typed, "dummies": pd.get_dummies(typed, dtype=float)}[way]

    return laid_out


def _early_stopping(chance, laid_out):
    held = loans(200, 5)
    return {"eval_set": [(laid_out(held), held["bad"])]} if chance.random() < 0.4 else {}


def xgboost_model(chance):
    import xgboost

    laid_out = _layout(chance, ["native", "native", "numbers", "dummies"])
    held = _early_stopping(chance, laid_out)
    settings = _some(
        chance,
        booster=["gbtree", "gbtree", "dart"],
        max_depth=[1, 3, 6],
        grow_policy=["depthwise", "lossguide"],
        max_cat_to_onehot=[1, 8],
        base_score=[None, 0.2],
        num_parallel_tree=[1, 2],
        scale_pos_weight=[1, 4],
        gamma=[0, 1],
    )
    settings |= {"rate_drop": 0.3} if settings["booster"] == "dart" else {}
    model = xgboost.XGBClassifier(n_estimators=12, learning_rate=0.6, enable_categorical=True, n_jobs=1, **settings)
    model.set_params(early_stopping_rounds=2 if held else None)
    return model.fit(laid_out(loans()), loans()["bad"], verbose=False, **held), laid_out


def lightgbm_model(chance):
    import lightgbm

    laid_out = _layout(chance, ["native", "native", "numbers", "dummies"])
    settings = _some(
        chance,
        boosting_type=["gbdt", "dart", "rf"],
        num_leaves=[2, 8, 31],
        zero_as_missing=[False, True],
        use_missing=[True, True, False],
        sigmoid=[1.0, 0.7],
        max_cat_to_onehot=[1, 8],
        objective=["binary", "binary", "cross_entropy"],
    )
    small = {"min_child_samples": 5, "min_data_per_group": 5, "subsample": 0.8, "subsample_freq": 1}
    model = lightgbm.LGBMClassifier(n_estimators=12, learning_rate=0.5, n_jobs=1, verbose=-1, **settings, **small)
    stopping = {}
    if held := _early_stopping(chance, laid_out):
        stopping = held | {"callbacks": [lightgbm.early_stopping(2, verbose=False)]}
    return model.fit(laid_out(loans()), loans()["bad"], **stopping), laid_out


def catboost_model(chance):
    import catboost

    laid_out = _layout(chance, ["text", "text", "numbers"])
    settings = _some(
        chance,
        depth=[2, 5],
        grow_policy=["SymmetricTree", "SymmetricTree", "Depthwise", "Lossguide"],
        nan_mode=["Min", "Max"],
        one_hot_max_size=[1, 3],
        max_ctr_complexity=[1, 3],
        boost_from_average=[False, True],
        simple_ctr=[None, ["Buckets", "Counter"]],
    )
    rows = laid_out(loans())
    named = ["housing", "delinquencies"] if "housing" in rows else []
    model = catboost.CatBoostClassifier(25, 0.3, thread_count=1, verbose=0, allow_writing_files=False, **settings)
    return model.fit(rows, loans()["bad"], cat_features=named, **_early_stopping(chance, laid_out)), laid_out


def pipeline_model(chance):
    import lightgbm
    import xgboost

    scaler = chance.choice(
        [
            preprocessing.StandardScaler(),
            preprocessing.MinMaxScaler(clip=True),
            preprocessing.RobustScaler(),
            preprocessing.MaxAbsScaler(),
            preprocessing.PowerTransformer(),
            preprocessing.KBinsDiscretizer(4, encode=chance.choice(["onehot-dense", "ordinal"])),
            make_pipeline(preprocessing.FunctionTransformer(np.abs), preprocessing.FunctionTransformer(np.log1p)),
        ]
    )
    encoder = chance.choice(
        [
            preprocessing.OneHotEncoder(handle_unknown="ignore", drop=chance.choice([None, "first"])),
            preprocessing.OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=3, sparse_output=False),
            preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=9),
            preprocessing.TargetEncoder(),
        ]
    )
    imputer = SimpleImputer(**_some(chance, strategy=["mean", "median"], add_indicator=[False, True]))
    filler = chance.choice([SimpleImputer(strategy="most_frequent"), SimpleImputer(strategy="constant"), None])
    columns = make_column_transformer(
        (make_pipeline(imputer, scaler), NUMBERS),
        (make_pipeline(filler, encoder), CATEGORIES),
        sparse_threshold=chance.choice([0, 0, 1]),
    )
    learner = chance.choice(
        [
            linear_model.LogisticRegression(),
            linear_model.SGDClassifier(loss="log_loss", alpha=0.1),
            DecisionTreeClassifier(max_depth=5),
            ensemble.RandomForestClassifier(5),
            ensemble.ExtraTreesClassifier(5, max_depth=6),
            ensemble.GradientBoostingClassifier(n_estimators=8),
            ensemble.HistGradientBoostingClassifier(max_iter=5),
            xgboost.XGBClassifier(n_estimators=8, n_jobs=1),
            lightgbm.LGBMClassifier(n_estimators=8, n_jobs=1, verbose=-1),
            GaussianNB(),
            MLPClassifier((4,), solver="lbfgs", max_iter=30),
            svm.SVC(),
            svm.LinearSVC(),
        ]
    )
    if isinstance(learner, GaussianNB | ensemble.HistGradientBoostingClassifier | svm.SVC):
        columns.set_params(sparse_threshold=0)
    middle = chance.choice([None, None, SelectKBest(k=5), SMOTE()])
    calibration = _some(chance, method=["sigmoid", "isotonic", "temperature"], ensemble=[True, False], cv=[2])
    if chance.random() < 0.3 or not hasattr(learner, "predict_proba"):
        learner = CalibratedClassifierCV(learner, **calibration)
    model = make_pipeline(columns, middle, learner)
    if chance.random() < 0.15 and not isinstance(learner, CalibratedClassifierCV):
        model = CalibratedClassifierCV(model, **calibration)
    np.random.seed(chance.getrandbits(32))
    return model.fit(loans().drop(columns="bad"), loans()["bad"]), lambda frame: frame.drop(columns="bad")


def fitted(make, seed):
    """Return a model, and the function that lays a book out for it."""
    with warnings.catch_warnings(action="ignore"):
        return make(random.Random(seed))


def save(model, path):
    """Save a booster in the format that the file's name says."""
    settings = {"format": "json"} if str(path).endswith("catboost.json") else {}
    getattr(model, "booster_", model).save_model(str(path), **settings)
