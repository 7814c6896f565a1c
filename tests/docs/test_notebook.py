"""Runs the tutorial's notebook as Jupyter would, and checks what its text claims."""

import ast
import json
from pathlib import Path

NOTEBOOK = Path(__file__).resolve().parents[2] / "docs" / "tutorial.ipynb"


def read_notebook():
    return json.loads(NOTEBOOK.read_text(encoding="utf-8"))


def code_cells():
    return [cell for cell in read_notebook()["cells"] if cell["cell_type"] == "code"]


def render(shown):
    """Return what a notebook would show: HTML, or else a picture, or else text."""
    for method in ("_repr_html_", "_repr_png_"):
        # Outside a web backend, a matplotlib figure's `_repr_html_` returns None.
        if hasattr(shown, method) and (output := getattr(shown, method)()):
            return output
    return repr(shown)


def run_cell(cell, namespace):
    """Run a cell, and render its last statement if that is an expression."""
    module = ast.parse("".join(cell["source"]))
    last_expression = None
    if isinstance(module.body[-1], ast.Expr):
        last_expression = ast.Expression(module.body.pop().value)
    exec(compile(module, cell["id"], "exec"), namespace)
    if last_expression is None:
        return None
    return render(eval(compile(last_expression, cell["id"], "eval"), namespace))


def test_the_notebook_is_stored_without_outputs():
    assert read_notebook()["nbformat"] == 4
    for cell in code_cells():
        assert cell["outputs"] == []
        assert cell["execution_count"] is None


def test_the_notebook_runs_and_shows_what_its_text_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # so that it cannot lean on a file of the repository
    namespace = {"__name__": "__main__"}
    outputs = [run_cell(cell, namespace) for cell in code_cells()]

    for output in outputs:
        is_picture = isinstance(output, bytes) and output.startswith(b"\x89PNG")
        assert is_picture or output.lstrip().startswith("<div")
    assert "Use k = 4" in outputs[0]
    assert namespace["run"].recommended[0].k == 4
    assert namespace["prediction"]["prediction"].tolist() == ["fruta"]
    assert namespace["neighbours"]["neighbour"].iloc[0] == "naranja"
    assert set(namespace["suspects"]["row"]) == set(namespace["wrong_labels"])
    assert "euclidean is better than hamming" in namespace["by_metric"].verdict
    assert "standard is better than none" in namespace["by_scaler"].verdict
