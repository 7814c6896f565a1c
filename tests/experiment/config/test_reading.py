import pytest

from knnexp.experiment.config.yaml_reader import MAX_BYTES, read_config
from knnexp.experiment.config.yaml_writer import inline, to_yaml
from knnexp.messages import KnnexpError


@pytest.fixture
def read(write):
    return lambda text: read_config(write("c.yaml", text)).values


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1:20", "1:20"),
        ("010", 10),
        ("1e1", 10.0),
        ("-2.5", -2.5),
        ("no", "no"),
        ("on", "on"),
        ("0x10", "0x10"),
        ("2024-01-02", "2024-01-02"),
        ("False", False),
        ("null", None),
        ("'5'", "5"),
        ("1..30", "1..30"),
    ],
)
def test_values_follow_yaml_1_2(read, text, value):
    found = read(f"option: {text}")["option"]
    assert (found, type(found)) == (value, type(value))


def test_columns_and_cells_keep_their_spelling(read):
    values = read(
        "name: 1.10\n"
        "dataset: {target: no, id: 007, missing: [NULL, -200.0], ignore: [TRUE], noise: 1e1}\n"
        "predict: [{zip: 01234, ok: true, age: }]\n"
    )
    assert values == {
        "name": "1.10",
        "dataset": {
            "target": "no",
            "id": "007",
            "missing": ["NULL", "-200.0"],
            "ignore": ["TRUE"],
            "noise": 10.0,
        },
        "predict": [{"zip": "01234", "ok": "true", "age": ""}],
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(read, encoding, ending):
    text = "---\ndataset:\n\xa0\xa0target:\xa0piña  # é\n".replace("\n", ending)
    assert read(text.encode(encoding)) == {"dataset": {"target": "piña"}}


def test_merge_keys_bring_in_defaults(read):
    values = read("datasets:\n- &a {path: a.csv, target: y}\n- {<<: *a, path: b.csv}\n")
    assert values["datasets"][1] == {"path": "b.csv", "target": "y"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("k: 1\nseed: 0\nk: 2\n", "c.yaml:3: 'k' is already on line 1"),
        ("dataset:\n\tpath: a.csv\n", "c.yaml:2: YAML takes no tabs"),
        ("seed: 1\nk:\n", "c.yaml:2: 'k' has no value"),
        ("dataset: {target:y}\n", "c.yaml:1: 'target:y' has no value. Put a space after the colon"),
        ("k: [1, 2\nseed: 0\nties: first\n", "c.yaml:1: this is not valid YAML"),
        ("seed: 0\nk:1..5\nties: first\n", "c.yaml:2: .* space after each colon"),
        ("dataset:\n  date_format: %d/%m\n", "c.yaml:2: .*'single quotes'"),
        ("dataset:\n  missing: [?]\n", "c.yaml:2: .*'single quotes'"),
        ("k: !!python/name:math.pi ''\n", "c.yaml:1: a config takes no tags"),
        ("k: 1\n---\nk: 2\n", "c.yaml:2: a config is one document"),
        ("k: 1\nname: a\x07\n", r"c.yaml:2: remove the control character U\+0007"),
        ("", "c.yaml: a config is a set of `key: value` lines"),
        ("- a\n", "c.yaml: a config is a set of `key: value` lines"),
    ],
)
def test_a_mistake_is_named_with_its_line(read, text, message):
    with pytest.raises(KnnexpError, match=message):
        read(text)


NESTED_ALIASES = "a0: &a0 [x, x]\n" + "".join(
    f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]\n" for i in range(1, 12)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NESTED_ALIASES, "50,000 values at most"),
        ("k: &k [*k]", "16 levels deep"),
        ("a: &a {<<: *a}", "16 levels deep"),
        ("k: " + "[" * 100_000, "16 levels deep"),
        ("#" * (MAX_BYTES + 1), "1,000,000 bytes at most"),
    ],
    ids=["aliases", "cycle", "merge cycle", "nesting", "size"],
)
def test_a_config_past_a_limit_is_refused(read, text, message):
    with pytest.raises(KnnexpError, match=message):
        read(text)


def test_written_values_read_back_the_same(read):
    words = ["no", "1e3", "010", "true", "null", "", "a: b", "?", "#x", "piña", "a\nb", "a\xa0b"]
    values = {"option": [*words, 3, 1e-9, True, None], "dataset": {"ignore": words}}
    assert read(to_yaml(values)) == values
    assert read("".join(f"{key}: {inline(value)}\n" for key, value in values.items())) == values
