import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tierline
from tests.support import pmml_exports
from tests.support.imports import imported, loans, reference_scores, served_pds, translated
from tests.support.shared_data import real_book
from tierline_training.importing.translation.signals import BadModel

EXPORTED_PDS = pd.read_csv(pmml_exports.FOLDER / "pds.csv")
OTHER_TOOLS = {
    "audit_logistic": ("audit.csv", "TARGET_Adjusted", 1, "probability(1)"),
    "audit_tree": ("audit.csv", "TARGET_Adjusted", 1, "Probability_1"),
    "housing_logistic": ("housing.csv", "true", True, "probability(true)"),
    "housing_logistic_pca": ("housing.csv", "true", True, "probability(true)"),
    "housing_boosted": ("housing.csv", "true", True, "probability(true)"),
    "pima_gbm": ("pima.csv", "type", "Yes", "probability(Yes)"),
}
FIELDS = """<DataDictionary>
  <DataField name="income" optype="continuous" dataType="double"/>
  <DataField name="amount" optype="continuous" dataType="double"/>
  <DataField name="months_employed" optype="continuous" dataType="double">
    <Value value="0" property="missing"/></DataField>
  <DataField name="housing" optype="categorical" dataType="string"/>
  <DataField name="purpose" optype="categorical" dataType="string"/>
  <DataField name="y" optype="continuous" dataType="double"/>
</DataDictionary>"""
SCHEMA = """<MiningSchema><MiningField name="y" usageType="target"/><MiningField name="amount"/>
  <MiningField name="income" outliers="asExtremeValues" lowValue="20000" highValue="90000"/>
  <MiningField name="months_employed"/><MiningField name="housing"/><MiningField name="purpose"/></MiningSchema>"""
DERIVED = """<LocalTransformations>
  <DerivedField name="curve" optype="continuous" dataType="double"><NormContinuous field="income" outliers="asIs">
    <LinearNorm orig="30000" norm="2"/><LinearNorm orig="50000" norm="0"/><LinearNorm orig="70000" norm="-0.5"/>
  </NormContinuous></DerivedField>
  <DerivedField name="band" optype="categorical" dataType="string">
    <Discretize field="months_employed" mapMissingTo="new" defaultValue="old">
      <DiscretizeBin binValue="new"><Interval closure="closedOpen" rightMargin="24"/></DiscretizeBin>
  </Discretize></DerivedField>
  <DerivedField name="rents" optype="continuous" dataType="double">
    <NormDiscrete field="housing" value="rent"/></DerivedField>
  <DerivedField name="use" optype="continuous" dataType="double">
    <MapValues outputColumn="b" defaultValue="0.1" mapMissingTo="0.7"><FieldColumnPair field="purpose" column="a"/>
    <InlineTable><row><a>car</a><b>0.3</b></row></InlineTable></MapValues></DerivedField>
  <DerivedField name="root" optype="continuous" dataType="double"><Apply function="sqrt"><Apply function="min">
    <FieldRef field="amount"/><Constant dataType="double">25000</Constant></Apply></Apply></DerivedField>
</LocalTransformations>"""
REGRESSION = f"""<RegressionModel functionName="regression" normalizationMethod="logit">{SCHEMA}{DERIVED}
  <RegressionTable intercept="-3"><NumericPredictor name="curve" coefficient="0.8"/>
  <NumericPredictor name="rents" coefficient="0.5"/><NumericPredictor name="use" exponent="2" coefficient="1"/>
  <NumericPredictor name="root" coefficient="0.01"/><CategoricalPredictor name="band" value="new" coefficient="0.4"/>
  </RegressionTable></RegressionModel>"""
TREE = f"""<TreeModel functionName="regression" missingValueStrategy="{{}}" noTrueChildStrategy="{{}}">{SCHEMA}
  <Node id="0" score="20" defaultChild="2"><True/>
    <Node id="1" score="10" defaultChild="3"><CompoundPredicate booleanOperator="or">
        <SimplePredicate field="months_employed" operator="lessThan" value="60"/>
        <SimplePredicate field="income" operator="lessOrEqual" value="30000"/></CompoundPredicate>
      <Node id="3" score="5"><SimpleSetPredicate field="purpose" booleanOperator="isIn">
        <Array type="string">car "home"</Array></SimpleSetPredicate></Node>
      <Node id="4" score="12"><SimplePredicate field="housing" operator="notEqual" value="rent"/></Node>
    </Node>
    <Node id="2" score="40" defaultChild="5"><SimplePredicate field="income" operator="greaterThan" value="30000"/>
      <Node id="5" score="45"><CompoundPredicate booleanOperator="surrogate">
        <SimplePredicate field="purpose" operator="equal" value="study"/>
        <SimplePredicate field="amount" operator="lessThan" value="9000"/></CompoundPredicate></Node>
      <Node id="6" score="33"><SimplePredicate field="amount" operator="greaterOrEqual" value="2000"/></Node>
    </Node>
  </Node></TreeModel>"""


@pytest.fixture
def written(tmp_path):
    def write(model):
        path = tmp_path / "model.pmml"
        path.write_text(f'<PMML xmlns="http://www.dmg.org/PMML-4_4" version="4.4"><Header/>{FIELDS}{model}</PMML>')
        return path

    return write


def with_gaps(frame, names):
    gaps = np.random.default_rng(0).random((len(frame), len(names))) < 0.02
    return frame.assign(**frame[names].mask(gaps))


@pytest.mark.stress
@pytest.mark.parametrize("name", OTHER_TOOLS)
def test_other_tools_models_match_the_reference_and_a_null_matches_or_is_refused(name, tmp_path):
    file, target, bad, output = OTHER_TOOLS[name]
    path, book = real_book(f"pmml/{name}.pmml"), pd.read_csv(real_book(f"pmml/{file}")).head(400)
    result = tierline.import_model(path, book, target, bad, progress=False)
    if name == "audit_logistic":
        # The reference refuses a classifier whose target is declared continuous, and gives no output unless asked.
        text = path.read_text().replace(
            '"TARGET_Adjusted" optype="continuous" dataType="double"',
            '"TARGET_Adjusted" optype="categorical" dataType="string"',
        )
        asked = '</MiningSchema><Output><OutputField name="probability(1)" feature="probability" value="1"/></Output>'
        (path := tmp_path / "mended.pmml").write_text(text.replace("</MiningSchema>", asked))
    names = [field.name for field in result.model.schema.scored]
    rows = pd.concat([book, with_gaps(book.head(200), names)], ignore_index=True)

    ours, theirs = served_pds(result, rows), reference_scores(path, rows)[output].to_numpy(float)

    assert_array_equal(np.isnan(ours[: len(book)]), np.isnan(theirs[: len(book)]))
    assert_allclose(ours[~np.isnan(ours)], theirs[~np.isnan(ours)], atol=1e-6, rtol=0)


@pytest.mark.stress
def test_a_scorecard_keeps_its_points_and_its_own_reason_codes():
    path, random = real_book("pmml/scorecard.pmml"), np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "department": random.choice(["marketing", "engineering", "business", "Marketing"], 300),
            "age": random.integers(16, 60, 300),
            "income": random.choice([800.5, 1000, 1500, 2500, 2500.25, 5200], 300),
        }
    )
    rows = with_gaps(rows, list(rows)).assign(bad=(random.random(300) < 6 / (rows["age"] - 10)).astype(int))
    result = imported(path, rows, scale=(30, 5, 10))
    theirs = reference_scores(path, rows)

    assert_allclose(served_pds(result, rows), 1 / (1 + 5 * 2 ** ((theirs["Final Score"] - 30) / 10)), atol=1e-6)
    listed = theirs.filter(like="Reason Code").apply(lambda row: row.dropna().tolist(), axis=1)
    explained = [(result.model.score(row), codes) for row, codes in zip(rows.to_dict("records"), listed, strict=True)]
    pairs = [([it.code for it in ours.reasons], codes) for ours, codes in explained if ours.tier != "low"]
    # The reference also lists, last, a code that cost no points.
    assert len(pairs) > 50 and all(ours == codes[: len(ours)] and ours for ours, codes in pairs)
    assert "only in letter case (Marketing)" in repr(result)
    with pytest.raises(tierline.InvalidApplicant, match="age must be a whole number"):
        result.model.score({"department": "business", "age": 25.5, "income": 900})


@pytest.mark.parametrize("name", EXPORTED_PDS)
def test_sklearn2pmml_exports_give_their_pipelines_pds(name):
    book = pmml_exports.german_loans().head(pmml_exports.CHECKED_ROWS)

    result = imported(pmml_exports.FOLDER / f"{name}.pmml.gz", book)

    assert_allclose(served_pds(result, book), EXPORTED_PDS[name], atol=1e-6, rtol=0)


@pytest.mark.stress
def test_the_usual_derived_fields_match_the_reference(written):
    path, rows = written(REGRESSION), loans(300, 1)

    assert_allclose(served_pds(imported(path), rows), reference_scores(path, rows)["y"], atol=1e-6, rtol=0)


@pytest.mark.stress
@pytest.mark.parametrize("strategy", ["none", "lastPrediction", "nullPrediction", "defaultChild"])
@pytest.mark.parametrize("otherwise", ["returnLastPrediction", "returnNullPrediction"])
def test_a_tree_scores_the_very_rows_that_the_reference_does(written, strategy, otherwise):
    path, rows = written(TREE.format(strategy, otherwise)), loans(600, 1)
    result = imported(path, scale=(30, 5, 10))

    ours, theirs = result.model.score_frame(rows), reference_scores(path, rows)["y"]

    assert_array_equal(ours["score"].to_numpy(float, na_value=np.nan), theirs.to_numpy(float))
    for row in rows[theirs.isna()].head(3).to_dict("records"):
        with pytest.raises(tierline.InvalidApplicant, match="has no score for"):
            result.model.score(row)


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (f'<NeuralNetwork functionName="regression">{SCHEMA}</NeuralNetwork>', "PMML's NeuralNetwork"),
        (REGRESSION.replace('"logit"', '"probit"'), "normalizationMethod probit"),
        (REGRESSION.replace('"sqrt"', '"sin"'), "function sin"),
        (REGRESSION.replace('name="curve" coefficient', 'name="cruve" coefficient'), "field cruve"),
        (
            f'<MiningModel functionName="regression">{SCHEMA}<Segmentation multipleModelMethod="max"/></MiningModel>',
            "by max",
        ),
    ],
)
def test_what_is_not_supported_is_refused_by_name(written, model, named):
    with pytest.raises(BadModel, match=named):
        translated(written(model), loans())
