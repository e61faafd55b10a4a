"""Every way through a layer gives the plain reference's numbers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from djlpy.redunet import (
    Architecture,
    Fourier1D,
    Fourier2D,
    Operators,
    Vector,
    budget,
    mover,
    passes,
    tiny,
)

BLOCKS = {1: Vector, 2: Fourier1D, 3: Fourier2D}
TOLERANCES = {"float64": 1e-9, "float32": 1e-3}

# Class sizes, a sample's shape, layers and λ.
CASES = {
    "tiny": ((20, 7, 13), (4,), 12, 500),
    "tiny and soft": ((20, 1, 13), (6,), 12, 0.3),
    "dense": ((60, 45, 80), (40,), 3, 500),
    "dense and soft": ((60, 45, 80), (40,), 3, 0.05),
    "compiled step": ((30, 3), (36,), 12, 1),
    "fewer rows than columns": ((9, 1, 14), (120,), 3, 500),
    "fewer rows than columns, soft": ((9, 1, 14), (120,), 3, 0.01),
    "both forms": ((70, 3, 12), (50,), 3, 500),
    "families in any order": ((3, 70, 12, 1, 9, 30, 12, 2), (50,), 3, 1),
    "no memberships": ((30, 40), (40,), 2, 0),
    "one class": ((50,), (40,), 2, 500),
    "even signal": ((9, 1, 14), (3, 8), 3, 500),
    "odd signal": ((9, 2, 14), (6, 7), 3, 2),
    "signal of one": ((9, 5), (3, 1), 2, 500),
    "low-rank signal": ((2, 1, 3), (20, 6), 3, 500),
    "even by odd image": ((9, 1, 6), (4, 4, 5), 3, 500),
    "odd by even image": ((9, 3, 6), (2, 3, 6), 3, 1),
}
SCREENED = {
    "probes": ((400, 250, 30, 420), (128,), 2, 500),
    "probes, partly soft": ((400, 250, 330, 120), (128,), 2, 50),
    "probes on signals": ((400, 350, 300), (96, 2), 1, 500),
    "the lengths themselves": ((700, 900, 5, 800, 900, 900, 900, 950), (50,), 2, 500),
    "floors of factors": ((95, 130, 60, 75), (280,), 2, 500),
    "floors of factors on images": ((10, 12, 1, 9), (40, 12, 12), 2, 500),
}


@pytest.fixture(autouse=True)
def only_narrow_cases_are_tiny(monkeypatch):
    """So that cases which are quick to run take the other ways too."""
    monkeypatch.setattr(tiny, "_MOST_CHANNELS", 32)


def check_against(plain, manager, classes, case, dtype):
    counts, shape, layers, lmbda = case
    x, labels, new = classes(counts, shape, new=sum(counts))
    settings = {"eta": 0.1, "eps": 0.2, "lmbda": lmbda}
    features, network, rates = plain.construct(np, x, labels, layers, **settings)
    model = Architecture([BLOCKS[len(shape)](layers, **settings)])
    found = model(manager.create(x, dtype), manager.create(labels))
    assert found.dtype == dtype
    tolerance = TOLERANCES[dtype]
    assert_allclose(found.to_numpy(), features, rtol=0, atol=tolerance)
    found = model(manager.create(new, dtype)).to_numpy()
    assert_allclose(found, plain.apply(np, new, network), rtol=0, atol=tolerance)
    expansion, compression = np.transpose(rates)
    assert_allclose(model.loss_dict["loss_expd"], expansion, rtol=tolerance)
    assert_allclose(model.loss_dict["loss_comp"], compression, rtol=tolerance)
    assert_allclose(model.loss_dict["loss_total"], expansion - compression, atol=100 * tolerance)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("name", CASES)
def test_matches_the_plain_reference(plain, manager, classes, name, dtype):
    check_against(plain, manager, classes, CASES[name], dtype)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("counts", [(60, 45), (9, 1, 14)])
def test_the_widest_tiny_layers(plain, manager, classes, monkeypatch, counts, dtype):
    monkeypatch.undo()
    monkeypatch.setattr(passes, "_RUN_BYTES", 1)
    assert tiny.is_tiny(Vector(1).recipe((64,), counts))
    check_against(plain, manager, classes, (counts, (64,), 3, 500), dtype)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("name", SCREENED)
def test_screening_skips_products_and_changes_nothing(
    plain, manager, classes, monkeypatch, name, dtype
):
    shares = []

    def counting(z, operators, floors=None, step=mover.step):
        outcome = step(z, operators, floors)
        shares.append(outcome.products / outcome.lengths.size)
        return outcome

    monkeypatch.setattr(mover, "step", counting)
    check_against(plain, manager, classes, SCREENED[name], dtype)
    assert shares[0] < 1


@pytest.mark.parametrize("name", ["tiny", "both forms", "fewer rows than columns", "odd signal"])
def test_row_blocks_change_nothing(plain, manager, classes, monkeypatch, name):
    monkeypatch.setattr(budget, "block_rows", lambda *_: 4)
    check_against(plain, manager, classes, CASES[name], "float64")


@pytest.mark.parametrize("name", ["tiny", "dense and soft", "compiled step", "odd signal"])
def test_taking_a_block_in_parts_changes_nothing(plain, manager, classes, monkeypatch, name):
    for module in (mover, tiny):
        monkeypatch.setattr(module, "block_rows", lambda *_: 9)
    check_against(plain, manager, classes, CASES[name], "float64")


@pytest.mark.parametrize("name", ["iris", "fourier1d", "fourier2d"])
def test_matches_the_authors_code(manager, shared_data, name):
    known = np.load(shared_data / "reference" / f"{name}.npz")
    settings = [known[key].item() for key in ("layers", "eta", "eps", "lmbda")]
    model = Architecture([BLOCKS[known["x_train"].ndim - 1](*settings)], manager=manager)
    train = model(known["x_train"], known["y_train"]).to_numpy()
    assert_allclose(train, known["z_train"], rtol=0, atol=1e-9)
    assert_allclose(model(known["x_test"]).to_numpy(), known["z_test"], rtol=0, atol=1e-9)


@pytest.mark.parametrize(("shape", "shift"), [((3, 9), (4,)), ((3, 4, 5), (1, 3))])
def test_shifting_a_sample_shifts_its_features(manager, classes, shape, shift):
    x, labels, new = classes((8, 5), shape)
    model = Architecture([BLOCKS[len(shape)](3)], manager=manager)
    model(x, labels)
    axes = tuple(range(2, x.ndim))
    expected = np.roll(model(new).to_numpy(), shift, axes)
    assert_allclose(model(np.roll(new, shift, axes)).to_numpy(), expected, atol=1e-12)


@pytest.mark.parametrize("length", [5, 6])
def test_a_signal_layer_is_a_vector_layer_on_all_shifts(manager, classes, length):
    x, labels, _ = classes((6, 4), (3, length))
    shifts = np.concatenate([np.roll(x, shift, 2) for shift in range(length)])
    signal = Architecture([Fourier1D(3, 0.2, 0.1, 2)], manager=manager)
    vector = Architecture([Vector(3, 0.2 * length, 0.1 * length, 2 * length)], manager=manager)
    expected = vector(shifts.reshape(len(shifts), -1), np.tile(labels, length)).to_numpy()
    assert_allclose(signal(x, labels).to_numpy().reshape(10, -1), expected[:10], atol=1e-10)


def unit(x):
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def inverses(z, labels, eps):
    """α and (I + αZᵀZ)⁻¹ for all samples, then for each class."""
    for part in [z, *(z[labels == j] for j in range(labels.max() + 1))]:
        alpha = z.shape[1] / (len(part) * eps)
        yield alpha, np.linalg.inv(np.eye(z.shape[1]) + alpha * part.T @ part)


@pytest.mark.parametrize("columns", [5, 40])
def test_relative_operators_lack_their_alpha(manager, classes, columns):
    x, labels, _ = classes((30, 4), (columns,))
    z = unit(x)
    expanded, *compressed = (z @ inverse for _, inverse in inverses(z, labels, 0.1))
    weights = np.exp(-3 * np.linalg.norm(compressed, axis=2))
    weights *= np.array([[30], [4]]) / 34 / weights.sum(0)
    expected = unit(z + 0.5 * (expanded - np.einsum("jm,jmd->md", weights, compressed)))
    model = Architecture([Vector(1, lmbda=3, relative=True)], manager=manager)
    assert_allclose(model(x, labels).to_numpy(), expected, atol=1e-12)
    reference = Architecture([Vector(0)], manager=manager)
    assert_allclose(reference(x, labels).to_numpy(), z, atol=1e-15)


def test_operators_by_themselves(manager, classes):
    x, labels, new = classes((30, 4), (20,))
    z, new = unit(x), unit(new)
    matrices = np.array([alpha * inverse for alpha, inverse in inverses(z, labels, 0.3)])
    built = Operators.build(manager.create(z), labels, eps=0.3)
    operators, given = Operators.from_state(*built.state(), manager), manager.create(new)
    assert [array.shape[1] for array in operators.arrays] == [20, 20, 4]
    assert_allclose(operators.expand(given).to_numpy(), new @ matrices[0], atol=1e-12)
    assert_allclose(operators.compress(given, 1).to_numpy(), new @ matrices[2], atol=1e-12)
    assert_allclose(
        operators.lengths(given).to_numpy().T, np.linalg.norm(new @ matrices[1:], axis=2)
    )
    assert_allclose(operators.spectra().to_numpy()[:, 0], np.linalg.eigvalsh(matrices)[:, ::-1])


@pytest.mark.parametrize("columns", [4, 40])
def test_only_a_samples_direction_counts(manager, classes, columns):
    x, labels, new = classes((30, 30), (columns,), new=3)
    model = Architecture([Vector(2)], manager=manager)
    model(x.astype("float32"), labels)
    scaled = model(new * [[1e30], [1e-30], [0]]).to_numpy()
    assert_allclose(scaled, model(new).to_numpy() * [[1], [1], [0]], atol=1e-5)
