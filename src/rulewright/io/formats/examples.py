"""Small tables that need no download."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from rulewright.runtime.errors import check_choice

EXAMPLES = ("breast-cancer", "simulated-claims", "simulated-claims-later", "tic-tac-toe", "wine")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_LINES = ((0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6))


def load_example(name: str) -> pl.DataFrame:
    check_choice("example", name, EXAMPLES)
    if name == "tic-tac-toe":
        return _tic_tac_toe()
    if name.startswith("simulated-claims"):
        return _claims(is_later=name.endswith("later"))
    from sklearn import datasets

    bunch = datasets.load_wine() if name == "wine" else datasets.load_breast_cancer()
    frame = pl.DataFrame(bunch.data, schema=[str(column) for column in bunch.feature_names])
    return frame.with_columns(pl.Series("class", bunch.target_names[bunch.target].tolist()))


def _claims(is_later: bool, size: int = 20_000) -> pl.DataFrame:
    """A year of simulated motor insurance claims, of which about 4% are fraud.

    The risk rises gently with several columns, and sharply in three schemes. In the later year,
    the scheme of the independent garages ends after June.
    """
    rng = np.random.RandomState(1 + is_later)  # Its draws are the same in every version of numpy.
    month = np.sort(rng.randint(0, 12, size))
    kind = rng.choice(["collision", "glass", "theft", "injury"], size, p=[0.55, 0.2, 0.13, 0.12])
    usual = np.select([kind == "glass", kind == "theft", kind == "injury"], [400, 5500, 4500], 2200)
    excess = rng.normal(0, 0.6, size)
    amount = np.round(usual * np.exp(excess), -1).astype(np.int64)
    policy_months = rng.gamma(1.3, 30, size).astype(np.int64)
    age = np.minimum(18 + rng.gamma(3.5, 7.5, size), 90).astype(np.int64)
    past_claims = rng.poisson(rng.gamma(1.2, 0.6, size)).astype(np.int64)
    days_to_report = rng.exponential(6, size).astype(np.int64)
    police = rng.random_sample(size) < np.select(
        [kind == "theft", kind == "glass"], [0.9, 0.1], 0.5
    )
    garage = rng.choice(["approved", "dealer", "independent"], size, p=[0.55, 0.25, 0.2])
    car_age = rng.binomial(20, 0.35, size).astype(np.float64)
    car_age[rng.random_sample(size) < 0.06] = np.nan

    log_odds = -4.3 + 0.4 * excess + 0.3 * past_claims + 0.02 * (45 - age) + 0.02 * days_to_report
    log_odds += 3.2 * ((kind == "theft") & (policy_months < 12))
    log_odds += 2.9 * ((kind == "injury") & ~police & (days_to_report > 7))
    log_odds += 2.4 * ((garage == "independent") & (amount > 6000) & ~(is_later & (month > 5)))
    is_fraud = rng.random_sample(size) < 1 / (1 + np.exp(-log_odds))
    return pl.DataFrame(
        {
            "month": np.array(_MONTHS)[month],
            "claim": kind,
            "amount": amount,
            "policy_months": policy_months,
            "past_claims": past_claims,
            "days_to_report": days_to_report,
            "police": np.where(police, "yes", "no"),
            "garage": garage,
            "driver_age": age,
            "car_age": pl.Series(car_age, nan_to_null=True).cast(pl.Int64),
            "region": rng.choice(["north", "east", "south", "west"], size),
            "outcome": np.where(is_fraud, "fraud", "honest"),
        }
    )


def _tic_tac_toe() -> pl.DataFrame:
    """Every board on which a game ends, x moving first. It is positive if x has won."""
    squares = [
        f"{row}-{column}-square"
        for row in ("top", "middle", "bottom")
        for column in ("left", "middle", "right")
    ]
    rows = [(*board, "positive" if _wins(board, "x") else "negative") for board in _final_boards()]
    return pl.DataFrame(sorted(rows, reverse=True), schema=[*squares, "Class"], orient="row")


def _final_boards() -> Iterator[str]:
    boards = {"b" * 9}
    for player in "xoxoxoxox":
        boards = {
            board[:square] + player + board[square + 1 :]
            for board in boards
            for square in range(9)
            if board[square] == "b"
        }
        ended = {board for board in boards if "b" not in board or _wins(board, player)}
        yield from ended
        boards -= ended


def _wins(board: str, player: str) -> bool:
    return any(board[a] == board[b] == board[c] == player for a, b, c in _LINES)
