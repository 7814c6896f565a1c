"""Fails when a key, a command, a public name or a built-in has no docs, or a link leads nowhere."""

import dataclasses
import inspect
import re
from pathlib import Path
from typing import get_args

import pytest
import typer.main

import knnexp
from knnexp.cli import app
from knnexp.data.validation import Method, Validation
from knnexp.experiment.config.schema import Config, DatasetKeys
from knnexp.plugins.builtin import load_registry
from knnexp.plugins.hooks import KINDS
from knnexp.results.compare.format import Comparison
from knnexp.results.format.manifest import DatasetInfo, Manifest, Recommendation

ROOT = Path(__file__).resolve().parents[2]
MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("*/README.md"), *MANUAL]


def text_of(*pages):
    return "\n".join((ROOT / "docs" / page).read_text(encoding="utf-8") for page in pages)


def undocumented(names, text):
    return [name for name in names if not re.search(rf"`{re.escape(name)}[` (]", text)]


def commands(command, name):
    yield name, command
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{name} {word}")


def test_every_config_key_and_value_is_documented():
    keys = [*Config.model_fields, *DatasetKeys.model_fields, *Validation.model_fields]
    keys.remove("splitter")  # only Python can give one
    assert not undocumented([*keys, *get_args(Method)], text_of("config.md"))


def test_every_command_is_documented_with_its_options():
    page = text_of("commands.md")
    sections = dict(re.findall(r"^## (knnexp \w+)\n(.*?)(?=^## |\Z)", page, re.M | re.S))
    for name, command in commands(typer.main.get_command(app), "knnexp"):
        section = sections[" ".join(name.split()[:2])] if " " in name else page
        options = [p.opts[0] for p in command.params if p.opts[0].startswith("--")]
        assert name in page
        assert [option for option in options if option not in section] == [], name


def test_every_built_in_is_documented():
    registry = load_registry()
    entries = [entry for kind in KINDS for entry in registry.entries(kind)]
    names = [entry.component.name for entry in entries if entry.provider.name == "builtin"]
    assert len(names) > 30
    assert not undocumented(names, text_of("catalogue.md"))


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.kind)
def test_every_field_of_a_component_is_documented(kind):
    names = [field.name for field in dataclasses.fields(kind) if field.init]
    assert not undocumented(names, text_of("plugins.md"))


def test_every_key_of_a_stored_run_is_documented():
    keys = [*Manifest.model_fields, *Recommendation.model_fields, *DatasetInfo.model_fields]
    assert not undocumented([*keys, *Comparison.model_fields], text_of("run-folder.md"))


def test_the_files_that_the_architecture_names_exist():
    names = re.findall(r"`([\w/]+(?:/|\.py))`", text_of("architecture.md"))
    files = [
        path.as_posix() + "/" * path.is_dir()
        for folder in ("knnexp", "tests")
        for path in [ROOT / folder, *(ROOT / folder).rglob("*")]
    ]
    assert len(names) > 30
    assert [name for name in names if not any(f.endswith(f"/{name}") for f in files)] == []


def test_every_public_name_is_documented():
    page = text_of("python.md", "plugins.md")
    assert [name for name in knnexp.__all__ if f"knnexp.{name}" not in page] == []
    members = [name for name in dir(knnexp.Run) if not name.startswith("_")]
    members += knnexp.KNNClassifier().get_params()
    arguments = [
        name
        for f in (knnexp.run, knnexp.load)
        for name in list(inspect.signature(f).parameters)[1:]
    ]
    assert not undocumented([*members, *arguments], page)


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in MANUAL if f"(docs/{page.name})" not in readme] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return [f"{slug}-{slugs[:i].count(slug)}".removesuffix("-0") for i, slug in enumerate(slugs)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
    for file, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
