"""The table reader beside pandas, which is told each file's format; and the image reader."""

import gzip
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from rows import NO_BACKEND
from table_cases import SMALLEST, Table

from djlpy.data import Mnist
from djlpy.data.tables import Kind, read_table

TARGET = 1.25
TABLES = {
    "small": Table(SMALLEST, 4),
    "large": Table(50_000),
    "tenfold": Table(500_000, grown_from="large"),
    "wide": Table(100, 10_000),
}
LAYOUT = "finds the delimiter, header and decimal mark"
EUROPEAN = {"sep": ";", "decimal": ","}


def csv(path, table, writing=None, reading=None):
    table.to_csv(path, index=False, **writing or {})
    return partial(pd.read_csv, path, **reading or {})


def gaps(path, table):
    is_gap = np.random.default_rng(0).random(table.shape) < 0.05
    return csv(path, table.mask(is_gap), {"na_rep": "NA"})


def notes(path, table):
    return csv(path, table.assign(note=['seen, "twice"\nor more', *["seen"] * (len(table) - 1)]))


def grouped(path, table):
    amounts = (table["x0"] * 1e5).map("{:,.2f}".format)
    return csv(path, table.assign(x0=amounts), reading={"thousands": ","})


def blank_lines(path, table):
    peer = csv(path, table)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\n\n", 50) + b"\n")
    return peer


def workbook(path, table):
    table.to_excel(path, index=False, engine="openpyxl")
    return partial(pd.read_excel, path, engine="calamine")


def parquet(path, table):
    table.to_parquet(path)
    return partial(pd.read_parquet, path)


def dialect(writing, reading=None):
    return partial(csv, writing=writing, reading=writing if reading is None else reading)


# Each writes a table and returns the peer's call.
FORMATS = {
    "CSV": (csv, TABLES),
    "CSV, decimal commas": (dialect(EUROPEAN), ["large"]),
    "CSV, Windows lines": (dialect({"lineterminator": "\r\n"}, {}), ["large"]),
    "CSV, UTF-16": (dialect({"encoding": "utf-16"}), ["large"]),
    "CSV, gzipped": (dialect({"compression": {"method": "gzip", "compresslevel": 1}}), ["large"]),
    "CSV, spaces": (dialect({"sep": " "}, {"sep": r"\s+"}), ["large"]),
    "CSV, 5% NA": (gaps, ["large"]),
    "CSV, blank lines": (blank_lines, ["large"]),
    "CSV, a line break in a cell": (notes, ["large"]),
    "CSV, thousands": (grouped, ["large"]),
    "xlsx": (lambda path, table: workbook(path, table[:5000]), ["small", "large"]),
    "Parquet": (parquet, TABLES),
}


def read_values(path):
    return [
        column.numbers() if column.kind is Kind.NUMBER else column.categories
        for column in read_table(path).columns
    ]


def tables(plan, folder):
    frame = cache(lambda case: TABLES[case].frame(plan.quick))
    for name, (write, cases) in FORMATS.items():
        for case in (case for case in cases if plan.wants(name, case)):
            path = folder / ("table.xlsx" if name == "xlsx" else "table")
            peer = write(path, frame(case))
            yield from plan.compare(
                {NO_BACKEND: partial(read_values, path)}, peer, rounds=3,
                name=name, case=case, peer="pandas", target=TARGET,
                reason=LAYOUT * (case == "small" and name != "Parquet"),
                grown_from=TABLES[case].grown_from,
            )  # fmt: skip


def images(plan, folder):
    pixels = np.random.default_rng(0).integers(4, size=(10 if plan.quick else 10_000, 28, 28))
    files = {"images-idx3": pixels, "labels-idx1": pixels[:, 0, 0]}
    files = {folder / f"t10k-{name}-ubyte.gz": values for name, values in files.items()}
    for path, values in files.items():
        header = np.array([0x800 + values.ndim, *values.shape], ">u4")
        path.write_bytes(gzip.compress(header.tobytes() + values.astype("u1").tobytes(), 1))

    def unpack():
        return [np.frombuffer(gzip.decompress(path.read_bytes()), "u1") for path in files]

    ours = {NO_BACKEND: partial(Mnist, "test", folder=folder)}
    return plan.compare(ours, unpack, 3, name="MNIST", case="large", peer="gzip", target=TARGET)


def readers(plan):
    with tempfile.TemporaryDirectory() as folder:
        yield from tables(plan, Path(folder))
        if plan.wants("MNIST", "large"):
            yield from images(plan, Path(folder))
