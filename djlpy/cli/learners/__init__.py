"""The choices of `--model`, behind one interface on NumPy arrays."""

import importlib

from djlpy.cli.learners.base import Learner, Placement, Settings

# Imported when chosen, so that no model waits for another's imports.
LEARNERS = {
    "redunet": ("redunet", "ReduNet"),
    "softmax": ("networks", "Softmax"),
    "mlp": ("networks", "Mlp"),
    "linear": ("linear", "LeastSquares"),
}


def learner_class(name: str) -> type[Learner]:
    """Return the class that `--model name` stands for."""
    module, class_name = LEARNERS[name]
    found: type[Learner] = getattr(importlib.import_module(f"{__name__}.{module}"), class_name)
    return found


__all__ = ["LEARNERS", "Learner", "Placement", "Settings", "learner_class"]
