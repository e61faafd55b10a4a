"""A training table made ready: its label, inputs and groups, and an account of each decision."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from djlpy.cli import leaks
from djlpy.cli.categories import categories_of
from djlpy.cli.inputs import encode
from djlpy.cli.selection import Selection, select
from djlpy.cli.table_model import Schema
from djlpy.cli.target import Target, amounts, classes
from djlpy.data.tables import Column, ReadOptions, Table, read_table
from djlpy.data.tables.cells import quote
from djlpy.data.tables.table import some_names
from djlpy.errors import DataError, InvalidArgumentError


@dataclass(frozen=True)
class Roles:
    """The columns that the user named, as typed."""

    label: str
    group: str | None
    ignore: Sequence[str]
    text: Sequence[str]
    keep: Sequence[str]


@dataclass
class Dataset:
    """The rows that have a label. `account` says what was read, used and dropped."""

    schema: Schema
    matrix: NDArray[np.float64]
    labels: NDArray[Any]
    groups: NDArray[np.intp] | None
    account: list[str]
    warnings: list[str]


def load_dataset(path: str, options: ReadOptions, roles: Roles, is_regression: bool) -> Dataset:
    """Read `path` and decide on each of its columns."""
    typed = [roles.label, roles.group or "last", *roles.ignore, *roles.text, *roles.keep]
    names = [name for name in typed if name not in ("first", "last") and not name.isdecimal()]
    table = read_table(path, options, names)
    try:
        return _prepare(table, options, roles, is_regression)
    except DataError as error:
        # The cause may be the sheet that was chosen, or a header that was taken for a title.
        raise DataError(" ".join([str(error), *describe(table)])) from error


def _prepare(table: Table, options: ReadOptions, roles: Roles, is_regression: bool) -> Dataset:
    label = table.column(roles.label)
    group = table.column(roles.group) if roles.group else None
    ignored, as_text, kept = (table.several(n) for n in (roles.ignore, roles.text, roles.keep))
    if label is group or label in ignored:
        raise InvalidArgumentError(f"{quote(label.name)} is the label; it cannot be left out too.")
    target = amounts(label) if is_regression else classes(label, label in as_text)
    left_out = {label, *ignored} | ({group} - set(kept))
    candidates = [column for column in table.columns if column not in left_out]
    selection = select(candidates, as_text, kept, is_regression, table.has_header)
    if ignored:
        selection.dropped["by --ignore"] = [column.name for column in ignored]
    if group in left_out and group is not None and group not in ignored:
        selection.dropped["it groups the rows"] = [group.name]
    matrix, notes = encode(selection.inputs, selection.columns, len(table))
    matrix = matrix if len(target.rows) == len(table) else matrix[target.rows]
    positions = None if table.has_header else [column.name for column in table.columns]
    groups: NDArray[np.intp] | None
    if group is not None:
        groups = _group_numbers(group, group in as_text, target.rows)
    elif (groups := leaks.copies(matrix, target.values)) is not None:
        repeats = counted(len(groups) - int(groups.max()) - 1, "row")
        notes.append(f"Copies of another row, kept in the same split as it: {repeats}.")
    return Dataset(
        Schema(label.name, target.classes, selection.inputs, list(options.missing), positions),
        matrix,
        target.values,
        groups,
        [*describe(table), *_describe_label(table, target), *_describe_columns(selection), *notes],
        leaks.giveaways(selection.inputs, matrix, target),
    )


def _group_numbers(column: Column, is_exact: bool, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """Number the groups from 0. A row with a blank is a group of its own."""
    codes = categories_of(column, is_exact).codes[rows]
    codes = np.where(codes < 0, -1 - np.arange(len(codes)), codes)
    return np.unique(codes, return_inverse=True)[1]


def describe(table: Table) -> list[str]:
    """Say what was read."""
    header = "with" if table.has_header else "without"
    size = f"{counted(len(table), 'row')} and {counted(len(table.columns), 'column')}"
    return [f"Read {table.source}: {size}, {table.format} {header} a header.", *table.notes]


def counted(count: int, noun: str) -> str:
    """Return `count` with `noun` in the right number."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _describe_label(table: Table, target: Target) -> list[str]:
    if target.classes is None:
        content = f"amounts from {target.values.min():.6g} to {target.values.max():.6g}"
    else:
        sizes = np.bincount(target.values)
        each = f"{sizes.min():,}" + (f" to {sizes.max():,}" if np.ptp(sizes) else "")
        content = f"{len(sizes):,} classes of {each} rows: {some_names(target.classes)}"
    account = [f"Label: {quote(target.name)}, {content}.", *target.notes]
    if len(unlabelled := np.delete(table.lines, target.rows)):
        lines = ", ".join(map(str, unlabelled[:10])) + " and others" * (len(unlabelled) > 10)
        account.append(f"Dropped {counted(len(unlabelled), 'row')} without a label, at {lines}.")
    return account


def _describe_columns(selection: Selection) -> list[str]:
    numbers = [item.name for item in selection.inputs if item.categories is None]
    texts = [item.name for item in selection.inputs if item.categories is not None]
    used = {"as numbers": numbers, "as categories": texts}
    return [
        *(
            f"Used {counted(len(names), 'column')} {how}: {some_names(names)}."
            for how, names in used.items()
            if names
        ),
        *(
            f"Dropped {counted(len(names), 'column')} ({why}): {some_names(names)}."
            for why, names in selection.dropped.items()
        ),
        *selection.notes,
    ]
