import numpy as np

import knnexp


def test_a_gene_table_gets_weighted_columns():
    random = np.random.default_rng(0)
    labels, rows = np.arange(60) % 2, random.normal(size=(60, 5000))
    rows[:, :20] += 1.5 * labels[:, None]
    run = knnexp.run({"validation": "kfold", "train_rows": 0}, data=(rows, labels))
    best = run.scores.query("score == 'accuracy'").groupby("scaler")["validation"].max()
    assert set(run.scores["metric"]) == {"euclidean", "manhattan"}
    assert best["relevance"] > max(best["standard"], 0.9)


def test_only_a_small_table_runs_to_the_whole_fold():
    random = np.random.default_rng(0)
    config = {"metrics": "euclidean", "scalers": "none", "votes": "majority", "train_rows": 0}
    config["validation"] = "holdout"
    largest = [
        knnexp.run(config, data=(random.normal(size=(1200, columns)), np.arange(1200) % 2))
        .scores["k"]
        .max()
        for columns in (10, 4000)
    ]
    assert largest[0] == 900 > largest[1]
