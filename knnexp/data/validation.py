"""The config keys that say how rows are held out."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

Method = Literal["auto", "loo", "kfold", "holdout", "group", "time", "blocks", "column", "test"]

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
    column: str | None = Field(None, description="For group, time and column; never a feature.")
    splitter: SkipJsonSchema[Any] = Field(None, exclude=True)  # one of scikit-learn's, in Python

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        if isinstance(value, str):
            return {"method": value}
        if type(value) is int:
            return {"method": "kfold", "folds": value}
        return {"splitter": value} if hasattr(value, "split") else value

    @model_validator(mode="after")
    def _keys_suit_method(self) -> Self:
        defaults = METHOD_KEYS.get(self.method, {})
        for key in ("folds", "repeats", "fraction", "column"):
            given = getattr(self, key) is not None
            if given and key not in defaults:
                takers = " or ".join(name for name, keys in METHOD_KEYS.items() if key in keys)
                raise ValueError(f"`{key}` goes with the method {takers}, not {self.method}")
            if not given and key in defaults:
                if defaults[key] is None:
                    raise ValueError(f"the method {self.method} needs `{key}`")
                setattr(self, key, defaults[key])
        return self
