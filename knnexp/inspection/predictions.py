"""The recommended setting's answers for the rows under the config's `predict:`."""

from knnexp.data.table import Queries
from knnexp.inspection.row_names import named_neighbours, named_shares, row_name, target_name
from knnexp.inspection.winner import Winner
from knnexp.results.manifest import Prediction

ROWS = 100  # `knnexp predict` serves a longer table
CELLS = 8
CLASSES = 6
NEIGHBOURS = 10
EXPLAINED_ROWS = 20


def predict_asked(winner: Winner, queries: Queries) -> list[Prediction]:
    rows, schema = queries.features[:ROWS], winner.table.schema
    if not len(rows):
        return []
    found = winner.model.predict(
        rows, [winner.setting.k], winner.vote, winner.plan.ties, shares=bool(schema.classes)
    )
    predictions = []
    for number, row in enumerate(rows):
        prediction = Prediction(
            name=row_name(queries.names[number]), cells=_cells(winner, queries, number), value=None
        )
        predictions.append(prediction)
        if not found.answered[number]:
            continue
        value = found.value[number, 0]
        prediction.value = target_name(schema, value) if schema.classes else float(value)
        prediction.tied = bool(found.tied[number, 0])
        if found.shares is not None:
            prediction.shares = named_shares(schema, found.shares[number, 0], CLASSES)
        if number < EXPLAINED_ROWS:
            voters = winner.model.explain(row, winner.setting.k, winner.vote, winner.plan.ties)
            prediction.neighbours = named_neighbours(winner.table, voters, NEIGHBOURS)
    return predictions


def _cells(winner: Winner, queries: Queries, number: int) -> dict[str, str]:
    not_features = {winner.table.schema.id, *winner.table.schema.left_out}
    cells = queries.frame.iloc[number].dropna()
    shown = [(str(name), str(cell)) for name, cell in cells.items() if name not in not_features]
    return dict(shown[:CELLS])
