"""Errors, their differences, chances and p-values as text. Rounding never changes their meaning."""

import numpy as np

from rulewright.contest.outcome.significance import ALPHA

IN_PERCENT = ("error", "balanced error")


def is_score(measure: str) -> bool:
    """A score is kept as the error 1 − score, and shown as itself."""
    return measure != measure_text(measure)


def measure_text(measure: str) -> str:
    return measure.removeprefix("1 − ")


def shown(error: float, measure: str) -> float:
    return round(1 - error, 12) if is_score(measure) else error


def error_text(error: float, measure: str) -> str:
    error = shown(error, measure)
    if measure in IN_PERCENT:
        return f"{error:.1%}"
    return f"{error:.4f}" if not error or 0.01 <= abs(error) < 10 else _significant(error, 4)


def difference_text(difference: float, measure: str) -> str:
    """In points for a measure in percent. Only zero is written as zero."""
    if measure not in IN_PERCENT:
        return _significant(difference, 3)
    points = 100 * difference
    return f"{points:.1f}" if abs(points) >= 0.1 else _significant(points, 1)


def amount_text(difference: float, measure: str) -> str:
    return difference_text(difference, measure) + " points" * (measure in IN_PERCENT)


def interval_text(interval: tuple[float, float], measure: str) -> str:
    return " to ".join(difference_text(end, measure) for end in interval)


def chance_text(chance: float) -> str:
    return "<1%" if chance < 0.01 else ">99%" if chance > 0.99 else f"{chance:.0%}"


def p_text(p_value: float) -> str:
    """With as many digits as show that a significant one is below the level."""
    if p_value < 0.001:
        return "<0.001"
    texts = (f"{p_value:.{digits}g}" for digits in range(2, 18))
    return next(text for text in texts if (float(text) < ALPHA) == (p_value < ALPHA))


def _significant(value: float, digits: int) -> str:
    if abs(value) >= 10 ** max(digits - 1, 1):
        return f"{value:,.0f}"
    if 0 < abs(value) < 1e-6:
        return f"{value:.{digits}g}"
    return np.format_float_positional(value + 0.0, digits, fractional=False, trim="-")
