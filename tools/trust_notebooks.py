"""Have Jupyter trust the notebooks as they are committed: python tools/trust_notebooks.py

Until a notebook is trusted, its widgets come back from a reload as still pictures. A signature is
of the contents, so it covers neither an edited copy nor any other notebook in the folder.
"""

import subprocess
import sys
from pathlib import Path

import nbformat
from nbformat.sign import NotebookNotary

ROOT = Path(__file__).parents[1]


def git(*arguments: str) -> str:
    command = ["git", "-C", str(ROOT), *arguments]
    return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout


def main() -> None:
    try:
        names = git("ls-tree", "-z", "--name-only", "HEAD", "notebooks/").split("\0")
    except (OSError, subprocess.CalledProcessError):
        print("This is no git clone, so no notebook was marked as trusted.", file=sys.stderr)
        return
    notary = NotebookNotary()
    for name in names:
        if name.endswith(".ipynb"):
            notary.sign(nbformat.reads(git("show", f"HEAD:./{name}"), as_version=4))


if __name__ == "__main__":
    main()
