"""The settings that users give, and those that the search chooses."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Given:
    """None leaves a setting to the search."""

    components: int | None = None
    bandwidth: float | None = None
    eps: float | None = None
    dtype: str = "float64"


@dataclass(frozen=True)
class Settings:
    """One candidate model."""

    components: int
    """The most features that the lifting may have."""
    rounds: int = 1
    """Of weighing the coordinates."""
    stretch: float = 0.25
    """The power to which the metric follows the slopes of the labels. 0 is not at all."""
    bandwidth: float = 1.0
    ridge: float = 0.2
    """1 / α_j for a class of average size. Unlike eps, it suits any number of rows."""
    fixed_eps: float | None = None

    def eps(self, rows: int, features: int, classes: int) -> float:
        """ReduNet's ε² for a problem of this size."""
        return self.fixed_eps or self.ridge * classes * features / rows


@dataclass(frozen=True)
class Depth:
    """The layers between the lifting and the features."""

    layers: int
    eta: float
    lmbda: float


CLASSIFYING = Depth(layers=2, eta=0.2, lmbda=50.0)
"""The default of `ReduNetClassifier` and of the command."""
