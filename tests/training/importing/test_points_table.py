import numpy as np
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal

import tierline
from tests.support.imports import imported, loans, translated
from tierline.inputs.values import Notation
from tierline_training.importing.formats.points.bins import read_category_bin, read_number_bin
from tierline_training.importing.translation.signals import BadModel

ROWS = [
    ["Application scorecard, 2019"],
    [],
    ["Base score", 600, "", "Base odds", "20:1"],
    ["PDO", 20],
    ["Characteristic", "Attribute", "Points", "Reason code"],
    ["Base points", "", 500],
    ["Income", "< 30000", 0, "R1"],
    ["", "30000 - <60000", 25],
    ["", "60000+", 48],
    [],
    ["Debt ratio", "(-inf, 0.35]", 40, "R2"],
    ["", "> 0.35", 5],
    ["Delinquencies", "0", 30, "R3"],
    ["", "1 to 2", 10],
    ["", "3 or more", 0, "R4"],
    ["", "-9", 12, "R5"],
    ["Purpose", "Car, Home", 7, "R6"],
    ["", "all other", 3],
    ["", "Missing", 1],
]


def points(frame):
    return (
        500
        + np.select([frame["income"] < 30000, frame["income"] < 60000], [0, 25], 48)
        + np.where(frame["debt_ratio"] <= 0.35, 40, 5)
        + frame["delinquencies"].map(lambda count: {0: 30, 1: 10, 2: 10, -9: 12}.get(count, 0))
        + np.select([frame["purpose"].isin(["car", "home"]), frame["purpose"].isna()], [7, 1], 3)
    )


@pytest.fixture
def table(tmp_path):
    def write(rows=ROWS, old="", new=""):
        text = "\n".join(";".join(map(str, row)) for row in rows)
        (path := tmp_path / "card.csv").write_text(text.replace(old, new) if old else text)
        return path

    return write


def test_a_workbook_as_an_analyst_lays_it_out_gives_its_points_and_its_codes(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "card.xlsx") as workbook:
        workbook.add_worksheet("Notes").write_row(0, 0, ["Approved in 2019"])
        sheet = workbook.add_worksheet("Card")
        for at, row in enumerate(ROWS):
            sheet.write_row(at, 1, row)
    result, others = imported(tmp_path / "card.xlsx", loans().assign(old=points(loans())), scores="old"), loans(300, 1)

    assert_array_equal(result.model.score_frame(others)["score"], points(others))
    decision = result.model.score({"income": 29_999, "debt_ratio": 0.35000001, "delinquencies": 3, "purpose": "CAR"})
    assert (decision.score, [it.code for it in decision.reasons]) == (512, ["R1", "R2", "R4"])
    assert decision.probabilities["bad"] == pytest.approx(1 / (1 + 20 * 2 ** ((512 - 600) / 20)))
    assert "parity_unproved" not in result.findings["code"].tolist()
    for name, value, message in [
        ("income", None, "must not be null"),
        ("delinquencies", 2.5, "at most 2 or at least 3"),
    ]:
        with pytest.raises(tierline.InvalidApplicant, match=message):
            result.model.score(result.model.records.example() | {name: value})


def test_a_table_with_no_scale_gets_one_from_the_book_and_keeps_its_points(table):
    path = table(ROWS[4:])
    with pytest.raises(BadModel, match="does not say what odds"):
        imported(path)

    result = imported(path, recalibrate=True)

    assert_array_equal(result.model.score_frame(loans())["score"], points(loans()))
    assert result.predictions.filter(regex="bad").mean().item() == pytest.approx(loans()["bad"].mean(), abs=0.005)


@pytest.mark.parametrize(
    "lines",
    [
        "Base points 600|Variable;Bin;Points|late;under 3;10|;3+;0|late;Total;10",
        "Base;600|Variable;Bin;From;To;Points|late;0;0;3;10|;1;3;;0",
        "Variable;Bin;Range;Points|const;;;600|late;0;<3;10|;1;3+;0",
        "Variable;Lower (>);Upper (<=);Points|Base points;;;600|late;;2;10|;2;;0",
        "Variable;From;To (inclusive);Points|Base points;;;600|late;;2;10|;2;;0",
        "Variable;Bin;Points|Base points;;600|term;36;10|;all other;0",
    ],
)
def test_one_scorecard_gives_the_same_points_in_any_layout(table, lines):
    late = 3 * loans()["bad"] + np.arange(400) % 3 - (np.arange(400) % 5 == 0) * loans()["bad"]
    book = loans().assign(late=late, term=np.where(late < 3, " 36 months", " 60 months"))
    path = table([["[Draft] card"], *ROWS[2:4], *([line] for line in lines.split("|"))])

    assert_array_equal(imported(path, book).model.score_frame(book)["score"], 600 + 10 * (late < 3))


def test_bins_in_another_period_than_the_books_are_refused(table):
    rows = [ROWS[4], ["term_months", "under 4 years", 10], ["", "4 years or more", 0]]

    with pytest.raises(BadModel, match="are in years, and the book has months"):
        translated(table(rows), loans().assign(term_months=[36, 60] * 200))


@pytest.mark.parametrize(
    ("old", "new", "note"),
    [("Car, Home", "Cars, Home", "the table has 'Cars', which no loan has"), ("0.35", "35", "the bin in line 12")],
)
def test_the_approver_is_told_of_a_bin_that_no_loan_is_in(table, old, new, note):
    assert note in " ".join(translated(table(ROWS, old, new), loans()).notes)


def test_scores_that_differ_refuse_the_import_and_show_the_rows(table):
    old = points(loans()) + np.isin(np.arange(400), [6, 41])

    with pytest.raises(BadModel, match=r"differs from the column old on 2 of 400 rows(.|\n)*row 7: .*\n  row 42: "):
        imported(table(), loans().assign(old=old), scores="old")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("30000 - <60000", "30000 - 60000", "Lines 8 and 9 of the table both hold 60000 in income"),
        ("60000+", "lots", "In line 9 of the table, 'lots' is not a range"),
        ("60000+;48", "60000+;", "Line 9 of the table has a bin with no characteristic or no points"),
        (";500", ";n/a", "Line 6 of the table names base points, with no number"),
        ("60000+", "", "Line 9 of the table has points and no bin"),
        ("PDO;20", "", "Add a row for its pdo"),
        ("Income", "Salary", "columns that the book does not have: Salary"),
        ("> 0.35", "> 35%", "are percentages, and the book seems to hold fractions"),
        ("all other", "home", "both hold the value 'Home' of purpose"),
        ("< 30000;0;R1\n;30000 - <60000;25\n;60000+", "< 30.000;0\n;30.000+", "30.000 for income reads as 30"),
        ("Base points;;500", "", "even its best score of 125 has a PD over 50%"),
        ("20:1", "20:0", "Line 3 of the table has odds to 0"),
        ("Car, Home", "1-3", "name none of the book's categories"),
        (";-9;", ";Special;", "'Special' does not say which values are special"),
        ("Points", "Weight", "columns headed Characteristic, Bin and Points"),
    ],
)
def test_a_doubtful_table_is_refused_by_its_line(table, old, new, message):
    with pytest.raises(BadModel, match=message):
        translated(table(ROWS, old, new), loans())


@pytest.mark.parametrize(
    ("labels", "inside", "outside"),
    [
        ("under 25|<25|age < 25|less than 25|[-inf,25)|low - <25|(-inf; 25)", [-1e9, 24.999], [25]),
        ("<= 25|≤25|up to 25|25 or less|25 and under|(-inf, 25]|low-25", [25], [25.001]),
        (
            "25+|>=25|25 or more|25 years and over|[25, inf)|25 - high|25 -< high|25<= age|at least 25",
            [25, 1e9],
            [24.999],
        ),
        ("25 to under 35|[25,35)|25 <= x < 35|25-<35|>=25 and <35|[25, 35[|[25 ~ 35)", [25, 34.999], [24.999, 35]),
        ("-5 - -1|-5 to -1|[-5, -1]|-5..-1|−5 – −1", [-5, -1], [-5.1, -0.9]),
        ("$1,000 - $4,999.50|1000 to 4999.5", [1000, 4999.5], [999, 5000]),
    ],
)
def test_a_range_reads_alike_however_it_is_written(labels, inside, outside):
    for label in labels.split("|"):
        ((first, last),) = read_number_bin(label, Notation(decimal=".")).ranges

        assert [first <= it <= last for it in inside + outside] == [it in inside for it in inside + outside], label


@pytest.mark.parametrize(
    ("label", "values", "missing", "others"),
    [
        ("none taken, or all repaid, rent", ["none taken, or all repaid", "rent"], False, False),
        ("['own' 'rent']", ["own", "rent"], False, False),
        ("<StringArray>\n['own', 'rent']\nLength: 2, dtype: str", ["own", "rent"], False, False),
        ("['own']\nCategories (2, object): ['own', 'rent']", ["own"], False, False),
        ("{own, rent}", ["own", "rent"], False, False),
        ("own/rent/missing", ["own", "rent"], True, False),
        ("radio/tv", ["radio/tv"], False, False),
        ("own%,%missing", ["own"], True, False),
        ("Other", ["Other"], False, False),
        ("all other or missing", [], True, True),
    ],
)
def test_a_list_of_categories_is_split_as_the_book_suggests(label, values, missing, others):
    found = read_category_bin(label, {"none taken, or all repaid", "rent", "own", "other"})

    assert (found.values, found.missing, found.others) == (values, missing, others)
