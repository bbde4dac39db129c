"""How names, categories, numbers and dates are written in rule text, and read back."""

import re
from contextlib import suppress
from datetime import date, datetime

from rulewright.rules.rule import Label, naive_utc

KEYWORDS = frozenset({"if", "and", "or", "not", "then", "else", "in", "is", "missing"})
# Written bare, these are more likely a wish to test for a missing value than a category.
MISSING_WORDS = frozenset({"nan", "null", "na", "n/a", "?"})
MOMENT = r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T\ ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,6})?)?"
ZONE = r"(?:Z|[+-][0-9]{2}:[0-9]{2})?"
ESCAPES = {"\\": "\\", '"': '"', "'": "'", "n": "\n", "r": "\r", "t": "\t"}

_BARE = re.compile(r"[^\W\d][\w./+-]*")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_MOMENT = re.compile(MOMENT + ZONE)
# A leading zero marks a code, such as a postcode, and not a number.
_WHOLE = re.compile(r"[+-]?(?:0|[1-9][0-9]{0,308})")
_NUMBER = re.compile(
    r"[+-]?(?:(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:e[+-]?[0-9]+)?|inf|infinity)",
    re.IGNORECASE | re.ASCII,
)
_ESCAPED = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}


def read_word(word: str) -> Label:
    """What a word without quotes means: a number, a date, true, false, or else itself."""
    if word.lower() in ("true", "false"):
        return word.lower() == "true"
    if _WHOLE.fullmatch(word):
        return int(word)
    if _NUMBER.fullmatch(word):
        return float(word)
    with suppress(ValueError, OverflowError):
        if _DATE.fullmatch(word):
            return date.fromisoformat(word)
        if _MOMENT.fullmatch(word):
            return naive_utc(datetime.fromisoformat(word))
    return word


def name_text(name: str) -> str:
    """A name or a category: bare where that cannot be misread, and else in quotes."""
    reserved = name.lower() in KEYWORDS or name.lower() in MISSING_WORDS
    if _BARE.fullmatch(name) and not reserved and read_word(name) == name:
        return name
    return '"' + "".join(map(_escaped, name)) + '"'


def number_text(number: float) -> str:
    """The shortest decimal that reads back as the same float."""
    return repr(float(number) + 0.0).removesuffix(".0")


def label_text(label: Label) -> str:
    """A label, spelled so that its type shows: 1, 1.0, "1" and true all differ."""
    if isinstance(label, str):
        return name_text(label)
    if isinstance(label, bool):
        return "true" if label else "false"
    if isinstance(label, datetime):
        return naive_utc(label).isoformat()
    return label.isoformat() if isinstance(label, date) else repr(label)


def _escaped(character: str) -> str:
    if character in _ESCAPED:
        return _ESCAPED[character]
    if character.isprintable():
        return character
    code = ord(character)
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
