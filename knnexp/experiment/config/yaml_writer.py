"""Values to YAML text that reads back the same."""

import math

import yaml

from knnexp.experiment.config.yaml_reader import NUMBER, WORDS


class _Dumper(yaml.SafeDumper):
    """Also quotes the words that only YAML 1.2 takes for numbers, such as 1e3."""

    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = "'" if NUMBER.fullmatch(text) or text.lower() in WORDS else None
        if not text.isprintable():
            style = '"'  # the one style that has escapes
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def to_yaml(values: dict[str, object]) -> str:
    """A whole config."""
    return _dump(values, flow=None)


def inline(value: object) -> str:
    """One value, on one line."""
    return _dump([value], flow=True).strip()[1:-1]


def _dump(value: object, flow: bool | None) -> str:
    text = yaml.dump(
        value,
        Dumper=_Dumper,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=flow,
        width=math.inf,
    )
    return text.replace("\N{NO-BREAK SPACE}", "\\_")  # or the reader takes it for a plain space
