"""What a run says of a dataset, in the terminal, on the page and in a notebook alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from knnexp.experiment.audit.not_features import RESTATES
from knnexp.messages import Notice, counted, joined
from knnexp.plugins.builtin import load_builtins
from knnexp.plugins.registry import BUILTIN
from knnexp.report import wording
from knnexp.report.text import capitalised, number, percent, shortened, span
from knnexp.results.overfitting import plain_curve
from knnexp.results.result import DatasetResult, RunResult

WELL_KNOWN = ("euclidean", "manhattan", "majority", "standard", "none")
MODEL_NAMES = {
    "linear": "a linear model",
    "forest": "a random forest",
    "boosting": "gradient boosting",
}


class Row(NamedTuple):
    label: str
    text: str


@dataclass
class Summary:
    result: RunResult
    dataset: DatasetResult

    def figure(self, value: float | None, score: str | None = None) -> str:
        return number(value, wording.precision(self.dataset, score))

    def _interval(self, interval: tuple[float, float] | None) -> str:
        return f"95% interval {span(interval, wording.precision(self.dataset))}"

    @cached_property
    def headline(self) -> tuple[str, str]:
        """The most cautious honest figure in a phrase, and what qualifies it."""
        info, model, score = self.dataset.info, self.dataset.recommended.model, self.dataset.score
        if model.corrected is None:
            return f"Validation {score.title} {self.figure(model.validation)}", model.correction
        own = f"{self.figure(model.corrected)} ({self._interval(model.interval)})"
        others = []
        if info.cautious and score.sign * info.cautious.value < score.sign * model.corrected:
            them = "them" if " and " in info.cautious.terms else "it"
            others.append(
                (info.cautious.value, f"without {info.cautious.terms}", f"with {them}, {own}")
            )
        worst = min(score.sign * end for end in model.interval or [model.corrected])
        if model.test is not None and score.sign * model.test < worst:
            others.append(
                (
                    model.test,
                    "on rows like the test table's",
                    f"on rows like the training table's, {own}",
                )
            )
        if others:
            value, terms, rest = min(others, key=lambda other: score.sign * other[0])
            return f"Expect {score.title} {self.figure(value)} {terms}", capitalised(rest)
        restated = [name for name, why in info.table.left_out.items() if why == RESTATES]
        without = f", without {joined(map(repr, restated))}" if restated else ""
        return (
            f"Expect {score.title} {self.figure(model.corrected)} on new data{without}",
            self._interval(model.interval),
        )

    def expectation(self) -> Iterator[Row]:
        info, model = self.dataset.info, self.dataset.recommended.model
        why = f", since {info.splits.reason}" if info.splits.reason else ""
        yield Row("validation", f"{self.figure(model.validation)}, {info.splits.description}{why}")
        if info.shuffled:
            yield Row("shuffled", f"{self.figure(info.shuffled.value)} {info.shuffled.terms}")
        if model.test_scores:
            tested = (
                f"{info.score(s).title} {self.figure(v, s)}" for s, v in model.test_scores.items()
            )
            yield Row("test", f"{', '.join(tested)}, on {counted(info.test_rows, 'row')}")
        yield Row(
            "baseline",
            f"{self.figure(info.baseline.get(info.scores[0]))}, {wording.baseline(info)}",
        )
        if info.reference_tests:
            yield Row("other models", self._other_models())

    def _other_models(self) -> str:
        tests, splits = self.dataset.info.reference_tests, self.dataset.info.splits

        def named(*leads: str) -> list[str]:
            return [
                f"{MODEL_NAMES[own.name]} ({self.figure(own.score)}"
                + f" against {self.figure(own.ours)}, on {counted(own.folds, 'fold')}"
                * (own.folds < splits.count / splits.repeats)
                + ")"
                for own in tests
                if own.lead in leads
            ]

        if better := named("theirs"):
            verb = "is" if len(better) == 1 else "are"
            return f"kNN loses: {joined(better)} {verb} better by more than noise."
        worse, level = named("ours"), named("neither")
        clauses = [f"beats {joined(worse)}"] if worse else []
        clauses += [f"is within noise of {joined(level)}"] if level else []
        return f"kNN {', and '.join(clauses)}."

    def model(self) -> Iterator[Row]:
        best, info = self.dataset.recommended, self.dataset.info
        if len(members := best.members) > 1:
            yield Row("recommended", f"a blend: the weighted mean of {len(members)} kNN settings")
            yield from (Row(f"  {percent(member.weight)}", member.label) for member in members)
        else:
            rule = " (the largest k within one standard error)" * (best.select == "one_se")
            yield Row("recommended", members[0].label + rule)
        if best.threshold is not None and info.positive is not None:
            name = shortened(info.table.classes[info.positive])
            yield Row(
                "threshold",
                f"'{name}' is named from a share of {best.threshold:g}, which costs least",
            )

    def glossary(self, every: bool = False) -> list[Row]:
        """What the model's built-in parts are; by default, only the less known ones."""
        used = {
            (part, spec["name"]): None
            for part in ("metric", "scaler", "vote", "sampler")
            for member in self.dataset.recommended.members
            if (spec := member.specs.get(part)) and member.providers[part] == BUILTIN
            if part != "scaler" or member.scales
        }
        return [
            Row(name, load_builtins()[kind, name].description)
            for kind, name in used
            if (kind, name) in load_builtins()
            and name != "none"
            and (every or name not in WELL_KNOWN)
        ]

    @property
    def k_sentence(self) -> str:
        curve, best = plain_curve(self.dataset), self.dataset.recommended
        sentence = wording.how_k_behaves(self.dataset, curve)
        if best.blend or best.vote != curve.labels.vote:
            sentence += " That is the plain vote's curve: the recommended model has its own k."
        return sentence

    @property
    def doubts(self) -> list[Notice]:
        said = [
            notice for notice in wording.notices(self.result, self.dataset) if notice.in_summary
        ]
        return sorted(said, key=lambda notice: not notice.warning)
