"""Run notebooks and store their outputs: python tools/refresh_notebooks.py [NOTEBOOK ...]

What is stored reads without a kernel: a widget leaves its picture, and none of its state.
"""

import re
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from solitaire_env.support.files import write_text

NOTEBOOKS = sorted(Path(__file__).parents[1].glob("notebooks/*.ipynb"))
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}
TRAINING_LINES = re.compile(r"([\d,]+ steps, .*\n)+")


def is_worth_storing(output: nbformat.NotebookNode) -> bool:
    """Progress is not, and nor is the HTML that stands in for a widget once its kernel has gone."""
    if "data" in output:
        return not set(output.data) <= {"text/html"}  # a finished progress bar has no data at all
    return not (output.get("name") == "stderr" and TRAINING_LINES.fullmatch(output.text))


def execute(path: str | Path) -> nbformat.NotebookNode:
    """The notebook with fresh outputs. It runs in an empty folder, which takes what it writes."""
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as folder:
        client = NotebookClient(notebook, timeout=900, record_timing=False, coalesce_streams=True)
        client.execute(cwd=folder)
    notebook.metadata = nbformat.from_dict(METADATA)
    for cell in notebook.cells:
        cell.metadata = {}
        if cell.cell_type != "code":
            continue
        cell.outputs = list(filter(is_worth_storing, cell.outputs))
        for output in cell.outputs:
            # JupyterLab shows a PNG, and no SVG, in a notebook that is not yet trusted.
            if "image/png" in output.get("data", {}):
                output.data = {kind: output.data[kind] for kind in ("image/png", "text/plain")}
    return notebook


if __name__ == "__main__":
    for path in sys.argv[1:] or NOTEBOOKS:
        print(f"running {Path(path).name}", flush=True)
        write_text(path, nbformat.writes(execute(path)) + "\n")
