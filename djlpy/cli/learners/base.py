"""What the commands ask of a model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from numpy.typing import NDArray

from djlpy.ndarray.manager import NDManager

Array = NDArray[Any]
State = tuple[dict[str, Any], dict[str, Array]]


class Placement(NamedTuple):
    """Where a model runs. None leaves it to DJLPY_BACKEND and DJLPY_DEVICE."""

    backend: str | None = None
    device: str | None = None

    def new_manager(self) -> NDManager:
        """Return a base manager there."""
        return NDManager.new_base_manager(backend=self.backend, device=self.device)


@dataclass(frozen=True)
class Settings:
    """What the user chose for a fit. `layers` is None for the default depth."""

    placement: Placement
    seed: int
    layers: int | None


class Learner(ABC):
    """A fitted model. Rows are unscaled, with NaN for a missing number."""

    @classmethod
    @abstractmethod
    def fit(cls, rows: Array, labels: Array, groups: Array | None, settings: Settings) -> Self:
        """Learn class numbers or amounts."""

    def refit(self, rows: Array, labels: Array, groups: Array | None, settings: Settings) -> Self:
        """Return a model of these rows, which include the ones that this model learnt from."""
        return self.fit(rows, labels, groups, settings)

    def rivals(self, settings: Settings) -> dict[str, "Learner"]:
        """Return simpler models of the same rows, by name, to score beside this one."""
        return {}

    @classmethod
    @abstractmethod
    def from_state(
        cls, metadata: dict[str, Any], arrays: Mapping[str, Array], placement: Placement
    ) -> Self:
        """Rebuild the model from its `state`."""

    @abstractmethod
    def state(self) -> State:
        """Return what JSON can hold, and the arrays."""

    @abstractmethod
    def outputs(self, rows: Array) -> Array:
        """Return each row's probability of each class number, or its predicted amount."""

    @abstractmethod
    def features(self, rows: Array) -> Array:
        """Return what the model's last step sees."""

    def predict(self, rows: Array) -> Array:
        """Return each row's class number or amount."""
        outputs = self.outputs(rows)
        return outputs.argmax(axis=1) if outputs.ndim == 2 else outputs

    def curve(self) -> Any:
        """Return a matplotlib figure of how the fit went, or None if it had no steps."""
        return None
