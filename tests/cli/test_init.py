import json
from pathlib import Path

from knnexp.experiment.config.experiment import check
from knnexp.experiment.config.schema import Config
from knnexp.experiment.config.yaml_reader import read_config

ROWS = "".join(f"{i};{i * 7 % 5},5;{'xyz'[i % 3]};{'ab'[i % 2]}\n" for i in range(12))


def test_init_describes_a_table_in_a_config_that_runs(cli, write):
    done = cli("init", write("data/my table.csv", f'id;size;"a: #b\nk: 0";no\n{ROWS}'))
    assert "The target is a guess: 'no'" in done.err
    assert 'knnexp run "my table.yaml"' in done.out
    text = Path("my table.yaml").read_text(encoding="utf-8")
    assert "number: size" in text
    assert "left out: id" in text
    assert "path: data/my table.csv" in text
    (source,) = check(read_config(Path("my table.yaml"))).sources
    assert (source.options.target, source.options.task) == ("no", "classification")
    cli("run", "my table.yaml", "--dry-run")


def test_init_keeps_the_keys_that_it_is_given(cli, write):
    table = write("bare.data", ROWS)
    cli(
        "init", table, "--set", "dataset.header=false", "--target", "column3", "--out", "lab/c.yaml"
    )
    (source,) = check(read_config(Path("lab/c.yaml"))).sources
    assert (source.table, source.options.header) == (table.resolve(), False)
    assert source.options.target == "column3"


def test_init_never_replaces_a_file(cli):
    cli("init")
    cli("run", "experiment.yaml", "--dry-run")
    Path("experiment.yaml").write_text("mine")
    assert "--out" in cli("init", status=2).err
    assert Path("experiment.yaml").read_text() == "mine"


def test_the_schema_describes_every_key_and_allows_the_short_forms(cli):
    keys = json.loads(cli("schema").out)["properties"]
    assert keys.keys() == Config.model_fields.keys()
    assert all(key["description"] for key in keys.values())
    for key in ("k", "dataset", "metrics", "validation"):
        assert '"type": "string"' in json.dumps(keys[key]["anyOf"])
