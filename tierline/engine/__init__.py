"""The model forms that every learner is exported to, and their kernels."""

from collections.abc import Mapping
from typing import Any

from tierline.engine.form import Arrays, Form

FORMS: dict[str, type[Form]] = {}


def restore_form(kind: str, settings: Mapping[str, Any], arrays: Arrays) -> Form:
    if kind not in FORMS:
        raise ValueError(f"it holds an unknown kind of model, {kind!r}")
    return FORMS[kind].from_parts(settings, arrays)
