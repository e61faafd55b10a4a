"""Arrow's splitting and conversion give what the csv module and the cell grammar give."""

import csv
import io
import random

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest

from djlpy.data.tables import Kind, column, delimited, regular
from djlpy.errors import DataError, DjlpyError

NUMBERS = ["1", "-25", "3.5", "4,5", "1,234", "1.234", "1,234.5", "1.234,5", "7.", " 8 ", "NA", ""]
WORDS = ["a", "é", '"b"', '"c,d"', '"e\nf"', '"g\r\n\nh"', '"i""j"', '5"', ' "k"', '"l', '""']


def random_file(rng):
    delimiter, end = rng.choice(",;\t"), rng.choice(["\n", "\r\n", "\r"])
    numbers = [f'"{text}"' if delimiter in text else text for text in rng.sample(NUMBERS, 3)]
    words = ["a", *rng.sample(WORDS, 2)]
    rows = [delimiter.join(["9", rng.choice(numbers), rng.choice(words)]) for _ in range(6)]
    lines = [delimiter.join("xyz"), *(row + end * (rng.random() < 0.1) for row in rows)]
    return end.join(lines) + end * rng.randrange(3), delimiter


def test_random_files_read_the_same_without_arrow(read, contents, monkeypatch):
    def outcome(text, delimiter):
        try:
            table = read(text, delimiter=delimiter, header=1)
            return contents(table), table.lines.tolist(), table.notes
        except DjlpyError as error:
            return str(error)

    rng = random.Random(0)
    files = [random_file(rng) for _ in range(400)]
    monkeypatch.setattr(regular, "_BLOCK", 7)
    fast = [outcome(*file) for file in files]
    monkeypatch.setattr(delimited, "split_regular", lambda *arguments: None)
    monkeypatch.setattr(column, "plain_numbers", lambda *arguments: None)
    for file, found in zip(files, fast, strict=True):
        assert found == outcome(*file), file
    assert 100 < sum(isinstance(found, tuple) for found in fast) < 400


def test_a_long_file_with_late_surprises(read):
    rows = [[at / 4, f"{at * 1000:,}", "plain"] for at in range(12_000)]
    rows[11_000] = ["n/a", " 5 ", "two\r\nlines"]
    rows[11_500][0] = "oops"
    csv.writer(file := io.StringIO()).writerows([["x", "y", "note"], *rows])
    table = read(file.getvalue())
    expected = np.arange(12_000) * 1000
    expected[11_000] = 5
    np.testing.assert_array_equal(table.column("y").numbers(), expected)
    with pytest.raises(DataError, match="line 11503, column 'x': 'oops'"):
        table.column("x").numbers()


def test_parquet_text_with_no_characters(read):
    nothing = pyarrow.array([None, None], pyarrow.string())
    columns = {"a": nothing, "b": ["", ""], "c": [1, 2]}
    pyarrow.parquet.write_table(pyarrow.table(columns), file := io.BytesIO())
    kinds = [found.kind for found in read(file.getvalue(), decimal=",").columns]
    assert kinds == [Kind.EMPTY, Kind.EMPTY, Kind.NUMBER]
    pyarrow.parquet.write_table(pyarrow.table(columns)[:0], file := io.BytesIO())
    with pytest.raises(DataError, match="no rows"):
        read(file.getvalue())
