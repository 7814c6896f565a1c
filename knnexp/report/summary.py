"""What a run says of a dataset, in the terminal, on the page and in a notebook alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from knnexp.data.schema import LeftOut
from knnexp.messages import Notice, counted, joined
from knnexp.plugins.builtin import load_builtins
from knnexp.plugins.registry import BUILTIN
from knnexp.report import wording
from knnexp.report.columns import columns_as_read
from knnexp.report.new_rows import kinds_of_new_row
from knnexp.report.text import capitalised, number, percent, shortened, span
from knnexp.results.overfitting import lesson_curve
from knnexp.results.result import DatasetResult, RunResult

WELL_KNOWN_COMPONENTS = ("euclidean", "manhattan", "majority", "standard")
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
        """List the scores that put the headline in context."""
        info = self.dataset.info
        model = self.dataset.recommended.model
        validation = f"{self._format(model.validation)}, {info.splits.description}"
        if info.splits.reason:
            validation += f", since {info.splits.reason}"
        yield Row("validation", validation)
        if model.test_scores:
            test_scores = ", ".join(
                f"{info.score(name).title} {self._format(test_score, name)}"
                for name, test_score in model.test_scores.items()
            )
            yield Row("test", f"{test_scores}, on {counted(info.test_rows, 'row')}")
        baseline = self._format(info.baseline.get(info.scores[0]))
        yield Row("baseline", f"{baseline}, {wording.baseline(info)}")
        if info.reference_tests:
            yield Row("other models", self._other_models_sentence())

    def kinds_of_row(self) -> list[tuple[str, str, str]]:
        """Give each plausible kind of new row with its score and its flag, the headline's first."""
        return [
            (kind.description, self._format(kind.score), kind.flag)
            for kind in kinds_of_new_row(self.dataset)
        ]

    def columns(self) -> list[Row]:
        """Say how the columns were read."""
        info = self.dataset.info
        return [Row(*line) for line in columns_as_read(info.table, info.columns)]

    def _other_models_sentence(self) -> str:
        if better_models := self._other_models(lead="theirs"):
            verb = "is" if len(better_models) == 1 else "are"
            return f"kNN loses: {joined(better_models)} {verb} better by more than noise."
        clauses = []
        if worse_models := self._other_models(lead="ours"):
            clauses.append(f"beats {joined(worse_models)}")
        if similar_models := self._other_models(lead="neither"):
            clauses.append(f"is within noise of {joined(similar_models)}")
        return f"kNN {', and '.join(clauses)}."

    def _other_models(self, lead: str) -> list[str]:
        """Name, with their scores, the other models whose test against kNN had this outcome."""
        splits = self.dataset.info.splits
        descriptions = []
        for test in self.dataset.info.reference_tests:
            if test.lead != lead:
                continue
            scores = self._format(test.score)
            if test.folds < splits.count / splits.repeats:
                scores += f" against {self._format(test.ours)}, on {counted(test.folds, 'fold')}"
            descriptions.append(f"{MODEL_NAMES[test.name]} ({scores})")
        return descriptions

    def model(self) -> Iterator[Row]:
        """Describe the recommended model, and its threshold if it has one."""
        recommended = self.dataset.recommended
        members = recommended.members
        if len(members) > 1:
            yield Row("recommended", f"a blend: the weighted mean of {len(members)} kNN settings")
            for member in members:
                yield Row(f"  {percent(member.weight)}", member.label)
        elif recommended.select == "one_se":
            rule = "the largest k within one standard error"
            yield Row("recommended", f"{members[0].label} ({rule})")
        else:
            yield Row("recommended", members[0].label)

        info = self.dataset.info
        threshold = recommended.threshold
        if threshold is not None and info.positive is not None:
            name = shortened(info.table.classes[info.positive])
            aim = "costs least" if info.costs else f"suits the {self.dataset.score.title} best"
            rule = f"Predict '{name}' when its probability is {threshold:g} or more."
            yield Row("threshold", f"{rule} That threshold {aim}.")

    def glossary(self, include_well_known: bool = False) -> list[Row]:
        """Explain the built-in components that the recommended model uses."""
        builtins = load_builtins()
        rows = []
        for kind, name in dict.fromkeys(self._builtin_components()):
            if name == "none" or (kind, name) not in builtins:
                continue
            if include_well_known or name not in WELL_KNOWN_COMPONENTS:
                rows.append(Row(name, builtins[kind, name].description))
        return rows

    def _builtin_components(self) -> Iterator[tuple[str, str]]:
        """Yield the kind and the name of each built-in component of each member of the model."""
        for kind in wording.COMPONENT_KINDS:
            for member in self.dataset.recommended.members:
                if kind == "scaler" and not member.scales:
                    continue
                spec = member.specs.get(kind)
                if spec and member.providers[kind] == BUILTIN:
                    yield kind, spec["name"]

    @property
    def k_sentence(self) -> str:
        """Say where k overfits and underfits."""
        curve = lesson_curve(self.dataset)
        recommended = self.dataset.recommended
        sentence = wording.how_k_behaves(self.dataset, curve)
        if recommended.blend or recommended.vote != curve.labels.vote:
            sentence += " That is the plain vote's curve: the recommended model has its own k."
        return sentence

    @property
    def doubts(self) -> list[Notice]:
        """List the notices that belong in a summary, with the warnings first."""
        notices = wording.notices(self.result, self.dataset)
        important = [notice for notice in notices if notice.in_summary]
        return sorted(important, key=lambda notice: not notice.warning)

    def _format(self, score: float | None, score_name: str | None = None) -> str:
        return number(score, wording.precision_reference(self.dataset, score_name))
