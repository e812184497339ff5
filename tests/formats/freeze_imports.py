"""Write examples of imported and recalibrated bundles, with their answers, and a recipe that imports."""

import json
from dataclasses import asdict

import tierline
from tests.support.imports import CATEGORIES, NUMBERS, imported, loans

POINTS = """Base score,600,Base odds,10:1,PDO,20
Characteristic,Bin,Points,Reason code
Base points,,520,
income,under 30000 or missing,0,R1
,30000 or more,25,
housing,rent,0,R2
,"own, mortgage",20,
"""
RECIPE = """name = "points"
book.path = "loans.csv"
target = { column = "bad", bad = [1] }
import = { path = "points.csv", fitted_on_book = false }

[columns]
income = { type = "number" }
housing = { type = "category" }
"""
# A renter who asks for much has no branch.
TREE = """<PMML xmlns="http://www.dmg.org/PMML-4_4" version="4.4"><Header/><DataDictionary>
<DataField name="amount" optype="continuous" dataType="double"/>
<DataField name="housing" optype="categorical" dataType="string"/>
<DataField name="y" optype="continuous" dataType="double"/></DataDictionary>
<TreeModel functionName="regression"><MiningSchema><MiningField name="y" usageType="target"/>
<MiningField name="amount"/><MiningField name="housing"/></MiningSchema>
<Node><True/><Node><SimplePredicate field="housing" operator="equal" value="rent"/>
<Node score="560"><SimplePredicate field="amount" operator="lessThan" value="25000"/></Node></Node>
<Node score="590"><True/></Node></Node></TreeModel></PMML>"""


def fitted_models(book):
    from catboost import CatBoostClassifier
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer((numbers, NUMBERS), (OneHotEncoder(handle_unknown="ignore"), CATEGORIES))
    models = {
        "catboost": CatBoostClassifier(
            30, depth=4, cat_features=CATEGORIES, one_hot_max_size=1, verbose=False, allow_writing_files=False
        ),
        "calibrated": CalibratedClassifierCV(make_pipeline(columns, LogisticRegression()), cv=2),
    }
    return {name: model.fit(book[NUMBERS + CATEGORIES], book["bad"]) for name, model in models.items()}


def answer_of(model, applicant):
    try:
        return asdict(model.score(applicant))
    except tierline.InvalidApplicant as refusal:
        return {"refused": [problem.field for problem in refusal.problems]}


def write_imports(folder):
    (folder / "bundles").mkdir(parents=True)
    book = loans(300).dropna(subset=CATEGORIES)
    book[["income", "housing", "bad"]].to_csv(folder / "loans.csv", index=False)
    for name, text in {"points.csv": POINTS, "tree.pmml": TREE, "recipe.toml": RECIPE}.items():
        (folder / name).write_text(text)
    results = {name: imported(model, book) for name, model in fitted_models(book).items()}
    results["points"] = imported(folder / "points.csv", book)
    results["tree"] = imported(folder / "tree.pmml", book, scale=(600, 10, 20))
    results["recalibrated"] = imported(results["points"].model, loans(300, 1), recalibrate=True)
    applicants = json.loads(loans(300, 2).drop(columns="bad").head(4).to_json(orient="records"))
    applicants[0] |= {"housing": "rent", "amount": 26_000, "income": 25_000}
    applicants[1] |= {"housing": "Own"}
    stored = {"applicants": applicants, "answers": {}}
    for name, result in results.items():
        model = tierline.load(result.save(folder / "bundles" / f"{name}.tierline"))
        stored["answers"][name] = [answer_of(model, it) for it in applicants]
    (folder / "answers.json").write_text(json.dumps(stored) + "\n")
