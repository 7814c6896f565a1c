"""What a run says of a dataset, in the terminal, on the page and in a notebook alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from knnexp.data.schema import LeftOut
from knnexp.messages import Notice, counted, joined
from knnexp.report import wording
from knnexp.report.columns import columns_as_read
from knnexp.report.lesson import Lesson
from knnexp.report.new_rows import kinds_of_new_row
from knnexp.report.text import capitalised, number, percent, shortened, span
from knnexp.results.result import DatasetResult, RunResult

MAX_RARE_SHARE = 0.2
MAX_NAMED_COLUMNS = 3
MODEL_NAMES = {
    "linear": "a linear model",
    "forest": "a random forest",
    "boosting": "gradient boosting",
}


class Row(NamedTuple):
    """One line of a two-column list."""

    label: str
    text: str


class Headline(NamedTuple):
    """The score to expect, in a phrase, and what qualifies it."""

    claim: str
    qualifier: str
    qualifier_is_interval: bool = False  # otherwise it is a sentence


class _WorseScore(NamedTuple):
    """A score that is worse than the corrected one, and so may take its place in the headline."""

    score: float
    condition: str  # under which this score holds
    usual_condition: str  # under which the corrected score holds


@dataclass
class Summary:
    """Puts one dataset's results into words."""

    result: RunResult
    dataset: DatasetResult

    @cached_property
    def headline(self) -> Headline:
        """State the most cautious estimate of the score on new data."""
        model = self.dataset.recommended.model
        score = self.dataset.score
        if model.corrected is None:
            validation = self._format(model.validation)
            return Headline(f"Validation {score.title} {validation}", model.correction)

        corrected = self._format(model.corrected)
        interval = f"95% interval {span(model.interval, wording.precision_reference(self.dataset))}"
        if worse_scores := self._worse_scores(model.corrected):
            worst = min(worse_scores, key=lambda worse: score.sign * worse.score)
            return Headline(
                f"Expect {score.title} {self._format(worst.score)} {worst.condition}",
                capitalised(f"{worst.usual_condition}, {corrected} ({interval})"),
            )

        claim = f"Expect {score.title} {corrected} on new data"
        left_out = self.dataset.info.table.left_out_reasons
        restating_columns = [
            name for name, why in left_out.items() if why is LeftOut.RESTATES_TARGET
        ]
        if restating_columns:
            claim += f", without {joined(map(repr, restating_columns))}"
        return Headline(claim, interval, qualifier_is_interval=True)

    def _worse_scores(self, corrected: float) -> list[_WorseScore]:
        """List the score without the suspect columns, and the test score, where they are worse.

        The test score counts only if it lies outside the corrected score's interval.
        """
        model = self.dataset.recommended.model
        sign = self.dataset.score.sign
        worse_scores = []
        cautious = self.dataset.info.cautious
        if cautious and sign * cautious.value < sign * corrected:
            # A run stores these columns only as a phrase, and not as a list that could be counted.
            pronoun = "them" if " and " in cautious.terms else "it"
            worse_scores.append(
                _WorseScore(cautious.value, f"without {cautious.terms}", f"with {pronoun}")
            )
        interval_ends = model.interval or [corrected]
        lowest_merit = min(sign * end for end in interval_ends)
        if model.test is not None and sign * model.test < lowest_merit:
            worse_scores.append(
                _WorseScore(
                    model.test, "on rows like the test table's", "on rows like the training table's"
                )
            )
        return worse_scores

    def expectation(self) -> Iterator[Row]:
        """List what puts the headline in context."""
        info = self.dataset.info
        model = self.dataset.recommended.model
        if meaning := self._in_plain_terms():
            yield Row("that means", meaning)
        if rare_class := self._rare_class_sentence():
            yield Row("rare class", rare_class)
        measured = "on rows that the model had not seen"
        if info.splits.count > 1:
            measured += ", one part (fold) at a time"
        measured += f": {info.splits.description}"
        if info.splits.reason:
            measured += f", since {info.splits.reason}"
        yield Row("measured", measured)
        if model.test_scores:
            test_scores = ", ".join(
                f"{info.score(name).title} {self._format(test_score, name)}"
                for name, test_score in model.test_scores.items()
            )
            yield Row("test table", f"{test_scores}, on {counted(info.test_rows, 'row')}")
        baseline = self._format(info.baseline.get(info.scores[0]))
        yield Row("baseline", f"{baseline}, from {wording.baseline(info)}")
        if info.reference_tests:
            yield Row("other models", self._other_models_sentence())

    def _in_plain_terms(self) -> str | None:
        """Say what the headline comes to, in mistakes or in the target's units."""
        info = self.dataset.info
        score = self.dataset.score
        expected = self._headline_score
        target = shortened(info.table.target)
        if score.name in ("rmse", "mae"):
            mean = "root mean squared" if score.name == "rmse" else "mean absolute"
            error = f"{self._format(expected)} (the {mean} error)"
            return f"a prediction of '{target}' is typically off by {error}"
        if score.name == "accuracy":
            return wording.mistakes(1 - expected)
        if expected != self.dataset.recommended.model.expected:
            return None  # the model's other figures are not about the headline's rows
        outcomes = self.dataset.outcomes()
        if info.table.classes:
            return wording.mistakes(1 - float(outcomes.value[0].mean()))
        mean_error = float(np.abs(outcomes.value[0] - outcomes.truth).mean())
        return f"a prediction of '{target}' is off by {number(mean_error)} on average"

    @cached_property
    def _headline_score(self) -> float:
        model = self.dataset.recommended.model
        if model.corrected is None:
            return model.validation
        scores = [model.corrected, *(worse.score for worse in self._worse_scores(model.corrected))]
        return min(scores, key=lambda score: self.dataset.score.sign * score)

    def _rare_class_sentence(self) -> str | None:
        """Say how well the probabilities find a rare class, even if the model never names it."""
        info = self.dataset.info
        diagnostics = self.dataset.diagnostics
        curves = diagnostics.thresholds if diagnostics else None
        if curves is None or curves.top_tenth is None or info.positive is None:
            return None
        share = info.class_counts[info.positive] / info.rows
        if share > MAX_RARE_SHARE:
            return None
        name = shortened(info.table.classes[info.positive], 30)
        return (
            f"{percent(share)} of the rows are '{name}'. The tenth of the rows with the highest "
            f"probability holds {curves.top_tenth:.0%} of all that are '{name}'."
        )

    def kinds_of_row(self) -> list[tuple[str, str, str]]:
        """Give each plausible kind of new row with its score and its flag, the headline's first."""
        return [
            (kind.description, self._format(kind.score), kind.flag)
            for kind in kinds_of_new_row(self.dataset)
        ]

    def columns(self) -> list[Row]:
        """Say how the columns were read, and which matter most."""
        info = self.dataset.info
        rows = [Row(*line) for line in columns_as_read(info.table, info.columns)]
        diagnostics = self.dataset.diagnostics
        if diagnostics and diagnostics.importance and len(diagnostics.importance.columns) > 1:
            telling = diagnostics.importance.beyond_noise[:MAX_NAMED_COLUMNS]
            names = [shortened(column.name, 30) for column in telling]
            if names:
                rows.append(Row("matter most", ", then ".join(names)))
        return rows

    def _other_models_sentence(self) -> str:
        subject = "kNN" if self.lesson.is_the_model else "The tuned kNN"
        if better_models := self._other_models(lead="theirs"):
            verb = "is" if len(better_models) == 1 else "are"
            return f"{subject} loses: {joined(better_models)} {verb} clearly better."
        clauses = []
        if worse_models := self._other_models(lead="ours"):
            clauses.append(f"beats {joined(worse_models)}")
        if similar_models := self._other_models(lead="neither"):
            clauses.append(f"is not clearly better or worse than {joined(similar_models)}")
        return f"{subject} {', and '.join(clauses)}."

    def _other_models(self, lead: str) -> list[str]:
        """Name, with their scores, the other models whose test against kNN had this outcome."""
        splits = self.dataset.info.splits
        descriptions = []
        for test in self.dataset.info.reference_tests:
            if test.lead != lead:
                continue
            scores = self._format(test.score)
            if test.folds < splits.count / splits.repeats:
                folds = counted(test.folds, "fold")
                scores += f", where kNN has {self._format(test.ours)}, on {folds}"
            descriptions.append(f"{MODEL_NAMES[test.name]} ({scores})")
        return descriptions

    @cached_property
    def lesson(self) -> Lesson:
        """What the run showed about k."""
        return Lesson(self.dataset)

    def members(self) -> list[Row]:
        """List the settings of the model that `predict` uses, each with its weight."""
        members = self.dataset.recommended.members
        return [Row(percent(member.weight), member.label) for member in members]

    @property
    def threshold_sentence(self) -> str | None:
        """State the model's threshold, if it has one."""
        info = self.dataset.info
        threshold = self.dataset.recommended.threshold
        if threshold is None or info.positive is None:
            return None
        name = shortened(info.table.classes[info.positive])
        aim = "costs least" if info.costs else f"suits the {self.dataset.score.title} best"
        rule = f"Predict '{name}' when its probability is {threshold:g} or more."
        return f"{rule} That threshold {aim}."

    @property
    def doubts(self) -> list[Notice]:
        """List the notices that belong in a summary, with the warnings first."""
        notices = wording.notices(self.result, self.dataset)
        important = [notice for notice in notices if notice.in_summary]
        return sorted(important, key=lambda notice: not notice.warning)

    def _format(self, score: float | None, score_name: str | None = None) -> str:
        return number(score, wording.precision_reference(self.dataset, score_name))
