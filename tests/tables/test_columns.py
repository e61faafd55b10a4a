import random

import pytest

from djlpy.data.tables import Kind
from djlpy.data.tables.cells import category_key
from djlpy.errors import DataError


@pytest.fixture
def column(read):
    def column(*cells, delimiter="\t", **options):
        rows = "".join(f"{cell}{delimiter}a\n" for cell in cells)
        return read(f"x{delimiter}y\n{rows}", ["x"], **options).column("x")

    return column


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1e3", "+2", ".5", "3."], [1000, 2, 0.5, 3]),
        (["−3", "(4.5)", "6-", "１２"], [-3, -4.5, -6, 12]),
        (["1,234.5", "1,234", "12,34,567", "1'000"], [1234.5, 1234, 1234567, 1000]),
        (["1.234,5", "1.234", "2,5E-1"], [1234.5, 1234, 0.25]),
        (["1,234", "0,123"], [1.234, 0.123]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["$1,200.50", "-$3", "-4"], [1200.5, -3, -4]),
        (["12 kg", "3.5kg", "0"], [12, 3.5, 0]),
        (["50%", "12,5 %", "0"], [0.5, 0.125, 0]),
    ],
)
def test_numbers_as_people_write_them(column, cells, numbers):
    assert column(*cells).numbers().tolist() == numbers


@pytest.mark.parametrize(("delimiter", "mark"), [(",", "."), (";", ","), (" ", ".")])
def test_floats_are_read_exactly(column, delimiter, mark):
    rng = random.Random(0)
    values = [rng.gauss(0, 1) * 10 ** rng.randint(-20, 20) for _ in range(3000)]
    cells = [repr(value).replace(".", mark) for value in values]
    assert column(*cells, delimiter=delimiter).numbers().tolist() == values


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "about 3"], "line 4, column 'x': 'about 3' is not a number"),
        (["1", "2", "10²"], "'10²' is not a number"),
        (["1", "inf"], "line 3, column 'x': 'inf' is not a finite number"),
        (["1.5", "2,5"], "line 3, .* does not fit the decimal mark '.'"),
        (["1,234", "5"], "could be 1234 or 1.234. Say which with --decimal"),
        (["2 kg", "500 g"], "'500 g' differs .* unit .kg"),
        (["5%", "7"], "'7' differs .* unit .%"),
        (["7", "900", "5k"], "'5k' differs .* unit .none"),
    ],
)
def test_doubtful_cells_are_named(column, cells, message):
    assert column(*cells).kind is Kind.NUMBER
    with pytest.raises(DataError, match=message):
        column(*cells).numbers()


def test_the_decimal_option_settles_doubt(column):
    with pytest.raises(DataError, match=r"could be 1\.2 or 1200"):
        column("1.200", "7", delimiter=";").numbers()
    assert column("1.200", "7", delimiter=";", decimal=",").numbers().tolist() == [1200, 7]
    assert column("1,200", "7", decimal=",").numbers().tolist() == [1.2, 7]
    assert column("1,200", "7", decimal=".").numbers().tolist() == [1200, 7]


def test_declared_missing_values(column):
    values = column("1", "-999.0", "unknown", "2", missing=("-999", "unknown")).numbers()
    assert (values != values).tolist() == [False, True, True, False]
    assert column("-999", "-999.0", missing=("-999",)).kind is Kind.EMPTY


@pytest.mark.parametrize(
    ("cell", "declared"), [("-99,9", "-99,9"), ("-99,9", "-99.9"), ("9.999", "9.999")]
)
def test_declared_missing_values_among_decimal_commas(column, cell, declared):
    values = column("1,5", cell, "9,999", missing=(declared,)).numbers()
    assert (values != values).tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["2024-01-31", "2024-02-01T10:00:00Z"], Kind.DATE),
        (["01/02/2024", "31.01.24", "31 Jan 2024", "Jan 31, 2024"], Kind.DATE),
        (["1st", "2nd", "3rd"], Kind.TEXT),
        (["A1", "A2"], Kind.TEXT),
        (["309_1", "309_2"], Kind.TEXT),
        (["+", "-", "-"], Kind.TEXT),
        (["None", "NA", "?"], Kind.TEXT),
        (["", "NA"], Kind.EMPTY),
        (["", "NA", "NA", "3"], Kind.NUMBER),
    ],
)
def test_kinds(column, cells, kind):
    assert column(*cells).kind is kind


def test_text_keeps_what_looks_like_a_number_or_a_gap(column):
    assert column("007", "1.10", "NA", "None", "").texts() == ["007", "1.10", "NA", "None", ""]


@pytest.mark.parametrize(
    "spellings",
    [("setosa", "Setosa", "SETOSA.", "ｓｅｔｏｓａ"), ("1", "1.0", "1,00"), ("no", "NO")],
)
def test_spellings_of_one_category(spellings):
    assert len(set(map(category_key, spellings))) == 1


def test_codes_that_differ_stay_apart():
    codes = ["a", "A", "Aa", "AA", "AaBb", "aaBB", "1.1", "1.10", "01", "1"]
    assert len(set(map(category_key, codes))) == len(codes)
