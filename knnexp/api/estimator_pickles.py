"""A fitted estimator's state as plain data, and the way there from the first release's pickles."""

import sys
from dataclasses import asdict, astuple, replace
from types import ModuleType, SimpleNamespace
from typing import Any

import pandas as pd

from knnexp.builtin import builtin
from knnexp.data.table import Table
from knnexp.messages import Notice
from knnexp.model.jobs import threads_for
from knnexp.model.setting import Model, Setting
from knnexp.plugin.choice import Choice, choose_from, make_choice
from knnexp.plugin.components import Sampler
from knnexp.plugin.providers import Provider
from knnexp.prediction.plain import Plain, from_plain, known_options, to_plain
from knnexp.prediction.predictor import Predictor

# The first release's pickles name two classes that are gone. Only their fields are needed.
for _module, _name in (("knnexp.api.prediction", "Predictor"), ("knnexp.api.inputs", "Reader")):
    setattr(sys.modules.setdefault(_module, ModuleType(_module)), _name, SimpleNamespace)


def as_plain(state: dict[str, Any]) -> Plain:
    if "_predictor" not in state:
        return state
    curve = state["curve_"]
    return state | {
        "_predictor": to_plain(state["_predictor"], _describe),
        "curve_": None if curve is None else curve.to_dict("list"),
        "notices_": list(map(asdict, state["notices_"])),
    }


def from_pickled(state: Plain) -> dict[str, Any]:
    state = {"sampler": "none", "blend": None, "costs": None} | state
    if "_predictor" not in state:
        return state
    if "_reader" in state:
        return _from_first_release(state)
    curve = state["curve_"]
    return state | {
        "_predictor": from_plain(state["_predictor"], _choose, threads_for(state["jobs"])),
        "curve_": None if curve is None else pd.DataFrame(curve),
        "notices_": [Notice(**notice) for notice in state["notices_"]],
    }


def _describe(choice: Choice[Any]) -> Plain:
    """A plugin file goes along as its source."""
    if choice.origin is None:
        return {"spec": choice.spec, "component": choice.component}
    return {"spec": choice.spec, "name": choice.component.name, "origin": astuple(choice.origin)}


def _choose(kind: Any, stored: Plain) -> Choice[Any]:
    if "component" in stored:
        return make_choice(stored["component"], stored["spec"], None)
    return choose_from(Provider(*stored["origin"]), kind.kind, stored["name"], stored["spec"])


def _from_first_release(state: dict[str, Any]) -> dict[str, Any]:
    old, reader = state["_predictor"], state.pop("_reader")
    table = replace(Table(**vars(old.table)), positions=state.pop("_positions"))
    setting = Setting(old.scaler, old.metric, old.vote, builtin(Sampler, "none"), old.k)
    options = known_options({key: vars(old.options)[key] for key in old.options.model_fields_set})
    model = Model((setting,), ties=old.ties, seed=old.seed)
    predictor = Predictor(table, options, model, threads_for(old.jobs))
    return state | {"_predictor": predictor, "_columns": reader.columns}
