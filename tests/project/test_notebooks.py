import json
import re
import runpy

import pytest
from paths import ROOT

FOLDER = ROOT / "notebooks"
NAMES = sorted(path.name for path in FOLDER.glob("*.ipynb"))


def check_readable(notebook):
    """It tells its story with no kernel, and says nothing of the machine that ran it."""
    code = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in code] == list(range(1, len(code) + 1))
    assert "widgets" not in notebook["metadata"]
    outputs = [output for cell in code for output in cell["outputs"]]
    assert not [out for out in outputs if "ename" in out or out.get("name") == "stderr"]
    kinds = [kind for output in outputs for kind in output.get("data", {})]
    assert set(kinds) == {"image/png", "text/plain"}
    assert kinds.count("image/png") >= 2
    for output in outputs:
        text = "".join(output.get("text") or output["data"]["text/plain"])
        assert not re.search(r"(?<![\w.])/\w+/\w+|[A-Z]:\\| at 0x", text)


@pytest.mark.parametrize("name", NAMES)
def test_the_stored_notebook_reads_without_a_kernel(name):
    check_readable(json.loads((FOLDER / name).read_text("utf-8")))
    assert (FOLDER / name).stat().st_size < 500_000


@pytest.mark.parametrize("name", NAMES)
def test_every_link_leads_to_a_file_and_a_heading(name):
    cells = json.loads((FOLDER / name).read_text("utf-8"))["cells"]
    prose = "".join(line for c in cells if c["cell_type"] == "markdown" for line in c["source"])
    links = re.findall(r"\]\(([^)#]+)#?([^)]*)\)", prose)
    assert links
    for path, anchor in links:
        headings = re.findall(r"^#+ (.*)", (FOLDER / path).read_text("utf-8"), re.MULTILINE)
        assert anchor in ["", *(heading.lower().replace(" ", "-") for heading in headings)]


@pytest.mark.heavy
@pytest.mark.parametrize("name", NAMES)
def test_the_notebook_runs(name):
    for module in ("nbclient", "anywidget", "matplotlib", "sb3_contrib"):
        pytest.importorskip(module)
    execute = runpy.run_path(str(FOLDER.parent / "tools/refresh_notebooks.py"))["execute"]
    check_readable(execute(FOLDER / name))
