"""The catalogue of reasons.

Every reason that a model and policy can give is worded once, here. Scoring picks positions in the catalogue, so a file
of a million rows builds no strings.
"""

from collections.abc import Sequence

import numpy as np

from tierline.bundle.contents import Bundle
from tierline.decision import MAX_REASONS, Reason
from tierline.policy.document import Policy
from tierline.runtime.arrays import Integers, kernel
from tierline.scoring.adverse import NO_REASON, AdverseFactors
from tierline.scoring.own_codes import OwnCodes
from tierline.scoring.sentences import word_factors

STOPPED = Reason("stopped", None, "Automatic decisions are paused, so a person will decide")
OVERALL = Reason("overall_risk", None, "The application as a whole is above the lender's limit for risk")


class ReasonCatalogue:
    """Every possible reason, in order: the stop switch, rules, flags, each factor's, and the overall one."""

    def __init__(
        self, bundle: Bundle, policy: Policy, rules: Sequence[Reason], flags: Sequence[Sequence[Reason]]
    ) -> None:
        self.reasons = [STOPPED, *rules]
        self._first_flag = len(self.reasons)
        self._flags_per_factor = len(flags[0])
        self.reasons += [flag for factor_flags in flags for flag in factor_flags]
        by_factor, first = word_factors(bundle, policy), len(self.reasons)
        self.sentences = dict(enumerate((sentence for own in by_factor for sentence in own), first))
        """Those of the factors, by position."""
        self.reasons += [*(sentence.reason for sentence in self.sentences.values()), OVERALL]
        chooser = OwnCodes if bundle.reason_codes else AdverseFactors
        self.adverse = chooser(bundle, by_factor, first, len(self.reasons) - 1)

    def from_policy(self, stopped: bool, fired: Integers, flags: Integers) -> Integers:
        """Rows by `MAX_REASONS`: positions for the stop switch, rules and flags, then `NO_REASON`."""
        return _from_policy(stopped, fired, flags, self._first_flag, self._flags_per_factor)


@kernel
def _from_policy(stopped: bool, fired: Integers, flags: Integers, first_flag: int, per_factor: int) -> Integers:
    chosen = np.full((len(flags), MAX_REASONS), NO_REASON, np.int32)
    for row in range(len(flags)):
        count = 0
        if stopped:
            chosen[row, 0], count = 0, 1
        for index in range(fired.shape[1]):
            if fired[row, index] and count < MAX_REASONS:
                chosen[row, count] = 1 + index
                count += 1
        for column in range(flags.shape[1]):
            if flags[row, column] and count < MAX_REASONS:
                chosen[row, count] = first_flag + column * per_factor + flags[row, column] - 1
                count += 1
    return chosen
