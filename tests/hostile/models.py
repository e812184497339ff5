"""Damaged model files. Each must be refused with a message, or else import and work."""

import gzip
import json
import random
from xml.etree import ElementTree

import tierline
from tests.hostile.damage import ODD_JSON, mistyped, spoiled
from tests.hostile.loaders import tally, use
from tests.support import foreign_models, pmml_exports
from tests.support.imports import imported, loans

ODD_TEXT = ["", "x", "-1", "0", "1e999", "NaN", "1e-320", "9" * 40, "true", "é\n", "a b", "isMissing", "float", "or"]
TABLE = """\
Base score,600,Base odds,20:1,PDO,20
Characteristic,Bin,Points,Reason code
Base points,,500,
income,under 30000,0,R1
,"[30000, 60000)",25,
,60000+,48,
debt_ratio,0 <= x <= 0.35,40,R2
,> 0.35 or missing,5,
delinquencies,"0, code -9",30,R3
,1 to 9,10,R4
purpose,"car, 'home'",7,R6
,all other or missing,3,
"""


def fuzz(folder, n_trials, seed, boosters=True):
    """For each format: how many trials were refused, how many worked, and each distinct crash."""
    chance, german = random.Random(seed), pmml_exports.german_loans().head(150)
    documents = [gzip.decompress(path.read_bytes()) for path in sorted(pmml_exports.FOLDER.glob("*.gz"))]
    card = tierline.draft(german, "bad", 1, progress=False).edit(derived=None).train("scorecard", progress=False)
    card.export(folder / "card.pmml")
    documents.append((folder / "card.pmml").read_bytes())

    def attempt(content, book):
        (path := folder / "model").write_bytes(content)
        result = imported(path, book)
        assert result.report.html
        use(tierline.load(result.save(folder / "model.tierline")))

    trials = {
        "pmml": lambda: attempt(_damaged_xml(chance, chance.choice(documents)), german),
        "points": lambda: attempt(_damaged_table(chance).encode(), loans()),
    }
    for name in ("xgboost.json", "xgboost.ubj", "lightgbm.txt", "catboost.cbm", "catboost.json") * boosters:
        model, _ = foreign_models.fitted(getattr(foreign_models, f"{name.partition('.')[0]}_model"), 1)
        foreign_models.save(model, folder / name)
        whole = (folder / name).read_bytes()
        trials[name] = lambda whole=whole: attempt(_damaged_booster(chance, whole), loans())
    return {name: tally(trial, n_trials) for name, trial in trials.items()}


def _damaged_xml(chance, content):
    root = ElementTree.fromstring(content)
    by_tag = {}
    for parent in root.iter():
        for element in parent:
            by_tag.setdefault(element.tag, []).append((parent, element))
    # Each kind of element is as likely as any other, however many nodes the trees have.
    (parent, element), (_, other) = (chance.choice(chance.choice(list(by_tag.values()))) for _ in range(2))
    name = chance.choice([*element.attrib, *other.attrib, "value"])
    match chance.randrange(7):
        case 0:
            parent.remove(element)
        case 1:
            parent.append(ElementTree.fromstring(ElementTree.tostring(other)))
        case 2:
            element.attrib.pop(name, None)
        case 3:
            element.tag = other.tag
        case 4:
            element.text = chance.choice(ODD_TEXT)
        case _:
            element.set(name, chance.choice([*ODD_TEXT, *other.attrib.values()]))
    return ElementTree.tostring(root)


def _damaged_table(chance):
    if chance.random() < 0.5:
        return mistyped(chance, TABLE)
    cells = TABLE.split(",")
    cells[chance.randrange(len(cells))] = chance.choice([*ODD_TEXT, *cells])
    return ",".join(cells)


def _damaged_booster(chance, content):
    if content.startswith((b'{"', b"{\n")):
        return json.dumps(spoiled(chance, json.loads(content), ODD_JSON)).encode()
    at = chance.randrange(len(content))
    replacement = chance.choice([b"", b"9", b"-", b"\n", b"\xff\xff\xff\x7f", chance.randbytes(1)])
    return content[:at] + replacement + content[at + len(replacement) :] * (chance.random() < 0.9)
