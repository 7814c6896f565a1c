import re
from pathlib import Path

import pandas as pd
import pytest

ONE_SETTING = "k: {k}\nmetrics: euclidean\nscalers: none\nvotes: majority\n"
TRAINING = "w,h,y\n0,0,a\n1,0,a\n0,1,a\n9,9,b\n8,9,b\n9,8,b\n"
PLUGIN = """
from pathlib import Path
import knnexp

Path("loaded").touch()

def gap(a, b):
    return abs(a - b)

@knnexp.hookimpl
def knnexp_metrics():
    return [knnexp.Metric("gap", per_feature=gap)]
"""


@pytest.fixture
def config(write):
    def make(training=TRAINING, k=1, more=""):
        write("train.csv", training)
        keys = "dataset: {path: train.csv, target: y}\n" + ONE_SETTING.format(k=k)
        return write("c.yaml", keys + more)

    return make


@pytest.fixture
def stored(cli, config, monkeypatch):
    """Stores a run, without the pictures that `predict` has no use for."""
    monkeypatch.setattr("knnexp.report.write.write_report", lambda *_, page: None)

    def run(*options):
        cli("run", config(k="1..2"), "--no-report", *options)
        return "results/c"

    return run


@pytest.mark.parametrize(
    ("k", "answer"),
    [
        ([], ["fruta", "False", 0.5, 0.375, 0.125]),
        (["--k", 5], ["fruta", "True", 0.4, 0.4, 0.2]),
        (["--k", 6], ["proteina", "False", 1 / 3, 0.5, 1 / 6]),
    ],
)
def test_the_tomato(cli, repository, k, answer):
    foods = repository / "configs/foods.yaml"
    table = cli("predict", foods, "--row", "dulzura=6,crujiente=4", *k).table
    shares = ["share_fruta", "share_proteina", "share_vegetal"]
    assert table.columns.tolist() == [
        "dulzura",
        "crujiente",
        "prediction",
        "tied",
        *shares,
        "unfamiliar",
    ]
    assert table.iloc[0, 2:4].tolist() == answer[:2]
    assert table[shares].astype(float).iloc[0].tolist() == pytest.approx(answer[2:])
    assert not list(Path().iterdir())


def test_the_explanation_is_the_tutorials_table(cli, repository):
    row = "nombre=tomate,dulzura=6,crujiente=4"
    text = cli(
        "predict", repository / "configs/foods.yaml", "--row", row, "--k", 15, "--explain"
    ).out
    neighbours = re.findall(r"^ +(\w+) +(\w+) +(\d\.\d{6}) +(\S+) +(.*)", text, re.M)
    assert len(neighbours) == 15
    assert neighbours[0][:4] == ("naranja", "fruta", "2.236068", "6.7%")
    assert sorted(neighbours[0][4].split()) == ["(20%)", "(80%)", "3", "8"]
    assert {row[0]: row[2] for row in [*neighbours[1:6], neighbours[-1]]} == {
        "uva": "3.162278",
        "nuez": "3.162278",
        "ejote": "3.605551",
        "pescado": "3.605551",
        "camarón": "4.123106",
        "lechuga": "7.071068",
    }
    assert "k = 1..4: fruta\n" in text
    assert "k = 5: fruta (tied)\n" in text
    assert re.search(r"k = 6(\.\.\d+)?: proteina\n", text)


def test_eight_neighbours_vote_two_to_one(cli, config):
    points = "w,h,y\n1,2,a\n2,1,b\n2,2,a\n3,4,b\n4,3,c\n3,5,b\n5,3,c\n2,6,c\n"
    table = cli("predict", config(points, k=3), "--row", "w=0,h=0").table
    assert (table["prediction"][0], float(table["share_a"][0])) == ("a", pytest.approx(2 / 3))


def test_hamming_counts_the_columns_that_differ(cli, config):
    pets = config("pet,y\nperro,a\ngato,b\n", k=2)
    text = cli("predict", pets, "--row", "pet=perro", "--metric", "hamming", "--explain").out
    assert re.findall(r"([ab]) +(\d)\.000000", text) == [("a", "0"), ("b", "1")]


def test_typed_rows_fit_a_table_that_needs_dataset_keys(cli, config):
    bare = config("1,5;a\n2,5;a\n9,5;b\n")
    keys = ["--set=dataset.columns=[w, y]", "--set=dataset.separator=;", "--set=dataset.decimal=,"]
    assert cli("predict", bare, *keys, "--row", "w=8,5").table["prediction"][0] == "b"


def test_columns_are_matched_by_name_and_kept_as_written(cli, config, write):
    new = write("new.csv", "extra,H,w,prediction\n007,9.0,8,old\nblank,,,old\n")
    done = cli("predict", config(), new)
    assert done.out.splitlines() == [
        "extra,H,w,input_prediction,prediction,tied,share_a,share_b,unfamiliar",
        "007,9.0,8,old,b,False,0.0,1.0,False",
        "blank,,,old,,False,,,True",
    ]
    assert "No prediction for row 3" in done.err


def test_regression_has_one_column_and_an_explanation(cli, config):
    numbers = config("w,y\n0,1.5\n1,2.5\n9,30.5\n", k=2)
    assert (
        cli("predict", numbers, "--row", "w=0.2").out == "w,prediction,unfamiliar\n0.2,2.0,False\n"
    )
    assert "k = 3: 11.5" in cli("predict", numbers, "--row", "w=0.2", "--explain").out


def test_labels_stay_text_in_csv_and_in_the_terminal(cli, config):
    labels = ["=1+1", "+", "-", "-1", "[red]", "<b>x</b>", "camarón"]
    rows = [f"--row=w={i}" for i in range(len(labels))]
    odd = config("w,y\n" + "".join(f"{i},{label}\n" for i, label in enumerate(labels)))
    assert cli("predict", odd, *rows).table["prediction"].tolist() == ["'=1+1", *labels[1:]]
    text = cli("predict", odd, *rows, "--explain").out
    assert all(f": {label}, with k = 1" in text for label in labels)


def test_a_typed_value_may_hold_a_comma(cli, config):
    towns = config('town,w,y\n"Paris, TX",0,a\nParis,0,b\n')
    assert cli("predict", towns, "--row", "town=Paris, TX,w=0").table["prediction"][0] == "a"


def test_a_changed_table_is_refused_and_a_moved_one_takes_data(cli, stored, write):
    command = ["predict", stored(), "--row", "w=8,h=8"]
    assert cli(*command).table["prediction"][0] == "b"
    Path("train.csv").unlink()
    assert "--data" in cli(*command, status=2).err
    moved = write("moved.tsv", TRAINING.replace(",", "\t"))
    assert cli(*command, "--data", moved).table["prediction"][0] == "b"
    write("train.csv", TRAINING.replace("9,9,b", "9,9,a"))
    assert "has changed since the run. Its labels differ" in cli(*command, status=2).err


def test_test_rows_never_train_a_prediction(cli, stored, write):
    write("test.csv", "w,h,y\n5,6,a\n0,0,a\n")
    run = stored("--set", "dataset.test=test.csv", "--set", "validation=test")
    Path("test.csv").unlink()
    assert cli("predict", run, "--row", "w=5,h=6", "--k", 1).table["prediction"][0] == "b"


def test_opening_a_run_never_runs_its_plugin(cli, stored, write):
    plugin = write("mine.py", PLUGIN)
    command = ["predict", stored("--plugin", plugin, "--set", "metrics=gap"), "--row", "w=8,h=8"]
    Path("loaded").unlink()
    write("mine.py", PLUGIN + "# edited\n")
    assert "--plugin" in cli(*command, status=2).err
    cli(*command, "--metric", "euclidean")
    assert not Path("loaded").exists()
    done = cli(*command, "--plugin", plugin)
    assert done.table["prediction"][0] == "b"
    assert "The plugin 'mine' has changed since the run" in done.err


def test_out_never_destroys_an_input(cli, config, stored, write):
    run, new = stored(), write("new.csv", "w,h\n8,8\n")
    Path("link.csv").symlink_to("train.csv")
    files = [
        new,
        Path("train.csv"),
        Path("link.csv"),
        Path("c.yaml"),
        *Path(run).glob("*/scores.csv"),
    ]
    before = [file.read_bytes() for file in files]
    for subject in (run, "c.yaml"):
        for file in files:
            assert "Name a" in cli("predict", subject, new, "--out", file, status=2).err
    assert [file.read_bytes() for file in files] == before
    assert cli("predict", run, new, "--out", "sub/answers.csv").out == ""
    assert pd.read_csv("sub/answers.csv")["prediction"].tolist() == ["b"]


def test_one_of_several_datasets_is_named(cli, write):
    several = write("c.yaml", "datasets: [moons, foods]\n" + ONE_SETTING.format(k=4))
    command = ["predict", several, "--row", "dulzura=8,crujiente=4"]
    assert "--dataset" in cli(*command, status=2).err
    assert cli(*command, "--dataset", "foods").table["share_fruta"][0] == "1.0"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Give either a TABLE"),
        (["train.csv", "--row", "w=1,h=1"], "Give either a TABLE"),
        (["--row", "1,1"], "write name=value"),
        (["--row", "w=1,w=2,h=1"], "each name once"),
        (["--row", "w=1"], "'h'"),
        (["--row", "w=1,h=tall"], "tall"),
        (["--row", "w=1,h=1", "--k", 7], "the 6 training rows"),
        (["--row", "w=1,h=1", "--metric", "manhatan"], "Did you mean 'manhattan'?"),
        (["absent.csv"], "absent.csv"),
    ],
)
def test_a_mistake_ends_with_status_2_and_the_fix(cli, config, arguments, message):
    done = cli("predict", config(), *arguments, status=2)
    assert message in done.err
    assert done.out == ""


def test_a_regression_is_explained_by_the_largest_difference_under_chebyshev(cli):
    Path("t.csv").write_text("w,h,y\n1,0,10.5\n0,2,20.5\n5,5,1.25\n6,7,2.5\n9,8,3.75\n")
    Path("t.yaml").write_text(
        "dataset: {path: t.csv, target: y, task: regression}\n"
        "k: 2\nmetrics: chebyshev\nscalers: none\nvotes: majority\n"
    )
    done = cli("predict", "t.yaml", "--row", "w=0.25,h=0.5", "--row", "w=,h=", "--explain")
    assert "row 1: 15.5," in done.out
    parts = [line.split()[-6:] for line in done.out.splitlines() if line.startswith("  row ")]
    assert parts == [
        ["0.750000", "50%", "1", "(100%)", "0", "(0%)"],
        ["1.500000", "50%", "0", "(0%)", "2", "(100%)"],
    ]
    assert "row 2: no prediction" in done.out
