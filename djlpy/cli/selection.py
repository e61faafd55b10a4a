"""Choose the columns that a model learns from, with a reason for each one dropped."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from djlpy.cli.categories import categories_of
from djlpy.cli.inputs import Input
from djlpy.data.tables import Column, Kind
from djlpy.data.tables.cells import is_missing, quote, read_number
from djlpy.data.tables.table import some_names
from djlpy.errors import DataError

MAX_CATEGORIES = 100
IDENTIFIER = "identifiers or free text; --keep uses one anyway"

_FEW = 10
_MANY = 50
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#")
_PANDAS_INDEX = re.compile(r"column 1|__index_level_\d+__")
_ID_WORDS = frozenset({"id", "uuid", "guid"})
_COUNTER_WORDS = frozenset({"index", "idx", "no", "nr", "number", "row", "#", "unnamed"})


@dataclass
class Selection:
    """The inputs, the column of each, and the names of the dropped columns by reason."""

    inputs: list[Input] = field(default_factory=list)
    columns: list[Column] = field(default_factory=list)
    dropped: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class _Place(NamedTuple):
    """What a column's surroundings say of whether it numbers the rows."""

    is_first: bool
    may_count_rows: bool
    has_header: bool


def select(
    candidates: list[Column],
    as_text: Collection[Column],
    kept: Collection[Column],
    is_regression: bool,
    has_header: bool,
) -> Selection:
    """Decide on each of `candidates`. Those in `as_text` or `kept` are the user's decision."""
    selection = Selection()
    for column in candidates:
        numbers = None if column in as_text else _as_numbers(column, selection.notes)
        # In a regression, a named column of 1, 2, 3... is likelier days than row numbers.
        may_count_rows = len(candidates) > 1 and (not is_regression or column.name == "column 1")
        place = _Place(column is candidates[0], may_count_rows, has_header)
        is_asked_for = column in as_text or column in kept
        reason = _why_useless(column) or (
            None if is_asked_for else _why_misleading(column, numbers is not None, place)
        )
        if reason:
            selection.dropped.setdefault(reason, []).append(column.name)
        else:
            selection.inputs.append(numbers or _as_categories(column, column in as_text))
            selection.columns.append(column)
    if not selection.inputs:
        reasons = [f"{some_names(names)} ({why})" for why, names in selection.dropped.items()]
        dropped = f" Dropped: {'; '.join(reasons)}." if reasons else ""
        raise DataError(f"No column is left to learn from.{dropped}")
    return selection


def _as_numbers(column: Column, notes: list[str]) -> Input | None:
    if column.kind is not Kind.NUMBER:
        return None
    try:
        values = column.numbers()
    except DataError as error:
        if not _is_scale_with_words(column):
            advice = "--text takes the column as categories, and --ignore drops it."
            raise DataError(f"{error} {advice}") from error
        notes.append(f"{quote(column.name)} mixes numbers and words: took them as categories.")
        return None
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    # Among ones and blanks, a blank is an answer: filling it in would erase the column.
    is_amount = low < high or not np.isnan(values).any()
    return Input(column.name, column.unit, (low, high)) if is_amount else None


def _as_categories(column: Column, is_exact: bool) -> Input:
    keys = categories_of(column, is_exact).keys[:MAX_CATEGORIES]
    return Input(column.name, categories=sorted(keys), is_exact=is_exact)


def _is_scale_with_words(column: Column) -> bool:
    """Whether a column is like 1, 2, 3+: a few values, with each word among them used often."""
    codes, texts = column.categories
    counts = np.bincount(codes[codes >= 0])
    is_word = [not is_missing(text) and not _is_bare_number(text) for text in texts]
    return len(texts) <= _FEW and any(is_word) and bool(counts[is_word].min() >= 3)


def _is_bare_number(text: str) -> bool:
    number = read_number(text)
    return number is not None and not number.unit


def _why_useless(column: Column) -> str | None:
    if column.kind is Kind.EMPTY:
        return "empty"
    if column.kind is Kind.NUMBER and column.is_plain:
        values = column.numbers()
        is_constant = bool((values == values[0]).all())
    else:
        is_constant = np.ptp(column.categories[0]) == 0
    return "the same in every row" if is_constant else None


def _counts_days(column: Column) -> bool:
    """Whether the numbers could be a spreadsheet's dates, which count days from 1900."""
    return not (np.abs(column.numbers() - 35_000) > 25_000).any()


def _why_misleading(column: Column, is_numeric: bool, place: _Place) -> str | None:
    words = [word.lower() for word in _WORD.findall(column.name)]
    if column.kind is Kind.DATE or ("date" in words and is_numeric and _counts_days(column)):
        return "dates; add a column of ages or durations instead"
    is_called_id = bool(words) and not _ID_WORDS.isdisjoint({words[0], words[-1]})
    if not is_numeric:
        codes, texts = column.categories
        filled = np.count_nonzero(codes >= 0)
        is_varied = len(texts) == filled > 2 or (len(texts) > _FEW and 2 * len(texts) > filled)
        return IDENTIFIER if is_varied or (is_called_id and len(texts) > _FEW) else None
    is_called_counter = not _COUNTER_WORDS.isdisjoint(words[-1:])
    # pandas saves its index so, and rows that were sorted or filtered keep their old numbers.
    is_called_counter |= place.has_header and _PANDAS_INDEX.fullmatch(column.name) is not None
    values = column.numbers()
    is_telling = len(values) >= _MANY or (place.is_first and values[0] in (0, 1))
    if place.may_count_rows and is_telling and (np.diff(values) == 1).all():
        return IDENTIFIER
    if not (is_called_id or is_called_counter) or (values % 1 > 0).any():
        return None
    distinct = len(np.unique(values))
    is_id = is_called_id and (distinct > _FEW or distinct == len(values))
    is_counter = is_called_counter and distinct >= 0.9 * len(values)
    return IDENTIFIER if is_id or is_counter else None
