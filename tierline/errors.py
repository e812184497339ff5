"""Errors that a user can act on. Their messages name the cause and the remedy, and no applicant's values."""

from collections.abc import Sequence
from dataclasses import dataclass


class TierlineError(Exception):
    """The base of every error that is shown to a user as a message, not a traceback."""


class BadBundle(TierlineError):
    """A bundle is damaged, inconsistent or from a newer release."""


class BadPolicy(TierlineError):
    """A policy cannot be read, or does not fit its bundle."""


class BadTable(TierlineError):
    """A file or frame of loans or applicants cannot be read."""


class BadValue(TierlineError, ValueError):
    """One value cannot be read. The message completes a sentence that starts with the field's name."""


@dataclass(frozen=True, slots=True)
class FieldProblem:
    field: str
    message: str

    def __str__(self) -> str:
        return f"{self.field} {self.message}"


class InvalidApplicant(TierlineError):
    """An applicant's record was refused, with a problem for each field at fault."""

    def __init__(self, problems: Sequence[FieldProblem]) -> None:
        super().__init__(problems)
        self.problems = tuple(problems)

    def __str__(self) -> str:
        return "; ".join(map(str, self.problems))
