"""The fitted way from a table's rows to features and probabilities."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self, TypeAlias

import numpy as np

from djlpy.ndarray.array import NDArray
from djlpy.ndarray.manager import NDManager
from djlpy.redunet import Architecture, Operators
from djlpy.tabular.calibration import Calibration
from djlpy.tabular.columns import ColumnCode, Floats
from djlpy.tabular.lifting import Lifting
from djlpy.tabular.metric import Metric

Arrays: TypeAlias = Mapping[str, np.ndarray]
State: TypeAlias = tuple[dict[str, Any], dict[str, np.ndarray]]

_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Pipeline:
    """Code the columns, lift, run the layers and, in a classifier, take the memberships."""

    manager: NDManager
    code: ColumnCode
    lifting: Lifting
    network: Architecture
    operators: Operators | None
    """Those of the training rows' features, after the last layer."""
    calibration: Calibration

    def features(self, x: Floats) -> Floats:
        """The unit-length output of the last layer."""
        return self._in_blocks(x, lambda z: z)

    def probabilities(self, x: Floats) -> Floats:
        """Each row's membership of each class."""
        assert self.operators is not None
        return self.calibration(self._in_blocks(x, self.operators.lengths).astype(np.float64))

    def _in_blocks(self, x: Floats, finish: Callable[[NDArray], NDArray]) -> Floats:
        results = []
        for start in range(0, len(x), _BLOCK_ROWS):
            coded = self.code(x[start : start + _BLOCK_ROWS], self.lifting.centre.dtype)
            z = self.network(self.lifting(self.manager.create(coded, copy=False)))
            results.append(finish(z).to_numpy())
        return np.concatenate(results)

    def state(self) -> State:
        """What JSON can hold, and NumPy arrays by name."""
        metadata: dict[str, Any] = {"lmbda": self.calibration.lmbda, "operators": None}
        parts = {
            "code": _arrays_of(self.code),
            "metric": _arrays_of(self.lifting.metric),
            "lifting": _arrays_of(self.lifting),
            "calibration": _arrays_of(self.calibration),
        }
        metadata["network"], parts["network"] = self.network.state()
        if self.operators is not None:
            metadata["operators"], parts["operators"] = self.operators.state()
        return metadata, {f"{part}.{name}": a for part in parts for name, a in parts[part].items()}

    @classmethod
    def from_state(cls, metadata: Mapping[str, Any], arrays: Arrays, manager: NDManager) -> Self:
        """Undo `state`."""

        def part(prefix: str) -> dict[str, Any]:
            names = (name for name in arrays if name.startswith(f"{prefix}."))
            return {name.removeprefix(f"{prefix}."): arrays[name] for name in names}

        def created(prefix: str) -> dict[str, NDArray]:
            return {name: manager.create(array) for name, array in part(prefix).items()}

        network = Architecture.from_state(metadata["network"], part("network"), manager)
        network.progress = False
        operators = metadata["operators"]
        return cls(
            manager,
            ColumnCode(**part("code")),
            Lifting(Metric(**created("metric")), **created("lifting")),
            network,
            operators and Operators.from_state(operators, part("operators"), manager),
            Calibration(float(metadata["lmbda"]), **part("calibration")),
        )


def _arrays_of(part: Any) -> dict[str, np.ndarray]:
    values = {field.name: getattr(part, field.name) for field in fields(part)}
    return {name: np.array(a) for name, a in values.items() if isinstance(a, NDArray | np.ndarray)}
