"""Finds a plugin's components, tries each on its samples, and says how it went."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from knnexp.api.plugin_checks.datasets import check_dataset
from knnexp.api.plugin_checks.metrics import check_metric, metric_remarks
from knnexp.api.plugin_checks.other_rows import check_non_dense_metric, non_dense_samples
from knnexp.api.plugin_checks.samplers import check_sampler
from knnexp.api.plugin_checks.samples import mixed_sample, numeric_samples
from knnexp.api.plugin_checks.scalers import check_scaler
from knnexp.api.plugin_checks.scores import check_score, class_counts_for
from knnexp.api.plugin_checks.votes import MAX_K, check_deciding_vote, check_weighting_vote
from knnexp.messages import KnnexpError, suggestion
from knnexp.plugins.builtin import PROVIDER
from knnexp.plugins.choice import Choice, make_choice
from knnexp.plugins.components import Component, Metric, Sampler, Scaler, Score, Vote
from knnexp.plugins.discovery import installed_providers, loose_providers
from knnexp.plugins.failures import Declined
from knnexp.plugins.labels import read_label

STATUS_WIDTH = 8
DATASET_SEED = 0


@dataclass(frozen=True)
class Verdict:
    """Says how one component did: the rule that it broke, or else remarks such as its speed."""

    title: str
    passed: bool
    lines: Sequence[str]

    def __str__(self) -> str:
        status = "ok" if self.passed else "FAILED"
        heading = status.ljust(STATUS_WIDTH) + self.title
        details = [textwrap.indent(line, " " * STATUS_WIDTH) for line in self.lines]
        return "\n".join([heading, *details])


def choices_of(path: Path, only: Sequence[str] = ()) -> list[Choice[Component]]:
    """List the components in a file, a folder or an installed plugin.

    `only` narrows them down, with labels such as "name(option=1)".
    """
    providers = [
        provider for provider in (PROVIDER, *installed_providers()) if provider.name == str(path)
    ]
    if path.is_file() or not providers:
        providers = list(loose_providers([path]))
    offered = [
        (component, provider) for provider in providers for component in provider.components()
    ]
    if not offered:
        raise KnnexpError(
            f"'{path}' offers no component. A plugin has a function such as knnexp_metrics() "
            "under @knnexp.hookimpl; `knnexp plugins new` writes one."
        )

    names = list(dict.fromkeys(component.name for component, _ in offered))
    specs = [read_label(label) for label in only or names]
    unknown_names = [spec["name"] for spec in specs if spec["name"] not in names]
    if unknown_names:
        name = unknown_names[0]
        raise KnnexpError(f"There is no '{name}' in '{path}'. {suggestion(name, names)}")

    choices = []
    try:
        for spec in specs:
            for component, provider in offered:
                if component.name == spec["name"]:
                    choices.append(make_choice(component, spec, provider))
    except KnnexpError as error:
        raise KnnexpError(f"{error} Options are given as in --only 'name(option=1)'.") from None
    return choices


def check_choice(choice: Choice[Any]) -> Verdict:
    """Try a component on its samples, and stop at the first rule that it breaks.

    It may decline samples, but not all of them.
    """
    check, samples = _check_and_samples_for(choice.component)
    accepted = []
    decline_reasons = []
    for sample in samples:
        try:
            with np.errstate(all="ignore"):
                check(choice, sample)
            accepted.append(sample)
        except Declined as error:
            decline_reasons.append(str(error))
        except KnnexpError as error:
            return Verdict(choice.title, passed=False, lines=[str(error)])

    remarks = []
    if accepted and check is check_metric:
        remarks += metric_remarks(choice, accepted)
    if decline_reasons:
        declined_count = len(decline_reasons)
        sample_count = declined_count + len(accepted)
        remarks.append(f"declined {declined_count} of {sample_count} samples: {decline_reasons[0]}")
    return Verdict(choice.title, passed=bool(accepted), lines=remarks)


def _check_and_samples_for(
    component: Component,
) -> tuple[Callable[[Any, Any], None], Iterable[Any]]:
    """Return the check for this kind of component, and the inputs to call it with in turn."""
    match component:
        case Metric() if "dense" not in component.row_kinds:
            return check_non_dense_metric, non_dense_samples(component)
        case Metric():
            return check_metric, [*numeric_samples(component), mixed_sample(component)]
        case Scaler():
            return check_scaler, numeric_samples(component)
        case Sampler():
            return check_sampler, numeric_samples(component)
        case Score():
            return check_score, [class_counts_for(component)]
        case Vote() if component.decide:
            return check_deciding_vote, numeric_samples(component)
        case Vote():
            return check_weighting_vote, range(1, MAX_K + 1)
        case _:
            return check_dataset, [DATASET_SEED]
