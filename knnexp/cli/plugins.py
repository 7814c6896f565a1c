"""`knnexp plugins`: list what is registered, start a new plugin, and check one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from knnexp.report.commands import command

if TYPE_CHECKING:
    from knnexp.plugins.components import Component

app = typer.Typer(help="List, write and check plugins.", no_args_is_help=True)

KIND_HELP = "metric, scaler, vote, sampler, score or dataset."
# The built-in component that a new plugin of each kind is first compared with.
BASELINES = {"metric": "euclidean", "scaler": "standard", "vote": "majority", "sampler": "none"}


@app.command("list")
def list_components(
    kind: Annotated[str | None, typer.Argument(help=f"Only this kind: {KIND_HELP}")] = None,
    plugin: Annotated[
        list[Path] | None, typer.Option(help="A plugin file or folder to load too.")
    ] = None,
) -> None:
    """Show each component with its source, options and description."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from knnexp.plugins.builtin import load_registry
    from knnexp.plugins.hooks import KINDS, kind_named

    registry = load_registry(plugin or [])
    console = Console()
    component_types = [kind_named(kind)] if kind else KINDS
    for component_type in component_types:
        table = Table(box=None, pad_edge=False)
        for heading in (component_type.kind, "source", "options", "description"):
            table.add_column(heading, overflow="fold")
        names = registry.names(component_type)
        entries = registry.entries(component_type)
        for name, entry in zip(names, entries, strict=True):
            cells = (
                name,
                entry.provider.origin,
                _describe_options(entry.component),
                entry.component.description,
            )
            table.add_row(*map(Text, cells))
        console.print(table, "")
    for failure in registry.failures:
        typer.echo(failure, err=True)


def _describe_options(component: "Component") -> str:
    """List a component's options with their defaults, one to a line."""
    from knnexp.plugins.choice import option_models
    from knnexp.plugins.labels import write_value

    lines = []
    for model in option_models(component):
        for name, field in model.model_fields.items():
            if field.is_required():
                lines.append(f"{name} (required)")
            else:
                default = field.get_default(call_default_factory=True)
                lines.append(f"{name}={write_value(default)}")
    return "\n".join(lines)


@app.command()
def new(
    kind: Annotated[str, typer.Argument(help=KIND_HELP)],
    name: Annotated[str, typer.Argument(help="What configs will call it.")],
    out: Annotated[Path, typer.Option(help="The folder for NAME.py.")] = Path(),
) -> None:
    """Write a working plugin to start from."""
    from knnexp.plugins.builtin import load_registry
    from knnexp.plugins.hooks import kind_named
    from knnexp.plugins.scaffold import write_scaffold

    component_type = kind_named(kind)
    path = write_scaffold(component_type, name, out, load_registry())
    if baseline := BASELINES.get(component_type.kind):
        assignment = f"{component_type.kind}s={name},{baseline}"
        run_arguments = ["iris", "--plugin", str(path), "--set", assignment]
    elif component_type.kind == "score":
        run_arguments = ["iris", "--plugin", str(path), "--score", name]
    else:
        run_arguments = [name, "--plugin", str(path)]
    typer.echo(f"Wrote {path}. Check it, then try it:")
    typer.echo(f"  {command('plugins', 'check', path)}")
    typer.echo(f"  {command('run', *run_arguments)}")


@app.command()
def check(
    path: Annotated[
        Path, typer.Argument(help="A plugin file, a folder of them, or an installed plugin's name.")
    ],
    only: Annotated[
        list[str] | None,
        typer.Option(help="Check this component alone, with any options: 'name(option=1)'."),
    ] = None,
) -> None:
    """Check that a plugin keeps the contract. The exit status is 1 if it does not."""
    from knnexp.api.plugin_checks.verdicts import check_choice, choices_of

    all_passed = True
    for choice in choices_of(path, only or []):
        verdict = check_choice(choice)
        typer.echo(verdict)
        if not verdict.passed:
            all_passed = False
    if not all_passed:
        raise typer.Exit(1)
