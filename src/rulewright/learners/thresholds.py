"""Spelling a threshold: the shortest decimal, or roundest date, between two training values."""

import math
import sys
from datetime import date, datetime, timedelta

from rulewright.errors import RulewrightError

_EPOCH = datetime(1970, 1, 1)
_FIRST, _LAST = (
    (end - _EPOCH) // timedelta(microseconds=1) for end in (datetime.min, datetime.max)
)
_MICROSECONDS = (86_400_000_000, 3_600_000_000, 60_000_000, 1_000_000, 1_000, 1)


def shortest_decimal(low: float, high: float) -> float:
    """Return the t with low <= t < high that has the fewest digits, and then is most central."""
    if low <= 0 < high:
        return 0.0
    # Beside an infinity there is no middle, so stay near the other value.
    if high == math.inf:
        high = min(low + max(1.0, abs(low)), sys.float_info.max)
    if low == -math.inf:
        low = max(high - max(1.0, abs(high)), -sys.float_info.max)
    if not low < high:
        return low if low > 0 else -math.inf
    middle = low / 2 + high / 2
    # At most one multiple of 10**-places fits in the gap, so no shorter decimal is passed over.
    places = -math.floor(math.log10(high - low)) - 1
    for digits in range(max(places, -307), places + 3):
        for near in (middle, low):
            try:
                candidate = round(near, digits)
            except OverflowError:
                continue
            if low <= candidate < high:
                return candidate
    return low


def roundest_moment(low: float, high: float, whole_days: bool) -> date:
    """Return the roundest moment t with low <= t < high, which are microseconds since 1970."""
    if low > _LAST or high <= _FIRST:
        raise RulewrightError(
            "A rule would test a date outside the years 1 to 9999. Mend such dates, or make them "
            "missing."
        )
    first, last = int(max(low, _FIRST)), int(min(high, _LAST)) - 1
    for unit in _MICROSECONDS:
        earliest, latest = -(-first // unit), last // unit
        if earliest <= latest:
            break
    moment = _EPOCH + timedelta(microseconds=(earliest + latest) // 2 * unit)
    return moment.date() if whole_days else moment
