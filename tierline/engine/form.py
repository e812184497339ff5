"""The interface of a model form: a fitted learner, reduced to data and a kernel."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from numpy.typing import NDArray

from tierline.arrays import Features, Floats

Arrays = Mapping[str, NDArray[Any]]


class Form(ABC):
    """Making a form checks all of its data and raises `ValueError`, because kernels check no indices.

    A row's results never depend on the rest of its batch, to the last bit.
    """

    kind: ClassVar[str]
    exact: ClassVar[bool] = True
    """Whether contributions are exact Shapley values, or a seeded sample."""
    n_features: int
    n_outputs: int

    @abstractmethod
    def outputs(self, features: Features) -> Floats:
        """Rows by outputs. A `Link` says what they mean."""

    @abstractmethod
    def contributions(self, features: Features, weights: Floats) -> Floats:
        """Rows by features: each feature's Shapley share of `outputs @ weights`, a weight for each output."""

    @property
    def explaining_cost(self) -> float:
        """Roughly the microseconds that one row's contributions take, worked out from the form's size."""
        return 1.0

    @abstractmethod
    def parts(self) -> tuple[dict[str, Any], Arrays]:
        """JSON settings and plain arrays, from which `from_parts` makes an equal form."""

    @classmethod
    @abstractmethod
    def from_parts(cls, settings: Mapping[str, Any], arrays: Arrays) -> Self: ...
