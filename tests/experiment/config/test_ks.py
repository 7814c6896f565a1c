import numpy as np
import pytest

from knnexp.experiment.config.k_values import parse_ks, spell_ks


@pytest.mark.parametrize(
    ("written", "ks"),
    [
        (5, [5]),
        ([5, 1, 3, 3], [1, 3, 5]),
        ("1..4", [1, 2, 3, 4]),
        ("2 .. 3", [2, 3]),
        ("1, 3, 7..8", [1, 3, 7, 8]),
        (["1..2", 10], [1, 2, 10]),
        ({"start": 1, "stop": 7, "step": 2}, [1, 3, 5, 7]),
        ({"stop": 2}, [1, 2]),
        (range(1, 4), [1, 2, 3]),
        (np.array([3, 1]), [1, 3]),
        (np.int64(4), [4]),
        ("Auto", "auto"),
    ],
)
def test_each_form(written, ks):
    assert parse_ks(written) == ks


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("1:20", r"Write 1\.\.20"),
        ("1-20", r"Write 1\.\.20"),
        (0, "starts at 1"),
        (-3, "starts at 1"),
        (2.5, "not a whole number"),
        (True, "not a whole number"),
        ([[1, 2]], "not a whole number"),
        ([], "no value"),
        ("9..3", "runs backwards"),
        ({"stop": 5, "step": 0}, "1 or more"),
        ({"start": 1}, "needs `stop`"),
        ({"stop": 5, "stepp": 2}, "Did you mean 'step'"),
        ("1..1000000000", "10,000 values of k at most"),
        ({"stop": 10**30}, "10,000 values of k at most"),
    ],
)
def test_a_wrong_k_is_refused_with_the_fix(written, message):
    with pytest.raises(ValueError, match=message):
        parse_ks(written)


@pytest.mark.parametrize(("ks", "spelled"), [([4], [4]), ([1, 2, 3], "1..3"), ([1, 3], [1, 3])])
def test_spelling(ks, spelled):
    assert spell_ks(ks) == spelled
