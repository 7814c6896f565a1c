"""Times predicting with the default model beside scikit-learn's random forest."""

import warnings
from functools import partial

import tables
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from timing import best

import knnexp

SHAPES = [(2_000, 10, 3), (20_000, 20, 5), (20_000, 20, 0)]  # rows, columns, classes
BATCH = 10_000


def main() -> None:
    warnings.simplefilter("ignore", knnexp.KnnexpWarning)
    print(f"{'milliseconds':52} {'knnexp':>8} {'forest':>8} {'lead':>7}")
    for rows, columns, classes in SHAPES:
        table = tables.labelled(rows + BATCH, columns, classes)
        values, labels = tables.numbers(table), table["label"].to_numpy()
        run = knnexp.run(data=(values[:rows], labels[:rows]))
        forest = (RandomForestClassifier if classes else RandomForestRegressor)(n_jobs=-1)
        forest.fit(values[:rows], labels[:rows])
        members, model = len(run.recommended[0].members), run.estimator()
        for count in (1, BATCH):
            forest.set_params(n_jobs=-1 if count > 1 else None)
            new = values[rows : rows + count]
            ours, theirs = (1000 * best(partial(own.predict, new))[0] for own in (model, forest))
            name = f"{rows:,} × {columns}, {classes} classes, {members} members, {count:,} new"
            print(f"{name:52} {ours:8.1f} {theirs:8.1f} {theirs / ours:6.2f}×", flush=True)


if __name__ == "__main__":
    main()
