"""How much the choice of scaler, metric, vote, sampler and k changed the validation score."""

from dataclasses import dataclass

from knnexp.results.result import SETTING_COLUMNS, DatasetResult


@dataclass(frozen=True)
class Effect:
    """How much one choice mattered, with all the other choices tuned for each of its values."""

    choice: str  # one of SETTING_COLUMNS
    spread: float  # the difference in score between its best value and its worst
    levels: list[tuple[str, float]]  # each value with its best validation score, best first


def choice_effects(dataset: DatasetResult, score: str | None = None) -> list[Effect]:
    """Measure the effect of each choice that had more than one value. The largest comes first."""
    results = dataset.results(score).dropna(subset="validation")
    sign = dataset.info.score(score).sign
    merits = sign * results["validation"]
    effects = []
    for choice in SETTING_COLUMNS:
        best_merits = merits.groupby(results[choice]).max()
        if len(best_merits) <= 1:
            continue
        best_merits = best_merits.sort_values(ascending=False, kind="stable")
        levels = [(str(level), sign * float(merit)) for level, merit in best_merits.items()]
        spread = float(best_merits.max() - best_merits.min())
        effects.append(Effect(choice, spread, levels))
    return sorted(effects, key=lambda effect: -effect.spread)
