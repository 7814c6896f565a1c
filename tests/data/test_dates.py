from datetime import datetime, timedelta

import pytest

from knnexp.messages import KnnexpError

TIMES = [datetime(2024, 1, 2, 0, 30), datetime(2024, 1, 31, 12, 5), datetime(1999, 5, 6, 18, 0)]


def days(time):
    return (time - datetime(1970, 1, 1)) / timedelta(days=1)


@pytest.mark.parametrize("clock", ["", " %H:%M", " %I:%M:%S %p"])
@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y"]
)
def test_one_format_serves_the_whole_column(column, form, clock):
    described, values = column([time.strftime(form + clock) for time in TIMES])
    assert described.kind == "date"
    assert values == [days(time) if clock else days(time) // 1 for time in TIMES]


def test_time_zones_are_one_clock(column):
    _, values = column(["2024-01-02T12:00:00Z", "2024-01-02T14:00:00+02:00", "2024-01-02 12:00"])
    assert values == [days(datetime(2024, 1, 2, 12))] * 3
    _, values = column(["2024-01-02T02:00:00+02:00", "2024-01-02", "2024-01-02 00:00:00.0"])
    assert values == [days(datetime(2024, 1, 2))] * 3


def test_day_or_month_first_is_never_guessed(column):
    cells = ["01/01/2024", "01/02/2024"]
    with pytest.raises(KnnexpError, match=r"line 3.*`date_format"):
        column(cells)
    assert column(cells, date_format="%d/%m/%Y")[1] == [19723, 19754]
    assert column(cells, date_format={"X": "%m/%d/%Y"})[1] == [19723, 19724]


def test_a_late_row_can_settle_the_format(column):
    cells = [f"01/02/{year}" for year in range(1700, 2000)]
    assert column([*cells, "01/13/1970"])[1][270] == 1


def test_two_formats_in_a_column_are_refused(column):
    with pytest.raises(KnnexpError, match="line 4, column 'x'"):
        column(["13/01/2024", "14/01/2024", "01/15/2024"])


def test_a_named_format_makes_numbers_dates(column):
    assert column(["19700102", "19700201"], date_format={"x": "%Y%m%d"})[1] == [1, 31]


def test_new_rows_follow_the_training_format(ask):
    training = "day,y\n01/31/1970,a\n"
    assert ask(training, "day\n01/02/1970\n").features.tolist() == [[1]]
    assert ask(training, "day\n1970-02-01\n").features.tolist() == [[31]]
    with pytest.raises(KnnexpError, match="not a date"):
        ask(training, "day\n45000\n")


def test_a_short_year_is_not_put_far_in_the_future(column):
    years = [1955, 1985, 2024]
    _, values = column([f"1/31/{year % 100}" for year in years])
    assert values == [days(datetime(year, 1, 31)) for year in years]


def test_a_short_year_may_come_first(column):
    cells = ["24-01-31", "23-12-01"]
    with pytest.raises(KnnexpError, match="%y-%m-%d"):
        column(cells)
    assert column(cells, date_format="%y-%m-%d")[1][0] == days(datetime(2024, 1, 31))


@pytest.mark.parametrize("seconds", ["", ":00"])
def test_times_of_day_keep_their_distances(column, seconds):
    _, values = column([time + seconds for time in ("6:00", "12:00", "18:00")])
    assert [value - values[0] for value in values] == [0, 0.25, 0.5]


def test_times_of_day_on_a_twelve_hour_clock(column):
    assert column(["6:10 PM", "12:05 AM"])[1] == column(["18:10", "0:05"])[1]


@pytest.mark.parametrize("form", ["%Y%m%d", "%Y%m%dT%H%M%S"])
def test_compact_dates(column, form):
    described, values = column([time.strftime(form) for time in TIMES])
    assert described.kind == "date"
    assert values == [days(time) if "T" in form else days(time) // 1 for time in TIMES]
    assert column(["20240102", "20241345"])[0].kind == "number"


@pytest.mark.parametrize("ago", [[92, 70, 48], [99, 60, 30, 1], [2, 1, -3, -8]])
def test_a_short_year_is_past_unless_the_column_runs_on_into_the_future(column, ago):
    times = [datetime(datetime.now().year - years, 1, 31) for years in ago]
    assert column([time.strftime("%d/%m/%y") for time in times])[1] == list(map(days, times))


def test_new_rows_may_be_later_than_the_training_rows(ask):
    last, coming = (datetime(datetime.now().year + years, 1, 31) for years in (-1, 2))
    queries = ask(f"day,y\n{last:%d/%m/%y},a\n", f"day\n{coming:%d/%m/%y}\n")
    assert queries.features.tolist() == [[days(coming)]]
