import io
import json
import struct
import zipfile

import numpy as np
import pytest
import safetensors.numpy

from djlpy.errors import DTypeError, FormatError, InvalidArgumentError, LimitError
from djlpy.formats import decode_list, encode_list, load_list, save_list

every_format = pytest.mark.parametrize("format", ["ndlist", "npz", "safetensors"])
SAMPLE = [
    ("w", np.arange(1, 7, dtype="float32").reshape(2, 3)),
    (None, np.array([7, -8])),
    ("a_scalar", np.array(2.5)),
    ("mask", np.array([True, False])),
]


@pytest.fixture
def assert_same_list(assert_same):
    def check(actual, expected):
        assert [name for name, _ in actual] == [name for name, _ in expected]
        for (_, found), (_, array) in zip(actual, expected, strict=True):
            assert_same(found, array)

    return check


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def one_record(opening, sizes, ending, dtype=b"INT16"):
    shape = struct.pack(f">i{len(sizes)}qi", len(sizes), *sizes, 0)
    kinds = b"\0\5DENSE" + len(dtype).to_bytes(2) + dtype
    return b"\0\0\0\1\0\4NDAR" + opening + kinds + shape + ending


@every_format
def test_round_trip(format, awkward_arrays, assert_same_list):
    if format == "ndlist":
        del awkward_arrays["complex128"]
    names = [None, "file", "n" * 300, "é/猫 😀", None, "arr_7"]
    items = [*awkward_arrays.items(), *((name, np.arange(2)) for name in names)]
    assert_same_list(decode_list(encode_list(items, format)), items)
    assert decode_list(encode_list([], format)) == []


@every_format
def test_files_written_by_djl(format, shared_data, assert_same_list):
    data = (shared_data / "djl-files" / f"list.{format}").read_bytes()
    assert_same_list(decode_list(data), SAMPLE)


def test_our_encoding_is_djls_byte_for_byte(shared_data):
    assert encode_list(SAMPLE, "ndlist") == (shared_data / "djl-files/list.ndlist").read_bytes()


def test_names_use_javas_modified_utf8():
    data = encode_list([("\0😀", np.array(1))], "ndlist")
    assert b"\x00\x08\xc0\x80\xed\xa0\xbd\xed\xb8\x80" in data
    assert decode_list(data)[0][0] == "\0😀"


@pytest.mark.parametrize(
    ("opening", "ending"),
    [
        (b"\0\0\0\1", b"\0\0\0\4\1\0\2\0"),
        (b"\0\0\0\2\0", b"\0\0\0\4\1\0\2\0"),
        (b"\0\0\0\3\0", b">\0\0\0\4\0\1\0\2"),
    ],
)
def test_older_and_big_endian_records(opening, ending, assert_same_list):
    expected = [(None, np.array([1, 2], "int16"))]
    assert_same_list(decode_list(one_record(opening, [2], ending)), expected)


def test_numpy_reads_our_npz_in_c_order():
    loaded = np.load(io.BytesIO(encode_list([(None, SAMPLE[0][1].T)], "npz")))["arr_0"]
    assert loaded.flags.c_contiguous
    assert loaded.tolist() == [[1, 4], [2, 5], [3, 6]]


def test_files_written_by_numpy_and_safetensors(awkward_arrays, assert_same_list):
    data = saved(np.savez_compressed, **awkward_arrays)
    assert_same_list(decode_list(data), list(awkward_arrays.items()))
    assert_same_list(decode_list(saved(np.save, SAMPLE[0][1].T)), [(None, SAMPLE[0][1].T)])
    assert_same_list(decode_list(safetensors.numpy.save(dict(SAMPLE[:1]))), SAMPLE[:1])


def test_pickles_are_never_loaded():
    with pytest.raises(FormatError, match="dtype object"):
        decode_list(saved(np.savez, np.array([{}])))


def test_what_a_format_cannot_hold_is_refused():
    with pytest.raises(DTypeError, match="'z' has dtype complex128"):
        encode_list([("z", np.array(1j))], "ndlist")
    with pytest.raises(LimitError, match="Use safetensors or npz"):
        encode_list([(None, np.broadcast_to(np.uint8(0), 2**31))], "ndlist")
    with pytest.raises(InvalidArgumentError, match="Two arrays would be called 'arr_0'"):
        encode_list([("arr_0", np.ones(1)), (None, np.ones(1))], "npz")
    with pytest.raises(InvalidArgumentError, match="received 'hdf5'"):
        encode_list([], "hdf5")
    with pytest.raises(FormatError, match="not an ND list, npz, npy or safetensors"):
        decode_list(b"width,height\n1,2\n")


@every_format
def test_every_truncation_is_refused(format):
    data = encode_list(SAMPLE, format)
    for length in range(len(data)):
        with pytest.raises(FormatError):
            decode_list(data[:length])


@every_format
def test_seeded_damage(format, assert_survives_damage):
    assert_survives_damage(decode_list, encode_list(SAMPLE, format))


@pytest.mark.parametrize("save", [np.save, np.savez_compressed])
def test_seeded_damage_to_numpys_files(save, assert_survives_damage):
    assert_survives_damage(decode_list, saved(save, np.ones((2, 2))))


def test_huge_claims_are_refused():
    with pytest.raises(FormatError, match="claims 2147483647 arrays"):
        decode_list(b"\x7f\xff\xff\xff")
    with pytest.raises(FormatError, match="expected 2000000000 more bytes, found 0"):
        decode_list(one_record(b"\0\0\0\1", [10**9], (2 * 10**9).to_bytes(4)))
    with pytest.raises(FormatError, match="impossible shape"):
        decode_list(one_record(b"\0\0\0\1", [0, 2**62, 2**62], bytes(4)))
    entry = {"dtype": "U8", "shape": [10**12], "data_offsets": [0, 10**12]}
    header = json.dumps({"w": entry}).encode()
    with pytest.raises(FormatError, match=r"'w' .* is cut short"):
        decode_list(len(header).to_bytes(8, "little") + header)


@pytest.mark.parametrize("size_is_forged", [False, True])
def test_an_npz_that_claims_a_terabyte_is_refused(size_is_forged):
    fields = {"descr": "|u1", "fortran_order": False, "shape": (10**12,)}
    header = saved(np.lib.format.write_array_header_1_0, fields)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("w.npy", header)
        archive.filelist[0].file_size += 10**12 * size_is_forged
    with pytest.raises(FormatError, match=r"'w' .* 1000000000"):
        decode_list(file.getvalue())


@every_format
def test_a_file_holds_the_encoding_and_a_refused_list_leaves_it(format, tmp_path, assert_same_list):
    path = tmp_path / "list"
    save_list(path, SAMPLE, format)
    with pytest.raises(DTypeError):
        save_list(path, [*SAMPLE, ("text", np.array(["a"]))], format)
    assert path.read_bytes() == encode_list(SAMPLE, format)
    assert_same_list(load_list(path), SAMPLE)
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(FormatError, match="list"):
        load_list(path)
