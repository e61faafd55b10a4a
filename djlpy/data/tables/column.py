"""One column, read as numbers or as text when asked."""

import enum
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from djlpy.data.tables.arrow import pa, to_numpy
from djlpy.data.tables.cells import (
    CURRENCIES,
    Number,
    clean,
    decimal_marks,
    is_date,
    is_missing,
    quote,
    read_number,
)
from djlpy.data.tables.options import ReadOptions
from djlpy.data.tables.plain import Floats, plain_numbers
from djlpy.errors import DataError

_SAMPLE = 2000


class Kind(enum.Enum):
    """What most of a column's cells hold."""

    NUMBER = "number"
    TEXT = "text"
    DATE = "date"
    EMPTY = "empty"


@dataclass(frozen=True)
class Context:
    """What the columns of one table share."""

    options: ReadOptions
    marks: frozenset[str]
    place: Callable[[int], str]
    """Says where in the file a row is."""


class Column:
    """A named column. The cells are kept as the file has them, so no reading loses anything."""

    def __init__(self, name: str, cells: Any, context: Context) -> None:
        self.name = name
        self._cells, self._context = cells, context
        self._missing = {clean(text) for text in context.options.missing}
        self._is_text = cells.type == pa.string()
        self._plain = plain_numbers(cells, context.options.decimal or context.marks)

    def __repr__(self) -> str:
        return f"<Column {self.name!r}: {self.kind.value}>"

    @cached_property
    def kind(self) -> Kind:
        """NUMBER even if some cells are not numbers: `numbers` then names the first of them."""
        if self._plain is not None:
            return Kind.EMPTY if np.isnan(self._blanked(self._plain)).all() else Kind.NUMBER
        codes, distinct = self.categories
        is_value = np.array([not is_missing(text) for text in distinct] + [False])
        filled = codes[is_value[codes]]
        if not len(filled):
            return Kind.TEXT if len(distinct) > 1 else Kind.EMPTY
        chosen, counts = np.unique(filled[:: len(filled) // _SAMPLE + 1], return_counts=True)
        texts = [distinct[code] for code in chosen]
        if 2 * counts[[is_date(text) for text in texts]].sum() > counts.sum():
            return Kind.DATE
        numbers = [read_number(text) for text in texts]
        is_numeric = 2 * counts[[number is not None for number in numbers]].sum() >= counts.sum()
        # 1st, 2nd, 3rd and 4a, 4b are names, not amounts in several units.
        units = {number.unit for number in numbers if number and number.unit}
        is_amount = len(units) < 2 or any(" " in text for text in texts)
        return Kind.NUMBER if is_numeric and is_amount else Kind.TEXT

    @cached_property
    def categories(self) -> tuple[NDArray[np.intp], list[str]]:
        """Each row's position among the distinct texts, or -1 if it is blank; and those texts."""
        encoded = self._cells.cast(pa.string()).dictionary_encode().combine_chunks()
        blank = self._missing | ({""} if self._is_text else {"nan"})
        spell = clean if self._is_text else _in_full
        positions: dict[str, int] = {}
        codes = [
            -1 if text in blank else positions.setdefault(text, len(positions))
            for text in map(spell, encoded.dictionary.to_pylist())
        ]
        return np.array([*codes, -1])[to_numpy(encoded.indices, np.int32, -1)], list(positions)

    def texts(self) -> list[str]:
        """Return each row's text, without padding or invisible characters."""
        codes, distinct = self.categories
        texts: list[str] = np.array([*distinct, ""], object)[codes].tolist()
        return texts

    def numbers(self) -> Floats:
        """Return each row's finite number, or NaN if it is missing. Any other cell is an error."""
        values = self._blanked(self._plain if self._plain is not None else self._decorated[0])
        if np.isinf(values).any():
            raise self.error(int(np.isinf(values).argmax()), "is not a finite number. Correct it.")
        return values

    def _blanked(self, values: Floats) -> Floats:
        """NaN for the numbers declared missing, read by the file's decimal mark if it fits them."""
        if not self._missing:
            return values
        has_commas = set(self._context.options.decimal or self._context.marks) == {","}
        numbers = filter(None, map(read_number, self._missing))
        readings = ((n.comma, n.point) if has_commas else (n.point, n.comma) for n in numbers)
        declared = np.array([other if value is None else value for value, other in readings], float)
        return np.where(np.isin(values, declared), np.nan, values)

    @property
    def is_plain(self) -> bool:
        """Whether every cell is missing or a number with no unit, written in a usual way."""
        return self._plain is not None

    @property
    def unit(self) -> str:
        """The unit or currency typed beside the numbers, if any. Percentages become fractions."""
        return "" if self.is_plain else self._decorated[1]

    @cached_property
    def _decorated(self) -> tuple[Floats, str]:
        """The numbers and their unit, read from each distinct text in turn."""
        codes, distinct = self.categories
        numbers = [read_number(text) for text in distinct]
        unit = next((number.unit for number in numbers if number and number.point != 0), "")
        mark = self._decimal_mark(numbers)
        values = np.full(len(distinct) + 1, np.nan)
        for code, (text, number) in enumerate(zip(distinct, numbers, strict=True)):
            value = number and (number.point if mark == "." else number.comma)
            if problem := _problem(text, number, value, unit, mark):
                raise self.error(int((codes == code).argmax()), problem)
            values[code] = np.nan if value is None else value
        return values[codes], unit

    def _decimal_mark(self, numbers: list[Number | None]) -> str:
        if self._context.options.decimal:
            return self._context.options.decimal
        if needed := decimal_marks(numbers):
            return max(needed & self._context.marks or needed)
        codes, distinct = self.categories
        marks = self._context.marks
        for code, number in enumerate(numbers):
            is_open = len(marks) == 2 or (not marks and "," in distinct[code])
            if number and number.point != number.comma and is_open:
                raise self.error(
                    int((codes == code).argmax()),
                    f"could be {number.point:.10g} or {number.comma:.10g}. "
                    "Say which with --decimal '.' or --decimal ','.",
                )
        return max(marks, default=".")

    def error(self, row: int, problem: str) -> DataError:
        """Return an error that says where in the file a cell is, its text, and its `problem`."""
        text = quote(clean(str(self._cells[row].as_py())))
        where = f"{self._context.place(row)}, column {quote(self.name)}"
        return DataError(f"{where}: {text} {problem}")


def _in_full(number: str) -> str:
    """Arrow writes a long whole number, such as an id from a workbook, with an exponent."""
    return repr(float(number)).removesuffix(".0") if "e+" in number else number


def _problem(text: str, number: Number | None, value: object, unit: str, mark: str) -> str | None:
    if number is None:
        advice = "Correct it, or declare it missing with --missing."
        return None if is_missing(text) else f"is not a number. {advice}"
    if value is None:
        return f"does not fit the decimal mark {mark!r} of the other numbers. Correct it."
    # Only zero, or money, is the same with and without its unit: 5k among 7 and 900 is not 5.
    if number.unit != unit and value and (number.unit + unit) not in set(CURRENCIES):
        return f"differs from the column's first number in its unit ({unit or 'none'}). Correct it."
    return None
