"""A rule's body over codes: its conditions, its tests, and which imply which.

A condition is (column, operator, code). Adjacent `EQUALS` conditions on one column are one test,
for a set of categories. Any other condition is a test by itself.
"""

import numpy as np

from rulewright.kernels.compiling.jit import jit, kernel
from rulewright.kernels.core.records import Body

COLUMN, OPERATOR, CODE = range(3)
AT_MOST, ABOVE, EQUALS, DIFFERS, IN_SET, IS_MISSING, NOT_MISSING = range(7)
TOP_CODE = 65535


@jit(inline=True)
def allows(operators: int, operator: int) -> bool:
    """Whether a column's `operators`, which have a bit for each, include this one."""
    return (operators >> operator) & 1 == 1


@jit(allocates=False)
def end_of_test(body: Body, start: int) -> int:
    """Return the index of the condition after the test that begins at `start`."""
    end = start + 1
    if body[start, OPERATOR] == EQUALS:
        while end < len(body) and body[end, OPERATOR] == EQUALS:
            if body[end, COLUMN] != body[start, COLUMN]:
                break
            end += 1
    return end


def prefixes(body: Body) -> list[Body]:
    """The body after each of its tests, shortest first."""
    found, end = [], 0
    while end < len(body):
        end = end_of_test(body, end)
        found.append(body[:end])
    return found


@jit
def new_body(size: int) -> Body:
    return np.empty((size, 3), np.int32)


@jit(allocates=False)
def copy_conditions(out: Body, at: int, body: Body) -> None:
    """Write a body into `out`, from `at` on. It may be a later part of `out`."""
    for i in range(len(body)):
        for field in range(CODE + 1):
            out[at + i, field] = body[i, field]


@jit
def with_test(body: Body, test: Body) -> Body:
    longer = new_body(len(body) + len(test))
    copy_conditions(longer, 0, body)
    copy_conditions(longer, len(body), test)
    return longer


@kernel
def drop_implied(body: Body) -> Body:
    """Drop the conditions of a grown body that a later one implies, as x <= 3 implies x <= 5.

    Each test of such a body narrows it, so the operators alone tell.
    """
    kept, size = new_body(len(body)), 0
    for at in range(len(body)):
        old, implied = body[at, OPERATOR], False
        for later in range(at + 1, at if old == EQUALS else len(body)):
            new = body[later, OPERATOR]
            if body[later, COLUMN] == body[at, COLUMN]:
                implied |= (old == NOT_MISSING) | (new == EQUALS) | ((old == new) & (new <= ABOVE))
        if not implied:
            copy_conditions(kept, size, body[at : at + 1])
            size += 1
    return kept[:size]
