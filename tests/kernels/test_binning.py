import numpy as np
import pytest

from rulewright.kernels.compiling.intrinsics import KEY_LANES
from rulewright.kernels.core.binning import MAX_LEVELS, Levels, encode, find_levels
from rulewright.kernels.core.level_index import encode_indexed, index_levels


def plain_encode(values, sample, max_bins):
    step = 1 if len(sample) == len(values) else 2
    levels, counts = np.unique(sample[~np.isnan(sample)], return_counts=True)
    shift = 0
    while len(levels) > max_bins and counts.sum() * step >> shift > max_bins:
        shift += 1
    widths = np.clip(counts * step, step, 2 << shift) if shift else np.full(len(levels), step)
    level_codes = (1 << shift) + widths.cumsum() - widths + widths // 2
    if len(levels) == 0:
        levels, level_codes = np.zeros(1), np.array([step])
    nearest = np.minimum(levels.searchsorted(values), len(levels) - 1)
    off = 1 * (values > levels[nearest]) - (values < levels[nearest])
    codes = np.where(np.isnan(values), 0, level_codes[nearest] + off)
    n_bins = ((level_codes[-1] + step - 1) >> shift) + 1
    return codes, [len(levels), n_bins, shift, off.any()]


def check(values, sample, max_bins):
    codes, size = np.zeros((2, len(values)), np.uint16), np.empty(1, np.int32)
    level_codes = np.empty((1, len(sample)), np.uint16)
    levels = Levels(np.sort(sample)[None], level_codes, size, len(sample) < len(values))
    found = *find_levels(levels, max_bins), encode(values[None], levels, codes, np.array([1]))
    facts = [fact.item() for fact in (size, *found)]
    expected, expected_facts = plain_encode(values, sample, max_bins)
    assert (codes[1].tolist(), facts) == (expected.tolist(), expected_facts)
    assert not codes[0].any()
    used = slice(size.item())
    index = index_levels(levels.values[0, used], level_codes[0, used], levels.spare_codes)
    assert encode_indexed(values, index, codes[0]) == expected_facts[-1]
    assert codes[0].tolist() == expected.tolist()
    _, n_bins, shift, missed = facts
    known = ~np.isnan(values)
    order = values[known].argsort()
    in_order, coded = values[known][order], codes[1, known][order].astype(int)
    assert (np.diff(coded) >= 0).all()
    assert ((coded >> shift > 0) & (coded >> shift < n_bins)).all()
    assert missed or ((np.diff(coded) > 0) == (in_order[1:] > in_order[:-1])).all()
    return index


@pytest.mark.parametrize("sampled", [False, True])
def test_encode_equals_its_twin_and_keeps_the_order(sampled):
    for seed in range(100):
        rng = np.random.default_rng(seed)
        values = rng.normal(size=rng.choice([2, 7, 256, 257, 900])).round(rng.integers(4))
        for special in 0.0, -0.0, 5e-324, 1e300, np.inf, -np.inf, np.nan:
            values[rng.random(len(values)) < rng.choice([0, 0, 0, 0.05, 0.6])] = special
        check(values, values[::3] if sampled else values, int(rng.choice([4, 64])))


def test_the_most_levels_fit_in_sixteen_bits():
    values = np.random.default_rng(0).normal(size=MAX_LEVELS + 500)
    check(values, values[:MAX_LEVELS], 64)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.normal(size=9000),
        lambda rng: rng.standard_cauchy(9000),
        lambda rng: rng.lognormal(0, 3, 9000).round(1),
        lambda rng: 1.7e15 + rng.integers(10**9, size=9000),
    ],
    ids=["normal", "heavy tails", "ties", "timestamps"],
)
def test_the_index_leaves_few_levels_to_search(draw):
    values = draw(np.random.default_rng(0))
    sizes = np.diff(check(values, values[::2], 64).starts) - 1
    assert sizes[sizes >= KEY_LANES].sum() < 0.02 * sizes.sum()


@pytest.mark.parametrize("n_rows", [1023, 2050, 9001])
def test_the_index_codes_values_that_its_places_cannot_tell_apart(n_rows):
    rng = np.random.default_rng(0)
    normal, some = rng.normal(size=n_rows), rng.random(n_rows) < 0.3
    bits = rng.integers(2**64, size=n_rows, dtype=np.uint64).view(np.float64)
    for values in (
        np.where(some, 1e9 + 1e-6 * normal, normal),
        1 + np.finfo(float).eps * rng.integers(4000, size=n_rows),
        5e-324 * rng.integers(-3000, 3000, size=n_rows),
        np.where(some, np.copysign(np.inf, normal), 1e307 * normal),
        np.where(some, np.nan, normal**-3),
        np.where(np.isnan(bits), np.nan, bits),
    ):
        check(values, values[::2], 64)
        check(values, values, 64)
