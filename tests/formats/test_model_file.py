import numpy as np
import pytest
import safetensors.numpy

from djlpy.errors import DTypeError, FormatError, InvalidArgumentError
from djlpy.formats import Deferred, ModelFile, save_model


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "model.safetensors"
    save_model(path, "test", 2, {"first": np.ones(4), "second": np.ones(4), "third": np.ones(4)})
    return path


def load(path, kind="test", version=2):
    with ModelFile(path, kind, version) as file:
        return file.read_all()


def test_arrays_come_back_in_order(path, awkward_arrays, assert_same):
    arrays = awkward_arrays | {"complex scalar": np.array(1j), "no complex": np.zeros(0, complex)}
    save_model(path, "test", 2, arrays)
    loaded = load(path)
    assert list(loaded) == list(arrays)
    for name, array in arrays.items():
        assert_same(loaded[name], array)


def test_the_safetensors_package_reads_the_file(path, awkward_arrays):
    save_model(path, "test", 2, awkward_arrays)
    loaded = safetensors.numpy.load_file(path)
    for name, array in awkward_arrays.items():
        expected = np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array
        np.testing.assert_array_equal(loaded[name], expected)


def test_metadata_comes_back_as_plain_values(path):
    save_model(path, "test", 2, {}, {"rate": np.float32(0.5), "names": ["é"], "n": np.arange(2)})
    with ModelFile(path, "test", 2) as file:
        assert file.metadata == {"rate": 0.5, "names": ["é"], "n": [0, 1]}


def test_what_cannot_be_saved_keeps_the_old_file(path):
    with pytest.raises(InvalidArgumentError, match="received a set"):
        save_model(path, "test", 2, {}, {"a": {1}})
    with pytest.raises(DTypeError, match="'names' has dtype object"):
        save_model(path, "test", 2, {"names": np.array([None])})
    assert list(load(path)) == ["first", "second", "third"]


def test_one_array_is_checked_by_name_and_shape(path):
    with ModelFile(path, "test", 2) as file:
        assert file.read("second", (4,)).tolist() == [1, 1, 1, 1]
        with pytest.raises(FormatError, match=r"'second' .* has shape \(4,\); expected \(2, 2\)"):
            file.read("second", (2, 2))
        with pytest.raises(FormatError, match="no array 'fourth'"):
            file.read("fourth")


def test_a_cut_file_names_the_first_array_that_is_cut(path):
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(FormatError, match=r"'second' .* is cut short"):
        ModelFile(path, "test", 2)


def test_every_truncation_is_refused(path):
    data = path.read_bytes()
    for length in range(len(data)):
        path.write_bytes(data[:length])
        with pytest.raises(FormatError, match="cut short"):
            load(path)


def test_kind_and_version_are_checked(path):
    with pytest.raises(FormatError, match="is a test file; expected a ReduNet file"):
        load(path, kind="ReduNet")
    with pytest.raises(FormatError, match=r"version 2, .* up to version 1"):
        load(path, version=1)


def test_other_files_are_refused(path):
    safetensors.numpy.save_file({"w": np.ones(2)}, path)
    with pytest.raises(FormatError, match="not saved by djlpy"):
        load(path)
    path.write_text("width,height\n1,2\n")
    with pytest.raises(FormatError, match="not a safetensors file"):
        load(path)


def test_seeded_damage(path, assert_survives_damage):
    def read(data):
        path.write_bytes(data)
        load(path)

    save_model(path, "test", 2, {"z": np.ones(2, complex), "w": np.ones((1, 2))}, {"a": 1})
    assert_survives_damage(read, path.read_bytes())


def test_deferred_arrays_are_read_once_and_in_order(path):
    arrays, order = {"a": np.arange(6).reshape(2, 3).T, "b": np.array([1j])}, []

    def deferred(name):
        array = arrays[name]
        return Deferred(array.shape, array.dtype, lambda: order.append(name) or array)

    save_model(path, "test", 2, {name: deferred(name) for name in arrays})
    assert order == ["a", "b"]
    np.testing.assert_equal(load(path), arrays)


def test_a_deferred_array_of_another_shape_leaves_the_old_file(path):
    wrong = Deferred((3,), np.dtype(float), lambda: np.ones(4))
    with pytest.raises(InvalidArgumentError, match=r"'w'.*\(3,\).*\(4,\)"):
        save_model(path, "test", 2, {"w": wrong})
    assert list(load(path)) == ["first", "second", "third"]


def test_a_pipe_is_read(path, piped):
    assert list(load(piped(path.read_bytes()))) == ["first", "second", "third"]
