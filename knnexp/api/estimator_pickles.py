"""A fitted estimator's state as plain data, and the way there from the first release's pickles."""

import sys
from dataclasses import asdict, astuple, replace
from types import ModuleType, SimpleNamespace
from typing import Any

import pandas as pd

from knnexp.data.table import Table
from knnexp.engine.search.bounds import Bound
from knnexp.messages import Notice
from knnexp.model.serving.plain_data import Plain, from_plain, known_options, to_plain
from knnexp.model.serving.predictor import Predictor
from knnexp.model.setting import Model, Setting
from knnexp.plugins import adapters, choice, components
from knnexp.plugins.builtin import PROVIDER, builtin
from knnexp.plugins.choice import Choice, choose_from, make_choice
from knnexp.plugins.components import Sampler
from knnexp.plugins.providers import Provider
from knnexp.utils.threads import threads_for

FORMER_BUILTIN_MODULE = "knnexp.builtin"


def _current_provider(provider: Provider) -> Provider:
    """Point a released pickle's built-in components at the module that now holds them."""
    return PROVIDER if provider.location == FORMER_BUILTIN_MODULE else provider


def _choose_again(origin: Provider, kind: str, name: str, spec: dict[str, Any]) -> Choice[Any]:
    """Rebuild a choice from its plugin. Released pickles call this in place of the former one."""
    return choose_from(_current_provider(origin), kind, name, spec)


def _alias_former_modules() -> None:
    """Let `pickle` find the modules that released pickles name, and that have moved or gone."""
    former_modules: dict[str, dict[str, Any]] = {
        # Of these two classes only the fields are needed.
        "knnexp.api.prediction": {"Predictor": SimpleNamespace},
        "knnexp.api.inputs": {"Reader": SimpleNamespace},
        "knnexp.plugin.choice": vars(choice) | {"_choose_again": _choose_again},
        "knnexp.plugin.providers": {"Provider": Provider},
        "knnexp.plugin.components": vars(components),
        "knnexp.plugin.adapters": vars(adapters),
        "knnexp.engine.bounds": {"Bound": Bound},
    }
    for name, contents in former_modules.items():
        module = sys.modules.setdefault(name, ModuleType(name))
        for attribute, definition in contents.items():
            if not attribute.startswith("__"):
                setattr(module, attribute, definition)


_alias_former_modules()


def state_to_plain(state: dict[str, Any]) -> Plain:
    """Turn an estimator's attributes into plain data, which later releases can unpickle."""
    if "_predictor" not in state:
        return state
    curve = state["curve_"]
    return state | {
        "_predictor": to_plain(state["_predictor"], _choice_to_plain),
        "curve_": None if curve is None else curve.to_dict("list"),
        "notices_": [asdict(notice) for notice in state["notices_"]],
    }


def state_from_pickle(state: Plain) -> dict[str, Any]:
    """Rebuild an estimator's attributes from a pickle of this release or an earlier one."""
    # The first release did not have these parameters.
    state = {"sampler": "none", "blend": None, "costs": None} | state
    if "_predictor" not in state:
        return state
    if "_reader" in state:
        return _from_first_release(state)
    curve = state["curve_"]
    return state | {
        "_predictor": from_plain(
            state["_predictor"], _choice_from_plain, threads_for(state["jobs"])
        ),
        "curve_": None if curve is None else pd.DataFrame(curve),
        "notices_": [Notice(**notice) for notice in state["notices_"]],
    }


def _choice_to_plain(chosen: Choice[Any]) -> Plain:
    """Describe a chosen component as plain data. A plugin file is stored as its source."""
    if chosen.origin is None:
        return {"spec": chosen.spec, "component": chosen.component}
    return {"spec": chosen.spec, "name": chosen.component.name, "origin": astuple(chosen.origin)}


def _choice_from_plain(kind: Any, stored: Plain) -> Choice[Any]:
    if "component" in stored:
        return make_choice(stored["component"], stored["spec"], None)
    origin = Provider(*stored["origin"])
    return _choose_again(origin, kind.kind, stored["name"], stored["spec"])


def _from_first_release(state: dict[str, Any]) -> dict[str, Any]:
    """Rebuild the attributes of an estimator that the first release pickled."""
    old_predictor = state["_predictor"]
    reader = state.pop("_reader")
    positions = state.pop("_positions")
    table = replace(Table(**vars(old_predictor.table)), positions=positions)
    setting = Setting(
        scaler=old_predictor.scaler,
        metric=old_predictor.metric,
        vote=old_predictor.vote,
        sampler=builtin(Sampler, "none"),
        k=old_predictor.k,
    )
    old_options = old_predictor.options
    options = known_options({key: vars(old_options)[key] for key in old_options.model_fields_set})
    model = Model((setting,), ties=old_predictor.ties, seed=old_predictor.seed)
    predictor = Predictor(table, options, model, threads_for(old_predictor.jobs))
    return state | {"_predictor": predictor, "_columns": reader.columns}
