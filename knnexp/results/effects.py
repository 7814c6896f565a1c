"""How much each choice mattered."""

from dataclasses import dataclass

from knnexp.results.result import SETTING_COLUMNS, DatasetResult


@dataclass(frozen=True)
class Effect:
    choice: str  # "scaler", "metric", "vote" or "k"
    spread: float  # what its worst value loses against its best, with all else tuned for each
    levels: list[tuple[str, float]]  # each value with its best validation score, best first


def choice_effects(dataset: DatasetResult, score: str | None = None) -> list[Effect]:
    """The choices that had more than one value, the one that mattered most first."""
    results = dataset.results(score).dropna(subset="validation")
    sign = dataset.info.score(score).sign
    merits = sign * results["validation"]
    effects = []
    for choice in SETTING_COLUMNS:
        best = merits.groupby(results[choice]).max().sort_values(ascending=False, kind="stable")
        if len(best) > 1:
            levels = [(str(level), sign * float(value)) for level, value in best.items()]
            effects.append(Effect(choice, float(best.max() - best.min()), levels))
    return sorted(effects, key=lambda effect: -effect.spread)
