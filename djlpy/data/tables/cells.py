"""What one cell's text means: a number, a date, a missing value or a category."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

MISSING = frozenset(
    {"", "?", "-", "--", "–", "—", ".", "..", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "\\n"}
    | {"null", "none", "nil", "missing", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!"}
)
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u200b\ufeff]")
CURRENCIES = "$€£¥₹₩₽"
_DECORATED = re.compile(
    rf"(?P<sign>[-+]?)(?P<before>[{CURRENCIES}]?) ?(?P<inner_sign>-?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,'’ ]{0,400}[0-9])?\.?(?:[eE][-+]?[0-9]+)?)(?P<late_sign>-?)"
    rf" ?(?P<after>[{CURRENCIES}]|%|(?:°|[^\W\d_¹²³½¼¾]){{1,12}}[²³]?(?:/[^\W_]{{1,6}})?)?"
)
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
_MONTH = r"[^\W\d_]{3,9}\.?"
_DATE = re.compile(
    r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d\d){1,2}"
    rf"|\d\d?\.?[ -]{_MONTH}[ -](?:\d\d){{1,2}}|{_MONTH} \d\d?,? \d{{4}})(?:,?[ T]\d\d?:\d\d.*)?"
)
_PLAIN = re.compile(r"-?[0-9]+(?:([.,])[0-9]+)?")
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}")
_WHOLE = re.compile(r"(-?[0-9]+)[.,]0+")
_COMMA_FRACTION = re.compile(r"-?[0-9]+,[0-9]+")


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    group = f"[{thousands}'’ ]"
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}}"
    return re.compile(rf"({whole})(?:[{decimal}]([0-9]*))?([eE][-+]?[0-9]+)?")


_GRAMMARS = _grammar(".", ","), _grammar(",", ".")
_NO_GROUPS = str.maketrans("", "", ".,'’ ")


class Number(NamedTuple):
    """A cell's value under each decimal mark, or None where that mark does not fit it."""

    point: float | None
    comma: float | None
    unit: str = ""


def clean(text: str) -> str:
    """Return `text` as it looks: accents composed, spacing single, nothing invisible."""
    if not text.isascii() or not text.isprintable():
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(text.split())


def fold(text: str) -> str:
    """Return what is left of clean `text` without letter case and character width."""
    return unicodedata.normalize("NFKC", text).casefold()


def quote(text: str) -> str:
    """Return `text` in quotes for a message, shortened if it is long."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def is_missing(text: str) -> bool:
    """Whether clean `text`, among numbers, says that there is none."""
    return text.lower() in MISSING


def is_date(text: str) -> bool:
    """Whether clean `text` is a date, in any order of day, month and year."""
    return _DATE.fullmatch(text) is not None


def read_number(text: str) -> Number | None:
    """Read clean `text` such as 1.5, 1.234,5, (3), 12 kg or 5%, or return None."""
    if (plain := _PLAIN.fullmatch(text)) and not (plain[1] and _THOUSANDS.fullmatch(text)):
        value = float(text.replace(",", "."))
        return Number(None if plain[1] == "," else value, None if plain[1] == "." else value)
    if not text.isascii():
        # Only full-width forms are narrowed: NFKC alone would turn 10² into 102.
        text = re.sub("[！-～]", lambda wide: fold(wide[0]), text).replace("−", "-")
    is_bracketed = text.startswith("(") and text.endswith(")")
    match = _DECORATED.fullmatch(text[1:-1] if is_bracketed else text)
    if match is None:
        return Number(float(text), float(text)) if _INFINITY.fullmatch(text) else None
    signs = "-" * is_bracketed + match["sign"] + match["inner_sign"] + match["late_sign"]
    unit = match["before"] + (match["after"] or "")
    divisor = (-1 if signs == "-" else 1) * (100 if unit == "%" else 1)
    point, comma = (_value(grammar, match["digits"], divisor) for grammar in _GRAMMARS)
    if len(signs) > 1 or (point is None and comma is None):
        return None
    return Number(point, comma, unit)


def _value(grammar: re.Pattern[str], digits: str, divisor: int) -> float | None:
    match = grammar.fullmatch(digits)
    if match is None:
        return None
    whole, fraction, exponent = match.groups("")
    return float(f"{whole.translate(_NO_GROUPS)}.{fraction}{exponent}") / divisor


def decimal_marks(numbers: Iterable[Number | None]) -> set[str]:
    """Return the decimal marks that some of `numbers` cannot do without."""
    return {
        "." if number.comma is None else ","
        for number in numbers
        if number and (number.point is None or number.comma is None)
    }


def category_key(text: str) -> str:
    """Return what the spellings of one category share: Setosa, setosa and SETOSA.; 1 and 1.0.

    Case still counts in short codes and mixed spellings, such as a and A, or AaBb and aaBB.
    """
    if (whole := _WHOLE.fullmatch(text)) and not _THOUSANDS.fullmatch(text):
        return whole[1]
    if _COMMA_FRACTION.fullmatch(text):
        return text.replace(",", ".")
    word = text.removesuffix(".")
    is_plain = word.isupper() or word.istitle() or word[1:] == word[1:].lower()
    if (len(word) > 3 and is_plain) or word.lower() in ("yes", "no"):
        return fold(word)
    return word if len(word) > 3 else text
