"""A text column as categories, with the spellings of one category taken together."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from djlpy.data.tables import Column
from djlpy.data.tables.cells import category_key, fold, quote
from djlpy.data.tables.table import some_names


class Categories(NamedTuple):
    """Each row's category, or -1 if it is blank. A category is named by its commonest spelling."""

    codes: NDArray[np.intp]
    keys: list[str]
    names: list[str]
    notes: list[str]

    @property
    def counts(self) -> NDArray[np.intp]:
        """How many rows each category has."""
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.keys))


def categories_of(column: Column, is_exact: bool) -> Categories:
    """Return the categories of `column`. If `is_exact`, every spelling is a category."""
    codes, spellings = column.categories
    counts = np.bincount(codes[codes >= 0], minlength=len(spellings))
    positions: dict[str, int] = {}
    names: list[str] = []
    merged = []
    recoded = np.full(len(spellings) + 1, -1)
    for code in np.argsort(-counts, kind="stable").tolist():
        spelling = spellings[code]
        key = spelling if is_exact else category_key(spelling)
        if key in positions:
            merged.append(f"{quote(spelling)} as {quote(names[positions[key]])}")
        else:
            positions[key] = len(names)
            names.append(spelling)
        recoded[code] = positions[key]
    notes = []
    if merged:
        listed = ", ".join(merged[:5]) + (", ..." if len(merged) > 5 else "")
        notes.append(f"In {quote(column.name)}, counted {listed}; --text keeps spellings apart.")
    if not is_exact and (alike := _alike(names)):
        notes.append(
            f"In {quote(column.name)}, kept {some_names(alike)} apart, as codes may differ by "
            "letter case alone. If they mean the same, spell them the same."
        )
    return Categories(recoded[codes], list(positions), names, notes)


def _alike(names: list[str]) -> list[str]:
    """The names that differ from another only in case, width or a closing point."""
    keys = [fold(name).removesuffix(".") for name in names]
    counts = Counter(keys)
    return [name for name, key in zip(names, keys, strict=True) if counts[key] > 1]
