import math
import pickle

import numpy as np
import pytest
from pydantic import BaseModel

from knnexp import Bound, KnnexpError, Metric, Options, Scaler, Vote
from knnexp.plugins.builtin import load_registry
from knnexp.plugins.choice import make_choice
from knnexp.plugins.labels import read_label, write_label


class Lenient(BaseModel):
    width: float
    mode: str = "fast"


def term(a, b, width, *, mode, spare=7):
    return (a / b, width, mode, spare)


MINE = Metric("mine", per_feature=term, options=Lenient)


def mine(**options):
    return make_choice(MINE, {"name": "mine", **options}, None)


def test_parameters_are_filled_by_name():
    choice = mine(width="2")
    assert choice.call(term, 1, 2, unused=0) == (0.5, 2.0, "fast", 7)
    assert choice.arguments(term, 2, {"spare": 1}) == {"width": 2.0, "mode": "fast", "spare": 1}
    assert choice.arguments(np.sqrt, 1, {}) == choice.arguments(math.log, 1, {}) == {}
    with pytest.raises(KnnexpError, match=r"asks for 'widht'.*width, mode"):
        choice.call(lambda a, widht: a, 1)


def test_unknown_options_are_refused_whatever_the_model_allows():
    with pytest.raises(KnnexpError, match="no option 'colour'"):
        mine(width=1, colour=2)
    with pytest.raises(KnnexpError, match="needs the option 'width'"):
        mine()


def test_an_exception_names_the_plugin_and_the_authors_line():
    with pytest.raises(KnnexpError) as caught:
        mine(width=1).call(term, 1, 0)
    assert str(caught.value).startswith("The metric 'mine(width=1)' failed")
    assert str(caught.value).count("File ") == 1
    assert "a / b" in str(caught.value)


def test_fit_must_return_named_values():
    scaler = Scaler("mine", fit=lambda training: 3.0, transform=abs)
    with pytest.raises(KnnexpError, match="must return a dict"):
        load_registry().choose(Scaler, scaler).fit(None)


def test_a_fingerprint_follows_the_options_and_the_component():
    other = make_choice(Metric("mine", per_feature=max, options=Lenient), mine(width=1).spec, None)
    assert mine(width=1) == mine(width=1.0)
    assert len({mine(width=1), mine(width=2), other}) == 3


def test_every_vote_can_be_balanced():
    registry = load_registry()
    for name in registry.names(Vote):
        choice = pickle.loads(pickle.dumps(registry.choose(Vote, {"name": name, "balanced": True})))
        assert (choice.balanced, choice.label) == (True, f"{name}(balanced=true)")
        assert not registry.choose(Vote, name).balanced


@pytest.mark.parametrize(
    "value",
    [3.0, 1e-9, 1e22, -2, True, None, "fast", "true", "in", "a, b)", "ñ", [1.5, "x"], {"a": 1}],
)
def test_a_label_reads_back(value):
    assert read_label(write_label("my-plugin/m", {"x": value})) == {
        "name": "my-plugin/m",
        "x": value,
    }


@pytest.mark.parametrize("label", ["m(3)", "m(p=", "m(p=1, p=2)", "m(p=f(1))", "m(p=1)(q=2)"])
def test_a_malformed_label_is_refused(label):
    with pytest.raises(KnnexpError, match="Cannot read"):
        read_label(label)


class Reserved(Options):
    balanced: bool = False


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Metric("m"), "either `distance` or `per_feature`"),
        (lambda: Metric("m", distance=max, per_feature=max), "either"),
        (lambda: Metric("a/b", distance=max), "a name holds only"),
        (lambda: Metric("m", distance=3), "must be a function"),
        (lambda: Metric("m", distance=max, finish=abs), "need `per_feature`"),
        (lambda: Metric("m", per_feature=max, combine="min"), "use sum, max, mean"),
        (lambda: Metric("m", per_feature=max, bound="l1"), "knnexp.Bound"),
        (lambda: Metric("m", per_feature=max, bound=Bound("l3")), "use l0, l1, l2, max"),
        (lambda: Metric("m", per_feature=max, tasks="regression"), "`tasks`"),
        (lambda: Scaler("s", transform=abs, options=dict), "`options`"),
        (lambda: Vote("v", weights=abs, options=Reserved), "'balanced' is reserved"),
    ],
)
def test_an_impossible_component_is_refused_where_it_is_written(make, message):
    with pytest.raises(KnnexpError, match=message):
        make()
