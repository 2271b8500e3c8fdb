import os
import shutil
import subprocess
import sys

import pytest
from paths import ROOT

nbformat, sign = pytest.importorskip("nbformat"), pytest.importorskip("nbformat.sign")


@pytest.mark.skipif(not shutil.which("git"), reason="no git on PATH")
def test_only_the_committed_notebooks_are_trusted(tmp_path):
    clone, data = tmp_path / "clone", tmp_path / "data"
    shutil.copytree(ROOT / "notebooks", clone / "notebooks")
    (clone / "tools").mkdir()
    script = shutil.copy(ROOT / "tools/trust_notebooks.py", clone / "tools")
    git = ["git", "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Ship"]):
        subprocess.run([*git, *arguments], cwd=clone, check=True, capture_output=True)
    edited, *shipped = sorted(clone.glob("notebooks/*.ipynb"))
    foreign = edited.with_name("received.ipynb")
    for path, heading in ((foreign, "# Another"), (edited, "# Edited")):
        path.write_text(edited.read_text("utf-8").replace("# 1.", heading), "utf-8")

    environment = os.environ | {"JUPYTER_DATA_DIR": str(data)}
    subprocess.run([sys.executable, script], env=environment, check=True)
    notary = sign.NotebookNotary(data_dir=str(data))
    paths = sorted([edited, foreign, *shipped])
    assert [path for path in paths if notary.check_signature(nbformat.read(path, 4))] == shipped
