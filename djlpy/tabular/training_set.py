"""Labelled rows, and the parts of a model that are built from them."""

from functools import cached_property

import numpy as np

from djlpy.ndarray.array import NDArray
from djlpy.redunet import Architecture, Operators, Vector
from djlpy.tabular.columns import Integers
from djlpy.tabular.lifting import Lifting
from djlpy.tabular.metric import MetricLearner
from djlpy.tabular.settings import Depth, Settings


class TrainingSet:
    """Coded rows, in `mixed_order`, so that the first few always stand for them all."""

    def __init__(self, x: NDArray, labels: Integers, seed: int) -> None:
        self.x, self._seed = x, seed
        self.classes, self.labels = np.unique(labels, return_inverse=True)

    def take(self, rows: Integers) -> NDArray:
        """Some of the coded rows."""
        return self.x[self.x.manager.create(rows)]

    def subset(self, rows: Integers) -> "TrainingSet":
        """Some of the rows, as a training set of their own."""
        return TrainingSet(self.take(rows), self.labels[rows], self._seed)

    @cached_property
    def learner(self) -> MetricLearner:
        """The source of metrics. Its cost is cubic, so it sees only the first rows."""
        rows = int(np.clip(len(self.x) // 2, 900, 2000))
        return MetricLearner(self.x[:rows], self.labels[:rows], self._seed)

    def lifting(self, settings: Settings) -> Lifting:
        """The lifting whose landmarks are the first rows."""
        metric = self.learner.metric(settings.rounds, settings.stretch)
        return Lifting.build(metric, self.x[: settings.components], settings.bandwidth)

    def eps(self, settings: Settings) -> float:
        """ReduNet's ε² for these rows."""
        rows = len(self.x)
        return settings.eps(rows, min(rows, settings.components), len(self.classes))

    def network(self, z: NDArray, settings: Settings, depth: Depth) -> tuple[Architecture, NDArray]:
        """Construct the layers on the lifted rows `z`, and give their features too."""
        block = Vector(
            depth.layers, eta=depth.eta, eps=self.eps(settings), lmbda=depth.lmbda, relative=True
        )
        network = Architecture([block], manager=z.manager, progress=False)
        return network, network(z, self.labels)

    def operators(self, z: NDArray, settings: Settings) -> Operators:
        """The operators of these rows' features `z`."""
        return Operators.build(z, self.labels, eps=self.eps(settings), relative=True)


def mixed_order(labels: Integers, rng: np.random.RandomState) -> Integers:
    """A shuffle in which every class comes at once, and then at its own even pace."""
    shuffled = rng.permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    counts = np.bincount(labels)
    ranks = np.arange(len(labels)) - np.repeat(counts.cumsum() - counts, counts)
    progress = np.empty(len(labels))
    progress[by_class] = ranks / np.repeat(counts, counts)
    # Ties fall to the shuffle, so that the classes' names do not matter.
    return shuffled[np.argsort(progress[shuffled], kind="stable")]
