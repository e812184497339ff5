"""Word every reason that a model's factors can give, and say when each would be true."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tierline.bundle.contents import Bundle, ReasonCode
from tierline.decision import Reason
from tierline.inputs.schema import Derived, Field, Schema
from tierline.inputs.values import text_key
from tierline.policy.document import Policy, Wording, parse_policy
from tierline.prediction.plan import Mapped

CASES = ("any", "low", "high", "missing", "code", "none")
"""The sentences of one factor, in order. Those of its categories follow."""
ANY, LOW, HIGH, MISSING, CODE, NONE, FIRST_CATEGORY = range(len(CASES) + 1)
NEVER, SHORT_OF_BEST, ADVERSE = range(3)
"""A value that is better than the typical one is only short of the best, and a reason only if nothing is adverse."""


@dataclass(frozen=True)
class Sentence:
    factor: str
    case: str
    """One of `CASES`, or `= ` and a category."""
    reason: Reason
    bare: bool
    """Whether it is made from the column's name, for want of a label or a sentence."""
    standing: tuple[int, ...]
    """For each of the predictor's directions: `NEVER`, `SHORT_OF_BEST` or `ADVERSE`."""


def word_factors(bundle: Bundle, policy: Policy) -> list[list[Sentence]]:
    """Return each factor's sentences: the policy's, or else those of the bundle's draft policy, or else stock ones.

    A bundle with reason codes of its own has a list for each of those instead.
    """
    schema, better = bundle.schema, bundle.baseline.better
    drafted = parse_policy(bundle.policy).reasons if better else {}
    with_effect = set(bundle.predictor.plan.columns.tolist())
    found = []
    for column, factor in enumerate(schema.factors):
        wordings = [table[factor.name] for table in (policy.reasons, drafted) if factor.name in table]
        code, field = next((it.code for it in wordings if it.code), factor.name), schema.source_field(factor).name
        if better:
            by_direction = [_standings(factor, schema, values[column], wordings) for values in better]
            standings = [tuple(it * (column in with_effect) for it in each) for each in zip(*by_direction, strict=True)]
        else:
            unused = ("none", "low", "high", "code") if _categories(factor) else ("none",)
            standings = [(ADVERSE * (case not in unused),) * len(bundle.baseline.mean) for case in _cases(factor)]
        texts = zip(_cases(factor), _given(factor, wordings), _stock(factor, bool(better)), standings, strict=True)
        found.append(
            [
                Sentence(factor.name, case, Reason(code, field, given or stock), not (given or factor.label), standing)
                for case, given, stock, standing in texts
            ]
        )
    return [_with_code(it, found[schema.columns[it.points_lost.factor]], schema) for it in bundle.reason_codes] or found


def _with_code(own: ReasonCode, sentences: list[Sentence], schema: Schema) -> list[Sentence]:
    lost, factor = own.points_lost, schema.factors[schema.columns[own.points_lost.factor]]
    *listed, unseen, null = ((it or 0) > 0 for it in (lost.table if isinstance(lost, Mapped) else (1, lost.fill)))
    codes = factor.special_codes if isinstance(factor, Field) else ()
    is_none, is_number = not schema.null_is_unknown(factor), not _categories(factor)
    can_be = [
        unseen,
        is_number,
        is_number,
        null and not is_none,
        bool(codes),
        is_none and (null or bool(codes)),
        *listed,
    ]
    return [
        replace(it, reason=replace(it.reason, code=own.code), standing=(ADVERSE * sendable,))
        for it, sendable in zip(sentences, can_be, strict=True)
    ]


def sendable_sentences(bundle: Bundle, policy: Policy) -> list[Sentence]:
    return [sentence for own in word_factors(bundle, policy) for sentence in own if any(sentence.standing)]


def _categories(factor: Field | Derived) -> tuple[str, ...]:
    return factor.categories if isinstance(factor, Field) else ()


def _cases(factor: Field | Derived) -> list[str]:
    return [*CASES, *(f"= {category}" for category in _categories(factor))]


def _side(factor: Field | Derived, position: int) -> int:
    """Return `LOW` or `HIGH` for a category on a scale with a direction, and otherwise `ANY`."""
    if isinstance(factor, Field) and factor.direction and position in factor.ranks:
        return HIGH if factor.direction > 0 else LOW
    return ANY


def _given(factor: Field | Derived, wordings: Sequence[Wording]) -> list[str | None]:
    given: list[str | None] = [None] * len(_cases(factor))
    for it in wordings:
        texts = [*(text or it.text for text in (None, it.low, it.high, it.missing, it.missing)), it.none]
        by_key = {text_key(category): text for category, text in it.categories.items()}
        texts += [by_key.get(text_key(name)) or texts[_side(factor, at)] for at, name in enumerate(_categories(factor))]
        given = [first or second for first, second in zip(given, texts, strict=True)]
    return given


def _stock(factor: Field | Derived, checked: bool) -> list[str]:
    """The unchecked ones are format 1's, whose decisions must replay word for word."""
    title = factor.title
    low, high = ("long ago", "recent") if isinstance(factor, Field) and factor.kind == "date" else ("low", "high")
    code = "is not on record" if checked else "has a special code in place of a value"
    ends = ("weighs against the application", f"is {low}", f"is {high}", "is missing", code, "is none")
    texts = [f"{title} {end}" for end in ends]
    for position, category in enumerate(_categories(factor)):
        own = f"{title} ({category}) is linked to a higher risk" if checked else f"{title}: {category}"
        texts.append(own if (side := _side(factor, position)) == ANY else texts[side])
    return texts


def _standings(factor: Field | Derived, schema: Schema, better: float | None, wordings: Sequence[Wording]) -> list[int]:
    standings = dict.fromkeys(range(FIRST_CATEGORY), False)
    if not _categories(factor) and better is not None:
        standings |= {LOW: factor.direction <= 0, HIGH: factor.direction >= 0}
    standings[MISSING] = factor.seen.nulls and schema.null_is_unknown(factor)
    if isinstance(factor, Derived):
        return [ADVERSE * can_be for can_be in standings.values()]
    has_none = factor.null_means_none or bool(factor.none_codes)
    standings |= {
        CODE: bool(factor.unknown_codes),
        NONE: has_none and any(it.none for it in wordings),
    }
    return [*(ADVERSE * can_be for can_be in standings.values()), *_category_standings(factor, better)]


def _category_standings(field: Field, better: float | None) -> Iterator[int]:
    def worse_by(position: int, other: float | None) -> int | None:
        if field.direction and position in field.ranks and other in field.ranks:
            return field.direction * (field.ranks[position] - field.ranks[other])
        return None

    best_on_scale = min(field.ranks, key=lambda position: field.direction * field.ranks[position], default=None)
    for position in range(len(field.categories)):
        if (
            better in (None, position)
            or worse_by(position, best_on_scale) == 0
            or (worse_by(position, better) or 0) < 0
        ):
            yield NEVER
        else:
            yield SHORT_OF_BEST if (worse_by(position, field.seen.typical) or 0) < 0 else ADVERSE
