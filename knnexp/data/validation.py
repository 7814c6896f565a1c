"""The config keys that say how rows are held out."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

Method = Literal[
    "auto", "shuffle", "loo", "kfold", "holdout", "group", "time", "blocks", "column", "test"
]

# The keys that each method takes, with their defaults. None means that the key is required.
METHOD_KEYS: dict[str, dict[str, float | None]] = {
    "kfold": {"folds": 5, "repeats": 1},
    "holdout": {"fraction": 0.25},
    "group": {"column": None, "folds": 5},
    "time": {"column": None, "folds": 5},
    "blocks": {"folds": 5},
    "column": {"column": None},
}


class Validation(BaseModel):
    """How rows are held out. A method's name alone stands for `{method: name}`."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    method: Method = Field("auto", description="The validation scheme.")
    folds: int | None = Field(
        None, ge=2, description="For kfold, group, time and blocks; 5 by default."
    )
    repeats: int | None = Field(None, ge=1, le=100, description="For kfold; 1 by default.")
    fraction: float | None = Field(
        None, gt=0, lt=1, description="The share that holdout holds out; 0.25 by default."
    )
    column: str | None = Field(None, description="For group, time and column.")
    splitter: SkipJsonSchema[Any] = Field(None, exclude=True)  # one of scikit-learn's, in Python

    @model_validator(mode="before")
    @classmethod
    def _expand_short_forms(cls, written: Any) -> Any:
        """Accept a method's name, a number of folds or a splitter in place of the keys."""
        if isinstance(written, str):
            return {"method": written}
        if type(written) is int:  # not a bool
            return {"method": "kfold", "folds": written}
        if hasattr(written, "split"):
            return {"splitter": written}
        return written

    @model_validator(mode="after")
    def _check_keys_and_fill_defaults(self) -> Self:
        defaults = METHOD_KEYS.get(self.method, {})
        for key in ("folds", "repeats", "fraction", "column"):
            is_given = getattr(self, key) is not None
            if is_given and key not in defaults:
                methods = " or ".join(name for name, keys in METHOD_KEYS.items() if key in keys)
                raise ValueError(f"`{key}` goes with the method {methods}, not {self.method}")
            if not is_given and key in defaults:
                if defaults[key] is None:
                    raise ValueError(f"the method {self.method} needs `{key}`")
                setattr(self, key, defaults[key])
        return self
