"""Limits on input, well above real use, past which it is refused at once."""

from rulewright.errors import RulewrightError

MAX_COLUMNS = 200_000
MAX_CELL_LENGTH = 100_000
MAX_CLASSES = 1_000


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise RulewrightError(
            f"The table has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Check that rows and columns are not swapped, or leave some columns out."
        )
