"""The base of every stored description (bundle parts, recipes, policies), reading one from TOML, and decoding text."""

import math
import os
import re
import tomllib
from pathlib import Path
from typing import Any, Self, TypeVar

from charset_normalizer import CharsetMatch, from_bytes
from pydantic import BaseModel, ConfigDict, ValidationError

from tierline.errors import TierlineError

MAX_TOML_BYTES = 2_000_000
MAX_KEY_PARTS = 32
_PROBLEMS_SHOWN = 8
# tomllib's time and memory grow with the square of a dotted key's length.
_LONG_KEY = re.compile(rf"""(?:\.[ \t]*(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*){{{MAX_KEY_PARTS}}}""")


class Document(BaseModel):
    """A stored description. It is immutable and finite, and a misspelt key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def changed(self, **changes: Any) -> Self:
        """Return a copy that, unlike one by `model_copy`, is checked and keeps nothing that was cached."""
        return self.model_validate({name: getattr(self, name) for name in type(self).model_fields} | changes)


D = TypeVar("D", bound=Document)


def match_encoding(content: bytes) -> CharsetMatch | None:
    """Find the encoding of a user's bytes: UTF-16 if they are marked so, else UTF-8 if valid, else Windows-1252."""
    # One byte is too little to judge as prose. Judged so, tables of codes and symbols are refused or misread.
    encodings = ["utf_8", "utf_16", "cp1252"]
    # Words such as charset=windows-1252 in a user's text declare nothing about it.
    return from_bytes(
        content, cp_isolation=encodings, steps=1, chunk_size=1, threshold=math.inf, preemptive_behaviour=False
    ).best()


def decode_text(content: bytes) -> str | None:
    """Return the text in a user's bytes, or None if they are not text."""
    match = match_encoding(content)
    return None if match is None else str(match)


def read_toml_text(path: str | os.PathLike[str], error: type[TierlineError]) -> str:
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_TOML_BYTES + 1)
    except OSError as problem:
        raise error(f"Cannot open {path}: {problem.strerror}. Check the path.") from None
    if len(content) > MAX_TOML_BYTES:
        raise error(f"{path} is over the limit of {MAX_TOML_BYTES:,} bytes. Check that it is the right file.")
    text = decode_text(content)
    if text is None:
        raise error(f"{path} is not a text file. Save it as TOML, in UTF-8.")
    return text


def parse_toml(text: str, shape: type[D], subject: str, error: type[TierlineError]) -> D:
    """Check TOML against a document class. `subject` opens the message, as in "The policy"."""
    if len(text) > MAX_TOML_BYTES:
        raise error(f"{subject} is over the limit of {MAX_TOML_BYTES:,} bytes.")
    if _LONG_KEY.search(text):
        raise error(f"{subject} has a dotted key with over the limit of {MAX_KEY_PARTS} parts.")
    try:
        return shape.model_validate(tomllib.loads(text))
    except ValidationError as problem:
        raise error(f"{subject} needs correcting: {describe(problem)}.") from None
    except ValueError as problem:
        raise error(f"{subject} is not valid TOML: {problem}.") from None
    except RecursionError:
        raise error(f"{subject} is nested too deeply to read.") from None


def describe(error: ValidationError) -> str:
    """List what pydantic refused, by place and without the refused values."""
    problems = []
    for item in error.errors(include_input=False, include_url=False)[:_PROBLEMS_SHOWN]:
        message = item["msg"].removeprefix("Value error, ").rstrip(".")
        # Pydantic names Python's types, which whoever wrote the file has not met.
        message = re.sub(r"^(Input|String|Tuple|List|Dictionary) should", "must", message).replace(
            " after validation", ""
        )
        if item["type"] == "extra_forbidden":
            message = "no such setting; check its spelling and the table that it is in"
        place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in item["loc"])
        problems.append(f"{place}: {message}" if place else message)
    if error.error_count() > _PROBLEMS_SHOWN:
        problems.append(f"and {error.error_count() - _PROBLEMS_SHOWN} more")
    return "; ".join(problems)
