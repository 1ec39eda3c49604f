import re
import runpy
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import rankone

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_an_example_runs(path, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(path), run_name="__main__")
    shown = capsys.readouterr().out
    assert shown or any(tmp_path.iterdir())
    assert "nan" not in shown


def test_the_notebook_draws_and_each_cell_can_be_run_again(tmp_path):
    notebook = nbformat.read(ROOT / "examples/tour.ipynb", 4)
    cells = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    notebook.cells = [nbformat.v4.new_code_cell(source) for source in cells for _ in range(2)]
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    pictures = [
        [
            output.data["image/png"]
            for output in cell.outputs
            if "image/png" in output.get("data", ())
        ]
        for cell in notebook.cells
    ]
    assert sum(map(len, pictures)) == 8
    assert pictures[::2] == pictures[1::2]


def test_the_reference_lists_every_public_name():
    text = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", text))))
    assert not {*rankone.__all__, *rankone.kernels.__all__} - listed
