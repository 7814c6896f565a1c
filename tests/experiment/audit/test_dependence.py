"""`validation: auto` takes the split that the rows call for, and no other."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets


def subjects(count=60, each=4, seed=0):
    """Each subject's rows are near twins, and its label is random."""
    random, subject = np.random.default_rng(seed), np.arange(count).repeat(each)
    rows = random.normal(size=(count, 4))[subject] + random.normal(0, 0.05, (count * each, 4))
    frame = pd.DataFrame(rows).add_prefix("x").assign(y=np.array([*"ab"])[subject % 2])
    return frame, subject


def drifting(rows=400, seed=0):
    random = np.random.default_rng(seed)
    walks = random.normal(size=(rows, 3)).cumsum(axis=0)
    return pd.DataFrame(walks, columns=["u", "v", "y"])


def independent(rows=300, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=[*"uvw"])
    return frame.assign(y=frame["u"] + frame["v"] + random.normal(0, 0.5, rows))


def shuffled(frame):
    return frame.sample(frac=1, random_state=0, ignore_index=True)


@pytest.mark.parametrize(
    ("name", "spelling", "keys"),
    [
        ("patient_id", int, {}),
        ("subject#", int, {}),
        ("person", "p{}".format, {}),
        ("vial", "v{}".format, {}),
        ("code", "c{}".format, {"id": "code"}),
    ],
)
def test_a_subjects_rows_stay_in_one_fold(audited, name, spelling, keys):
    frame, subject = subjects()
    found = audited(shuffled(frame.assign(**{name: list(map(spelling, subject))})), dataset=keys)
    assert (found.info.splits.method, name in found.columns) == ("group", False)
    assert name in found.info.splits.reason
    assert found.recommended.corrected == pytest.approx(0.5, abs=0.15)
    assert found.info.shuffled.value > 0.9


def test_replicates_that_follow_each_other_get_blocks(audited):
    found = audited(subjects(each=3)[0])
    assert found.info.splits.method == "blocks"
    assert found.recommended.corrected < 0.65 < 0.85 < found.info.shuffled.value


DAYS = pd.date_range("2021-01-01", periods=400)
CLOCKS = {
    "date": {"when": DAYS},
    "text": {"when": DAYS.strftime("%Y-%m-%d")},
    "unix": {"at": (DAYS - pd.Timestamp(0)).total_seconds().astype(int)},
    "compact": {"stamp": DAYS.strftime("%Y%m%d").astype(int)},
    "apart": {"year": DAYS.year, "month": DAYS.month, "day": DAYS.day},
}


@pytest.mark.parametrize("clock", CLOCKS)
def test_drifting_rows_get_time_folds_in_any_order(audited, clock):
    found = audited(shuffled(drifting().assign(**CLOCKS[clock])))
    assert found.info.splits.method == "time"
    assert found.recommended.corrected > 2 * found.info.shuffled.value
    low, high = found.recommended.interval
    by_fold = found.fold_scores["rmse"][found.chosen]
    assert np.count_nonzero((low <= by_fold) & (by_fold <= high)) >= 4


def test_under_time_folds_the_baseline_knows_only_the_past(audited):
    frame = independent(120).assign(t=range(120), y=np.arange(120) + 0.5)
    found = audited(frame, validation={"method": "time", "column": "t"})
    errors = [frame["y"][end : end + 20] - frame["y"][:end].mean() for end in range(20, 120, 20)]
    assert found.info.baseline["rmse"] == pytest.approx(np.sqrt(np.mean(np.square(errors))))


def test_a_split_that_the_config_names_is_kept_with_a_warning(audited):
    frame, subject = subjects()
    found = audited(frame.assign(patient_id=subject), validation="kfold")
    assert found.info.splits.method == "kfold"
    assert found.fixes == ["validation: {method: group, column: patient_id}"]


def every_combination():
    frame = pd.MultiIndex.from_product([range(5)] * 4, names=[*"abcd"]).to_frame(index=False)
    return frame.assign(y=np.where(frame.a * frame.b > frame.c * frame.d, "left", "right"))


def specimens():
    """Two species, each listed from small to large for one sex and then for the other."""
    random = np.random.default_rng(0)
    size = np.sort(random.uniform(15, 45, (4, 50))).ravel()
    species = np.arange(200) // 100
    frame = pd.DataFrame(size[:, None] + random.normal(0, 0.3, (200, 3)), columns=[*"uvw"])
    return frame.assign(u=frame.u + species, length=size, y=np.array([*"ab"])[species])


INNOCENT = {
    **{
        name: getattr(datasets, f"load_{name}")(as_frame=True).frame.rename(columns={"target": "y"})
        for name in ("iris", "wine", "breast_cancer", "diabetes")
    },
    "dated": independent(400).assign(day=DAYS),
    "sorted by a column": independent().sort_values("u"),
    "sorted by the target": independent().sort_values("y"),
    "sorted by the class": independent().assign(y=lambda t: t["y"] > 0).sort_values("y"),
    "listed by size": specimens(),
    "every combination": every_combination(),
    "years": independent().assign(year=range(1700, 2000)),
    "regions": independent().assign(region=[f"r{n % 12}" for n in range(300)]),
}


@pytest.mark.parametrize("name", INNOCENT)
def test_independent_rows_keep_shuffled_folds_and_every_column(audited, name):
    found = audited(INNOCENT[name])
    assert (found.info.splits.method, found.fixes) == ("kfold", [])
    assert len(found.columns) == INNOCENT[name].shape[1] - 1
