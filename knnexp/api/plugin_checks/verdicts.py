"""Finds a plugin's components, tries each on its samples, and says how it went."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from knnexp.api.plugin_checks.datasets import check_dataset
from knnexp.api.plugin_checks.metrics import check_metric, metric_remarks
from knnexp.api.plugin_checks.other_rows import check_other_metric, other_samples
from knnexp.api.plugin_checks.samplers import check_sampler
from knnexp.api.plugin_checks.samples import mixed_sample, numeric_samples
from knnexp.api.plugin_checks.scalers import check_scaler
from knnexp.api.plugin_checks.scores import check_score, kinds_of
from knnexp.api.plugin_checks.votes import PLACES, check_deciding_vote, check_vote
from knnexp.messages import KnnexpError, suggestion
from knnexp.plugins.builtin import PROVIDER
from knnexp.plugins.choice import Choice, make_choice
from knnexp.plugins.components import Component, Metric, Sampler, Scaler, Score, Vote
from knnexp.plugins.discovery import installed_providers, loose_providers
from knnexp.plugins.failures import Declined
from knnexp.plugins.labels import read_label


@dataclass(frozen=True)
class Verdict:
    """How one component did: what it broke, or else remarks such as its speed."""

    title: str
    passed: bool
    lines: Sequence[str]

    def __str__(self) -> str:
        heading = f"{'ok' if self.passed else 'FAILED':<8}{self.title}"
        return "\n".join([heading, *(textwrap.indent(line, " " * 8) for line in self.lines)])


def choices_of(path: Path, only: Sequence[str] = ()) -> list[Choice[Component]]:
    """The components in a file, a folder or an installed plugin; `only` holds labels."""
    installed = [p for p in (PROVIDER, *installed_providers()) if p.name == str(path)]
    providers = installed if installed and not path.is_file() else loose_providers([path])
    offered = [(component, p) for p in providers for component in p.components()]
    if not offered:
        raise KnnexpError(
            f"'{path}' offers no component. A plugin has a function such as knnexp_metrics() "
            "under @knnexp.hookimpl; `knnexp plugins new` writes one."
        )
    names = list(dict.fromkeys(component.name for component, _ in offered))
    specs = [read_label(label) for label in only or names]
    for name in (spec["name"] for spec in specs):
        if name not in names:
            raise KnnexpError(f"There is no '{name}' in '{path}'. {suggestion(name, names)}")
    try:
        return [
            make_choice(c, spec, p) for spec in specs for c, p in offered if c.name == spec["name"]
        ]
    except KnnexpError as error:
        raise KnnexpError(f"{error} Options are given as in --only 'name(option=1)'.") from None


def check_choice(choice: Choice[Any]) -> Verdict:
    """Stop at the first breach. A component may decline samples, but not all of them."""
    check, samples = _trial(choice.component)
    accepted, refusals = [], []
    for sample in samples:
        try:
            with np.errstate(all="ignore"):
                check(choice, sample)
            accepted.append(sample)
        except Declined as error:
            refusals.append(str(error))
        except KnnexpError as error:
            return Verdict(choice.title, False, [str(error)])
    remarks = []
    if accepted and check is check_metric:
        remarks += metric_remarks(choice, accepted)
    if refusals:
        total = len(refusals) + len(accepted)
        remarks.append(f"declined {len(refusals)} of {total} samples: {refusals[0]}")
    return Verdict(choice.title, bool(accepted), remarks)


def _trial(component: Component) -> tuple[Callable[[Any, Any], None], Iterable[Any]]:
    match component:
        case Metric() if "dense" not in component.row_kinds:
            return check_other_metric, other_samples(component)
        case Metric():
            return check_metric, [*numeric_samples(component), mixed_sample(component)]
        case Scaler():
            return check_scaler, numeric_samples(component)
        case Sampler():
            return check_sampler, numeric_samples(component)
        case Score():
            return check_score, [kinds_of(component)]
        case Vote(decide=decide) if decide:
            return check_deciding_vote, numeric_samples(component)
        case Vote():
            return check_vote, range(1, PLACES.shape[1])
        case _:
            return check_dataset, [0]
