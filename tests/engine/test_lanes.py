"""Every operation on lanes, against NumPy and mpmath, over the whole range of floats."""

import math
import operator

import mpmath
import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ezdiffusion.engine import elementary, lanes
from ezdiffusion.engine.compiling import OPTIONS
from ezdiffusion.engine.lanes import WIDTH, across, every, lane, load, splat, store, where

compiled = numba.njit(**OPTIONS)

FLOATS = np.finfo(float)
EDGES = [0, FLOATS.smallest_subnormal, 1e-310, FLOATS.tiny, 0.5, 1, 2.5, 2**53, FLOATS.max, np.inf]
SPECIAL = np.array([*EDGES, *np.negative(EDGES), np.nan])
# Random bits are floats of every size and sign.
ANY = np.append(SPECIAL, np.frombuffer(np.random.default_rng(0).bytes(8 * 4000)))
ANY[np.isnan(ANY)] = np.nan
# Each special value meets every other, and the rest meet at random.
LEFT = np.append(np.repeat(SPECIAL, len(SPECIAL)), ANY)
RIGHT = np.append(np.tile(SPECIAL, len(SPECIAL)), ANY[::-1])


def on_pairs(function, x, y):
    """Apply a function of two lanes to arrays of any length."""
    inner = compiled(function)

    @compiled
    def apply(x, y, out):
        for i in range(0, len(x), WIDTH):
            store(out, i, inner(load(x, i), load(y, i)))

    size = math.ceil(len(x) / WIDTH) * WIDTH
    out = np.empty(size)
    apply(np.resize(x, size), np.resize(y, size), out)
    return out[: len(x)]


def on_values(function, x):
    return on_pairs(lambda x, _: function(x), x, x)


def assert_identical(found, expected):
    """Equal, and with the same sign even at zero."""
    assert_array_equal(found, expected)
    numbers = ~np.isnan(expected)
    assert_array_equal(np.signbit(found[numbers]), np.signbit(expected[numbers]))


def exactly(function, x):
    with mpmath.workdps(40):
        return np.array([float(function(mpmath.mpf(value))) for value in x.tolist()])


@pytest.fixture(autouse=True)
def numpy_may_overflow():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "truediv", "iadd", "isub", "imul", "itruediv"]
)
def test_arithmetic(name):
    function = getattr(operator, name)
    found = on_pairs(lambda x, y: function(x, y), LEFT, RIGHT)
    assert_identical(found, function(LEFT.copy(), RIGHT))


def test_arithmetic_with_plain_numbers_on_either_side():
    def formula(x, y):
        x /= 4
        return (3 - x) / (y - 0.5) + 2 / x

    assert_identical(on_pairs(formula, LEFT, RIGHT), formula(LEFT.copy(), RIGHT))


@pytest.mark.parametrize("compare", [operator.lt, operator.le, operator.gt, operator.ge])
def test_comparisons_choose_lanes(compare):
    found = on_pairs(lambda x, y: where(compare(x, y), x, 7), LEFT, RIGHT)
    assert_identical(found, np.where(compare(LEFT, RIGHT), LEFT, 7))
    found = on_pairs(lambda x, y: where(compare(1, x), 0.25, y), LEFT, RIGHT)
    assert_identical(found, np.where(compare(1, LEFT), 0.25, RIGHT))


@pytest.mark.parametrize(
    ("ours", "numpys"),
    [(operator.neg, np.negative), (abs, np.abs), (lanes.sqrt, np.sqrt), (lanes.floor, np.floor)],
)
def test_exact_functions(ours, numpys):
    x = np.append(ANY, np.arange(-3, 3, 0.25))
    assert_identical(on_values(ours, x), numpys(x))


def test_every_looks_at_each_lane():
    all_positive = compiled(lambda x: every(load(x, 0) > 0))
    assert all_positive(np.ones(WIDTH))
    for value in (0, -1, np.nan):
        for position in range(WIDTH):
            assert not all_positive(np.where(np.arange(WIDTH) == position, value, 1.0))


def test_splat_and_lane():
    repeated = compiled(lambda x, i: lane(splat(x), i))
    picked = compiled(lambda x, first, i: lane(load(x, first), i))
    for i in range(WIDTH):
        assert_identical(np.array([repeated(x, i) for x in SPECIAL]), SPECIAL)
        assert repeated(3, i) == 3
        assert_array_equal(picked(SPECIAL, 3, i), SPECIAL[3 + i])


def test_load_and_store_count_through_rows_and_touch_nothing_else():
    source = np.arange(15.0).reshape(3, 5)
    target = np.zeros((2, 6))
    compiled(lambda source, target: store(target, 3, load(source, 7)))(source, target)
    assert target.ravel().tolist() == [0, 0, 0, *range(7, 15), 0]


def test_across():
    @compiled
    def reduce(x, columns):
        rows = (
            load(x, 0),
            load(x, 8),
            load(x, 16),
            load(x, 24),
            load(x, 32),
            load(x, 40),
            load(x, 48),
            load(x, 56),
        )
        for i in range(WIDTH):
            store(columns, i * WIDTH, across(rows, i))

    x = np.random.default_rng(0).integers(-999, 999, (WIDTH, WIDTH)).astype(float)
    x[1, 2] = np.nan
    x[3, 4] = np.inf
    x[5, :2] = np.inf, -np.inf
    columns = np.empty((WIDTH, WIDTH))
    reduce(x, columns)
    assert_array_equal(columns, x.T)


@pytest.mark.parametrize("array", [np.ones(16, np.float32), np.ones(16, int), np.ones(16)[::2]])
def test_only_contiguous_floats_can_be_loaded(array):
    with pytest.raises(numba.TypingError):
        compiled(lambda x: lane(load(x, 0), 0))(array)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: lane(where(splat(1), 1, 2), 0),
        lambda: lane((splat(1) > 0) * 2, 0),
        lambda: every(splat(1)),
    ],
)
def test_masks_and_numbers_are_not_taken_for_each_other(mistake):
    with pytest.raises(numba.TypingError):
        compiled(mistake)()


def test_powers_of_two():
    n = np.arange(-1022.0, 1024)
    assert_array_equal(on_values(lanes.two_to_the, n), np.ldexp(1.0, n.astype(int)))
    normal = np.append(ANY[(FLOATS.tiny <= ANY) & (FLOATS.max >= ANY)], 2**n)
    assert_array_equal(on_values(lanes.binary_exponent, normal), np.frexp(normal)[1] - 1)


def test_exp_of_any_float():
    last_finite = math.log(FLOATS.max)
    edges = [last_finite, np.nextafter(last_finite, 800), 800, -745.13, -745.14, -746, 746]
    x = np.concatenate([ANY, edges, np.linspace(-760, 760, 20_001)])
    # In order, most vectors lie wholly within ±700 or beyond. Shuffled, they have both kinds.
    for values in (x, np.random.default_rng(0).permutation(x)):
        found = on_values(elementary.exp, values)
        assert_allclose(found, np.exp(values), rtol=1e-15, atol=FLOATS.smallest_subnormal)
        assert_array_equal(found == 0, np.exp(values) == 0)


@pytest.mark.parametrize("function", [elementary.exp, elementary.exp_within_700])
def test_exp_against_mpmath(function):
    x = np.append(np.linspace(-700, 700, 3001), np.linspace(-1, 1, 1001))
    assert_allclose(on_values(function, x), exactly(mpmath.exp, x), rtol=1e-15)


def test_log_of_any_float():
    expected = np.where(ANY < 0, -np.inf, np.log(ANY))
    assert_allclose(on_values(elementary.log, ANY), expected, rtol=1e-15)


def test_log_against_mpmath():
    near_one = 1 + np.outer([-1, 1], 2.0 ** -np.arange(1, 53)).ravel()
    x = np.concatenate([2.0 ** np.arange(-1074, 1024), np.linspace(0.3, 3, 2001), near_one])
    assert_allclose(on_values(elementary.log, x), exactly(mpmath.log, x), rtol=1e-15)


def test_sin_pi_against_mpmath():
    tiny = 10.0 ** -np.arange(1, 300)
    x = np.concatenate([np.linspace(-0.5, 1, 3001), tiny, -tiny, 1 - tiny])
    assert_allclose(on_values(elementary.sin_pi, x), exactly(mpmath.sinpi, x), rtol=1e-15)


def test_polynomial():
    x = np.append(np.arange(-20.0, 20), [np.nan, np.inf, -np.inf])
    found = on_pairs(lambda x, _: elementary.polynomial(x, (2.0, -3.0, 0.5)), x, x)
    assert_array_equal(found, (2 * x - 3) * x + 0.5)


def test_a_rule_of_n_nodes_averages_powers_below_2n_exactly():
    for n in range(1, elementary.MOST_NODES + 1):
        powers = np.arange(2 * n)
        found = elementary.WEIGHTS[n] @ elementary.NODES[n, :, None] ** powers
        assert_allclose(found, np.where(powers % 2, 0, 1 / (powers + 1)), atol=1e-14)
