"""The code in the docs and the examples."""

import json
import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("page", ["README.md", *sorted(p.name for p in ROOT.glob("docs/*.md"))])
def test_the_docs_run_and_their_links_lead_somewhere(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    path = ROOT / page if page == "README.md" else ROOT / "docs" / page
    text = path.read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (path.parent / target).exists()


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.ipynb")), ids=lambda path: path.name)
def test_the_notebooks_are_stored_with_clean_output(path):
    cells = [cell for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    assert not any(each.get("name") == "stderr" for cell in cells for each in cell["outputs"])


def test_the_example(capsys):
    runpy.run_path(str(ROOT / "examples/crime.py"), run_name="__main__")
    assert "Best model: M + Ed + Po1" in capsys.readouterr().out
