import pytest

from skspn.belief import Check
from skspn.belief._stopping import _lengths


@pytest.mark.parametrize(
    ("done", "n_iter", "work", "expected"),
    [
        (0, None, 100, [400, 800, 1600]),
        (0, None, 10**8, [75, 150]),
        (400, None, 100, [1000, 2000]),
        (0, 30, 100, [15, 30]),
        (0, 1, 100, [1]),
        (100, 10, 100, [110]),
    ],
)
def test_lengths_double_up_to_a_cap_that_falls_with_the_table(done, n_iter, work, expected):
    assert _lengths(done, n_iter, work) == expected


def test_a_change_counts_by_column_and_must_be_more_than_chance_to_be_large():
    assert Check(1, 2, 0.1, 0.0).is_settled(100)
    assert not Check(1, 2, 0.0, 0.1).is_settled(1)
    assert not Check(1, 2, -0.1, 0.0).is_settled(1)
    assert Check(1, 2, 0.3, 0.01).is_large(1)
    assert not Check(1, 2, 0.3, 0.2).is_large(1)
    assert not Check(1, 2, 0.3, 0.01).is_large(100)
