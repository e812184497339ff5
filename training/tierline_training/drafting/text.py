"""Write a draft as TOML that a modeller can read, with the reason beside each choice."""

import hashlib
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import tomlkit

from tierline_training.drafting.columns import ColumnDraft
from tierline_training.drafting.exclusions import LENDER_REASON
from tierline_training.drafting.factors import FactorDraft
from tierline_training.drafting.target import TargetDraft
from tierline_training.recipes.columns import LEAK_REASON
from tierline_training.recipes.document import RECIPE_FORMAT

_CHECKSUM_PREFIX = "# While this file is unedited, `tierline init` may replace it. Draft "
_COMMENT_COLUMN = 64
_WIDTH = 118
_SECTIONS = {
    "feature": "Scored. `monotone` is what risk may do as the value grows. Each may also take a minimum and a maximum.",
    "protected": 'Protected: watched, not scored. To score one where the law allows, add scored_because = "...".',
    "other roles": "Not scored, but used.",
    "lender": "Set by your own decision. If an applicant arrives with one, remove its role and reason.",
    "suspect": "Leakage suspects. If one is known at the time of the decision, replace its role and reason with\n"
    '# let_in_because = "...", which the approver will see.',
    "excluded": "Excluded.",
}


@dataclass(frozen=True)
class RecipeDraft:
    name: str
    book: dict[str, tuple[Any, str]]
    """Each setting, with its reason."""
    target: TargetDraft
    columns: Sequence[ColumnDraft]
    split: tuple[str, str]
    remarks: Sequence[str]
    timing: dict[str, tuple[Any, str]]
    pool: Sequence[str]
    """The paths of further books."""
    factors: Sequence[FactorDraft] = ()
    imported: Mapping[str, Mapping[str, Any]] | None = None
    """The tables that take the place of the split and the learner."""


def recipe_text(choices: RecipeDraft) -> str:
    body = "\n".join(_lines(choices)) + "\n\n"
    return f"{body}{_CHECKSUM_PREFIX}{_digest(body)}\n"


def is_unedited(text: str) -> bool:
    body, prefix, digest = text.rpartition(_CHECKSUM_PREFIX)
    return bool(prefix) and digest.strip() == _digest(body)


def section_of(column: ColumnDraft) -> str:
    if column.why.startswith(LEAK_REASON):
        return "suspect"
    if column.why.startswith(LENDER_REASON):
        return "lender"
    return column.role if column.role in _SECTIONS else "other roles"


def _lines(choices: RecipeDraft) -> Iterator[str]:
    yield "# Drafted by `tierline init`. Every choice is a guess from the book: read it before `tierline train`."
    yield from (f"# {_one_line(remark)}" for remark in choices.remarks)
    yield f"\nformat = {RECIPE_FORMAT}\nname = {_value(choices.name)}\n\n[book]"
    yield from _settings(choices.book)
    yield from (f"\n[[pool]]\npath = {_value(path)}" for path in choices.pool)
    yield f"\n[target]\ncolumn = {_value(choices.target.column)}"
    for name, values in choices.target.lists.items():
        if values:
            yield f"{name} = ["
            yield from (_commented(f"    {_value(it.value)},", f"{it.rows:,} rows; {it.why}") for it in values)
            yield "]"
    if choices.timing:
        yield "\n[timing]"
        yield from _settings(choices.timing)
    yield "\n[columns]"
    for section, heading in _SECTIONS.items():
        if members := [column for column in choices.columns if section_of(column) == section]:
            yield f"# {heading}"
            yield from map(_column, members)
            yield ""
    if derived := [factor for factor in choices.factors if factor.column is None]:
        yield "[derived]"
        yield from (_commented(f"{_key(it.name)} = {_value(it.settings)}", it.why) for it in derived)
        yield ""
    yield "# To compare the model with the score that you use today, name its column:"
    yield '# [present_score]\n# column = "..."\n# higher_is = "safer"\n'
    for name, settings in (choices.imported or {}).items():
        yield from (f"[{name}]", *(f"{key} = {_value(value)}" for key, value in settings.items()), "")
    if not choices.imported:
        yield "[split]"
        yield _commented(f"by = {_value(choices.split[0])}", choices.split[1])
        yield "\n[learner]"
        yield _commented('name = "auto"', "Picks among exactly explainable models, on the training rows only.")
    yield from _reasons(choices.factors)


def _settings(settings: dict[str, tuple[Any, str]]) -> Iterator[str]:
    return (_commented(f"{key} = {_value(value)}", why) for key, (value, why) in settings.items())


def _reasons(factors: Sequence[FactorDraft]) -> Iterator[str]:
    yield "\n# What applicants are told. Read each sentence, and put it in your own words."
    if unnamed := [_one_line(factor.name) for factor in factors if factor.meaning is None]:
        note = f"Give a label and a sentence to these, whose names init could not read: {', '.join(unnamed)}"
        yield from (f"# {line}" for line in textwrap.wrap(note, _WIDTH))
    for factor in factors:
        if factor.reasons:
            yield f"\n[reasons.{_key(factor.name)}]"
            yield from (f"{key} = {_value(text)}" for key, text in factor.reasons.items())


def _column(column: ColumnDraft) -> str:
    settings: dict[str, Any] = {} if column.role == "feature" else {"role": column.role}
    if column.role not in ("date", "weight"):
        settings["type"] = column.kind
    settings |= column.settings
    if column.role == "excluded":
        return f"{_key(column.name)} = {_value(settings | {'reason': _one_line(column.why)})}"
    return _commented(f"{_key(column.name)} = {_value(settings)}", column.why)


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(key)} = {_value(it)}" for key, it in value.items() if it is not None) + " }"
    # tomlkit writes the escape character as TOML 1.1 does, which Python's reader refuses.
    return "\\\\".join(part.replace("\\e", "\\u001b") for part in tomlkit.item(value).as_string().split("\\\\"))


def _key(name: str) -> str:
    return name if name.isascii() and name.replace("_", "").isalnum() else _value(name)


def _commented(entry: str, why: str) -> str:
    return f"{entry:<{_COMMENT_COLUMN - 2}}  # {_one_line(why)}" if why else entry


def _one_line(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)


def _digest(body: str) -> str:
    return hashlib.sha256(body.encode()).hexdigest()[:12]
