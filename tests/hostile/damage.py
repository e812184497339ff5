"""Seeded damage to documents and to text."""

import copy
import datetime
import math

ODD_JSON = [None, True, -1, 0, 1, 2, 10**6, 2**63, 1e308, -1e308, 1e-320, 0.5, "", " ", "x", "é\n", [], [[]], [0], {}]
ODD_TOML = [*ODD_JSON[1:], math.nan, math.inf, 10**400, "\0", "x" * 400, datetime.date(1, 1, 1), [1, "x"], {"x": 1}]


def places(node):
    for key in range(len(node)) if isinstance(node, list) else node if isinstance(node, dict) else ():
        yield node, key
        yield from places(node[key])


def spoiled(chance, document, oddities):
    """A copy with one value replaced, removed, repeated or renamed. Each level is as likely as any other."""
    document = copy.deepcopy(document)
    # A value from elsewhere in the document often has the right type, and so gets past the first checks.
    other_node, other_key = chance.choice(list(places(document)))
    other, node = copy.deepcopy(other_node[other_key]), document
    while True:
        key = chance.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not (isinstance(node[key], dict | list) and node[key]) or chance.random() < 0.15:
            break
        node = node[key]
    match chance.randrange(8):
        case 0:
            del node[key]
        case 1 if isinstance(node, list):
            node.append(node[key])
        case 1:
            node[chance.choice([str(other_key), str(other)[:50], "", "model_config"])] = node.pop(key)
        case 2 | 3:
            node[key] = other
        case 4 if type(node[key]) in (int, float):
            node[key] = chance.choice([-1, 0, 2, 10**6, 1e-9, 1e300]) * node[key]
        case _:
            node[key] = chance.choice(oddities)
    return document


def mistyped(chance, text):
    start = chance.randrange(len(text))
    inserted = chance.choice(["", text[start : start + 40], *"[]{}=.,'\"\\#\n\0-9é\ufeff"])
    return text[:start] + inserted + text[start + chance.choice([0, 1, 1, 10]) :]
