"""Change a policy's text without losing its comments or its layout."""

from typing import Any

import tomlkit

from tierline.policy.document import Cutoffs, parse_policy


def with_cutoffs(text: str, cutoffs: Cutoffs) -> str:
    """The same policy with other cut-offs. Raises `BadPolicy` unless `text` is a valid one."""
    present = parse_policy(text).cutoffs
    document: Any = tomlkit.parse(text)
    for tier, value in cutoffs:
        if value != getattr(present, tier):
            document["cutoffs"][tier] = value
    return tomlkit.dumps(document)
