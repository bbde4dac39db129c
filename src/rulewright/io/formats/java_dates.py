"""Dates in the patterns of Java's SimpleDateFormat, read as Weka reads them.

strptime differs: it has another century for two-digit years, reads S as a fraction and not as a
count of milliseconds, and lacks the hours k and K.
"""

import re
from datetime import datetime, timedelta

_PARTS = re.compile(r"'[^']*+'|([a-zA-Z])\1*|.", re.DOTALL)
_NUMBERS = "yMdDHkKhmsS"
_WORDS = {
    "M": "[a-z]+",
    "E": "[a-z]+",
    "a": "[ap]m",
    **dict.fromkeys("XZz", r"(?:gmt|utc)?[-+]\d\d?(?::?\d\d)?|z|gmt|utc"),
}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_HOURS = {"H": range(24), "k": range(1, 25), "K": range(12), "h": range(1, 13)}


class JavaDateFormat:
    def __init__(self, pattern: str) -> None:
        """Raises a KeyError that holds any field which is not known."""
        self._pattern = pattern
        parts = [found[0] for found in _PARTS.finditer(pattern.replace("uuuu", "yyyy"))]
        self._fields = [part for part in parts if part.isascii() and part.isalpha()]
        pieces = []
        for part, following in zip(parts, [*parts[1:], " "], strict=True):
            if part not in self._fields:
                pieces.append(re.escape(part.strip("'") or "'"))
            elif _is_number(part):
                # Only where two numbers touch does the count of letters give the width.
                pieces.append(rf"(\d{{{len(part)}}})" if _is_number(following) else r" *(\d++)")
            elif part[0] in _WORDS:
                pieces.append(f"({_WORDS[part[0]]})")
            else:
                raise KeyError(part)
        self._match = re.compile("".join(pieces), re.IGNORECASE | re.ASCII).fullmatch

    def __str__(self) -> str:
        return self._pattern

    def parse(self, text: str) -> datetime:
        """The time in UTC. Raises a ValueError if the text does not fit."""
        found = self._match(text)
        if found is None:
            raise ValueError(text)
        written = dict(zip(self._fields, found.groups(), strict=True))
        given = {field[0]: value.lower() for field, value in written.items()}
        year = int(given.get("y", 1970))
        if len(written.get("yy") or written.get("y") or "") != 2:
            return _timestamp(year, given)
        # Two digits name a year in the century that began 80 years ago.
        now = datetime.now()
        year = now.year - 80 + (year - now.year + 80) % 100
        timestamp = _timestamp(year, given)
        early = year == now.year - 80 and timestamp.timetuple()[1:6] < now.timetuple()[1:6]
        return _timestamp(year + 100, given) if early else timestamp


def _is_number(part: str) -> bool:
    return part[0] in _NUMBERS and not part.startswith("MMM")


def _timestamp(year: int, given: dict[str, str]) -> datetime:
    month, hour = given.get("M", "1"), 12 * (given.get("a") == "pm")
    for letter in _HOURS.keys() & given:
        if int(given[letter]) not in _HOURS[letter]:
            raise ValueError(given[letter])
        hour = int(given[letter]) % 24 if letter in "Hk" else hour + int(given[letter]) % 12
    timestamp = datetime(
        year,
        int(month) if month.isdecimal() else _MONTHS.index(month[:3]) + 1,
        int(given.get("d", 1)),
        hour,
        int(given.get("m", 0)),
        int(given.get("s", 0)),
        1000 * int(given.get("S", 0)),
    )
    if "D" in given:
        timestamp = timestamp.replace(month=1, day=1) + timedelta(int(given["D"]) - 1)
        if timestamp.year != year:
            raise ValueError(given["D"])
    zone = given.get("X") or given.get("Z") or given.get("z") or ""
    if offset := re.search(r"([-+])(\d\d??):?(\d\d)?$", zone):
        sign, hours, minutes = offset.groups("0")
        timestamp -= timedelta(hours=int(sign + hours), minutes=int(sign + minutes))
    return timestamp
