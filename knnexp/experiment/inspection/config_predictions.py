"""The model's answers for the rows under the config's `predict:`."""

from knnexp.data.column_names import name_key
from knnexp.data.schema import Schema
from knnexp.data.table import Queries
from knnexp.experiment.sweep.fold_fitter import FoldFitter
from knnexp.model.fitting.searcher import naming_rows
from knnexp.model.serving.row_names import named_neighbours, named_shares, row_name, target_name
from knnexp.model.setting import Model
from knnexp.results.format.manifest import ConfigPrediction

MAX_ROWS = 100  # `knnexp predict` serves a longer table
MAX_EXPLAINED_ROWS = 20
MAX_CELLS = 8
MAX_CLASSES = 6
MAX_NEIGHBOURS = 10


def predict_config_rows(
    fitter: FoldFitter, model: Model, queries: Queries | None
) -> list[ConfigPrediction]:
    """Predict the first of the config's rows, and list the neighbours of the very first."""
    if not queries:
        return []
    table = fitter.plan.table
    schema = table.schema
    features = queries.features[:MAX_ROWS]
    fitted = fitter.fit(model, None)
    with naming_rows(queries, table):
        predictions = fitted.predict(features)
        all_voters = fitted.explain(features[:MAX_EXPLAINED_ROWS], MAX_NEIGHBOURS)
    shares = predictions.dense_shares() if schema.classes else None
    entries = []
    for number, predicted in enumerate(predictions.values):
        name = row_name(queries.names[number])
        entry = ConfigPrediction(name=name, cells=_cells(schema, queries, number), value=None)
        entries.append(entry)
        if not predictions.answered[number]:
            continue
        entry.value = target_name(schema, predicted) if schema.classes else float(predicted)
        entry.tied = bool(predictions.tied[number])
        if shares is not None:
            entry.shares = named_shares(schema, shares[number], MAX_CLASSES)
        if number < MAX_EXPLAINED_ROWS:
            voters = all_voters[number]
            entry.neighbours = named_neighbours(table, voters, MAX_NEIGHBOURS)
            entry.voters = len(voters.rows) + voters.unlisted
    return entries


def _cells(schema: Schema, queries: Queries, number: int) -> dict[str, str]:
    """Return a query's first few features, as they were written."""
    used = {name_key(column.name) for column in schema.inputs}
    cells = queries.frame.iloc[number].dropna()
    features = [
        (str(name), str(cell)) for name, cell in cells.items() if name_key(str(name)) in used
    ]
    return dict(features[:MAX_CELLS])
