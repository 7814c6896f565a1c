import sys
from pathlib import Path

import pytest

import knnexp
from knnexp.experiment.sweep import limits
from tests.experiment.sweep.commands import ending, start, table

# Building any of these in full would pass both caps many times over.
CAPS = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
"""
ALIASES = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]\n" for n in range(1, 12)
)
BILLION = f"""
k: 1..10000
metrics: [{{name: minkowski, p: {{sweep: {list(range(1, 1001))}}}}}]
scalers: [{{name: pca, components: {{sweep: {list(range(1, 101))}}}}}]
votes: [majority]
validation: {{method: holdout, fraction: 0.1}}
"""
WIDE_SHARES = "k: 1..10000\nscores: roc_auc\nvalidation: {method: kfold, folds: 20, repeats: 2}"


@pytest.mark.skipif(sys.platform != "linux", reason="needs rlimits")
@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (ALIASES, ["50,000", "alias"]),
        ("k: 1..1000000000", ["10,000 values of k at most"]),
        (BILLION, ["1,000,000,000 settings", "the limit is 100,000"]),
        (WIDE_SHARES, ["`ulimit -v` allows 4.0 GB", "Leave out roc_auc"]),
    ],
    ids=["nested aliases", "a billion k", "a billion settings", "more memory than the cap"],
)
def test_under_caps_a_huge_run_ends_with_a_message(keys, words, write):
    table(12_000).assign(y=[*"abcd"] * 3000).to_csv("table.csv", index=False)
    config = write("huge.yaml", "dataset: {path: table.csv, target: y}\n" + keys)
    status, said = ending(start("run", config, before=CAPS))
    assert (status, "Traceback" in said) == (2, False)
    assert [word for word in words if word not in said] == [], said
    assert not Path("results").exists()


def test_too_many_fits_are_refused():
    config = {
        "dataset": {"target": "y"},
        "k": 1,
        "metrics": {"name": "minkowski", "p": {"sweep": list(range(1, 202))}},
        "scalers": "none",
        "validation": {"method": "kfold", "folds": 50, "repeats": 100},
    }
    with pytest.raises(knnexp.KnnexpError, match=r"1,005,000 models .* fewer `folds`"):
        knnexp.run(config, data=table())


def test_a_containers_cap_counts_where_it_has_one(write, monkeypatch):
    files = Path("absent"), write("memory.max", "max\n")
    monkeypatch.setattr(limits, "CONTAINER_CAPS", files)
    assert "this container allows" not in limits.memory_caps()
    write("memory.max", "600000000\n")
    config = {"dataset": {"target": "y", "categorical": "x0"}, "k": 1, "metrics": "cosine"}
    with pytest.raises(knnexp.KnnexpError, match=r"container allows 0\.6 GB\. Ignore .* one-hot"):
        knnexp.run(config, data=table(3000))
