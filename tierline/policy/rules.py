"""Knock-out and referral rules, written in CEL.

Plain CEL surprises an analyst: `3 / 2` is 1, `income * 2` fails on a float, and text never equals a number. So
before a rule is compiled its numbers become floats and its strings become category keys, and each comparison of a
field with a literal is checked against the field's type.
"""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from tierline.arrays import Integers
from tierline.decision import Reason
from tierline.errors import BadPolicy
from tierline.inputs.readers import Clean, reader
from tierline.inputs.records import example_value
from tierline.inputs.schema import Field
from tierline.inputs.values import Notation, category_key
from tierline.policy.document import Policy, Rule

MAX_RULE_NESTING = 20
MAX_RULE_OPERATORS = 100
BOOLEAN_CATEGORIES = ("false", "true")

_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*)
      | (?P<text>"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')
      | (?P<number>(?:\d+\.\d+|\.\d+|\d+)(?:[eE][+-]?\d+)?)
      | (?P<name>[A-Za-z_]\w*)
      | (?P<sign>[=!<>]=|&&|\|\||\S)""",
    re.VERBOSE | re.ASCII,
)
_COMPARISONS = {"==", "!=", "<", "<=", ">", ">="}
_ARITHMETIC = {"+", "-", "*", "/"}
_WORDS = {"true", "false", "null", "in"}
# No macros: they loop, and a rule must take microseconds.
_FUNCTIONS = {"contains", "startsWith", "endsWith"}


class _Token(NamedTuple):
    kind: str
    text: str


class _CompiledRule:
    def __init__(self, rule: Rule, fields: Mapping[str, Field], policy: Policy) -> None:
        self.rule = rule
        tokens = [
            _Token(str(match.lastgroup), match.group())
            for match in _TOKEN.finditer(rule.when)
            if match.lastgroup != "comment"
        ]
        self._check_size(tokens)
        self.reads = {name: self._field(name, fields, policy) for name in self._variables(tokens)}
        self._check_comparisons(tokens)
        import cel  # It loads a whole interactive prompt, which a policy with no rules need not wait for.

        try:
            self._program = cel.compile(" ".join(map(_normalised, tokens)))
        except ValueError:
            raise self._error("is not valid CEL. Check its brackets, quotes and signs (==, &&, ||)") from None
        self._dry_run()

    def holds(self, clean: Mapping[str, Clean]) -> bool | None:
        """None if the rule cannot be evaluated, as when it compares null with a number."""
        try:
            context = {name: _operand(field, clean[field.name]) for name, field in self.reads.items()}
            result = self._program.execute(context)
        except Exception:  # The library raises many built-in types, and every one of them means "refer".
            return None
        return result if isinstance(result, bool) else None

    def _error(self, problem: str) -> BadPolicy:
        return BadPolicy(f"The rule {self.rule.code} {problem}.")

    def _check_size(self, tokens: Sequence[_Token]) -> None:
        # The library parses and evaluates by recursion, and a long chain of operators is as deep as brackets.
        if sum(token.kind == "sign" and token.text not in "()[]," for token in tokens) > MAX_RULE_OPERATORS:
            raise self._error(f"has more than {MAX_RULE_OPERATORS} operators. Split it into several")
        depth = 0
        for token in tokens:
            depth += (token.text in "([{") - (token.text in ")]}")
            if depth > MAX_RULE_NESTING:
                raise self._error(f"has brackets more than {MAX_RULE_NESTING} deep. Split it into several")

    def _variables(self, tokens: Sequence[_Token]) -> Iterator[str]:
        for token, following in zip(tokens, [*tokens[1:], None], strict=False):
            if token.kind != "name" or token.text in _WORDS:
                continue
            if token.text in ("and", "or", "not", "AND", "OR", "NOT"):
                raise self._error(f"uses '{token.text}'. Write && for and, || for or, and ! for not")
            if following is None or following.text != "(":
                yield token.text
            elif token.text not in _FUNCTIONS:
                raise self._error(f"calls {token.text}, but rules can only call {', '.join(sorted(_FUNCTIONS))}")

    def _field(self, variable: str, fields: Mapping[str, Field], policy: Policy) -> Field:
        name = policy.aliases.get(variable, variable)
        if name not in fields:
            raise self._error(
                f"reads {name}, which is not a field of this model.{suggestion(name, fields)} "
                "Declare another field under [fields], and a name with spaces under [aliases]"
            )
        if fields[name].protected and name not in policy.protected:
            raise self._error(f'reads {name}, which is protected. Justify that under [protected]: {name} = "why"')
        return fields[name]

    def _check_comparisons(self, tokens: Sequence[_Token]) -> None:
        for position, token in enumerate(tokens):
            if token.kind == "name" and token.text in self.reads:
                field = self.reads[token.text]
                for sign, other in _compared_with(tokens, position):
                    self._check_comparison(field, sign, other)

    def _check_comparison(self, field: Field, sign: str, other: _Token) -> None:
        if other.text == "null":
            return
        kind = _kind(field)
        if kind == "category" and sign not in ("==", "!=", "in"):
            raise self._error(f"uses {sign} on {field.name}, whose categories have no order. Use `in [...]`")
        if other.text in self.reads:
            fits = _kind(self.reads[other.text]) == kind
        elif other.text in BOOLEAN_CATEGORIES:
            fits = kind == "boolean"
        else:
            fits = kind == "number" if other.kind == "number" else kind in ("category", "date")
        if not fits:
            raise self._error(
                f"compares {field.name}, a {kind}, with {other.text}. "
                "Put categories and dates in quotes, and nothing else"
            )
        if other.kind != "text":
            return
        literal = other.text[1:-1]
        if kind == "date" and not _is_iso_date(literal):
            raise self._error(f'compares {field.name} with {other.text}. Write dates like "2024-03-31"')
        if field.categories and category_key(re.sub(r"\\(.)", r"\1", literal)) not in field.positions:
            raise self._error(
                f"compares {field.name} with {other.text}, which is not one of its categories "
                f"({', '.join(field.categories[:20])})"
            )

    def _dry_run(self) -> None:
        # && and || hide a broken operand when the other one settles the answer, so try several applicants.
        stand_ins: dict[str, Clean] = {"number": 1.0, "category": "true", "date": date(2020, 1, 1)}
        typical: dict[str, Clean] = {}
        for field in self.reads.values():
            example = reader(field, Notation())(example_value(field))
            typical[field.name] = stand_ins[field.kind] if example is None else example
        numbers = [field.name for field in self.reads.values() if field.kind == "number"]
        trials = [typical, *(typical | {name: extreme} for name in numbers for extreme in (-1e9, 1e9))]
        if any(self.holds(trial) is None for trial in trials):
            raise self._error("does not come out true or false for a typical applicant. Check its types")


class Rules:
    """A policy's rules, checked against the fields that they may read."""

    def __init__(self, policy: Policy, fields: Sequence[Field]) -> None:
        by_name = {field.name: field for field in fields}
        compiled = [_CompiledRule(rule, by_name, policy) for rule in policy.rules]
        self._rules = sorted(compiled, key=lambda rule: rule.rule.action != "decline")
        self.reads = sorted({field.name for rule in compiled for field in rule.reads.values()})
        self.n_declining = sum(rule.action == "decline" for rule in policy.rules)
        self.reasons = [
            *(Reason(rule.rule.code, _first_field(rule), rule.rule.text) for rule in self._rules),
            *(
                Reason(rule.rule.code, _first_field(rule), f"The rule {rule.rule.code} could not be checked")
                for rule in self._rules
            ),
        ]
        """One for each column of `evaluate`: rules that decline, rules that refer, then each rule's failure."""

    def evaluate(self, applicants: Iterable[Mapping[str, Clean]], n_rows: int) -> Integers:
        fired = np.zeros((n_rows, len(self.reasons)), np.int8)
        for row, clean in enumerate(applicants if self._rules else ()):
            for index, rule in enumerate(self._rules):
                holds = rule.holds(clean)
                if holds is not False:
                    fired[row, index if holds else len(self._rules) + index] = 1
        return fired


def suggestion(name: str, choices: Iterable[str]) -> str:
    spellings = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(name.casefold(), spellings, n=1)
    return f" Did you mean {spellings[close[0]]}?" if close else ""


def _first_field(rule: _CompiledRule) -> str | None:
    return next((field.name for field in rule.reads.values()), None)


def _kind(field: Field) -> str:
    is_boolean = field.categories and all(key in BOOLEAN_CATEGORIES for key in field.positions)
    return "boolean" if is_boolean else field.kind


def _operand(field: Field, value: Clean) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, str) and _kind(field) == "boolean":
        # Any other word raises, and so refers: "yes" must not pass for false.
        return bool(BOOLEAN_CATEGORIES.index(value))
    return value


def _normalised(token: _Token) -> str:
    if token.kind == "number":
        return repr(float(token.text))
    if token.kind == "text":
        quote = token.text[0]
        return f"{quote}{category_key(token.text[1:-1]) or ''}{quote}"
    return token.text


def _is_iso_date(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


def _compared_with(tokens: Sequence[_Token], position: int) -> Iterator[tuple[str, _Token]]:
    """The literals and fields that the field at `position` is directly compared with, on either side."""
    for beside in (tokens[position + 1 :], tokens[:position][::-1]):
        rest = [token for token in beside if token.text not in ("(", ")", "-")]
        if len(rest) < 2:
            continue
        sign = rest[0].text
        if sign == "in" and rest[1].text == "[":
            for token in rest[2:]:
                if token.text == "]":
                    break
                if token.kind != "sign":
                    yield sign, token
        elif sign in _COMPARISONS | _ARITHMETIC and rest[1].kind != "sign" and rest[1].text not in _FUNCTIONS:
            yield sign, rest[1]
