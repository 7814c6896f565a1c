import pytest

from knnexp.report.charts.axes import k_axis, round_ticks


@pytest.mark.parametrize(
    ("low", "high"), [(0, 1), (0.9991, 1), (-3e-9, 2e-9), (1.7e9, 1.7e9 + 4), (0, 5e12), (-40, -2)]
)
def test_each_tick_is_in_range_and_reads_as_its_value(low, high):
    ticks, slack = round_ticks(low, high), 1e-5 * (high - low)
    assert len(ticks) >= 2
    for value, label in ticks:
        assert low - slack <= value <= high + slack
        assert abs(float(label.replace(",", "")) - value) < slack


def test_only_a_wide_range_of_k_is_logarithmic():
    assert not k_axis(range(1, 31)).log
    assert k_axis([1, 10, 100]).position(10) == pytest.approx(0.5)
