import importlib
import pickle
import subprocess
import sys

import pytest

from knnexp import Dataset, KnnexpError, Metric, Scaler, Vote
from knnexp.plugins.builtin import load_registry
from knnexp.plugins.providers import Provider

METRIC = """\
import knnexp

class Options(knnexp.Options):
    scale: float = 1.0

def term(a, b, scale):
    return scale * abs(a - b) * {factor}

@knnexp.hookimpl
def knnexp_metrics():
    return [knnexp.Metric("{name}", per_feature=term, options=Options)]
"""
BROKEN = "import json\n\ndef settings():\n    return json.loads('{')\n\nsettings()\n"


def metric_file(path, name="mine", factor=1):
    path.parent.mkdir(exist_ok=True)
    path.write_text(METRIC.format(name=name, factor=factor))
    return path


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays out a distribution with an entry point, as an installer would."""
    modules = []

    def install(module, source, entry=None):
        site = tmp_path / f"site_{module}"
        info = site / f"{module}-1.2.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.2\n")
        (info / "entry_points.txt").write_text(f"[knnexp]\n{entry or module} = {module}\n")
        (site / f"{module}.py").write_text(source)
        monkeypatch.syspath_prepend(site)
        importlib.invalidate_caches()
        modules.append(module)
        return site / f"{module}.py"

    yield install
    for module in modules:
        sys.modules.pop(module, None)


def term(choice):
    return choice.call(choice.component.per_feature, 1.0, 3.0)


def test_a_folder_gives_its_own_plugin_files_once(tmp_path):
    file = metric_file(tmp_path / "mine.py")
    for other in ("_draft.py", "test_mine.py", "deeper/more.py"):
        metric_file(tmp_path / other, name="other")
    (tmp_path / "notes.py").write_text("x = 1")
    registry = load_registry([tmp_path, file])
    assert set(registry.names(Metric)) - set(load_registry().names(Metric)) == {"mine"}
    assert registry.versions()["mine"].startswith("sha256:")
    assert "notes" not in registry.versions()


def test_the_working_folder_is_never_scanned(tmp_path, monkeypatch):
    metric_file(tmp_path / "plugins" / "mine.py")
    metric_file(tmp_path / "mine.py")
    monkeypatch.chdir(tmp_path)
    assert "mine" not in load_registry().names(Metric)


def test_an_edited_file_gives_the_new_code_and_a_new_fingerprint(tmp_path):
    before, after = (
        load_registry([metric_file(tmp_path / "mine.py", factor=factor)]).choose(Metric, "mine")
        for factor in (1, 2)
    )
    assert (term(before), term(after)) == (2, 4)
    assert before.fingerprint != after.fingerprint


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_saved_on_windows_loads(tmp_path, encoding):
    text = METRIC.format(name="piña", factor=1).replace("\n", "\r\n")
    (tmp_path / "my plugin.py").write_bytes(text.encode(encoding))
    assert term(load_registry([tmp_path]).choose(Metric, "piña")) == 2


def test_a_choice_unpickles_where_its_file_is_gone(tmp_path):
    file = metric_file(tmp_path / "mine.py")
    choice = load_registry([file]).choose(Metric, "mine(scale=5)")
    file.unlink()
    code = (
        "import pickle, sys; c = pickle.load(sys.stdin.buffer);"
        "print(c.label, c.call(c.component.per_feature, 1.0, 3.0), c.fingerprint)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps(choice), capture_output=True, check=True
    )
    assert done.stdout.decode().split() == ["mine(scale=5)", "10.0", choice.fingerprint]


def test_loading_the_built_ins_imports_nothing_heavy():
    code = (
        "import sys; from knnexp.plugins.builtin import load_registry; load_registry();"
        "print({'numba', 'sklearn', 'scipy', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_an_installed_plugin_loads_and_its_edits_change_the_fingerprint(install):
    file = install("extra", METRIC.format(name="mine", factor=1))
    registry = load_registry()
    choice = registry.choose(Metric, "mine")
    assert (term(choice), choice.provider, registry.versions()["extra"]) == (2, "extra", "1.2")
    assert pickle.loads(pickle.dumps(choice)) == choice
    file.write_text(METRIC.format(name="mine", factor=2))
    assert Provider("extra", "extra", "1.2").fingerprint != choice.origin.fingerprint


@pytest.mark.parametrize("source", [BROKEN, "raise SystemExit(3)", "def ("])
def test_a_broken_installed_plugin_stops_only_runs_that_need_it(install, source):
    install("faulty", source)
    registry = load_registry()
    assert registry.choose(Metric, "euclidean").label == "euclidean"
    assert ["'faulty' is broken" in notice.text for notice in registry.notices] == [True]
    with pytest.raises(KnnexpError, match=r"(?s)no metric 'its_own'.*faulty\.py"):
        registry.choose(Metric, "its_own")


def test_a_broken_file_shows_only_its_authors_frames(tmp_path):
    (tmp_path / "faulty.py").write_text(BROKEN)
    with pytest.raises(KnnexpError) as caught:
        load_registry([tmp_path])
    frames = [line for line in str(caught.value).splitlines() if line.startswith("  File")]
    assert [frame.split('faulty.py", ')[1] for frame in frames] == [
        "line 6, in <module>",
        "line 4, in settings",
    ]
    assert "JSONDecodeError" in str(caught.value)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("knnexp_metrics", "knnexp_metric", "Did you mean 'knnexp_metrics'"),
        ("@knnexp.hookimpl", "", "Put @knnexp.hookimpl above it"),
        ("knnexp_metrics", "knnexp_votes", "must return a list of knnexp.Vote"),
        ("Options)]", "Options)][0]", "must return a list of knnexp.Metric"),
        ("Options)]", "Options)] * 2", "'mine' 2 times"),
        ("return [", "[", "must return a list of knnexp.Metric"),
    ],
)
def test_a_hook_that_would_do_nothing_is_an_error(tmp_path, old, new, message):
    file = metric_file(tmp_path / "mine.py")
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(KnnexpError, match=message):
        load_registry([file])


def test_a_wrong_path_is_named(tmp_path):
    (tmp_path / "notes.txt").touch()
    (tmp_path / "wide.py").write_text("x = 1", encoding="utf-16")
    for name, message in [
        ("gone.py", "no plugin"),
        ("notes.txt", ".py file"),
        ("wide.py", "UTF-8"),
    ]:
        with pytest.raises(KnnexpError, match=message):
            load_registry([tmp_path / name])


def test_two_claims_on_a_name_never_override_each_other(tmp_path):
    registry = load_registry([metric_file(tmp_path / "mine (1).py", name="euclidean")])
    with pytest.raises(KnnexpError, match="'builtin/euclidean' or 'mine_1_/euclidean'"):
        registry.choose(Metric, "euclidean")
    mine = registry.choose(Metric, "mine_1_/euclidean(scale=2)")
    assert (term(mine), mine.label) == (4, "mine_1_/euclidean(scale=2)")
    assert registry.choose(Metric, "builtin/manhattan").label == "manhattan"


def test_two_plugins_of_one_name_both_stay_usable(tmp_path, install):
    install("extra", METRIC.format(name="mine", factor=3), entry="mine")
    registry = load_registry(
        [metric_file(tmp_path / f"v{n}" / "mine.py", factor=n) for n in (1, 2)]
    )
    names = [name for name in registry.names(Metric) if name.endswith("/mine")]
    assert [term(registry.choose(Metric, name)) for name in names] == [2, 4, 6]


def test_swept_options_multiply():
    spec = {"name": "pca", "components": {"sweep": [2, 0.9, 2]}, "whiten": {"sweep": [True, False]}}
    assert [choice.label for choice in load_registry().expand(Scaler, spec)] == [
        "pca(components=2, whiten=true)",
        "pca(components=2, whiten=false)",
        "pca(components=0.9, whiten=true)",
        "pca(components=0.9, whiten=false)",
    ]


MANY = {"sweep": list(range(10, 1010))}


@pytest.mark.parametrize(
    ("kind", "spec", "message"),
    [
        (Metric, "euclidian", "no metric 'euclidian'. Did you mean 'euclidean'"),
        (Metric, {"name": "minkowski", "P": 3}, "no option 'P'.*Did you mean 'p'"),
        (Metric, "manhattan(p=3)", "It takes none"),
        (Metric, "minkowski(p=0)", "'p' of the metric 'minkowski' cannot be 0"),
        (Metric, {"name": "minkowski", "p": float("inf")}, "finite"),
        (Metric, {"name": "minkowski", "p": [1, 2]}, r"\{sweep: \[1, 2\]\}"),
        (Metric, {"name": "minkowski", "p": {"sweep": []}}, "list its values"),
        (Metric, {"p": 3}, "given by its name"),
        (Scaler, {"name": "nca", "rows": MANY, "steps": MANY, "penalty": MANY}, "1,000,000,000"),
        (Vote, "rank(balanced=perhaps)", "'balanced'"),
        (Dataset, "moons(rows=1000000000000)", "'rows'"),
    ],
)
def test_a_mistake_in_a_spec_is_explained(kind, spec, message):
    with pytest.raises(KnnexpError, match=message):
        load_registry().expand(kind, spec)
