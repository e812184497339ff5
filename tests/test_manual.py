"""The manual's examples, taken from its Markdown and run. Each page starts from where the README leaves off."""

import json
import re
import shlex
import shutil
import tomllib
from contextlib import chdir
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import tomlkit
import typer

import tierline
from tests.support.loan_books import loan_book
from tests.support.manual_pages import PAGES, ROOT, anchors, blocks, commands, links, prose
from tests.support.manual_reader import Reader
from tests.support.open_books import open_loans
from tests.support.programs import require_program
from tests.support.serving import serving
from tierline_app.runtime.settings import Settings
from tierline_cli.main import app
from tierline_training.learners import make_learner
from tierline_training.recipes.document import RecipeFile, read_recipe
from tierline_training.studies import sources

# A shell example that matches one of these is not run. Its `tierline` commands are still parsed.
SYNOPSIS = r" \[-"
NOT_RUN = {
    "it is a synopsis": SYNOPSIS,
    "it needs Docker": r"^docker ",
    "it installs software": r"^make |\bpip (install|wheel) ",
    "it is a benchmark or a long drill": r"python -m (benchmarks|tests)[. ]",
    "it serves until it is stopped": r"^tierline demo",
    "it calls the demo, whose own tests send it": r"german-demo",
    "it is a study": r"^tierline study ",
    "it needs a cluster": r" --cluster ",
    "it needs another machine's database": r"=postgresql://",
}
RUN_BY_OTHER_TESTS = {("walkthrough.md", "sh"), ("walkthrough.md", "python"), ("audit.md", "python")}
# Any other line must be of this kind, so that a new example cannot install, delete or call out when the tests run.
HARMLESS = re.compile(r"(export )?(\w+=\S*( +#.*)?$|(\w+=\$\(|\w+=\S+ )?tierline )|curl .*http://127\.0\.0\.1:8000/")


def is_run(page, language, code):
    skipped = language == "sh" and any(re.search(rule, code, re.MULTILINE) for rule in NOT_RUN.values())
    return not skipped and (page, language) not in RUN_BY_OTHER_TESTS


def examples(page):
    found = [example for example in blocks(page, "sh", "python") if is_run(page, *example)]
    for line in (line for language, code in found if language == "sh" for line in commands(code)):
        assert HARMLESS.match(line), f"{page}: add a rule to NOT_RUN for: {line}"
    return found


def book(rows, seed):
    """The tests' usual book with the manual's names. Women earn less in it, so that income is a proxy."""
    random = np.random.default_rng(seed)
    loans = loan_book(rows, seed).drop("borrower", "purpose")
    return loans.with_columns(
        status=pl.col("status").replace({"default": "Charged Off", "repaid": "Fully Paid"}),
        grade=pl.col("grade").replace({"B": "C", "C": "E"}),
        housing=pl.col("housing").replace({"mortgage": "other"}),
        term=random.choice([12, 24, 36, 48, 60], rows),
        sex=np.where(np.log(loans["income"].to_numpy()) + random.normal(0, 0.3, rows) < 10.7, "female", "male"),
    )


def write_files():
    loans, later = book(800, seed=0), book(300, seed=1)
    loans.drop("grade").write_csv("loans.csv")
    halves = pl.col("grade").replace({"A": "B", "C": "D", "E": "F"})
    row = pl.int_range(pl.len())
    grade = pl.when(row % 2 == 0).then("grade").when((row % 3 == 0) & (halves == "F")).then(pl.lit("G"))
    loans.with_columns(grade=grade.otherwise(halves)).drop("status").write_excel("loans.xlsx")
    later = later.with_columns(application_id=pl.format("A-{}", row + 1000))
    applicants = later.drop("loan_id", "issued", "status", "grade")
    applicants.write_csv("applicants.csv")
    applicants.write_parquet("portfolio.parquet")
    open_loans(1500).export().write_csv("live.csv")
    open_loans(500, seed=1).export().write_csv("export.csv")
    later.select("application_id", "status", booked_on="issued").write_csv("outcomes.csv")


@pytest.fixture(scope="module")
def readme(tmp_path_factory):
    """The folder in which the README was followed, and what it printed. Then come a policy and some decisions."""
    require_program("curl")
    folder = tmp_path_factory.mktemp("readme")
    more = (
        "tierline cutoffs models/cards.tierline --approval-rate 75% -o policy.toml\ntierline send cards applicants.csv"
    )
    with chdir(folder), serving(f"sqlite:///{folder}/tierline.db") as api:
        write_files()
        printed = Reader(api).follow(examples("README.md"))
        Reader(api).follow([("sh", more)])
    return folder, printed


def test_the_readme_leads_from_a_book_to_a_recorded_decision(readme):
    folder, printed = readme
    answer = json.loads(printed.splitlines()[-1])

    assert (answer["model"], answer["version"], answer["flags"]) == ("cards", 1, [])
    assert pl.read_csv(folder / "scored.csv")["action"].count() == 300
    assert (folder / "models" / "cards.html").exists()


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page != "README.md" and any(is_run(page, *it) for it in blocks(page, "sh", "python"))],
)
def test_a_pages_examples_run_in_order(page, readme, tmp_path):
    folder = shutil.copytree(readme[0], tmp_path / "work")
    steps = examples(page)
    with chdir(folder), serving(f"sqlite:///{folder}/tierline.db") as api:
        if page in ("fairness.md", "validation.md"):  # They train again and again, and the README has tried `auto`.
            Path("cards.toml").write_text(read_recipe("cards.toml").with_learner("logistic").text)
        if page == "monitoring.md":
            steps.insert(0, ("sh", "tierline models register models/cards.tierline --policy policy.toml"))

        Reader(api).follow(steps)

        assert api.command("auditor", "audit", "verify").exit_code == 0


def resolve(words):
    """The command that the words name, and the words that are left."""
    command = typer.main.get_command(app)
    while words and hasattr(command, "commands") and re.fullmatch(r"[a-z][a-z-]*", words[0]):
        assert words[0] in command.commands, f"there is no command {words[0]}"
        command, words = command.commands[words[0]], words[1:]
    return command, words


def tierline_commands(code):
    found = (re.search(r".*(?:^|[ /(])tierline ([a-z(].*)", line) for line in commands(code))
    return [command[1] for command in found if command and not re.search(r"tierline (rm|sh) ", command[0])]


def test_commands_that_are_not_run_still_parse():
    skipped = [code for page in PAGES for _, code in blocks(page, "sh") if not is_run(page, "sh", code)]
    lines = [line for code in skipped for line in tierline_commands(code) if not re.search(SYNOPSIS, line)]

    assert lines
    for line in lines:
        command, arguments = resolve(shlex.split(line.removesuffix(")"), comments=True))
        command.make_context(line, arguments)


def test_synopses_and_prose_name_real_commands_and_options():
    lines = [line for path in PAGES.values() for line in re.findall(r"`tierline ([^`]*)`", prose(path))]
    synopses = [code for page in PAGES for _, code in blocks(page, "sh") if re.search(SYNOPSIS, code)]
    for line in (line for code in synopses for line in tierline_commands(code)):
        choice = re.search(r"\((.*?)\)", line)
        lines += [line.replace(choice[0], word) for word in choice[1].split(" | ")] if choice else [line]

    for line in set(lines):
        command, arguments = resolve(line.split())
        options = {name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)}
        assert set(re.findall(r"(?<!\w)--?[a-z][\w-]*", " ".join(arguments))) <= options | {"--help"}, line


def test_the_policy_examples_make_one_policy_for_the_example_model(readme, tmp_path):
    policy = tmp_path / "policy.toml"
    policy.write_text("\n".join(code for _, code in blocks("policies.md", "toml")))
    model = tierline.load(readme[0] / "models" / "cards.tierline", policy)

    decision = model.score(model.records.example() | {"age": 17, "amount": 60_000})

    assert (decision.action, decision.rules) == ("decline", ["over_limit", "under_age"])


@pytest.mark.parametrize("page", [page for page in PAGES if page != "policies.md" and blocks(page, "toml")])
def test_recipe_examples_fit_into_the_example_recipe(page):
    whole = tomllib.loads(blocks("recipes.md", "toml")[0][1])
    for _, code in blocks(page, "toml"):
        part = tomllib.loads(code)
        merged = whole | part | {"columns": whole["columns"] | part.get("columns", {})}

        learner = RecipeFile.parse(tomlkit.dumps(merged)).recipe.learner

        assert make_learner(learner.name, learner.settings).name == learner.name


@pytest.mark.parametrize("page", PAGES)
def test_fences_name_their_language_and_links_resolve(page):
    for language, code in blocks(page):
        assert language in ("sh", "python", "toml", "json", "csv", "text", "mermaid"), code
        if language == "json":
            json.loads(code)
    for link in links(PAGES[page]):
        file, _, anchor = link.partition("#")
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists() and (not anchor or anchor in anchors(target)), link
    for path in re.findall(
        r"`((?:app|benchmarks|cli|deploy|migrations|scripts|tests|tierline|training)/(?!\.)[\w./-]*)`",
        prose(PAGES[page]),
    ):
        assert (ROOT / path).exists(), path


def test_the_manual_lists_every_setting_and_public_book():
    variables = re.findall(r"^\| `TIERLINE_(\w+)`", prose(PAGES["settings.md"]), re.MULTILINE)
    books = [source.file for source in vars(sources).values() if isinstance(source, sources.PublicBook)]

    assert {name.lower() for name in variables} == {*Settings.model_fields, "url", "key"}
    assert [file for file in books if f"`{file}`" not in prose(PAGES["data.md"])] == []


def test_the_readme_lists_every_page_under_its_kind():
    listed = re.findall(r"^\| (Guides|Reference|Internals) \|(.*?)\n\n", prose(PAGES["README.md"]), re.M | re.S)

    assert len(listed) == 3
    for kind, table in listed:
        pages = {ROOT / link for link in re.findall(r"\]\((.*?)\)", table)} - {PAGES["architecture.md"]}
        assert pages == set(ROOT.glob(f"docs/{kind.lower()}/*.md"))
    assert len(PAGES) == 1 + len(list(ROOT.glob("docs/**/*.md"))), "two pages have one file name"


def test_the_readmes_ratios_are_among_the_measurements():
    headlines, measured = (set(re.findall(r"[\d.]+×", prose(PAGES[page]))) for page in ("README.md", "measurements.md"))

    assert headlines and headlines <= measured


def test_every_picture_is_shown():
    shown = {Path(link).name for path in PAGES.values() for link in links(path) if link.endswith(".png")}

    assert shown == {path.name for path in ROOT.glob("docs/images/*")}
