"""The compiled kernels equal plain Python."""

import numpy as np
import polars as pl
import pytest

from rulewright.kernels.filters.relief import NUMERIC, Neighbourhoods
from rulewright.selection import MarkovBlanket, Relief, ReliefF
from rulewright.selection.information import Entropies, equal_frequency_bins, rank_by_g_test
from rulewright.tables.convert import TrainingSet, as_table
from rulewright.tables.labels import as_labels
from tests.selection import plain


def random_columns(rng, n_rows, n_columns):
    """Smooth numbers, numbers full of ties, and categories; some of each with gaps."""
    columns, n_values = [], []
    for kind in rng.integers(3, size=n_columns):
        values = rng.integers(4, size=n_rows) if kind else rng.normal(size=n_rows)
        values[:4] = range(4)
        cells = [f"v{value}" if kind == 2 else float(value) for value in values]
        gaps = rng.random(n_rows) < rng.choice([0, 0, 0.3])
        gaps[:4] = False
        columns.append([None if gap else cell for gap, cell in zip(gaps, cells, strict=True)])
        n_values.append(4 if kind == 2 else None)
    return columns, n_values


def as_frame(columns):
    return pl.DataFrame({f"c{index}": column for index, column in enumerate(columns)})


@pytest.mark.parametrize("seed", range(25))
def test_relief_and_relieff(seed):
    rng = np.random.default_rng(seed)
    n_rows, k = int(rng.integers(6, 45)), int(rng.integers(1, 12))
    columns, n_values = random_columns(rng, n_rows, rng.integers(1, 9))
    y = [0, 1, 7, *rng.integers(rng.integers(2, 5), size=n_rows - 3).tolist()]  # 7 has one row.
    X = as_frame(columns)
    expected = plain.relief_scores(columns, n_values, y, k)
    assert ReliefF(n_neighbors=k).fit(X, y).scores_ == pytest.approx(expected, abs=1e-12)
    expected = plain.relief_scores(columns, n_values, y, 1, squared=True)
    assert Relief(threshold=None).fit(X, y).scores_ == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("spread", [1.0, 1e-3, 1e-6])
def test_the_rough_pass_loses_no_neighbour(spread):
    """Several tiles and groups, and rows closer together than the rough pass can see."""
    rng = np.random.default_rng(0)
    columns = 0.5 + spread * (rng.random((35, 1100)) - 0.5)
    columns[:, :2] = 0, 1
    y, sample = rng.integers(3, size=1100), np.arange(5, 1100, 218)
    found = Neighbourhoods(columns, np.full(35, NUMERIC), y, False).weights(sample, 5) / len(sample)
    expected = plain.relief_scores(columns.tolist(), [None] * 35, y.tolist(), 5, sample=sample)
    assert found == pytest.approx(expected, abs=1e-12 * spread)


@pytest.mark.parametrize("seed", range(10))
def test_conditional_information(seed):
    rng = np.random.default_rng(seed)
    columns = [rng.integers(n, size=60).tolist() for n in (2, 3, 5, 30)]
    y = rng.integers(3, size=60)
    entropies = Entropies(as_table(as_frame(columns)), 30)
    for known in ([], [0], [1, 2], [3]):
        expected = [plain.information(y, x, *(columns[j] for j in known)) for x in columns]
        assert entropies.about(y, *entropies.codes[known]) == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize("size", [0, 1, 2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_markov_blanket_elimination(seed, size):
    rng = np.random.default_rng(seed)
    X = rng.integers(3, size=(150, 7))
    y = (X[:, 0] + X[:, 3] + rng.integers(2, size=150)) % 3
    ranking = MarkovBlanket(blanket_size=size).fit(X, y).ranking_
    assert np.argsort(ranking).tolist() == plain.blanket_ranking(X.T.tolist(), y.tolist(), size)


@pytest.mark.parametrize("seed", range(5))
def test_bins_of_a_block_equal_those_of_each_column_alone(seed):
    rng = np.random.default_rng(seed)
    values = np.array([rng.geometric(p, 50) for p in (0.02, 0.3, 0.6, 0.9)], float)
    values[rng.random(values.shape) < 0.2] = np.nan
    for column, found in zip(values, equal_frequency_bins(values, 4), strict=True):
        known = column[~np.isnan(column)]
        distinct = sorted(set(known))
        middles = [((known < v).sum() + (known <= v).sum()) / 2 for v in known]
        by_rank = [int(middle * 4 / len(known)) for middle in middles]
        expected = by_rank if len(distinct) > 4 else [distinct.index(v) for v in known]
        assert found[~np.isnan(found)].tolist() == expected


def test_the_ranking_does_not_favour_many_categories():
    rng = np.random.default_rng(0)
    y = np.arange(300) % 2
    many, weak = rng.integers(100, size=300), y ^ (rng.random(300) < 0.35)
    table = as_table({"many": many.astype(str), "weak": weak})
    ranking = rank_by_g_test(TrainingSet(table, as_labels(y)))
    assert (ranking.order[0], ranking.n_significant) == (1, 1)
