"""The answer to "which k?", the tuned model beside it, and what a swept sampler showed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from knnexp.plugins.labels import read_label
from knnexp.report import wording
from knnexp.report.text import number, shortened
from knnexp.results.best_settings import best_setting
from knnexp.results.format.manifest import SettingLabels
from knnexp.results.overfitting import diagnose, lesson_curve, lesson_setting
from knnexp.results.result import DatasetResult


@dataclass
class Lesson:
    """Puts what one dataset showed about k into sentences."""

    dataset: DatasetResult

    @cached_property
    def setting(self) -> SettingLabels:
        """The setting whose k is the answer."""
        return self.dataset.labels(lesson_setting(self.dataset))

    @property
    def is_the_model(self) -> bool:
        """Whether `predict` uses that very setting."""
        members = self.dataset.recommended.members
        is_same = members[0].parts == self.setting.parts and members[0].k == self.setting.k
        return len(members) == 1 and is_same

    @property
    def answer(self) -> str:
        """Name the k to use, and what goes with it."""
        sentence = f"Use k = {self.setting.k:,}, with {shortened(self.setting.words, 150)}."
        if self.dataset.recommended.select == "one_se":
            sentence += " It is the largest k within one standard error of the best."
        return sentence

    @property
    def reasons(self) -> str:
        """Say where its curve overfits and underfits."""
        like = wording.precision_reference(self.dataset)
        return diagnose(lesson_curve(self.dataset), like).sentence

    @property
    def tuned_model(self) -> str | None:
        """Say what tuning gained over the plain setting, if the run was tuned."""
        recommended = self.dataset.recommended
        if self.is_the_model:
            return (
                "Tuning gained nothing here, so `predict` uses this k."
                if recommended.plain
                else None
            )
        model = recommended.model
        plain = recommended.plain
        score = self.dataset.score
        tuned_score = model.expected if plain else model.validation
        plain_score = plain.expected if plain else lesson_curve(self.dataset).at(self.setting.k)
        n_members = len(recommended.members)
        make_up = f"a mix of {n_members} kNN settings" if n_members > 1 else "another kNN setting"
        opening = f"`predict` and the headline use a tuned model ({make_up})"
        if plain:  # a run of 0.2.0 has no corrected score for this k
            expected = self._format(plain_score)
            opening = f"Allowing for luck, expect {expected} from this k. {opening}"
        tuned = self._format(tuned_score)
        gain = score.sign * (tuned_score - plain_score)
        if gain <= 0:
            better = "probabilities are" if self.dataset.info.table.classes else "squared error is"
            return f"{opening}. It scores {tuned}, and is kept only because its {better} better."
        amount = "very little" if self._format(gain) == self._format(0) else self._format(gain)
        direction = "up" if score.higher_is_better else "down"
        return f"{opening}, which gains {amount}, {direction} to {tuned}."

    @property
    def terms(self) -> str:
        """Explain the metric, the scaler and the vote of the answer, where they are built in."""
        descriptions = wording.glossary(self.dataset)
        names = (self.setting.metric, self.setting.scaler, self.setting.vote)
        if self.setting.metric in self.dataset.info.unscaled:
            descriptions.pop(self.setting.scaler, None)
        known = {name: descriptions[name].rstrip(".") for name in names if name in descriptions}
        return "; ".join(f"{name} = {text[0].lower()}{text[1:]}" for name, text in known.items())

    def sampler_findings(self) -> Iterator[str]:
        """Answer the question that a sweep over samplers asks."""
        results = self.dataset.results().dropna(subset="validation")
        by_sampler = {str(label): rows for label, rows in results.groupby("sampler", sort=False)}
        fractions = {label: share_of_rows(label) for label in by_sampler}
        subsamples = sorted((share, label) for label, share in fractions.items() if share)
        if len(subsamples) > 1:
            (small_share, small), (large_share, large) = subsamples[-2:]
            train_size = self.dataset.info.splits.train_size
            sizes = f"From {small_share * train_size:,.0f} to {large_share * train_size:,.0f}"
            change, sign = self._change(by_sampler[small], by_sampler[large])
            verdict = "would probably help" if sign > 0 else "would probably help little"
            yield f"More rows {verdict}. {sizes} training rows, {change}."
        elif "none" in by_sampler:
            for label, rows in by_sampler.items():
                if label != "none":
                    yield self._against_no_sampler(label, by_sampler["none"], rows)

    def _against_no_sampler(self, label: str, without: pd.DataFrame, rows: pd.DataFrame) -> str:
        change, sign = self._change(without, rows)
        verdict = {1: "helps", 0: "makes no clear difference", -1: "harms"}[sign]
        sentence = f"The sampler {shortened(label)} {verdict} at the best k: {change}."
        smallest_k = rows["k"].min()
        change, sign_at_smallest = self._change(
            without[without["k"] == smallest_k], rows[rows["k"] == smallest_k]
        )
        return f"{sentence} At k = {smallest_k}, {change}." if sign_at_smallest else sentence

    def _change(self, before: pd.DataFrame, after: pd.DataFrame) -> tuple[str, int]:
        """Compare the best of two sets of settings. The sign is 0 within a standard error."""
        score = self.dataset.score
        if before.empty or after.empty:
            return "", 0
        best_rows = [rows.loc[[best_setting(rows, score)]] for rows in (before, after)]
        (first, first_se), (second, second_se) = pd.concat(best_rows)[
            ["validation", "se"]
        ].to_numpy()
        gain = score.sign * (second - first)
        is_clear = abs(gain) > np.nan_to_num(max(first_se, second_se))
        words = f"the {score.title} goes from {self._format(first)} to {self._format(second)}"
        return words, int(np.sign(gain)) if is_clear else 0

    def _format(self, score: float) -> str:
        return number(score, wording.precision_reference(self.dataset))


def share_of_rows(sampler: str) -> float | None:
    """Return the share of the training rows that a `subsample` keeps, or None for any other."""
    if not sampler.startswith("subsample("):
        return None
    fraction = read_label(sampler).get("fraction")
    return None if fraction is None else float(fraction)
