"""The words by which messages and reports name a setting."""

from knnexp.data.table import Table
from knnexp.model.setting import Model, Setting

REGRESSION_VOTES = {
    "majority": "plain mean",
    "distance": "mean weighted by nearness",
    "adjusted": "adjusted mean",
    "median": "median",
}


def scaler_words(scaler: str) -> str:
    """Name a scaler, as in "standard scaling"."""
    return "no scaling" if scaler == "none" else f"{scaler} scaling"


def vote_words(vote: str, is_regression: bool) -> str:
    """Name a vote. In a regression the neighbours' values are averaged, and nothing is counted."""
    if not is_regression:
        return f"{vote} vote"
    return REGRESSION_VOTES.get(vote, f"{vote} vote")


def curve_words(
    scaler: str | None, metric: str, vote: str, sampler: str, is_regression: bool
) -> str:
    """Name the parts of a setting apart from k. The scaler is None where it plays no part."""
    words = [metric]
    if scaler:
        words.append(scaler_words(scaler))
    words.append(vote_words(vote, is_regression))
    if sampler != "none":
        words.append(f"{sampler} sampler")
    return ", ".join(words)


def scaler_matters(setting: Setting, table: Table) -> bool:
    """Say whether the scaler is worth naming: it changes the distances, or it is `none`."""
    return setting.space(table).scaler is not None or setting.scaler.label == "none"


def model_words(model: Model, table: Table) -> str:
    """Name a model: its one setting, or the size of its blend."""
    if len(model.settings) > 1:
        return f"a blend of {len(model.settings)} settings"
    setting = model.settings[0]
    scaler = setting.scaler.label if scaler_matters(setting, table) else None
    labels = (setting.metric.label, setting.vote.label, setting.sampler.label)
    words = curve_words(scaler, *labels, is_regression=not table.classes)
    return f"k = {setting.k}, {words}"
