"""Damaged policies, recipes and whole bundles. Each must be refused with a message, or else work."""

import hashlib
import io
import json
import math
import random
import tomllib
import traceback
import zipfile
from dataclasses import asdict
from unittest import mock

import numpy as np
import polars as pl
import tomlkit

from tests.hostile.damage import ODD_JSON, ODD_TOML, mistyped, spoiled
from tests.support import damaged_models, handmade, loan_books, open_books
from tests.support.random_models import MAKERS
from tierline.bundle import known_answers
from tierline.bundle.archive import pack_bundle, unpack_bundle
from tierline.decision import ACTIONS
from tierline.errors import InvalidApplicant, TierlineError
from tierline.policy.document import parse_policy
from tierline.prediction.link import Link
from tierline.prediction.plan import Lookup
from tierline.report.validation import render_report
from tierline.scoring.model import Model
from tierline_training.datasets.loading import load_dataset
from tierline_training.learners import make_learner
from tierline_training.preparation.plans import PreprocessingSteps
from tierline_training.recipes.document import RecipeFile
from tierline_training.train import train

POLICY = """
cutoffs = { medium = 0.15, high = 0.4 }
actions = { low = "approve", medium = "conditional", high = "decline" }
terms.low = { max_amount = 20000, max_term = 36, rate_add_on = 2.5, conditions = ["Proof of income"] }
rules = [
    { code = "large", when = "amount > income * 2 || late >= 3 && age < 21", action = "decline", text = "Large" },
    { code = "check", when = "alert && housing in ['rent'] || opened > '2030-01-01'", action = "refer", text = "Odd" },
]
fields.alert = { type = "boolean", example = false }
fields.opened = { type = "date", example = "2020-01-01" }
fields.term = { type = "number", example = 24 }
aliases.late = "late payments"
protected.age = "The legal minimum"
reasons.income = { code = "R01", text = "Income", low = "Low", high = "High", missing = "Missing" }
counteroffer.amount = { step = 2500, minimum = 1000, maximum = 50000, capped_by = "max_amount" }
counteroffer.term = { values = [12, 24, 48], capped_by = "max_term" }
counteroffer.housing = { values = ["Own", "Rent"] }
sources = { income = "application", "late payments" = "bureau" }
letter.template = "{heading} {decision} {terms} {reasons} {counteroffer} {notices} {field.opened}"
letter.phrases.date = "{dd}.{mm}.{year}"
letter.fields.amount = { label = "Loan", format = "{value} DM" }
letter.notices.report = { text = "You asked for {field.amount}", source = "bureau", actions = ["decline"] }
"""
OPERANDS = "amount income late age housing alert opened 0 1 -1 0.5 1e308 1e999 0x10 1u true null 'rent' '' [] [1] {}"
OPERANDS += r" '2020-01-01' '\u00e9' '\x' b'a' r'a' {1:2} [amount][1] housing.contains('n') housing.size é `a`"
OPERATORS = "> <= == != + - * / % && || in . ? : ! ,"
RECIPE = {
    "book": {"separator": ",", "encoding": "utf-8", "header_row": 1, "decimal": ".", "missing": ["?"]},
    "columns": {"issued": {"role": "date"}, "borrower": {"role": "borrower"}, "income": {"monotone": "decreasing"}},
    "derived": {"load": {"operation": "ratio", "of": ["amount", "income"]}},
    "split": {"by": "time", "test": 0.25},
    "preprocessing": {"transform": "boxcox", "categories": "one_hot", "missing": "median_and_flag"},
    "scale": {"base_score": 600, "base_odds": 50, "pdo": 20},
    "seed": 1,
}
OTHER_RECIPES = [
    {"search": {"grid": {"depth": {"from": 2, "to": 4, "step": 1}}, "select": "forward", "max_fields": 2}},
    {"target": dict.fromkeys(("column", "bad", "good", "unknown")) | {"worst_of": ["delinquencies"], "bands": [1, 2]}},
    {"present_score": {"column": "debt_ratio", "higher_is": "riskier"}, "preprocessing": {"smote": True}},
]


def fuzz(folder, n_trials, seed):
    """For each loader: how many trials were refused, how many worked, and each distinct crash."""
    chance, small = random.Random(seed), handmade.bundle()
    recipe = loan_books.write_recipe(folder, book=loan_books.loan_book(500)).edited(RECIPE)
    recipes = [tomllib.loads(recipe.edited(changes).text) for changes in OTHER_RECIPES]
    policy, trained = tomllib.loads(POLICY), _members(train(recipe, threads=1).bundle)
    with_hazards = open_books.drafted(open_books.open_loans(800).export(), folder, "open").recipe_file
    open_books.open_loans(200, seed=1).export().write_csv(folder / "more.csv")
    timing = {"as_of": open_books.AS_OF, "lag": 1, "horizon": 24, "term_unit": "months"}
    more = {"timing": timing, "pool": [{"path": "more.csv", "names": {"amount": "amount"}, "lag": 0}], "reasons": None}
    recipes.append(tomllib.loads(with_hazards.edited(more).text))
    reported = [trained, _members(train(with_hazards.with_learner("logistic"), threads=1).bundle)]
    bundles = [trained, *reported, *map(_members, _bundle_of_each_form())]
    trials = {
        "policies": lambda: use(Model(small, parse_policy(_damaged_toml(chance, policy)))),
        "rules": lambda: use(Model(small, parse_policy(_with_rule(policy, _expression(chance, 3))))),
        "recipes": lambda: _use_recipe(RecipeFile.parse(_damaged_toml(chance, chance.choice(recipes)), folder)),
        "bundles": lambda: use(Model(_forged(chance, chance.choice(bundles), chance.choice(["manifest.json", None])))),
        "evidence": lambda: render_report(_forged(chance, chance.choice(reported), "evidence.json"), "0" * 64),
    }
    shares = {"recipes": 2, "evidence": 4}
    return {name: tally(trial, n_trials // shares.get(name, 1)) for name, trial in trials.items()}


def tally(trial, n_trials):
    refused, worked, crashes = 0, 0, {}
    for _ in range(n_trials):
        try:
            trial()
            worked += 1
        except TierlineError:
            refused += 1
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # A panic in a Rust library is no `Exception`.
            frames = [frame for frame in traceback.extract_tb(error.__traceback__) if ".venv" not in frame.filename]
            crashes[f"{frames[-1].filename}:{frames[-1].lineno}"] = repr(error)[:300]
    return {"refused": refused, "worked": worked, "crashes": crashes}


def use(model):
    """Do what the service does with a version. Once it has warmed up, only an applicant may be refused."""
    model.warm_up()
    example = model.records.example()
    json.dumps([example, model.records.json_schema()], allow_nan=False)
    numbers = [field.name for field in model.fields if field.kind == "number"]
    records = [example | dict.fromkeys(numbers, value) for value in (0, 30_000, 1e30)]
    for record in (example, dict.fromkeys(example), *records):
        try:
            decision = model.score(record)
        except InvalidApplicant:
            continue
        assert math.isclose(sum(decision.probabilities.values()), 1) and decision.action in ACTIONS
        assert decision.action == "approve" or decision.reasons
        curves = model.curves(record)
        json.dumps([asdict(decision), model.contributions(record), curves and asdict(curves)], allow_nan=False)
        if decision.action == "decline" and (offer := model.counteroffer(record)):
            assert model.score(record | offer.changes).action == "approve"
    assert len(model.score_frame(pl.DataFrame([example]))) == 1


def _use_recipe(file):
    """All that `train` does before its first fit."""
    PreprocessingSteps.resolve(file.recipe, make_learner(file.recipe.learner.name, file.recipe.learner.settings))
    assert len(load_dataset(file).training.labels)


def _damaged_toml(chance, document):
    if chance.random() < 0.2:
        return mistyped(chance, tomlkit.dumps(document))
    return tomlkit.dumps(spoiled(chance, document, ODD_TOML))


def _with_rule(policy, when):
    return tomlkit.dumps(policy | {"rules": [{"code": "odd", "when": when, "action": "decline", "text": "Odd"}]})


def _expression(chance, depth):
    if not depth or chance.random() < 0.25:
        operands = OPERANDS.split()
        return f"{chance.choice(operands[:4])} > 1" if chance.random() < 0.7 else chance.choice(operands)
    left, right = (_expression(chance, depth - 1) for _ in range(2))
    operator = chance.choice(OPERATORS.split() if chance.random() < 0.4 else ["&&", "||"])
    return chance.choice(["{} {} {}", "({} {} {})", "!({}) {} {}"]).format(left, operator, right)


def _bundle_of_each_form():
    # The random models take five features.
    with mock.patch.object(handmade, "PLAN", (*handmade.PLAN, Lookup(factor="housing", table=(1, 2, 3), fill=0))):
        for make in MAKERS.values():
            compiled = make(np.random.default_rng(0))
            kind = {1: "logit", 2: "cumulative", 3: "softmax"}[compiled.n_outputs]
            yield handmade.bundle(compiled, Link(kind=kind, n_classes=2 if kind == "logit" else 3))


def _members(bundle):
    with zipfile.ZipFile(io.BytesIO(pack_bundle(bundle))) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def _forged(chance, members, name):
    """Damage one member, and mend the hashes and known answers as a forger would, so that they hide nothing."""
    members, manifest = dict(members), json.loads(members["manifest.json"])
    name = name or chance.choice([name for name in members if name.startswith("arrays/")])
    if name == "manifest.json":
        manifest = spoiled(chance, manifest, ODD_JSON)
    elif name == "evidence.json":
        members[name] = json.dumps(spoiled(chance, json.loads(members[name]), ODD_JSON)).encode()
    else:
        described = manifest["arrays"][name.removeprefix("arrays/")]
        array = np.frombuffer(members[name], described["dtype"]).reshape(described["shape"])
        with np.errstate(all="ignore"):
            array = damaged_models.damage(np.random.default_rng(chance.getrandbits(32)), array)
        members[name] = array.tobytes()
        described.update(dtype=array.dtype.str, shape=array.shape)
    del members["manifest.json"]
    manifest["sha256"] = {name: hashlib.sha256(content).hexdigest() for name, content in members.items()}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for member, content in {"manifest.json": json.dumps(manifest), **members}.items():
            archive.writestr(member, content)
    with mock.patch.object(known_answers, "TOLERANCES", (1e150, 1e150)):
        return unpack_bundle(packed.getvalue())
