"""Values to YAML text that reads back the same."""

import math

import yaml

from knnexp.experiment.config.yaml_reader import NUMBER, SPECIAL_WORDS


class _Dumper(yaml.SafeDumper):
    """Also quotes the words that only YAML 1.2 takes for numbers, such as 1e3."""

    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        """Choose the quotes that a text needs to be read back as the same text."""
        style = None
        if not text.isprintable():
            style = '"'  # the one style that has escapes
        elif NUMBER.fullmatch(text) or text.lower() in SPECIAL_WORDS:
            style = "'"
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def to_yaml(values: dict[str, object]) -> str:
    """Write a whole config as YAML."""
    return _dump(values, flow=None)


def inline(value: object) -> str:
    """Write one value as YAML, on one line."""
    # Inside a list, PyYAML adds no end-of-document marker to a lone word.
    bracketed = _dump([value], flow=True).strip()
    return bracketed[1:-1]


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
