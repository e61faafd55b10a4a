"""Classifiers that read ReduNet features as they are meant: as directions and subspaces."""

import math
from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from djlpy.errors import DataError, InvalidArgumentError, StateError
from djlpy.ndarray.array import NDArray
from djlpy.redunet import inputs
from djlpy.redunet.rows import Rows, block_rows
from djlpy.redunet.spectrum import rescaled, stacked


class _Classifier(ABC):
    """Each sample is flattened and scaled to length one. Labels are any whole numbers from 0."""

    _classes: NDArray | None = None

    def fit(self, features: NDArray, labels: object) -> Self:
        """Learn from labelled features. What is kept belongs to their base manager."""
        samples = inputs.samples_in(features)
        if not samples.count:
            raise DataError(f"{type(self).__name__} needs at least one sample to fit.")
        known = inputs.checked_labels(labels, samples.count, None)
        manager, (classes, numbers) = features.manager.base, np.unique(known, return_inverse=True)
        rows = samples.read_into(Rows(manager, samples.dtype, samples.shape), samples.count)
        self._fit(manager.attach(_directions(rows[0])), numbers)
        self._classes, self._shape, self._dtype = manager.create(classes), samples.shape, rows.dtype
        self._row_bytes = max(samples.count, math.prod(samples.shape)) * rows.dtype.itemsize
        return self

    def predict(self, features: NDArray) -> NDArray:
        """Each sample's label."""
        if self._classes is None:
            raise StateError(f"Call {type(self).__name__}.fit before predicting.")
        samples = inputs.samples_in(features)
        inputs.expect_shape(samples.shape, self._shape)
        rows = Rows(samples.manager_beside(self._classes.manager), self._dtype, ())
        samples.read_into(rows, block_rows(self._row_bytes))
        rows.update(lambda x: self._scores(_directions(x)).argmax(1).to_type(self._dtype))
        return features.manager.attach(self._classes.take(rows.joined().to_type("int64")))

    def score(self, features: NDArray, labels: object) -> float:
        """The share of samples whose label is predicted."""
        predicted = self.predict(features).to_numpy()
        return float(np.mean(predicted == inputs.checked_labels(labels, len(predicted), None)))

    @abstractmethod
    def _fit(self, z: NDArray, labels: inputs.Labels) -> None: ...

    @abstractmethod
    def _scores(self, z: NDArray) -> NDArray: ...


def _directions(x: NDArray) -> NDArray:
    return rescaled(x.flatten(1)).normalize()


class NearestSubspace(_Classifier):
    """Choose the class whose `rank` principal directions, through the origin, are nearest."""

    def __init__(self, rank: int = 1) -> None:
        self.rank = inputs.whole(rank, "rank")

    def _fit(self, z: NDArray, labels: inputs.Labels) -> None:
        bases = []
        for j in range(labels.max() + 1):
            members = z.take(z.manager.create(np.flatnonzero(labels == j)), 0)
            _, sizes, directions = members.svd()
            # Directions that the class does not span are arbitrary, and would attract strangers.
            is_spanned = sizes > sizes[0] * float(np.finfo(z.dtype).eps) * min(members.shape)
            if self.rank >= z.shape[1] and is_spanned.sum().item() == z.shape[1]:
                raise InvalidArgumentError(
                    f"rank must be below the {z.shape[1]} columns of the features, or a class's "
                    f"subspace holds every sample; received {self.rank}."
                )
            bases.append(directions[: self.rank].mT * is_spanned[: self.rank])
        self._bases = bases

    def _scores(self, z: NDArray) -> NDArray:
        return stacked([(z @ basis).norm(axis=1) for basis in self._bases], 1)


class CosineKNN(_Classifier):
    """A vote of the `k` samples with the largest cosine. In a tie, the nearer voters win."""

    def __init__(self, k: int = 5) -> None:
        self.k = inputs.whole(k, "k")

    def _fit(self, z: NDArray, labels: inputs.Labels) -> None:
        self._known, self._labels, self._count = z, z.manager.create(labels), int(labels.max()) + 1

    def _scores(self, z: NDArray) -> NDArray:
        k = min(self.k, self._known.shape[0])
        cosines, nearest = (z @ self._known.mT).top_k(k)
        votes = self._labels.take(nearest).one_hot(self._count, z.dtype)
        return (votes * (1 + cosines / (4 * k)).expand_dims(2)).sum(1)
