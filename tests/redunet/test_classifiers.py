import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.neighbors import KNeighborsClassifier

from djlpy import errors
from djlpy.redunet import CosineKNN, NearestSubspace


def test_knn_votes_as_scikit_learns_does(manager, classes):
    x, labels, new = classes((40, 25), (6,), new=50, noise=2)
    expected = KNeighborsClassifier(5, metric="cosine").fit(x, labels * 7 + 2).predict(new)
    knn = CosineKNN(5).fit(manager.create(x), labels * 7 + 2)
    assert_array_equal(knn.predict(manager.create(new)).to_numpy(), expected)
    assert knn.score(manager.create(new), np.full(50, 9)) == np.mean(expected == 9)


def test_the_nearer_voter_breaks_a_tie(manager):
    knn = CosineKNN(5).fit(manager.create([[1.0, 0], [0, 1]]), [0, 1])
    assert knn.predict(manager.create([[1.0, 2], [2, 1]])).tolist() == [1, 0]


def test_nearest_subspace_has_the_least_residual(manager, classes):
    x, labels, new = classes((20, 15, 18), (2, 4), new=50, noise=2)
    z, flat = x.reshape(-1, 8), new.reshape(-1, 8)
    z = z / np.linalg.norm(z, axis=1, keepdims=True)
    bases = [np.linalg.eigh(z[labels == j].T @ z[labels == j])[1][:, -2:] for j in range(3)]
    expected = np.argmin([np.linalg.norm(flat - flat @ b @ b.T, axis=1) for b in bases], axis=0)
    found = NearestSubspace(2).fit(manager.create(x), labels).predict(manager.create(new))
    assert_array_equal(found.to_numpy(), expected)


def test_a_class_claims_no_direction_that_it_does_not_span(manager):
    x = manager.create([[1.0, 0], [2, 0], [0, 1], [0, 3]])
    assert NearestSubspace(2).fit(x, [0, 0, 1, 1]).score(x, [0, 0, 1, 1]) == 1


def test_predicting_needs_a_fit_of_the_same_shape(numpy_manager):
    with pytest.raises(errors.StateError, match="fit"):
        CosineKNN().predict(numpy_manager.ones((2, 3)))
    with pytest.raises(errors.ShapeError, match=r"\(m, 2\)"):
        CosineKNN().fit(numpy_manager.eye(2), [0, 1]).predict(numpy_manager.ones((2, 3)))


def test_a_subspace_that_holds_everything_is_refused(manager, classes):
    x, labels, _ = classes((10, 10), (3,))
    with pytest.raises(errors.InvalidArgumentError, match="below the 3 columns"):
        NearestSubspace(3).fit(manager.create(x), labels)
