"""The model forms that every learner is exported to, and their kernels."""

from collections.abc import Mapping
from typing import Any

from tierline.engine.form import Arrays, Form
from tierline.engine.knn import Knn
from tierline.engine.mlp import Mlp
from tierline.engine.svm import Svm
from tierline.engine.weighted_sum import EXACT_FORMS, WeightedSum

FORMS: dict[str, type[Form]] = EXACT_FORMS | {form.kind: form for form in (WeightedSum, Mlp, Svm, Knn)}


def restore_form(kind: str, settings: Mapping[str, Any], arrays: Arrays) -> Form:
    if kind not in FORMS:
        raise ValueError(f"it holds an unknown kind of model, {kind!r}")
    return FORMS[kind].from_parts(settings, arrays)
