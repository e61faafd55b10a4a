"""A constructed ReduNet as a block, for backpropagation."""

import numpy as np

from djlpy.errors import InvalidArgumentError
from djlpy.ndarray.array import NDArray
from djlpy.nn import Block, Parameter
from djlpy.redunet import passes
from djlpy.redunet.architecture import Architecture
from djlpy.redunet.blocks import Layers
from djlpy.redunet.inputs import expect_shape
from djlpy.redunet.operators import Operators
from djlpy.redunet.plan import Plan
from djlpy.redunet.recipe import Recipe
from djlpy.redunet.spectrum import from_spectrum, stacked
from djlpy.redunet.step import step
from djlpy.redunet.store import Entry, Store


class ReduNetBlock(Block):
    """Computes `model(x)`, with a copy of every operator as a parameter.

    A low-rank operator stays so: its factor is trained. Lifting kernels stay fixed.
    """

    compilable = True
    __unwatched__ = (*Block.__unwatched__, "_plan", "_entries")

    def __init__(self, model: Architecture) -> None:
        if not isinstance(model, Architecture):
            raise InvalidArgumentError(f"Expected a constructed Architecture; received {model!r}.")
        store = model._constructed()
        self._plan, self._entries = store.plan, []
        self.layers: list[_Layer] = []
        for number, (block, rates) in enumerate(store.entries):
            run = store.read(number, store.manager)
            self.layers += [_Layer(run.layer(index)) for index in range(run.depth)]
            self._entries += [Entry(block, row) for row in np.split(rates, len(rates))]
        if not self.layers:
            raise InvalidArgumentError("The model has no layers to tune.")

    def forward(self, x: NDArray) -> NDArray:
        """The features."""
        plan, manager = self._plan, x.manager
        expect_shape(x.shape[1:], plan.shapes[0])
        x = x.to_type(self.layers[0].operators[0].array.dtype)
        for index, block in enumerate(plan.blocks):
            if isinstance(block, Layers):
                z = passes.entering(plan.shapes[index + 1], x)
                for entry, layer in zip(self._entries, self.layers, strict=True):
                    z = layer(z) if entry.block == index else z
                x = from_spectrum(z, plan.recipes[index].signal)
            else:
                x = block(x)
        return manager.attach(x)

    def architecture(self) -> Architecture:
        """A model with the parameters as they are now, to apply at full speed or to save.

        Its `loss_dict` is empty, since the recorded rates were those of the untuned layers.
        """
        plan, like = self._plan, self.layers[0].operators[0].array
        store = Store(Plan(plan.blocks, plan.shapes[0], plan.counts, like.dtype), like.manager)
        for entry, layer in zip(self._entries, self.layers, strict=True):
            arrays = [array.stop_gradient() for array in layer.arrays()]
            store.append(entry, Operators(store.plan.recipes[entry.block], arrays))
        return Architecture._holding(store, passes.History().loss_dict())


class _Layer(Block):
    """One layer. A complex operator is held as its real and imaginary parts, stacked."""

    compilable = True
    __unwatched__ = (*Block.__unwatched__, "_recipe")

    def __init__(self, operators: Operators) -> None:
        self._recipe: Recipe = operators.recipe
        self.operators = [_parameter(array) for array in operators.arrays]

    def arrays(self) -> list[NDArray]:
        held = [parameter.array for parameter in self.operators]
        return [parts[0].complex(parts[1]) for parts in held] if self._recipe.signal else held

    def forward(self, z: NDArray) -> NDArray:
        return step(z, Operators(self._recipe, self.arrays())).z


def _parameter(array: NDArray) -> Parameter:
    value = stacked([array.real(), array.imag()]) if array.dtype.kind == "c" else array.duplicate()
    parameter = Parameter(value.shape)
    parameter._hold(value)
    return parameter
