"""The compiled models that every learner is exported to, and their kernels."""

from collections.abc import Mapping
from typing import Any

from tierline.engine.averaged import MEMBER_MODELS, Averaged
from tierline.engine.compiled_model import Arrays, CompiledModel

COMPILED_MODELS: dict[str, type[CompiledModel]] = MEMBER_MODELS | {Averaged.kind: Averaged}


def restore_compiled_model(kind: str, settings: Mapping[str, Any], arrays: Arrays) -> CompiledModel:
    if kind not in COMPILED_MODELS:
        raise ValueError(f"it holds an unknown kind of model, {kind!r}")
    return COMPILED_MODELS[kind].from_parts(settings, arrays)
