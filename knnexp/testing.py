"""Offers the checks of `knnexp plugins check`, for a plugin's own tests."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from knnexp.api.plugin_checks.verdicts import check_choice, choices_of
from knnexp.plugins.choice import Choice, make_choice
from knnexp.plugins.components import Component

__all__ = ["check_component", "check_plugin"]


def check_plugin(path: str | Path) -> None:
    """Check every component in a file, a folder of files, or the installed plugin of that name.

    Raises:
        AssertionError: With a counter-example for each component that breaks the contract.
    """
    __tracebackhide__ = True
    _assert_all_pass(choices_of(Path(path)))


def check_component(component: Component, /, **options: Any) -> None:
    """Check one component, such as a `Metric`, with the given options.

    Raises:
        AssertionError: With a counter-example, if it breaks the contract.
    """
    __tracebackhide__ = True
    _assert_all_pass([make_choice(component, {"name": component.name, **options}, None)])


def _assert_all_pass(choices: Iterable[Choice[Component]]) -> None:
    __tracebackhide__ = True  # pytest then points at the author's line
    verdicts = [check_choice(choice) for choice in choices]
    failures = [str(verdict) for verdict in verdicts if not verdict.passed]
    if failures:
        raise AssertionError("\n".join(failures))
