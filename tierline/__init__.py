"""Train, import and validate credit models, and score applicants with them.

    result = tierline.train(loans, target="status", bad="Charged Off")
    result.save("models/cards.tierline")

    model = tierline.load("models/cards.tierline")
    decision = model.score({"income": 52000, "housing": "rent"})

Importing this package is cheap: the engine loads with the first model, and the learners only for training.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from tierline.decision import Counteroffer, Decision, Reason
from tierline.errors import BadBundle, BadPolicy, InvalidApplicant, TierlineError
from tierline.runtime import source_digest  # noqa: F401  # It notes when the package began to load.
from tierline.runtime.processor import require_supported_processor

if TYPE_CHECKING:
    from tierline.scoring.model import Model
    from tierline_training.notebook.calls import draft, import_model, train, validate

__all__ = [
    "BadBundle",
    "BadPolicy",
    "Counteroffer",
    "Decision",
    "InvalidApplicant",
    "Reason",
    "TierlineError",
    "draft",
    "import_model",
    "load",
    "train",
    "validate",
]

require_supported_processor()


def load(bundle: str | os.PathLike[str], policy: str | os.PathLike[str] | None = None) -> Model:
    """Open and check a bundle file. Without a policy file, the bundle's draft policy applies."""
    from tierline.bundle.archive import read_bundle
    from tierline.policy.document import read_policy
    from tierline.scoring.model import Model

    return Model(read_bundle(bundle), None if policy is None else read_policy(policy))


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'tierline' has no attribute {name!r}")
        from tierline_training.notebook import calls

        return getattr(calls, name)

    def __dir__() -> list[str]:
        return __all__
